//! What a change breaks: an edit since a git revision, or a move to a later Ansible. It never knows a format.
//!
//! Both sides are checked, and `compare` holds one against the other. `since` and `upgrade` set up the sides, and say
//! of each new finding what brought it about. `fix` rewrites what can be, and checks the result in the same way.

mod compare;
pub mod fix;
mod inputs;
mod moves;
mod revision;
mod since;
mod upgrade;

pub use since::since;
pub use upgrade::{target, upgrade};
