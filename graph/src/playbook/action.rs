//! The actions that playproof tells apart.

macro_rules! actions {
    ($($action:ident => $($name:literal)|+,)*) => {
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
        pub enum Action {
            $($action,)*
            /// A module that matters only for its result, or one whose name is a template.
            #[default]
            Other,
        }

        impl Action {
            /// The action of a module's name, which has no `ansible.builtin.` prefix.
            pub fn of(module: &str) -> Action {
                match module {
                    $($($name)|+ => Action::$action,)*
                    _ => Action::Other,
                }
            }
        }
    };
}

actions! {
    AddHost => "add_host",
    Assemble => "assemble",
    Assert => "assert",
    Blockinfile => "blockinfile",
    Command => "command",
    Copy => "copy",
    Debug => "debug",
    Fail => "fail",
    File => "file",
    GatherFacts => "gather_facts",
    GetUrl => "get_url",
    GroupBy => "group_by",
    ImportRole => "import_role",
    ImportTasks => "import_tasks",
    Include => "include",
    IncludeRole => "include_role",
    IncludeTasks => "include_tasks",
    IncludeVars => "include_vars",
    Lineinfile => "lineinfile",
    Meta => "meta",
    Pause => "pause",
    Raw => "raw",
    Replace => "replace",
    Script => "script",
    SetFact => "set_fact",
    SetStats => "set_stats",
    Setup => "setup",
    Shell => "shell",
    Stat => "stat",
    Template => "template" | "win_template" | "ansible.windows.win_template",
    Unarchive => "unarchive",
    Uri => "uri",
    ValidateArgumentSpec => "validate_argument_spec",
    WaitFor => "wait_for",
}

impl Action {
    /// Whether it brings in tasks while the play runs. Its `vars` are then include parameters.
    pub fn includes_tasks(self) -> bool {
        matches!(self, Action::Include | Action::IncludeTasks | Action::IncludeRole)
    }

    pub fn gathers_facts(self) -> bool {
        matches!(self, Action::Setup | Action::GatherFacts)
    }
}
