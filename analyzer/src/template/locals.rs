//! The names that a template sets for itself.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    Data, Name,
    jinja::{
        Syntax,
        ast::{Expr, ExprKind, For, Macro, Stmt, Target},
        walk,
    },
};

use super::{Environment, Interpreter, Site, operands::Operand};
use crate::{
    ansible::python::{self, Types},
    domain::{Cond, Doubt, Fault, Found, Item, Map, Mark, Marked, OMIT, Risk, Sym, Value, doubles_a_letter, is_slip},
    rules::Rule,
};

#[derive(Default)]
pub(super) struct Locals {
    pub frames: Vec<Vec<Local>>,
    /// How many of them belong to the templates that include this one.
    pub top_frames: usize,
    /// How many of them a template that is loaded without context cannot see.
    pub hidden_frames: usize,
    pub loops: Vec<Pass>,
    /// What imported templates define, for their own macros to find.
    pub imported: Vec<(Name, Marked<Value>)>,
    /// For each block, the child's definition and then its ancestors'.
    pub blocks: Vec<Arc<Macro>>,
    pub parent: Option<Value>,
    /// The folder of the template file.
    pub dir: Option<Name>,
    /// The delimiters, if the task sets its own.
    pub syntax: Option<Rc<Syntax>>,
    /// Macros and includes in progress.
    pub depth: usize,
    /// Only the reads matter, not the text.
    pub discards: bool,
    pub isolated: bool,
    /// The file that was rendered last has a final newline of its own.
    pub ends_in_newline: bool,
    /// What `extract` has taken from `vars` before 2.19, which is really the text of a template.
    pub untemplated: Vec<Value>,
    /// Templates inside string literals are rendered, as in a conditional from 2.19.
    pub renders_literals: bool,
}

pub(super) struct Local {
    pub name: Name,
    pub when: Cond,
    pub value: Value,
    pub mark: Mark,
    /// The name whose list or dict this may be the very same object as.
    pub alias: Option<Name>,
    /// A later `set` has taken the name, and has not yet given it a value.
    pub is_unset: bool,
}

/// One pass through a `for`.
pub(super) struct Pass {
    pub items: Rc<[Item]>,
    pub mark: Mark,
    pub index: usize,
    /// Every item is certain, so positions are known.
    pub exact: bool,
    pub continued: Cond,
    pub broken: Cond,
    pub each: Arc<For>,
    /// The template at hand is included, and Jinja has not given it this `loop`.
    pub is_hidden: bool,
}

impl Pass {
    /// Jinja makes a `loop` only for a `for` that is recursive or whose own text uses it.
    pub fn has_loop_object(&self) -> bool {
        fn has_scoped_block(body: &[Stmt]) -> bool {
            body.iter().any(|it| matches!(it, Stmt::Block { scoped: true, .. }) || it.bodies().any(has_scoped_block))
        }
        let mut is_named = false;
        walk::each_expr(&self.each.body, &mut |expr| {
            is_named |= matches!(expr.kind, ExprKind::Name(it) if it == "loop")
        });
        is_named || self.each.recursive || has_scoped_block(&self.each.body)
    }
}

impl Locals {
    pub fn binds(&self, name: Name) -> bool {
        self.isolated
            || self.frames.iter().flatten().any(|local| local.name == name)
            || (name == "loop" && self.visible_loop().is_some())
    }

    /// The pass that `loop` stands for.
    pub fn visible_loop(&self) -> Option<&Pass> {
        self.loops.iter().rfind(|pass| !pass.is_hidden)
    }
}

impl<E: Environment> Interpreter<'_, E> {
    /// Evaluates another template, which sees none of this one's names.
    pub(super) fn separately<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.template);
        let result = work(self);
        self.template = outer;
        result
    }

    pub(super) fn in_frame<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let depth = self.template.frames.len().max(1);
        self.template.frames.resize_with(depth + 1, Vec::new);
        let result = work(self);
        self.template.frames.truncate(depth);
        result
    }

    /// Runs a block, which sees what its template has set at the top, and nothing of a loop or a block around it.
    pub(super) fn unscoped(&mut self, work: impl FnOnce(&mut Self)) {
        let (depth, frames) = (self.template.top_frames + 1, &mut self.template.frames);
        frames.resize_with(frames.len().max(depth), Vec::new);
        let inner = frames.split_off(depth);
        let unset = Vec::from_iter(frames[depth - 1].extract_if(.., |local| local.is_unset));
        let loops = std::mem::take(&mut self.template.loops);
        work(self);
        self.template.loops = loops;
        self.template.frames[depth - 1].extend(unset);
        self.template.frames.extend(inner);
    }

    pub(super) fn name(&mut self, name: Name) -> Value {
        let mut found = Found::ABSENT;
        for local in self
            .template
            .frames
            .iter()
            .skip(self.template.hidden_frames)
            .rev()
            .flatten()
            .filter(|local| local.name == name)
        {
            if local.is_unset {
                let message =
                    format!("`{name}` is undefined here, because a `set` further down makes it the template's own");
                let unset = self.unset(name, message, "give the `set` another name, or move it up");
                return Value::pick(found.when, found.value, unset);
            }
            self.inputs |= local.mark;
            found = found.or(Found { when: local.when, value: local.value.clone(), doubt: None });
            if self.path.implies(found.when) {
                return found.value.given(self.path);
            }
        }
        let outer = if let Some(pass) = self.template.visible_loop().filter(|_| name == "loop") {
            self.inputs |= pass.mark;
            self.loop_object(pass)
        } else if let Some((_, value)) =
            self.template.imported.iter().rev().find(|(other, _)| *other == name && self.template.depth > 0)
        {
            self.take(value.clone())
        } else if self.template.isolated {
            let message = format!("`{name}` is undefined in a template that is loaded without context");
            let help = "add `with context` to the `import`, or pass the value to the macro";
            match name.as_str() {
                "omit" if self.settings.dialect.keeps_types() => Value::text(OMIT),
                "caller" => Value::opaque(),
                _ => self.unset(name, message, help),
            }
        } else {
            self.under(!found.when, |eval| eval.variable(name))
        };
        Value::pick(found.when, found.value, outer)
    }

    /// A variable of Ansible's. No blind spot is taken to define a misspelling of one of the template's own names.
    fn variable(&mut self, name: Name) -> Value {
        let found = self.find_variable(name);
        if matches!(found.doubt, Some(Doubt::BlindSpot(_)))
            && found.when.as_written().is_false()
            && !self.text.has(Mark::SECRET)
            && let Some(local) = self.local_near(name)
        {
            return self.unset(name, format!("`{name}` is undefined"), &format!("did you mean `{local}`?"));
        }
        self.or_missing(found, name)
    }

    /// The template's own name of which `name` is a misspelling.
    pub(super) fn local_near(&self, name: Name) -> Option<Name> {
        let mut own = self.local_names().chain(self.template.visible_loop().map(|_| "loop".into()));
        own.find(|local| is_slip(&name, local) || doubles_a_letter(&name, local))
    }

    /// A name that Jinja's scoping leaves undefined, whatever Ansible has for it.
    pub(super) fn unset(&self, name: Name, message: String, help: &str) -> Value {
        let fault = Fault::other(Rule::UndefinedVariable, self.site.span, message).about(name).help(help);
        Fault { hard: false, ..self.fault(fault.cause) }.into()
    }

    /// The names that the template has set for itself here.
    pub fn local_names(&self) -> impl Iterator<Item = Name> {
        self.template.frames.iter().flatten().map(|local| local.name)
    }

    /// Whether a name is the template's own here, and not a variable of Ansible's.
    pub fn is_local(&self, name: Name) -> bool {
        self.template.binds(name)
    }

    pub(super) fn set_local(&mut self, name: Name, value: Marked<Value>, alias: Option<Name>) {
        let depth = self.template.frames.len().saturating_sub(1);
        self.write_local(depth, name, value, alias);
    }

    pub(super) fn declare_unset(&mut self, name: Name) {
        self.set_local(name, Marked::public(Value::NONE), None);
        let frame = self.template.frames.last_mut().into_iter().flatten();
        frame.filter(|local| local.name == name).for_each(|local| local.is_unset = true);
    }

    /// Raises where `value` does not have one item for each of `count` names.
    fn check_unpacking(&mut self, value: &Value, count: usize) {
        let span = self.site.span;
        self.check_type(span, "unpacking", Types::ITERABLE, Operand { value, expr: None });
        self.each_arm(value, |eval, arm| {
            let length = match eval.settle(arm) {
                Value::Known(data) => python::iterate(&data).ok().map(|items| items.len() as i64),
                _ => None,
            };
            match length {
                Some(length) if length != count as i64 => {
                    let how = if length < count as i64 { "fewer" } else { "more" };
                    let message = format!("a value is unpacked into {count} names, and has {how} items");
                    let help = "to go through the keys and values of a dict, write `.items()`";
                    let fault = Fault::other(Rule::InvalidValue, span, message);
                    eval.raise(Cond::TRUE, fault.help_if((!arm.is_list()).then(|| help.to_owned())));
                }
                Some(_) => {}
                None if arm.is_list() && arm.as_sym().is_some() => {
                    let last = eval.subscript(arm, &Data::Int(count as i64 - 1).into());
                    eval.hardening(|eval| eval.consume(last));
                    eval.risk(Risk::Unknown);
                }
                None => eval.risk(Risk::Unknown),
            }
            Value::NONE
        });
    }

    pub(super) fn assign(&mut self, target: &Target, value: Marked<Value>, alias: Option<Name>) {
        match target {
            Target::Name(name, _) => self.set_local(*name, value, alias),
            Target::Attribute(namespace, attribute, _) => {
                let value = self.take(value);
                self.modify(*namespace, &[Value::text(attribute)], &mut |_, _| value.clone())
            }
            Target::Tuple(targets) => {
                let (mark, value) = (value.mark, self.consume(value.value));
                if let Some(Target::Name(_, span)) = targets.first() {
                    self.site.span = *span;
                    self.check_unpacking(&value, targets.len());
                }
                for (index, target) in targets.iter().enumerate() {
                    let part = self.each_arm(&value, |eval, arm| {
                        let found = eval.find(arm, &Data::Int(index as i64).into());
                        if found.when.is_false() { Value::opaque() } else { found.value }
                    });
                    self.assign(target, Marked { value: part, mark }, alias);
                }
            }
        }
    }

    /// Replaces the part of a name's value that `keys` lead to, as a mutating method does.
    pub(super) fn modify(&mut self, name: Name, keys: &[Value], change: &mut dyn FnMut(&mut Self, &Value) -> Value) {
        let whole = self.forgiving(|eval| eval.name(name)).0;
        let whole = self.modified(&whole, keys, change);
        let mut owner = Some((name, whole));
        let mut seen = Vec::new();
        // The object may be known under other names too, which then have unknown contents.
        while let Some((name, value)) = owner.take().filter(|(name, _)| !seen.contains(name)) {
            let holder = |frame: &Vec<Local>| frame.iter().find(|local| local.name == name).map(|local| local.alias);
            let (depth, alias) = self
                .template
                .frames
                .iter()
                .enumerate()
                .rev()
                .find_map(|(depth, frame)| Some((depth, holder(frame)?)))
                .unwrap_or((0, None));
            self.write_local(depth, name, Marked { value, mark: self.inputs }, alias);
            seen.push(name);
            owner = alias.map(|alias| (alias, Value::opaque()));
        }
    }

    /// Before 2.14, entering a frame templates every variable that it names, and fails if one does not template.
    pub(super) fn resolve_names(&mut self, body: &[Stmt]) {
        if !self.settings.dialect.names_resolve_eagerly() || self.template.isolated {
            return;
        }
        for (name, span) in walk::frame_names(body) {
            if !self.template.binds(name) {
                self.site = Site::read(span, span);
                let found = self.find_variable(name);
                self.under(found.when, |eval| eval.consume(found.value));
            }
        }
    }

    fn write_local(&mut self, depth: usize, name: Name, value: Marked<Value>, alias: Option<Name>) {
        let (mark, value) = (value.mark, self.env.budget().paid_for(value.value));
        let (path, frames) = (self.path, &mut self.template.frames);
        frames.resize_with(frames.len().max(1), Vec::new);
        match frames[depth].iter_mut().find(|local| local.name == name) {
            Some(old) if old.is_unset || old.when.implies(path) => {
                *old = Local { name, when: path, value, mark, alias, is_unset: false }
            }
            Some(old) => {
                let value = Value::choice(vec![(path, value), (old.when & !path, old.value.clone())]);
                *old = Local {
                    name,
                    when: old.when | path,
                    value,
                    mark: mark | old.mark,
                    alias: alias.or(old.alias),
                    is_unset: false,
                };
            }
            None => frames[depth].push(Local { name, when: path, value, mark, alias, is_unset: false }),
        }
    }

    fn modified(&mut self, whole: &Value, keys: &[Value], change: &mut dyn FnMut(&mut Self, &Value) -> Value) -> Value {
        let Some((key, deeper)) = keys.split_first() else { return change(self, whole) };
        self.each_arm(whole, |eval, arm| match (arm.to_map(), eval.settle(key)) {
            (Some(mut map), Value::Known(key)) => {
                map.set(key.clone(), eval.modified(&arm.key(&key).value, deeper, change));
                map.finish()
            }
            _ => Value::opaque(),
        })
    }

    fn loop_object(&self, pass: &Pass) -> Value {
        let mut object = Map::of_position(pass.index, pass.items.len(), pass.exact);
        object.set("depth", Data::Int(1));
        object.set("depth0", Data::Int(0));
        let sides =
            [("first", "previtem", &pass.items[..pass.index]), ("last", "nextitem", &pass.items[pass.index + 1..])];
        for (edge, neighbour, others) in sides {
            let nearest = if edge == "first" { others.last() } else { others.first() };
            let mut has_neighbour = if nearest.is_some_and(|item| item.when.is_true()) {
                Cond::TRUE
            } else {
                Cond::any(others.iter().map(|item| item.when))
            };
            if pass.items[pass.index].many {
                has_neighbour |= Sym::opaque().truth();
            }
            object.set(edge, !has_neighbour);
            object.set_when(
                neighbour,
                has_neighbour,
                nearest.filter(|_| pass.exact).map_or_else(Value::opaque, |item| item.value.clone()),
            );
        }
        object.finish()
    }
}

/// The name at the root of `expr`, if its value could be the same object as a part of that name's.
pub(super) fn alias_of(expr: &Expr) -> Option<Name> {
    match &expr.kind {
        ExprKind::Name(name) => Some(*name),
        ExprKind::Attr(base, _) | ExprKind::Item(base, _) | ExprKind::Filter(base, _) => alias_of(base),
        ExprKind::Call(callee, _) => match &callee.kind {
            ExprKind::Attr(receiver, method) if *method != "copy" => alias_of(receiver),
            _ => None,
        },
        _ => None,
    }
}
