//! Handlers: which are notified, and when they run.

use std::{cmp::Reverse, rc::Rc, sync::Arc};

use playproof_graph::{Name, lazy::Lazy, playbook::Step};

use rustc_hash::FxHashMap;

use super::{Active, Handler, Node, Run};
use crate::{
    domain::{Cond, Op, Raised, Sym, Traits, Value, shapes},
    state::{Enclosing, LaneId, Scope},
};

/// A handler may notify one that is defined before it; a chain of those is followed this far.
const MOST_ROUNDS: usize = 4;

impl Run<'_> {
    pub(super) fn add_handlers(&mut self, steps: &[Step], scope: &Scope) {
        if steps.is_empty() {
            return;
        }
        let (mut found, mut list) =
            (Vec::new(), self.handlers.iter().map(|handler| handler.list + 1).max().unwrap_or(0));
        for node in self.compile(
            steps,
            &Rc::new(Scope {
                in_handler: true,
                enclosing: Enclosing { rescued: false, ..scope.enclosing.clone() },
                ..scope.clone()
            }),
        ) {
            if let Node::Unread(spot) = &node {
                self.give_up(spot.clone(), Some(&[]));
            }
            // A block is a list of its own.
            let is_block = usize::from(matches!(node, Node::Block { .. }));
            node.each_task(&mut |task, scope| found.push((task.clone(), scope.clone(), list + is_block)));
            list += 2 * is_block;
        }

        let inside = self.world.lanes.iter().filter(|lane| !lane.variables.items().is_empty());
        let items: Rc<[_]> = inside.map(|lane| (lane.id(), lane.variables.items().to_vec())).collect();
        for (task, scope, list) in found {
            let mut text = |written: &Lazy| {
                if let Some(data) = written.as_const() {
                    return Some(data.clone().into());
                }
                // A name that does not template is passed over.
                let (value, faults) =
                    self.hostless(&scope, Some(&task), |eval| eval.forgiving(|eval| eval.lazy(written)))?;
                (!Raised::any_real(&faults).as_written().is_true()).then(|| value.as_written())
            };
            let (name, topics) =
                (task.keywords.name.as_ref().and_then(&mut text), task.listen.iter().filter_map(&mut text).collect());
            let handler = Handler { task, scope, name, topics, list, items: items.clone() };
            // A role that is applied again brings the same handlers again.
            match self
                .handlers
                .iter_mut()
                .find(|other| Arc::ptr_eq(&other.task, &handler.task) && other.name == handler.name)
            {
                Some(other) => *other = handler,
                None => self.handlers.push(handler),
            }
        }
    }

    pub(super) fn notify(&mut self, lane: LaneId, when: Cond, wanted: &Value) {
        let is = |name: &Value| {
            Cond::any(name.arms().iter().map(|(when, name)| {
                *when
                    & match (name, wanted) {
                        _ if name == wanted => Cond::TRUE,
                        (Value::Sym(sym), Value::Known(known)) | (Value::Known(known), Value::Sym(sym)) => {
                            sym.equals(known)
                        }
                        (Value::Sym(_), Value::Sym(_)) => {
                            Sym::intern(Op::Equals, vec![name.clone(), wanted.clone()], &shapes::BOOL, Traits::OPAQUE)
                                .truth()
                        }
                        _ => Cond::FALSE,
                    }
            }))
        };
        let mut unclaimed = Cond::TRUE;
        // A name means the first handler that has it, in the last list that has one.
        let (mut handlers, mut listening) = (Vec::from_iter(self.handlers.iter().enumerate()), FxHashMap::default());
        handlers.sort_by_key(|(_, handler)| Reverse(handler.list));
        for (index, handler) in handlers {
            let in_role = |name: Name| {
                handler
                    .scope
                    .role
                    .iter()
                    .flat_map(|role| [role.location.name, role.full_name()])
                    .map(move |role| format!("{role} : {name}"))
            };
            let qualified = wanted.as_str().filter(|wanted| wanted.contains(" : ")).is_some_and(|wanted| {
                handler
                    .name
                    .iter()
                    .filter_map(Value::as_str)
                    .map(Name::from)
                    .flat_map(in_role)
                    .any(|name| name == wanted)
            });
            let named = unclaimed & (handler.name.as_ref().map_or(Cond::FALSE, is) | qualified.into());
            unclaimed &= !named;
            let mut listens = Cond::any(handler.topics.iter().map(is));
            if let Some(name) = &handler.name
                && !listens.is_false()
                && self.world.setup.dialect().listeners_shadow()
            {
                let earlier = listening.entry(name).or_insert(Cond::FALSE);
                (listens, *earlier) = (listens & !*earlier, listens | *earlier);
            }
            let notified = when & (named | listens);
            if !notified.is_false() {
                *self.world.lanes[lane].control.notified.entry(index).or_insert(Cond::FALSE) |= notified;
            }
        }
    }

    pub(super) fn flush_handlers(&mut self, active: &Active) {
        for _ in 0..MOST_ROUNDS {
            let mut index = 0;
            let next = |run: &Self, from: usize| {
                let waiting = run.current(active).into_iter().flat_map(|(lane, reach)| {
                    run.world.lanes[lane].control.notified.iter().filter(move |(_, when)| reach.meets(**when))
                });
                waiting.map(|(index, _)| *index).filter(|index| *index >= from).min()
            };
            while let Some(found) = next(self, index) {
                index = found + 1;
                let mut notified = self.current(active);
                for (lane, reach) in &mut notified {
                    let waiting = self.world.lanes[*lane].control.notified.entry(found).or_insert(Cond::FALSE);
                    (*reach, *waiting) = (*reach & *waiting, *waiting & !*reach);
                }
                let Handler { task, scope, items, .. } = self.handlers[found].clone();
                let own = |&(lane, _): &(LaneId, Cond)| {
                    let own = items.iter().find(|(inside, _)| self.world.lanes.descends(lane, *inside));
                    Some((lane, own.or(items.first())?.1.clone()))
                };
                self.with_items(&Vec::from_iter(notified.iter().filter_map(own)), |run| {
                    run.task(&task, &scope, &notified)
                });
            }
            if index == 0 {
                return;
            }
        }
    }
}
