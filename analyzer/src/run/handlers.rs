//! Handlers: which are notified, and when they run.

use std::{cmp::Reverse, rc::Rc, sync::Arc};

use playproof_graph::{
    Name,
    lazy::Lazy,
    playbook::{Step, Task},
};
use rustc_hash::FxHashMap;

use super::{Active, Handler, Node, Run};
use crate::{
    domain::{Cond, Fault, Marked, Op, Raised, Sym, Traits, Value, is_near, shapes},
    report::Rule,
    state::{Enclosing, LaneId, Scope},
};

impl Run<'_> {
    pub(super) fn add_handlers(&mut self, steps: &[Step], scope: &Scope) {
        if steps.is_empty() {
            return;
        }
        let (mut found, mut list) =
            (Vec::new(), self.play.handlers.iter().map(|handler| handler.list + 1).max().unwrap_or(0));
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
            let name = task.keywords.name.as_ref().and_then(&mut text);
            // Ansible never templates a topic.
            let topics = task.listen.iter().filter_map(Lazy::as_written).map(Value::text).collect();
            let handler = Handler { task, scope, name, topics, list, items: items.clone() };
            // A role that is applied again brings the same handlers again.
            match self
                .play
                .handlers
                .iter_mut()
                .find(|other| Arc::ptr_eq(&other.task, &handler.task) && other.name == handler.name)
            {
                Some(other) => *other = handler,
                None => self.play.handlers.push(handler),
            }
        }
    }

    /// Returns whether some handler may answer to the name.
    pub(super) fn notify(&mut self, lane: LaneId, when: Cond, wanted: &Value) -> bool {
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
        let qualified = wanted.as_str().filter(|wanted| wanted.contains(" : "));
        let (mut unclaimed, mut is_answered) = (Cond::TRUE, false);
        // A name means the first handler that has it, in the last list that has one.
        let (mut handlers, mut listening) =
            (Vec::from_iter(self.play.handlers.iter().enumerate()), FxHashMap::default());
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
            let is_qualified = |name: &Value| match (name.as_str(), qualified) {
                (Some(name), Some(wanted)) => in_role(name.into()).any(|name| name == wanted),
                _ => false,
            };
            let named = unclaimed
                & (handler.name.as_ref().map_or(Cond::FALSE, is) | handler.name.iter().any(is_qualified).into());
            unclaimed &= !named;
            let mut listens = Cond::any(handler.topics.iter().map(is));
            listens |= (self.world.setup.dialect().topics_take_the_role_name()
                && handler.topics.iter().any(is_qualified))
            .into();
            is_answered |= !(named | listens).is_false();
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
        is_answered
    }

    /// Ansible looks for a handler only where the task has `changed`, and no `rescue` catches the failure.
    pub(super) fn missing_handler(
        &mut self,
        task: &Arc<Task>,
        scope: &Scope,
        ran: (LaneId, Cond),
        changed: Cond,
        name: Marked<Value>,
    ) {
        // A role that is analyzed alone may count on the handlers of another.
        let is_whole_play = scope.play.play.as_ref().is_some_and(|play| play.span.in_file());
        let is_fault =
            is_whole_play && !self.play.handlers_unread && self.world.setup.config().error_on_missing_handler;
        let (Some(wanted), true) = (name.value.as_str(), is_fault && ran.1.meets(changed)) else { return };
        let place =
            scope.enclosing.keyword(&task.keywords, |keywords| &keywords.notify).map_or(task.span, |it| it.span);
        let mut known =
            self.play.handlers.iter().filter(|handler| !handler.task.span.is_hidden()).flat_map(|handler| {
                handler
                    .task
                    .keywords
                    .name
                    .iter()
                    .chain(&handler.task.listen)
                    .filter_map(|name| name.as_const()?.as_str())
            });
        let near = known.find(|known| known.eq_ignore_ascii_case(wanted) || is_near(wanted, known));
        let fault = Fault::other(Rule::MissingHandler, place, format!("no handler answers to `{wanted}`"));
        let fault = Fault {
            mark: name.mark,
            ..fault.about(wanted).help_if(near.map(|near| format!("did you mean `{near}`?")))
        };
        let unrescued = Scope { enclosing: Enclosing { rescued: false, ..scope.enclosing.clone() }, ..scope.clone() };
        for evaluation in
            self.evaluate(self.present(&[ran]), scope, Some(task), |eval| eval.raise(changed, fault.clone()))
        {
            self.judge(&evaluation, self.occasion(evaluation.lane, &unrescued, Some(task), evaluation.reach), false);
        }
    }

    /// Goes through the handlers once. One that is notified by a later one waits for the next flush. With `rescued`, the
    /// flush stands in a block whose `rescue` takes their failures.
    pub(super) fn flush_handlers(&mut self, active: &Active, rescued: bool) {
        let next = |run: &Self, from: usize| {
            let waiting = run.current(active).into_iter().flat_map(|(lane, reach)| {
                run.world.lanes[lane].control.notified.iter().filter(move |(_, when)| reach.meets(**when))
            });
            waiting.map(|(index, _)| *index).filter(|index| *index >= from).min()
        };
        let mut from = 0;
        while let Some(found) = next(self, from) {
            from = found + 1;
            let mut notified = self.current(active);
            for (lane, reach) in &mut notified {
                let waiting = self.world.lanes[*lane].control.notified.entry(found).or_insert(Cond::FALSE);
                (*reach, *waiting) = (*reach & *waiting, *waiting & !*reach);
            }
            let Handler { task, mut scope, items, .. } = self.play.handlers[found].clone();
            if rescued {
                Rc::make_mut(&mut scope).enclosing.rescued = true;
            }
            let own = |&(lane, _): &(LaneId, Cond)| {
                let own = items.iter().find(|(inside, _)| self.world.lanes.descends(lane, *inside));
                Some((lane, own.or(items.first())?.1.clone()))
            };
            self.with_items(&Vec::from_iter(notified.iter().filter_map(own)), |run| run.task(&task, &scope, &notified));
        }
    }
}
