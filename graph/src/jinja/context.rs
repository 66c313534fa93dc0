//! Where the parser is among the open blocks.

use crate::Name;

/// What surrounds the statement being parsed.
#[derive(Default)]
pub(super) struct Context {
    pub frame: Frame,
    /// For each open block, the tags that may end its current body. The one that closes the block comes first.
    pub open: Vec<&'static [&'static str]>,
    /// The current tag is unread, and ends the body of one of the open blocks.
    pub at_end_tag: bool,
    pub block_names: Vec<Name>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Frame {
    /// In an `if` of this frame.
    pub in_branch: bool,
    /// In any block but `if`.
    pub inner: bool,
    /// Anywhere inside a `for`, where `loop` is reserved.
    pub in_for: bool,
    /// In a loop's body with no macro in between, so that `break` has something to leave.
    pub in_loop: bool,
}
