//! Parses ahead, in parallel, the files that a run will ask for one at a time. It never changes a result.
//!
//! It uses clones of the database, so it must not be called from within a query.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use crate::{
    db::Database,
    fs,
    load::{self, Loader},
    resolve::walk::{Unit, UnitId},
    search::Search,
};

/// Loads the playbooks, roles, task files and vars files that `targets` may reach.
pub fn playbooks(db: &Database, search: &Search, targets: &[PathBuf], passwords: &[Vec<u8>]) {
    let prefetch = Prefetch { seen: Mutex::default(), passwords };
    let (db, prefetch) = (db.clone(), &prefetch);
    rayon::in_place_scope_fifo(|pool| {
        targets
            .iter()
            .filter_map(|path| Unit::root(&db, search, path))
            .for_each(|unit| prefetch.spawn(&db, pool, unit));
    });
}

/// Loads the `host_vars` beside each of `folders`. A run takes them from the first, so this starts at the last.
pub fn host_vars(db: &Database, folders: &[PathBuf], passwords: &[Vec<u8>]) {
    let files: Vec<PathBuf> = folders
        .iter()
        .flat_map(|folder| fs::walk(db, &folder.join("host_vars"), &|name, _| !name.starts_with('.')))
        .collect();
    files.par_iter().rev().for_each_with(db.clone(), |db, file| drop(load::vars(db, file, passwords)));
}

struct Prefetch<'a> {
    seen: Mutex<FxHashSet<UnitId>>,
    passwords: &'a [Vec<u8>],
}

impl Prefetch<'_> {
    fn spawn<'s>(&'s self, db: &Database, pool: &rayon::ScopeFifo<'s>, unit: Arc<Unit>) {
        if !self.seen.lock().unwrap_or_else(PoisonError::into_inner).insert(unit.id.clone()) {
            return;
        }
        let db = db.clone();
        pool.spawn_fifo(move |pool| {
            for visit in unit.visits(Loader { db: &db, passwords: self.passwords }) {
                visit.units.iter().for_each(|unit| self.spawn(&db, pool, Arc::clone(unit)));
                visit.vars_files.iter().for_each(|(file, _)| drop(load::vars(&db, file, self.passwords)));
            }
        });
    }
}
