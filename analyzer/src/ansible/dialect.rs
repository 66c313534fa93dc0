//! How the versions of Ansible differ in what they do with variables.

use playproof_graph::Version;

#[derive(Clone, Copy, PartialEq, Eq)]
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

    /// A template's result keeps its type. Before, it is text, which is read back if it looks like a list, a dict or a bool.
    pub fn keeps_types(self) -> bool {
        !self.before(19)
    }

    /// Each part of a list or a dict is templated when it is used. Before, one undefined part spoils the whole variable.
    pub fn templates_parts_lazily(self) -> bool {
        !self.before(19)
    }

    /// A filter, test or lookup with an undefined argument gives an undefined value, which a `default` can still catch.
    pub fn passes_undefined_on(self) -> bool {
        !self.before(19)
    }

    /// Going through a list or a dict fails on an undefined item, even one that is never used.
    pub fn trips_on_undefined_items(self) -> bool {
        !self.before(19)
    }

    /// An undefined default fails `.get()` and the `vars` lookup, even where it is not needed.
    pub fn trips_on_unused_defaults(self) -> bool {
        !self.before(19)
    }

    /// `hostvars` and `vars` fail on a definition that does not template. Before, they give its raw text.
    pub fn hostvars_must_template(self) -> bool {
        !self.before(19)
    }

    /// What is read through `hostvars` is templated without `hostvars`.
    pub fn hides_hostvars_from_hostvars(self) -> bool {
        !self.before(19)
    }

    /// A conditional must give a bool.
    pub fn needs_boolean_conditionals(self) -> bool {
        !self.before(19)
    }

    /// Text that a template has put together is never evaluated again, as an expression or as a template.
    pub fn needs_trusted_expressions(self) -> bool {
        !self.before(19)
    }

    /// An inline `if` without `else` cannot be the whole of a template.
    pub fn refuses_lone_blank(self) -> bool {
        !self.before(19)
    }

    /// A template cannot give a `range`.
    pub fn refuses_ranges(self) -> bool {
        !self.before(19)
    }

    /// A filter or test in a branch need not exist unless the branch is taken.
    pub fn checks_plugins_when_reached(self) -> bool {
        !self.before(19)
    }

    /// `lookup('first_found')` no longer tries `files` first.
    pub fn first_found_call_has_no_folder(self) -> bool {
        !self.before(19)
    }

    /// `delegate_to` is templated before `when`, so a skipped task can fail on it.
    pub fn delegates_before_when(self) -> bool {
        !self.before(19)
    }

    /// A dynamic include templates its keywords, as any other task does.
    pub fn includes_template_keywords(self) -> bool {
        !self.before(19)
    }

    /// A task templates only the `module_defaults` of its own module.
    pub fn templates_own_module_defaults(self) -> bool {
        !self.before(19)
    }

    /// The name of a play or a block fails if it does not template.
    pub fn names_must_template(self) -> bool {
        !self.before(19)
    }

    /// `error_on_undefined_vars` has no effect.
    pub fn always_fails_on_undefined(self) -> bool {
        !self.before(19)
    }

    /// `with_items` takes a dict as one item. Before, it goes through its keys.
    pub fn with_items_keeps_a_dict(self) -> bool {
        !self.before(19)
    }

    /// The result of a loop without items has `skip_reason`, and may have `failed`.
    pub fn empty_loops_give_a_reason(self) -> bool {
        !self.before(19)
    }

    /// An expression of the `constructed` plugin is parsed by itself. Before, it is pasted between `{{` and `}}`.
    pub fn parses_expressions_alone(self) -> bool {
        !self.before(19)
    }

    /// Under `any_errors_fatal`, every host goes to the `rescue` when one fails.
    pub fn rescues_every_host(self) -> bool {
        !self.before(17)
    }

    /// When a `run_once` task fails, the other hosts pass the `rescue` by, run `always`, and fail.
    pub fn rescues_only_the_runner(self) -> bool {
        !self.before(17)
    }

    /// An entry of `vars_files` that does not exist is passed over.
    pub fn skips_missing_vars_files(self) -> bool {
        !self.before(15)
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

    /// `retries` without `until` repeats a task until it succeeds.
    pub fn retries_without_until(self) -> bool {
        !self.before(16)
    }

    /// A `listen` topic of a role can be notified as `role : topic`.
    pub fn topics_take_the_role_name(self) -> bool {
        !self.before(17)
    }

    /// A host that `meta` ends in a `rescue` takes part in later plays.
    pub fn ending_a_rescue_clears_the_failure(self) -> bool {
        !self.before(18)
    }

    /// A failure that only `failed_when` makes has a `msg` too.
    pub fn every_failure_has_a_message(self) -> bool {
        !self.before(19)
    }

    /// In check mode, `uri` skips itself before it looks for its `src`.
    pub fn uri_skips_before_seeking(self) -> bool {
        !self.before(19)
    }

    /// A task with `async` fails in check mode.
    pub fn refuses_jobs_in_check_mode(self) -> bool {
        self.before(19)
    }

    /// An action that lacks its source, or whose template fails, returns that as its result, for `failed_when` to judge.
    pub fn actions_return_their_failures(self) -> bool {
        self.before(19)
    }

    /// A skipped task's `run_once` stays a template, which counts as true, so its result goes to every host.
    pub fn shares_skips_under_templated_run_once(self) -> bool {
        self.before(21)
    }

    /// `run_once` is templated for the first host alone.
    pub fn first_host_settles_run_once(self) -> bool {
        !self.before(21)
    }

    /// The strategy templates `any_errors_fatal`, even for a task that is skipped.
    pub fn templates_any_errors_fatal_early(self) -> bool {
        !self.before(21)
    }

    /// The local connection and `sudo` take some more variables.
    pub fn has_later_plugin_variables(self) -> bool {
        !self.before(19)
    }

    /// A module's result has `invocation` without a setting that asks for it.
    pub fn returns_invocation(self) -> bool {
        self.before(21)
    }

    pub fn label_can_fail(self) -> bool {
        self.before(21)
    }

    /// The controller may run Python 2, which orders any two values and has `iteritems`.
    pub fn may_run_on_python_2(self) -> bool {
        self.before(12)
    }

    /// Run-time text on the right of `%`, or of `+` after a number, gives `NotImplemented` in place of an error.
    pub fn unsafe_text_takes_any_operand(self) -> bool {
        !self.before(14) && self.before(19)
    }

    /// The output of a macro or of a `set` block is put together as that of a whole template is.
    pub fn joins_captured_output(self) -> bool {
        !self.before(13)
    }

    /// `first_found` takes no notice of a `skip` that is given beside its terms.
    pub fn first_found_ignores_skip_keyword(self) -> bool {
        !self.before(16) && self.before(19)
    }

    /// Going through `hostvars` meets the implicit localhost.
    pub fn hostvars_lists_localhost(self) -> bool {
        !self.before(16) && self.before(19)
    }

    fn before(self, minor: u8) -> bool {
        self.ansible < Version(2, minor)
    }
}
