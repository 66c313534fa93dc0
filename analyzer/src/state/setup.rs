//! What is fixed for a whole run.

use std::{cell::OnceCell, sync::Arc};

use playproof_graph::{
    DefinitionGraph, DependencyGraph, Name, config::Config, db::Db, inventory::molecule::Environment, lazy::Vars,
    load::Loader,
};

use crate::{
    ansible::{Dialect, Settings},
    invocation::Invocation,
};

pub struct Setup<'a> {
    pub db: &'a dyn Db,
    pub invocation: &'a Invocation,
    pub settings: Arc<Settings>,
    pub extra_vars: Vec<Arc<Vars>>,
    /// With those of `ansible.cfg`.
    pub tags: Vec<Name>,
    pub skip_tags: Vec<Name>,
    graph: OnceCell<Arc<DefinitionGraph>>,
}

impl<'a> Setup<'a> {
    pub fn new(db: &'a dyn Db, invocation: &'a Invocation, config: Config, extra_vars: Vec<Arc<Vars>>) -> Setup<'a> {
        let names = |configured: &[String], given: &[String]| {
            Vec::from_iter(configured.iter().chain(given).map(|tag| Name::from(tag)))
        };
        let (tags, skip_tags) =
            (names(&config.tags_run, &invocation.tags), names(&config.tags_skip, &invocation.skip_tags));
        let settings = Settings {
            dialect: Dialect { ansible: invocation.ansible, jinja: invocation.jinja },
            own_plugins: crate::project::own_plugins(db, invocation, &config),
            molecule_env: Vec::from_iter(
                Environment::NAMES.into_iter().filter_map(|name| Some((name, invocation.env.get(name)?.clone()))),
            ),
            becomes: invocation.becomes,
            verbosity: if invocation.verbosity > 0 { invocation.verbosity.into() } else { config.verbosity.into() },
            config,
            check: invocation.check,
            vault_passwords: invocation.vault_passwords.clone(),
        };
        let tags = if tags.is_empty() { vec!["all".into()] } else { tags };
        Setup { db, invocation, settings: Arc::new(settings), extra_vars, tags, skip_tags, graph: OnceCell::new() }
    }

    pub fn config(&self) -> &Config {
        &self.settings.config
    }

    pub fn dialect(&self) -> Dialect {
        self.settings.dialect
    }

    pub fn loader(&self) -> Loader<'a> {
        Loader { db: self.db, passwords: &self.invocation.vault_passwords }
    }

    /// Built on first use: a clean run never needs it.
    pub fn graph(&self) -> &DefinitionGraph {
        self.graph.get_or_init(|| crate::project::definitions(self.db, self.invocation))
    }

    /// With templates and reads, which few runs need.
    pub fn whole_graph(&self) -> Arc<DependencyGraph> {
        crate::project::graph(self.db, self.invocation)
    }
}
