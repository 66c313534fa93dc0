//! The name and the explanation of each rule.
//!
//! `NAME.md` in this folder is the one source of a rule's page: a line of summary, its meaning, a small project that
//! fails, and the changes that repair it. Both examples are in the format of the conformance cases, and tests run them.

macro_rules! rules {
    ($($rule:ident => $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $($rule,)*
        }

        impl Rule {
            pub const ALL: &[Rule] = &[$(Rule::$rule),*];

            /// The name in reports, suppressions and configuration. It never changes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Rule::$rule => $name,)*
                }
            }

            /// The rule's page, in Markdown, without a heading.
            pub fn page(self) -> &'static str {
                match self {
                    $(Rule::$rule => include_str!(concat!($name, ".md")),)*
                }
            }
        }
    };
}

rules! {
    UndefinedVariable => "undefined-variable",
    UndefinedHostvar => "undefined-hostvar",
    UndefinedKey => "undefined-key",
    UndefinedGroup => "undefined-group",
    UndefinedFact => "undefined-fact",
    ColdFactCache => "cold-fact-cache",
    RecursiveVariable => "recursive-variable",
    UnguardedUntil => "unguarded-until",
    TemplateSyntax => "template-syntax",
    UnknownPlugin => "unknown-plugin",
    UnsupportedVersion => "unsupported-version",
    Deprecated => "deprecated",
    BackReference => "back-reference",
    FailingAssertion => "failing-assertion",
    InvalidConditional => "invalid-conditional",
    InvalidLoop => "invalid-loop",
    TypeMismatch => "type-mismatch",
    InvalidValue => "invalid-value",
    MissingArgument => "missing-argument",
    MissingFile => "missing-file",
    MissingHandler => "missing-handler",
    MissingDependency => "missing-dependency",
    InvalidFile => "invalid-file",
    UnreadInventory => "unread-inventory",
    LockedVault => "locked-vault",
    UnusedExtraVar => "unused-extra-var",
    UnusedVariable => "unused-variable",
    NothingToRun => "nothing-to-run",
    UnusedSuppression => "unused-suppression",
    AnalysisLimit => "analysis-limit",
}

impl Rule {
    pub fn from_name(name: &str) -> Option<Rule> {
        Rule::ALL.iter().copied().find(|rule| rule.name() == name)
    }

    /// The first line of the page.
    pub fn summary(self) -> &'static str {
        self.page().lines().next().unwrap_or_default()
    }
}
