//! Turns what a template outputs into its value.

use playproof_graph::{
    Data,
    jinja::ast::{ExprKind, Stmt, Template},
    lazy::{LazyKind, Snippet},
    literal,
};

use super::{Arguments, Environment, Interpreter, arguments::Pure};
use crate::{
    ansible::{python, python::Returns, tables::Shape},
    domain::{Cond, Item, Map, Op, Sym, Traits, Value, shapes},
};

/// Text is computed for each combination of alternatives while it has this few choices and combinations.
const MOST_CHOICES: usize = 4;
const MOST_ARMS: usize = 96;
/// Longer text is unknown.
const MOST_BYTES: usize = 4 << 20;

const MOST_SPELLED: usize = 8;

/// What the text of a task's argument is needed for.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Wanted {
    #[default]
    Text,
    /// Only to be matched with the files that exist.
    FileName,
    Nothing,
    /// The source of a loop.
    Items,
}

impl<E: Environment> Interpreter<'_, E> {
    pub fn wanting<T>(&mut self, wanted: Wanted, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.wanted, wanted);
        let result = work(self);
        self.wanted = outer;
        result
    }

    /// Templates a YAML string. With `deferred`, undefined values inside a container stay there.
    pub(super) fn snippet(&mut self, snippet: &Snippet, deferred: bool) -> Value {
        let value = self.typed(snippet, deferred);
        if !snippet.text.ends_with('\n') {
            return value;
        }
        // Jinja drops a final newline, and Ansible puts it back if the result is text.
        let eval = self;
        value.map_arms(|arm| {
            let last = arm.as_sym().filter(|sym| sym.op == Op::Concat).and_then(|sym| sym.args.last()).unwrap_or(arm);
            let is_text = match last {
                Value::Varying(column) => {
                    eval.passes(column, |it| it.as_str().is_some_and(|text| !text.ends_with('\n')))
                }
                Value::Sym(sym) => matches!(sym.shape, Shape::Str),
                Value::Known(Data::Bool(_)) => !eval.settings.dialect.converts_before_newline(),
                _ => last.as_str().is_some_and(|text| !text.ends_with('\n')),
            };
            if is_text { eval.concat(vec![arm.clone(), Value::text("\n")]) } else { arm.clone() }
        })
    }

    fn typed(&mut self, snippet: &Snippet, deferred: bool) -> Value {
        let (template, nested) = (snippet.template(), self.log.nested.len());
        let value = self.separately(|eval| eval.inline(template, deferred));
        let mut value = self.env.budget().paid_for(value);
        // The pairs of `groupby` lose their names as they leave the template. From 2.19 a variable keeps them.
        if template.plugins.iter().any(|plugin| plugin.name == "groupby")
            && !(deferred && self.settings.dialect.keeps_types())
        {
            value = value.map_arms(|arm| arm.as_known().map_or(arm.clone(), |data| without_tuples(data).into()));
        }
        if self.settings.dialect.keeps_types() {
            return value;
        }
        let last = snippet.text.trim_end().trim_end_matches('}').trim_end();
        let is_text = |arm: &Value| arm.as_str().is_some() || arm.as_sym().is_some();
        if is_text(&value)
            && ["string", "json", "yaml"].iter().any(|filter| {
                last.strip_suffix(filter).is_some_and(|rest| rest.contains('|') && !rest.ends_with("from_"))
            })
        {
            return value;
        }
        if let Some(kept) = self.text_that_stays(template, &value) {
            return kept;
        }
        let bare = nested == self.log.nested.len()
            && matches!(template.body.as_slice(), [Stmt::Output(only)] if matches!(only.kind, ExprKind::Name(_)));
        let eval = self;
        let is_native = eval.settings.config.jinja2_native;
        value.map_arms(|arm| match arm {
            // With `jinja2_native`, text is read as any Python literal but a string.
            Value::Known(data) if is_native => {
                let literal = data.as_str().filter(|text| !text.starts_with([' ', '\t'])).and_then(literal::parse);
                literal.filter(|data| data.as_str().is_none()).map_or_else(|| arm.clone(), Value::from)
            }
            Value::Varying(_) if is_native => arm.clone(),
            // One that a variable holds has become a list by now.
            Value::Known(tuple @ Data::Tuple(_)) if makes_tuple(template) => Data::Str(python::to_str(tuple)).into(),
            Value::Known(data) => retype(data, bare).into(),
            Value::Sym(number) if !bare && !is_native && matches!(number.shape, Shape::Int | Shape::Float) => {
                Sym::apply(Op::Call("string".into()), vec![arm.clone()], &shapes::STR).into()
            }
            Value::Varying(column) if column.is_name => arm.clone(),
            Value::Varying(_) => {
                eval.apply(Pure::Retype, Returns::Any, Arguments::of([arm.clone(), Data::Bool(bare).into()]))
            }
            Value::Sym(sym)
                if sym.op == Op::Concat && sym.args[0].as_str().is_some_and(|text| text.starts_with(['[', '{'])) =>
            {
                let unknown = || Sym::opaque_call("literal", vec![arm.clone()], &shapes::ANY).into();
                eval.parse_pieces(sym, literal::parse_rendered).unwrap_or_else(unknown)
            }
            other => other.clone(),
        })
    }

    /// Before 2.19, what `to_json` and its kin made stays text, however many variables pass it on. `None` if this
    /// template does not just pass on text that looks like a list or a dict.
    fn text_that_stays(&mut self, template: &Template, value: &Value) -> Option<Value> {
        let (Value::Known(Data::Str(text)), [Stmt::Output(only)]) = (value, &template.body[..]) else { return None };
        if !text.starts_with(['[', '{']) || !self.settings.dialect.joins_captured_output() {
            return None;
        }
        let mut read = only;
        while let ExprKind::Filter(input, applied) = &read.kind
            && matches!(applied.name.as_str(), "default" | "d" | "mandatory")
        {
            read = input;
        }
        match self.env.as_written(super::operands::root(read)?).map(|lazy| lazy.value.kind) {
            Some(LazyKind::Const(_)) => None,
            Some(LazyKind::Template(_)) if matches!(only.kind, ExprKind::Name(_)) => Some(value.clone()),
            _ if retype(value.as_known()?, false).as_str().is_some() => None,
            _ => Some(Value::opaque()),
        }
    }

    pub(super) fn inline(&mut self, template: &Template, deferred: bool) -> Value {
        if !self.compiles(template) {
            return Value::opaque();
        }
        self.resolve_names(&template.body);
        self.collect_blocks(&template.body);
        let (body, last_text) = without_final_newline(template);
        if let ([Stmt::Output(only)], "") = (body, last_text) {
            let value = self.expr(only);

            return if deferred { self.definition_result(value) } else { self.task_result(only, value) };
        }
        let mut nodes = Vec::new();
        self.statements(body, &mut nodes);
        nodes.extend((!last_text.is_empty()).then(|| Value::text(last_text)));
        let is_name_part = |node: &Value| {
            !node.is_choice()
                || node
                    .arms()
                    .iter()
                    .all(|(_, arm)| arm.as_str().map_or(arm.as_sym().is_some(), |text| !text.contains('/')))
        };
        match self.wanted {
            _ if nodes.len() < 2 => self.join(nodes),
            Wanted::Nothing => Sym::named(None, "<text>".into(), &shapes::STR, Traits::OPAQUE).into(),
            // Matching the few files against the pieces is far cheaper than spelling a name for every platform.
            Wanted::FileName
                if nodes.iter().any(|node| node.arms().len() > MOST_SPELLED)
                    && nodes.iter().all(|node| is_name_part(node) && !matches!(node, Value::Varying(_))) =>
            {
                Value::pieces(nodes)
            }
            _ => self.join(nodes),
        }
    }

    /// Checks a value that is written out.
    pub(super) fn output(&mut self, value: Value) -> Value {
        if self.settings.dialect.checks_containers() {
            return self.consume_all(value);
        }
        let value = self.consume(value);
        if value.traits().has(Traits::UNDEFINED) { self.forgiving(|eval| eval.consume_all(value)).0 } else { value }
    }

    /// The value of a template's output: a lone node keeps its type.
    pub(super) fn join(&mut self, mut nodes: Vec<Value>) -> Value {
        if nodes.len() > 1 {
            nodes.retain(|node| self.is_output(node));
        }
        if nodes.len() == 1 { nodes.remove(0) } else { self.combinations(nodes, true) }
    }

    /// Null stands for no output. From 2.19 an empty text counts, so that what is beside it loses its type.
    fn is_output(&self, node: &Value) -> bool {
        *node != Value::NONE && (node.as_str() != Some("") || self.settings.dialect.keeps_types())
    }

    /// `a ~ b`.
    pub fn concat(&mut self, parts: Vec<Value>) -> Value {
        self.combinations(parts, false)
    }

    fn combinations(&mut self, parts: Vec<Value>, native: bool) -> Value {
        let choices = parts.iter().filter(|part| part.is_choice()).count();
        if choices == 0 {
            return self.text_of(parts, native);
        }
        let mut arms = vec![(Cond::TRUE, Vec::new())];
        for part in parts {
            let mut crossed = Vec::new();
            // Choices that have nothing to do with each other multiply, and are then too many anyway.
            if part.is_choice()
                && choices <= MOST_CHOICES
                && (arms.len() == 1
                    || arms.len() * part.arms().len() <= MOST_ARMS
                    || arms.iter().any(|(when, _)| !when.meets(part.arms()[0].0)))
            {
                for (when, so_far) in &arms {
                    let possible =
                        part.arms().iter().map(|(inner, arm)| (*when & *inner, arm.clone())).collect::<Vec<_>>();
                    let possible = possible.into_iter().filter(|(when, _)| self.path.meets(*when));
                    crossed.extend(possible.map(|(when, arm)| (when, [Vec::as_slice(so_far), &[arm]].concat())));
                }
            }
            if (1..=MOST_ARMS).contains(&crossed.len()) {
                arms = crossed;
            } else {
                let piece = if part.is_choice() {
                    let part =
                        part.map_arms(|arm| if native && *arm == Value::NONE { Value::text("") } else { arm.clone() });
                    Sym::apply(Op::Call("string".into()), vec![part], &shapes::STR).into()
                } else {
                    part
                };
                arms.iter_mut().for_each(|(_, so_far)| so_far.push(piece.clone()));
            }
        }
        let arms = arms.into_iter().map(|(when, parts)| (when, self.text_of(parts, native))).collect();
        Value::choice(arms)
    }

    fn text_of(&mut self, mut parts: Vec<Value>, native: bool) -> Value {
        if native {
            parts.retain(|part| self.is_output(part));
            if parts.is_empty() && self.settings.dialect.keeps_types() {
                return Value::NONE;
            }
            // Before 2.19 a printed list is read back as one, whatever white space follows it.
            let is_padding = |part: &Value| {
                !self.settings.dialect.keeps_types() && part.as_str().is_some_and(|text| text.trim().is_empty())
            };
            let is_container = |part: &Value| {
                part.is_list() || part.is_map() || part.as_sym().is_some_and(|sym| matches!(sym.shape, Shape::Any))
            };
            if parts.len() == 1 || (parts.first().is_some_and(is_container) && parts[1..].iter().all(is_padding)) {
                return parts.swap_remove(0);
            }
        }
        let parts: Vec<Value> = parts.into_iter().map(|part| self.env.budget().paid_for(part)).collect();
        if parts.iter().filter_map(Value::as_str).map(str::len).sum::<usize>() > MOST_BYTES {
            return Value::opaque();
        }
        if parts.iter().all(Value::is_concrete) && parts.iter().any(|part| part.as_known().is_none()) {
            return self.apply(Pure::Concat, Returns::Str, Arguments::of(parts));
        }
        Value::pieces(parts)
    }

    /// Parses text whose structure is known, though some scalars in it are not.
    pub(super) fn parse_pieces(&mut self, text: &Sym, parse: impl Fn(&str) -> Option<Data>) -> Option<Value> {
        const MARK: &str = "Zq7Piece";
        fn restore(data: &Data, pieces: &[Value]) -> Value {
            match data {
                Data::Str(text) if text.contains(MARK) => {
                    let part =
                        |(index, part): (usize, &str)| match part.parse::<usize>().ok().and_then(|at| pieces.get(at)) {
                            Some(piece) if index % 2 == 1 => piece.clone(),
                            _ => Value::text(part),
                        };
                    Value::pieces(text.split(MARK).enumerate().map(part).collect())
                }
                Data::List(items) | Data::Tuple(items) => {
                    Value::list(items.iter().map(|item| Item::one(restore(item, pieces))))
                }
                Data::Dict(entries) => {
                    let mut map = Map::default();
                    for (key, value) in entries.iter() {
                        if key.as_str().is_some_and(|key| key.contains(MARK)) {
                            map.open()
                        } else {
                            map.set(key.clone(), restore(value, pieces))
                        }
                    }
                    map.finish()
                }
                other => other.clone().into(),
            }
        }
        let is_scalar = |piece: &Value| !piece.is_list() && !piece.is_map() && !piece.traits().has(Traits::OPAQUE);
        if text.op != Op::Concat || !text.args.iter().all(is_scalar) {
            return None;
        }
        let marked = text
            .args
            .iter()
            .enumerate()
            .map(|(index, piece)| piece.as_str().map_or_else(|| format!("{MARK}{index}{MARK}"), String::from));
        let parsed = parse(&marked.collect::<String>()).filter(|data| data.as_str().is_none())?;
        Some(restore(&parsed, &text.args))
    }
}

/// Jinja drops a template's final newline. Gives the statements before the text that ends in one, and the rest of that.
pub(super) fn without_final_newline(template: &Template) -> (&[Stmt], &str) {
    match template.body.split_last() {
        Some((Stmt::Text(text), before)) if text.ends_with('\n') => (before, &text[..text.len() - 1]),
        _ => (template.body.as_slice(), ""),
    }
}

fn makes_tuple(template: &Template) -> bool {
    let [Stmt::Output(only)] = &template.body[..] else { return false };
    match &only.kind {
        ExprKind::Filter(_, applied) => matches!(applied.name.as_str(), "splitext" | "win_splitdrive"),
        other => matches!(other, ExprKind::Tuple(_)),
    }
}

/// Before 2.19 a template gives text, and text that looks like a list, a dict or a bool is read back as one.
/// A `bare` name whose definition is a number or null keeps it.
pub(super) fn retype(data: &Data, bare: bool) -> Data {
    match data {
        Data::None if !bare => "".into(),
        Data::Int(_) | Data::Float(_) if !bare => Data::Str(python::to_str(data)),
        Data::Str(text) if text.starts_with(['[', '{']) || matches!(&**text, "True" | "False") => {
            literal::parse_rendered(text).unwrap_or_else(|| data.clone())
        }
        _ => data.clone(),
    }
}

fn without_tuples(data: &Data) -> Data {
    match data {
        Data::List(items) | Data::Tuple(items) => Data::list(items.iter().map(without_tuples)),
        Data::Dict(entries) => Data::dict(entries.iter().map(|(key, value)| (key.clone(), without_tuples(value)))),
        _ => data.clone(),
    }
}
