//! How the versions of Ansible differ in what they do with variables.

use playproof_graph::Version;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub ansible: Version,
    pub jinja: Version,
}

impl Dialect {
    /// Tasks of a dynamic include inherit its tags and conditions, as those of an import do.
    pub fn includes_pass_keywords(self) -> bool {
        self.before(5)
    }

    /// An attribute of an undefined value is undefined too, rather than an error.
    pub fn undefined_chains(self) -> bool {
        !self.before(8)
    }

    /// Implicit fact gathering takes the play's tags in place of `always`.
    pub fn play_tags_select_gathering(self) -> bool {
        !self.before(8)
    }

    /// `import_role` gives its defaults and vars to the whole play.
    pub fn imports_export(self) -> bool {
        !self.before(7)
    }

    /// A conditional that is only a name is replaced by that variable's text.
    pub fn bare_conditionals(self) -> bool {
        self.before(10)
    }

    /// An undefined value inside a list or dict fails the template that outputs it.
    pub fn checks_containers(self) -> bool {
        !self.before(10)
    }

    /// `extract` fails on a missing first key, rather than giving an undefined value.
    pub fn extract_raises(self) -> bool {
        self.before(10)
    }

    /// `map(attribute=…, default=…)` uses a default that is false, such as `0`.
    pub fn maps_to_false_default(self) -> bool {
        self.jinja >= Version(3, 0)
    }

    /// The result of a loop has `skipped` even when it is false.
    pub fn loops_report_skipped(self) -> bool {
        !self.before(11) && self.before(21)
    }

    /// `meta` tasks are selected by tags, like any other.
    pub fn tags_select_meta(self) -> bool {
        !self.before(11)
    }

    pub fn validates_role_arguments(self) -> bool {
        !self.before(11)
    }

    /// Text is read back as a Python literal before its final newline is restored.
    pub fn converts_before_newline(self) -> bool {
        !self.before(13)
    }

    /// `meta: flush_handlers` honours `when`.
    pub fn conditional_flush(self) -> bool {
        !self.before(14)
    }

    /// `include_tasks`' predecessor still exists.
    pub fn has_old_include(self) -> bool {
        self.before(16)
    }

    /// A variable whose definition is undefined fails every template that names it, whatever guards it.
    pub fn names_resolve_eagerly(self) -> bool {
        self.before(14)
    }

    /// A conditional that trips over a name takes its answer from any `is defined` test of that name in it.
    pub fn guesses_defined(self) -> bool {
        self.before(15)
    }

    /// The `vars` of a role's entry are visible to the whole play.
    pub fn role_entry_vars_leak(self) -> bool {
        self.before(15)
    }

    /// The templating of 2.19: values keep their types, parts of a container are evaluated when used, filters
    /// pass an undefined value on, conditionals must be booleans, and names and `delegate_to` must template.
    pub fn strict(self) -> bool {
        !self.before(19)
    }

    /// Under `any_errors_fatal`, every host goes to the `rescue` when one fails.
    pub fn rescues_every_host(self) -> bool {
        !self.before(17)
    }

    /// `role_names` has a role that is included without `public`.
    pub fn lists_private_roles(self) -> bool {
        !self.before(15)
    }

    /// The `paths` of one term of `first_found` also hold for the plain names after it.
    pub fn first_found_keeps_paths(self) -> bool {
        !self.before(16)
    }

    /// `lookup('first_found')` searches where `with_first_found` would.
    pub fn lookups_follow_the_action(self) -> bool {
        !self.before(21)
    }

    /// Of the handlers that listen to a topic, only one of each name runs.
    pub fn listeners_shadow(self) -> bool {
        !self.before(15)
    }

    /// What `.keys()` gives has no index. Earlier versions may run on Python 2, and later ones make it a list.
    pub fn has_dict_views(self) -> bool {
        !self.before(12) && self.before(19)
    }

    /// `group_by` turns each space of its key into a dash.
    pub fn group_by_replaces_spaces(self) -> bool {
        self.before(21)
    }

    /// The result of a skipped task has `failed`, and that of a task with `changed_when` has `changed_when_result`.
    pub fn has_uniform_results(self) -> bool {
        !self.before(21)
    }

    /// A task sees what it returns where that will be stored: in `ansible_facts` too, or else on its delegate.
    pub fn shows_results_as_stored(self) -> bool {
        !self.before(21)
    }

    pub fn has_current_task(self) -> bool {
        !self.before(21)
    }

    pub fn label_can_fail(self) -> bool {
        self.before(21)
    }

    fn before(self, minor: u8) -> bool {
        self.ansible < Version(2, minor)
    }
}
