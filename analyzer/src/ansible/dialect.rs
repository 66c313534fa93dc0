//! How the versions of Ansible differ in what they do with variables.

use playproof_graph::Version;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Dialect {
    pub ansible: Version,
    pub jinja: Version,
}

impl Dialect {
    /// `map(attribute=…, default=…)` uses a default that is false, such as `0`.
    pub fn maps_to_false_default(self) -> bool {
        self.jinja >= Version(3, 0)
    }
}

/// Each line becomes a method. `11..21` says that the rule holds from Ansible 2.11, and no longer in 2.21.
macro_rules! rules {
    ($($(#[$doc:meta])* $name:ident: $($from:literal)?..$($until:literal)?;)*) => {
        impl Dialect {
            $($(#[$doc])* pub fn $name(self) -> bool {
                ($(Version(2, $from))?..$(Version(2, $until))?).contains(&self.ansible)
            })*
        }
    };
}

rules! {
    /// Tasks of a dynamic include inherit its tags and conditions, as those of an import do.
    includes_pass_keywords: ..5;
    /// An attribute of an undefined value is undefined too, rather than an error.
    undefined_chains: 8..;
    /// Implicit fact gathering takes the play's tags in place of `always`.
    play_tags_select_gathering: 8..;
    /// `import_role` gives its defaults and vars to the whole play.
    imports_export: 7..;
    /// A conditional that is only a name is replaced by that variable's text.
    bare_conditionals: ..10;
    /// An undefined value inside a list or dict fails the template that outputs it.
    checks_containers: 10..;
    /// `extract` fails on a missing first key, rather than giving an undefined value.
    extract_raises: ..10;
    /// The result of a loop has `skipped` even when it is false.
    loops_report_skipped: 11..21;
    /// `meta` tasks are selected by tags, like any other.
    tags_select_meta: 11..;
    validates_role_arguments: 11..;
    /// Text is read back as a Python literal before its final newline is restored.
    converts_before_newline: 13..;
    /// `meta: flush_handlers` honours `when`.
    conditional_flush: 14..;
    /// `include_tasks`' predecessor still exists.
    has_old_include: ..16;
    /// A variable whose definition is undefined fails every template that names it, whatever guards it.
    names_resolve_eagerly: ..14;
    /// A conditional that trips over a name takes its answer from any `is defined` test of that name in it.
    guesses_defined: ..15;
    /// The `vars` of a role's entry are visible to the whole play.
    role_entry_vars_leak: ..15;
    /// A template's result keeps its type. Before, it is text, which is read back if it looks like a list, a dict or a bool.
    keeps_types: 19..;
    /// Each part of a list or a dict is templated when it is used. Before, one undefined part spoils the whole variable.
    templates_parts_lazily: 19..;
    /// A filter, test or lookup with an undefined argument gives an undefined value, which a `default` can still catch.
    passes_undefined_on: 19..;
    /// Going through a list or a dict fails on an undefined item, even one that is never used.
    trips_on_undefined_items: 19..;
    /// An undefined default fails `.get()` and the `vars` lookup, even where it is not needed.
    trips_on_unused_defaults: 19..;
    /// `hostvars` and `vars` fail on a definition that does not template. Before, they give its raw text.
    hostvars_must_template: 19..;
    /// What is read through `hostvars` is templated without `hostvars`.
    hides_hostvars_from_hostvars: 19..;
    /// A conditional must give a bool.
    needs_boolean_conditionals: 19..;
    /// Text that a template has put together is never evaluated again, as an expression or as a template.
    needs_trusted_expressions: 19..;
    /// An inline `if` without `else` cannot be the whole of a template.
    refuses_lone_blank: 19..;
    /// A template cannot give a `range`.
    refuses_ranges: 19..;
    /// A filter or test in a branch need not exist unless the branch is taken.
    checks_plugins_when_reached: 19..;
    /// `lookup('first_found')` no longer tries `files` first.
    first_found_call_has_no_folder: 19..;
    /// `delegate_to` is templated before `when`, so a skipped task can fail on it.
    delegates_before_when: 19..;
    /// A dynamic include templates its keywords, as any other task does.
    includes_template_keywords: 19..;
    /// A task templates only the `module_defaults` of its own module.
    templates_own_module_defaults: 19..;
    /// The name of a play or a block fails if it does not template.
    names_must_template: 19..;
    /// `error_on_undefined_vars` has no effect.
    always_fails_on_undefined: 19..;
    /// `with_items` takes a dict as one item. Before, it goes through its keys.
    with_items_keeps_a_dict: 19..;
    /// The result of a loop without items has `skip_reason`, and may have `failed`.
    empty_loops_give_a_reason: 19..;
    /// An expression of the `constructed` plugin is parsed by itself. Before, it is pasted between `{{` and `}}`.
    parses_expressions_alone: 19..;
    /// Under `any_errors_fatal`, every host goes to the `rescue` when one fails.
    rescues_every_host: 17..;
    /// When a `run_once` task fails, the other hosts pass the `rescue` by, run `always`, and fail.
    rescues_only_the_runner: 17..;
    /// An entry of `vars_files` that does not exist is passed over.
    skips_missing_vars_files: 15..;
    /// `role_names` has a role that is included without `public`.
    lists_private_roles: 15..;
    /// The `paths` of one term of `first_found` also hold for the plain names after it.
    first_found_keeps_paths: 16..;
    /// `lookup('first_found')` searches where `with_first_found` would.
    lookups_follow_the_action: 21..;
    /// Of the handlers that listen to a topic, only one of each name runs.
    listeners_shadow: 15..;
    /// What `.keys()` gives has no index. Earlier versions may run on Python 2, and later ones make it a list.
    has_dict_views: 12..19;
    /// `group_by` turns each space of its key into a dash.
    group_by_replaces_spaces: ..21;
    /// The result of a skipped task has `failed`, and that of a task with `changed_when` has `changed_when_result`.
    has_uniform_results: 21..;
    /// A task sees what it returns where that will be stored: in `ansible_facts` too, or else on its delegate.
    shows_results_as_stored: 21..;
    has_current_task: 21..;
    /// `retries` without `until` repeats a task until it succeeds.
    retries_without_until: 16..;
    /// A `listen` topic of a role can be notified as `role : topic`.
    topics_take_the_role_name: 17..;
    /// A host that `meta` ends in a `rescue` takes part in later plays.
    ending_a_rescue_clears_the_failure: 18..;
    /// A failure that only `failed_when` makes has a `msg` too.
    every_failure_has_a_message: 19..;
    /// In check mode, `uri` skips itself before it looks for its `src`.
    uri_skips_before_seeking: 19..;
    /// A task with `async` fails in check mode.
    refuses_jobs_in_check_mode: ..19;
    /// An action that lacks its source, or whose template fails, returns that as its result, for `failed_when` to judge.
    actions_return_their_failures: ..19;
    /// A skipped task's `run_once` stays a template, which counts as true, so its result goes to every host.
    shares_skips_under_templated_run_once: ..21;
    /// `run_once` is templated for the first host alone.
    first_host_settles_run_once: 21..;
    /// The strategy templates `any_errors_fatal`, even for a task that is skipped.
    templates_any_errors_fatal_early: 21..;
    /// The local connection and `sudo` take some more variables.
    has_later_plugin_variables: 19..;
    /// A module's result has `invocation` without a setting that asks for it.
    returns_invocation: ..21;
    label_can_fail: ..21;
    /// The controller may run Python 2, which orders any two values and has `iteritems`.
    may_run_on_python_2: ..12;
    /// Run-time text on the right of `%`, or of `+` after a number, gives `NotImplemented` in place of an error.
    unsafe_text_takes_any_operand: 14..19;
    /// The output of a macro or of a `set` block is put together as that of a whole template is.
    joins_captured_output: 13..;
    /// `first_found` takes no notice of a `skip` that is given beside its terms.
    first_found_ignores_skip_keyword: 16..19;
    /// Going through `hostvars` meets the implicit localhost.
    hostvars_lists_localhost: 16..19;
}
