//! Gives up on what cannot be read, for the hosts that it can touch.

use std::rc::Rc;

use playproof_graph::{Name, Problem, Span, Unread, config::Affects, fs, playbook::VarsFile, search};

use super::Run;
use crate::{
    ansible::Level,
    domain::{BlindSpot, Cond, Marked, Names, Unchecked, Value},
    report::{Rule, Severity},
    state::{LaneId, World},
};

impl Run<'_> {
    /// Lists a blind spot, and puts its names in doubt for these lanes, or with none for every host.
    pub(super) fn give_up(&mut self, spot: impl Into<Rc<BlindSpot>>, lanes: Option<&[(LaneId, Cond)]>) {
        let spot = spot.into();
        self.ledger.add_blind_spot(&spot);
        self.play.handlers_unread |= spot.hides_tasks;
        match lanes {
            // Its names are in doubt for every host already.
            Some(lanes) if spot.what == Unchecked::MissingRole => {
                let (present, world) = (self.present(lanes), &self.world);
                let hosts = present.iter().flat_map(|(lane, _)| world.lanes[*lane].hosts().iter());
                self.notes.reached_missing_role(spot.span, hosts.map(|&host| world.hosts.shown_name(host)));
            }
            Some(lanes) => self.present(lanes).into_iter().for_each(|(lane, when)| self.attach(&spot, lane, when)),
            // It comes after some writes of each lane, and before others.
            None if matches!(spot.replaces, Some((Level::SetFact, _))) => {
                self.world.lanes.ids().into_iter().for_each(|lane| self.attach(&spot, lane, Cond::TRUE))
            }
            None if !self.world.blind_spots.contains(&spot) => self.world.blind_spots.push(spot),
            None => {}
        }
    }

    pub(super) fn attach(&mut self, spot: &Rc<BlindSpot>, lane: LaneId, when: Cond) {
        if spot.supplies || spot.replaces.is_some() {
            self.world.lanes[lane].variables.add_blind_spot(when, spot);
        }
    }

    /// Reports what is wrong in a file, and returns the blind spots that it leaves.
    pub(super) fn unread(&mut self, problems: &[Problem], unread: Option<Unread>) -> Vec<BlindSpot> {
        let what = match unread {
            Some(Unread::Locked) => Unchecked::LockedVault,
            Some(Unread::Unreadable | Unread::DamagedVault) => Unchecked::Unreadable,
            _ => Unchecked::FaultyFile,
        };
        self.aborted |= what == Unchecked::Unreadable;
        if what != Unchecked::LockedVault {
            self.problems(problems);
        }
        problems
            .iter()
            .map(|problem| BlindSpot::new(what, problem.span).of_source(&Value::NONE, Level::SetFact))
            .collect()
    }

    pub(super) fn unread_vars(&mut self, file: &VarsFile) -> Vec<BlindSpot> {
        let mut spots = self.unread(&file.problems, file.unread);
        spots.extend(file.vars.locked.iter().copied().map(BlindSpot::of_vault));
        spots
    }

    /// A role or a collection that is not installed puts in doubt only the names that may be its own.
    pub(super) fn missing_dependency(&mut self, name: Marked<Name>, span: Span) -> Rc<BlindSpot> {
        self.notes.missing_dependency(&self.world, self.step, name, span);
        let db = self.world.setup.db;
        for folder in search::role_folders(&self.world.search, None).iter().filter(|folder| fs::is_closed(db, folder)) {
            let problems = Vec::from_iter(fs::text(db, folder).err());
            self.unread(&problems, Some(Unread::Unreadable));
        }
        let short = name.value.rsplit(['.', '/']).next().unwrap_or_default().trim_start_matches("ansible-role-");
        let spot = BlindSpot::new(Unchecked::MissingRole, span).about(name).hiding_tasks();
        let spot = Rc::new(spot.defining(Names::OfRole(short.replace('-', "_").into())));
        self.give_up(spot.clone(), None);
        self.world.files.miss_role();
        spot
    }

    /// A source that is at fault stops the analysis. One that would have to be executed leaves hosts and names out.
    pub(super) fn unread_inventories(&mut self) {
        for (unread, problem) in self.world.hosts.inventory().unread.clone() {
            let (what, severity) = match unread {
                _ if unread.is_fault() => (Unchecked::Unreadable, Severity::Error),
                Unread::Locked => (Unchecked::LockedVault, Severity::Warning),
                _ => (Unchecked::DynamicInventory, Severity::Warning),
            };
            self.aborted |= unread.is_fault();
            self.give_up(BlindSpot::new(what, problem.span).supplying(), None);
            self.world.hosts.allow_for_more();
            self.notes.problem(self.step, Rule::UnreadInventory, severity, problem);
        }
    }

    /// A setting that is not modelled takes the proof from every read that it could affect.
    pub(super) fn unsupported_settings(&mut self) {
        for setting in self.world.setup.config().unsupported.clone() {
            let spot = BlindSpot::new(Unchecked::UnsupportedSetting, setting.span)
                .about(Marked::public(setting.written.into()));
            let spot = match setting.affects {
                Affects::AnyRead => spot.defining(Names::Any).rerunning_all(),
                // The doubt about facts comes with each gathering.
                Affects::Facts | Affects::Refusals => spot,
            };
            self.give_up(spot, None);
        }
    }

    /// Vars plugins are never executed, so one may define any name that the project does not.
    pub(super) fn vars_plugins(&mut self) {
        let World { setup, hosts, search, .. } = &self.world;
        let beside = hosts.inventory().dirs.iter().chain([&search.playbook_dir]).map(|dir| dir.join("vars_plugins"));
        let mut plugins = Vec::new();
        for folder in beside.chain(setup.config().vars_plugin_paths.iter().cloned()) {
            let files = fs::names(setup.db, &folder).filter(|name| name.ends_with(".py") && *name != "__init__.py");
            plugins.extend(
                files.map(|name| (Name::from(name), Span::start_of(fs::canonical(setup.db, &folder.join(name))))),
            );
        }
        let enabled = setup.config().vars_plugins_enabled.iter();
        let config = setup
            .config()
            .file
            .as_deref()
            .map_or(Span::default(), |file| Span::start_of(fs::canonical(setup.db, file)));
        plugins.extend(enabled.map(|name| (Name::from(name), config)));
        for (name, span) in plugins {
            self.give_up(BlindSpot::new(Unchecked::VarsPlugin, span).about(Marked::public(name)).supplying(), None);
        }
    }
}
