//! A summary of what is inside a value or a condition.

use derive_more::BitOr;

/// What a value or a condition holds, anywhere inside it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, BitOr)]
pub struct Traits(u16);

impl Traits {
    pub const NONE: Traits = Traits(0);
    /// Something that only the run can tell.
    pub const SYMBOLIC: Traits = Traits(1);
    /// Something that playproof failed to compute.
    pub const OPAQUE: Traits = Traits(2);
    /// Something relative to [`Who::Me`].
    pub const MINE: Traits = Traits(4);
    pub const UNDEFINED: Traits = Traits(8);
    /// A part that exists only under a condition.
    pub const GUARDED: Traits = Traits(16);
    /// A fact that identifies the platform.
    pub const PLATFORM: Traits = Traits(32);
    /// A run-time value other than the platform.
    pub const STATE: Traits = Traits(64);

    /// It depends on whether blind spots matter.
    pub const BLIND: Traits = Traits(128);
    /// It depends on which host `Me` is, in a way that localizing settles.
    pub const OWN_NAME: Traits = Traits(256);
    /// A run-time value of a host that is named.
    pub const NAMED: Traits = Traits(512);
    /// One of the atoms that number the distributions.
    pub const DISTRIBUTION: Traits = Traits(1024);
    /// Any other symbol.
    pub const BEYOND_DISTRIBUTION: Traits = Traits(2048);

    pub fn has(self, other: Traits) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Traits) -> Traits {
        Traits(self.0 & !other.0)
    }
}
