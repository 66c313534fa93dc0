//! Which computed values may be shown, and to whom.

use playproof_graph::{Name, Span, fs, inventory::HostId};

use crate::{
    ansible::tables::facts,
    domain::{Cause, Fault, Mark, Marked},
    state::World,
    vars::is_defined_anywhere,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    /// Findings go to CI logs and baselines. They quote only the names of hosts and groups, and what comes from the
    /// text of a playbook or a role.
    Report,
    /// `explain` and the editor show their user any value that is not secret, and not named like a secret.
    User,
    /// `explain --reveal`.
    Revealed,
}

impl Audience {
    pub fn may_see(self, mark: Mark) -> bool {
        match self {
            Audience::Report => !mark.has(Mark::PRIVATE | Mark::SECRET),
            Audience::User => !mark.has(Mark::SENSITIVE | Mark::SECRET),
            Audience::Revealed => true,
        }
    }

    /// A name, a key or a file's name, if it may be shown. One that the project has too gives nothing away.
    pub fn name(self, world: &World, Marked { value: name, mark }: Marked<Name>) -> Option<Name> {
        let (hosts, inventory) = (&world.hosts, world.hosts.inventory());
        let is_in_inventory = inventory.host(&name).is_some() || inventory.group(&name).is_some();
        let is_shown = (self == Audience::User && !mark.has(Mark::SECRET))
            || self.may_see(mark)
            || (is_in_inventory && hosts.marked(name).mark == Mark::PUBLIC)
            || (!mark.has(Mark::SECRET | Mark::SENSITIVE) && is_defined_anywhere(world, name));
        is_shown.then_some(name)
    }

    /// The name or key that a fault is about, if it may be shown.
    pub fn variable(self, world: &World, fault: &Fault) -> Option<Name> {
        let name = Name::from(&fault.variable()?);
        let is_fact =
            matches!(fault.cause, Cause::Fact { .. }) && facts::fact(&name, world.setup.dialect().ansible).is_some();
        // Jinja in a secret may be an accident, but not if it names a variable that the project defines.
        let is_meant = fault.in_secret_text && is_defined_anywhere(world, name);
        self.name(world, Marked { value: name, mark: if is_fact || is_meant { Mark::PUBLIC } else { fault.mark } })
    }
}

/// The first line of what is written at `span`, without the quotes around a scalar.
pub(super) fn quote(world: &World, span: Span) -> String {
    let text = fs::snippet(world.setup.db, span);
    let text = text.trim_start_matches(['>', '|', '-']).split_whitespace().collect::<Vec<_>>().join(" ");
    let unquoted = ['"', '\'']
        .into_iter()
        .find_map(|mark| text.strip_prefix(mark)?.strip_suffix(mark).filter(|inner| !inner.contains(mark)));
    unquoted.unwrap_or(&text).to_owned()
}

pub(super) fn host_list(world: &World, hosts: &[HostId]) -> String {
    let names: Vec<&str> = hosts.iter().take(MOST_NAMED).map(|&host| world.hosts.shown_name(host).as_str()).collect();
    match names.split_last() {
        _ if hosts.len() > MOST_NAMED => format!("{} and {} more", names.join(", "), hosts.len() - MOST_NAMED),
        Some((last, rest)) if !rest.is_empty() => format!("{} and {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// More hosts than this are counted rather than named in a sentence.
const MOST_NAMED: usize = 3;
