//! Why playproof cannot tell.

use playproof_graph::{Name, Span};

/// Why a read is unknown, where it would otherwise be proven or be a finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Doubt {
    /// Only the run knows which key is asked for.
    UnknownKey,
    UnknownLength,
    /// Only the run knows which keys the value has.
    OpenShape,
    /// The value comes from something that playproof cannot compute.
    OpaqueValue,
    OpaqueCondition,
    /// Not every machine has the fact.
    OptionalFact,
    /// A module other than `setup` gathers the fact, perhaps in an earlier run.
    EarlierFact,
    ConnectionSetting,
    /// An empty value would fail here, and may only hold the place of one that the user supplies.
    Placeholder,
    /// An undefined value is passed to a plugin that playproof does not model.
    PassedToPlugin,
    /// It can fail, and `failed_when` lets the task pass all the same.
    Overruled,
    /// A role that is not installed may supply the filter or test.
    PluginOfMissingRole,
    /// Its definition nests too deeply to follow.
    TooDeep,
    /// There is no inventory, and nothing else defines the name.
    Input,
    /// There is no inventory, and the project sets the name on only some paths.
    PartlySet,
    /// AWX defines it, if AWX starts the run.
    Awx,
    /// The blind spot that is named here can touch it.
    BlindSpot(Span),
}

/// What a value that playproof cannot see into comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Obstacle {
    Filter(Name),
    Test(Name),
    Lookup(Name),
    Method(Name),
    /// The result of this module.
    Module(Name),
    BlindSpot(Span),
    /// What this conditional will give once its fault is mended.
    FailingConditional(Span),
}

/// A keyword or an argument. Leaving it out is not the same as giving it a value that only the run knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Given<T> {
    Absent,
    Known(T),
    Unknown,
}

impl<T> Given<T> {
    /// Something that is there, and known if it is `Some`.
    pub fn present(value: Option<T>) -> Given<T> {
        value.map_or(Given::Unknown, Given::Known)
    }

    /// `convert` gives `None` for a value that it cannot take, which is then unknown.
    pub fn and_then<U>(self, convert: impl FnOnce(T) -> Option<U>) -> Given<U> {
        match self {
            Given::Absent => Given::Absent,
            Given::Known(value) => Given::present(convert(value)),
            Given::Unknown => Given::Unknown,
        }
    }

    /// `None` if it is unknown, so that the caller has to deal with that.
    pub fn or(self, usual: T) -> Option<T> {
        Some(self.if_known()?.unwrap_or(usual))
    }

    /// `None` if it is unknown, and `Some(None)` if it is absent.
    pub fn if_known(self) -> Option<Option<T>> {
        match self {
            Given::Absent => Some(None),
            Given::Known(value) => Some(Some(value)),
            Given::Unknown => None,
        }
    }
}
