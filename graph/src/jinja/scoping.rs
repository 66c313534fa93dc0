//! Finds the names that a `set` hides from the code above it.
//!
//! Jinja2 gives each frame (the template, or the body of a loop, a macro or a `with`) one slot for each name. A name
//! that the frame first mentions by setting it is never looked up outside. So in
//! `{% for a in b %}{{ port }}{% endfor %}{% set port = 1 %}` the loop finds `port` undefined, whatever Ansible has.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{
    ast::{Macro, Stmt, Target},
    walk,
};
use crate::Name;

/// Starts each frame with a [`Stmt::Unset`] for each such name that an inner frame reads too early.
pub(super) fn declare_unset(body: &mut Vec<Stmt>) {
    if sets_after_a_frame(body) {
        frame(body, FxHashSet::default());
    }
}

/// `outer` has the names that have a slot already: the parameters, and those of the frames around.
fn frame(body: &mut Vec<Stmt>, outer: FxHashSet<Name>) {
    let mut mentioned = outer;
    mentioned.extend(walk::frame_names(body).into_iter().map(|(name, _)| name));
    let (mut read_inside, mut unset) = (FxHashSet::default(), Vec::new());
    for stmt in body.iter() {
        read_inside.extend(walk::free_names(std::slice::from_ref(stmt), true).into_iter().map(|(name, _)| name));
        assigned(stmt, &mut |name| {
            // What a branch sets is looked up outside, in case the branch is not taken.
            if mentioned.insert(name) && read_inside.contains(&name) && !matches!(stmt, Stmt::If { .. }) {
                unset.push(Stmt::Unset(name));
            }
        });
    }
    inner_frames(body, &mentioned);
    body.splice(..0, unset);
}

fn inner_frames(body: &mut [Stmt], outer: &FxHashSet<Name>) {
    let with = |targets: &mut dyn Iterator<Item = &Target>| {
        let mut names = outer.clone();
        targets.for_each(|target| target.each_name(&mut |name| names.extend([name])));
        names
    };
    let callable = |definition: &mut Arc<Macro>, mut names: FxHashSet<Name>| {
        if let Some(definition) = Arc::get_mut(definition) {
            names.extend(definition.params.iter().map(|(name, _)| *name));
            frame(&mut definition.body, names);
        }
    };
    for stmt in body {
        match stmt {
            Stmt::If { branches, otherwise } => {
                branches.iter_mut().map(|(_, body)| body).chain([otherwise]).for_each(|body| inner_frames(body, outer));
            }
            Stmt::For(each) => {
                if let Some(each) = Arc::get_mut(each) {
                    frame(&mut each.body, with(&mut [&each.target].into_iter()));
                    frame(&mut each.otherwise, outer.clone());
                }
            }
            Stmt::With { bindings, body } => frame(body, with(&mut bindings.iter().map(|(target, _)| target))),
            Stmt::SetBlock { body, .. } | Stmt::FilterBlock { body, .. } => frame(body, outer.clone()),
            Stmt::Macro(definition) | Stmt::CallBlock { caller: definition, .. } => callable(definition, outer.clone()),
            Stmt::Block { block, .. } => callable(block, FxHashSet::default()),
            _ => {}
        }
    }
}

/// Visits the names that a statement sets in its own frame.
fn assigned(stmt: &Stmt, visit: &mut impl FnMut(Name)) {
    match stmt {
        Stmt::Set { target, .. } | Stmt::SetBlock { target, .. } => target.each_name(visit),
        Stmt::If { branches, otherwise } => {
            branches.iter().flat_map(|(_, body)| body).chain(otherwise).for_each(|stmt| assigned(stmt, visit));
        }
        _ => {}
    }
}

/// Most templates set nothing, or set it all at the top, and need no closer look.
fn sets_after_a_frame(body: &[Stmt]) -> bool {
    let mut has_frame = false;
    body.iter().any(|stmt| {
        has_frame |= stmt.bodies().next().is_some();
        (has_frame && matches!(stmt, Stmt::Set { .. } | Stmt::SetBlock { .. })) || stmt.bodies().any(sets_after_a_frame)
    })
}

impl Target {
    fn each_name(&self, visit: &mut impl FnMut(Name)) {
        match self {
            Target::Name(name, _) => visit(*name),
            Target::Tuple(targets) => targets.iter().for_each(|target| target.each_name(visit)),
            Target::Attribute(..) => {}
        }
    }
}

impl Stmt {
    /// The lists of statements that stand directly inside this one.
    pub fn bodies(&self) -> impl Iterator<Item = &[Stmt]> {
        let (branches, others): (&[_], [&[Stmt]; 2]) = match self {
            Stmt::If { branches, otherwise } => (branches, [otherwise, &[]]),
            Stmt::For(each) => (&[], [&each.body, &each.otherwise]),
            Stmt::With { body, .. } | Stmt::SetBlock { body, .. } | Stmt::FilterBlock { body, .. } => {
                (&[], [body, &[]])
            }
            Stmt::Macro(inner) | Stmt::CallBlock { caller: inner, .. } | Stmt::Block { block: inner, .. } => {
                (&[], [&inner.body, &[]])
            }
            _ => (&[], [&[], &[]]),
        };
        branches.iter().map(|(_, body)| &body[..]).chain(others).filter(|body| !body.is_empty())
    }
}
