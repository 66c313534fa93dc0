//! The levels of variable precedence.

/// From the highest precedence to the lowest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    LoopVar,
    Magic,
    ExtraVar,
    IncludeParam,
    RoleParam,
    SetFact,
    IncludeVars,
    TaskVar,
    RoleVar,
    VarsFile,
    PlayVar,
    Fact,
    HostVar,
    GroupVar,
    RoleDefault,
    Connection,
}

impl std::fmt::Display for Level {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Level::LoopVar => "loop variable",
            Level::Magic => "magic variable",
            Level::ExtraVar => "extra var",
            Level::IncludeParam => "include parameter",
            Level::RoleParam => "role parameter",
            Level::SetFact => "set_fact or register",
            Level::IncludeVars => "include_vars",
            Level::TaskVar => "task or block var",
            Level::RoleVar => "role var",
            Level::VarsFile => "vars_files",
            Level::PlayVar => "play var",
            Level::Fact => "fact",
            Level::HostVar => "host var",
            Level::GroupVar => "group var",
            Level::RoleDefault => "role default",
            Level::Connection => "connection variable",
        })
    }
}
