//! The definitions that may come from what was not read, and what the project itself says about a name.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{Name, Span, dependency::DefinitionKind, lazy::Vars};

use super::{Definition, TaskState, magic};
use crate::{
    ansible::{
        Level,
        tables::{self, facts},
    },
    domain::{BlindSpot, Cond, Doubt, Found, Names, Op, Sym, Traits, Who, is_slip, shapes},
    state::{Lane, World},
};

impl TaskState<'_> {
    /// Adds what blind spots, or an inventory that is not known, may make of the variable `name` of `owner`.
    pub(super) fn add_unread(&self, owner: Who, name: Name, definitions: &mut Vec<Definition>) {
        let (world, lane) = (self.world, self.lane_of(owner));
        let is_certain = definitions.iter().any(|definition| definition.when.is_true());
        let (is_absent, mut is_supplied) = (definitions.is_empty(), false);
        let own =
            lane.variables.blind_spots().iter().enumerate().map(|(index, (when, spot))| (Some(index), *when, spot));
        let shared = world.blind_spots.iter().map(|spot| (None, Cond::TRUE, spot));
        for (index, when, spot) in own.chain(shared).filter(|(_, when, _)| !when.is_false()) {
            let level = match &spot.replaces {
                Some((level, names)) if names.contains(name) => *level,
                _ if spot.supplies && is_absent && !is_supplied && is_left_to_the_user(world, name) => {
                    Level::Connection
                }
                _ => continue,
            };
            let is_above = |other: &&Definition| {
                other.level < level || (other.level == level && index.is_none_or(|index| index < other.date))
            };
            let position = definitions.iter().take_while(is_above).count();
            if definitions[..position].iter().any(|other| other.when.is_true()) || (is_absent && self.is_misspelt(name))
            {
                continue;
            }
            is_supplied |= when.is_true();
            let Found { when: defines, value, .. } = spot.definition(owner, name);
            // An unknown value may equal the one that it replaces, so only a missing name needs an atom of its own.
            let when = when & if is_certain { BlindSpot::matter() } else { defines };
            definitions.insert(position, Definition::unread(level, when, value, Doubt::BlindSpot(spot.span)));
        }
        let is_stand_in =
            |stand_in| world.setup.invocation.stand_in_hosts || lane.hosts().iter().all(|&host| host == stand_in);
        let is_made_by_a_task = || {
            world
                .setup
                .graph()
                .kinds(name)
                .any(|kind| matches!(kind, DefinitionKind::Register | DefinitionKind::LoopVar))
        };
        let is_input = || world.hosts.stand_in().is_some_and(is_stand_in) && !is_made_by_a_task();
        if !is_certain && (tables::is_from_awx(&name) || is_input()) {
            let doubt = if tables::is_from_awx(&name) { Doubt::Awx } else { Doubt::Input };
            let value = Sym::named(None, name, &shapes::ANY, Traits::STATE);
            let when = Sym::apply(Op::Has, vec![value.clone().into()], &shapes::BOOL).truth();
            definitions.push(Definition::unread(Level::Connection, when, value.into(), doubt));
        }
    }

    /// The blind spot that may have gathered a fact of this name.
    pub(super) fn unread_fact(&self, owner: Who, name: Name) -> Found {
        let own = self.lane_of(owner).variables.blind_spots().iter().filter(|(when, _)| !when.is_false());
        let gathers = |spot: &&Rc<BlindSpot>| matches!(&spot.replaces, Some((_, names @ Names::Like(start, _))) if start.starts_with("ansible_") && names.contains(format!("ansible_{name}").into()));
        own.map(|(_, spot)| spot).find(gathers).map_or(Found::ABSENT, |spot| spot.definition(owner, name))
    }

    pub(super) fn is_templated_in_inventory(&self, name: Name) -> bool {
        let mut definitions = common_layers(self.world).filter_map(|vars| vars.entries.get(&name));
        definitions.any(|var| var.value.as_const().is_none())
            || self.world.hosts.uneven().get(&name).is_some_and(|it| it.is_templated)
    }

    pub(super) fn is_misspelt(&self, name: Name) -> bool {
        *self.cache.misspelt.borrow_mut().entry(name).or_insert_with(|| is_misspelt(self.world, name))
    }
}

/// Whether nothing defines the name, and the project or Ansible defines one that it is a slip away from.
pub fn is_misspelt(world: &World, name: Name) -> bool {
    let in_inventory = common_layers(world)
        .chain(&world.setup.extra_vars)
        .flat_map(|vars| vars.entries.keys())
        .chain(world.hosts.uneven().keys())
        .copied();
    let mut known =
        world.setup.graph().names().chain(in_inventory).map(|name| name.as_str()).chain(magic::NAMES.iter().copied());
    let is_slip_of_a_fact = |short: &str| {
        !facts::is_connection_variable(&name)
            && facts::all(world.setup.dialect().ansible).any(|fact| is_slip(short, &fact.name))
    };
    !is_defined_anywhere(world, name)
        && (known.any(|known| is_slip(&name, known)) || name.strip_prefix("ansible_").is_some_and(is_slip_of_a_fact))
}

pub fn is_defined_anywhere(world: &World, name: Name) -> bool {
    let is_set =
        |lane: &Lane| !lane.variables.writes(name).is_empty() || lane.variables.facts().stored().get(name).is_some();
    is_fact(world, name)
        || world.setup.graph().kinds(name).next().is_some()
        || (world.lanes.changed_names().contains(&name) && world.lanes.iter().any(is_set))
        || in_inventory(world, name).is_some()
}

/// Whether the name is one that gathering, `set_fact`, `register` or a loop gives a value.
pub fn is_set_by_a_task(world: &World, name: Name) -> bool {
    let by_task = |kind| matches!(kind, DefinitionKind::SetFact | DefinitionKind::Register | DefinitionKind::LoopVar);
    is_fact(world, name) || world.setup.graph().kinds(name).any(by_task)
}

/// A place where the inventory defines `name` for some host.
pub fn in_inventory(world: &World, name: Name) -> Option<Span> {
    let common = common_layers(world).filter_map(|vars| vars.entries.get(&name)).map(|var| var.span);
    common.chain(world.hosts.uneven().get(&name).map(|it| it.first)).min()
}

/// Whether no playbook and no role defines the name, so that it is meant to come from somewhere else.
fn is_left_to_the_user(world: &World, name: Name) -> bool {
    !is_fact(world, name) && world.setup.graph().kinds(name).next().is_none()
}

pub fn is_fact(world: &World, name: Name) -> bool {
    name.strip_prefix("ansible_").is_some_and(|short| facts::fact(short, world.setup.dialect().ansible).is_some())
}

/// Those of the first host, which include the variables of the group `all`.
fn common_layers<'w>(world: &'w World) -> impl Iterator<Item = &'w Arc<Vars>> {
    world.lanes.iter().take(1).flat_map(|lane| world.inventory_vars(lane.hosts()[0]))
}
