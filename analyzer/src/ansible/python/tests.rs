//! Compares every function with the results recorded from Ansible in `testdata/expressions/`.

use std::{collections::BTreeSet, fs, path::Path};

use playproof_graph::{
    Span,
    jinja::{
        ast::{Args, Expr, ExprKind, Stmt},
        parse_expression,
    },
    span::Offsets,
};

use super::*;

const RECORDED: [&str; 8] = ["ansible", "collections", "formats", "jinja", "lookups", "methods", "operators", "regex"];

/// Where releases disagree, a row may be unmodelled. An error in an old release, where the newest gives a value, only
/// shows that a function is new, which is for `knowledge` to tell.
#[test]
fn results_are_those_of_ansible() {
    let mut wrong = Vec::new();
    for row in RECORDED.into_iter().flat_map(table) {
        let (_, newest) = row.results.iter().max().unwrap_or_else(|| panic!("not recorded: {}", row.text));
        let disputed = row.results.iter().any(|(_, result)| result != newest);
        let fails = |result: &str| matches!(result, "error" | "undefined");
        for (version, expected) in row.results.iter().filter(|(_, result)| !fails(result) || fails(newest)) {
            let agrees = match &Evaluator::new(*version).row(&row.text) {
                Ok(value) => repr(&without_tuples(value)) == *expected,
                Err(Stop::Undefined(_)) => expected == "undefined",
                Err(Stop::MissingKey(_)) => fails(expected),
                Err(Stop::Raises(_) | Stop::Mistyped(_)) => expected == "error",
                Err(Stop::Unmodelled) => disputed,
            };
            if !agrees {
                let got = Evaluator::new(*version).row(&row.text).map(|value| repr(&without_tuples(&value)));
                let got = got.unwrap_or_else(|stop| format!("{stop:?}"));
                wrong.push(format!("{}\n  on {version}: {expected}\n  we give: {got}", row.text));
            }
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn what_cannot_be_known_or_is_too_large_is_unmodelled() {
    for row in table("unmodelled") {
        let outcome = Evaluator::new(Version::NEWEST_ANSIBLE).row(&row.text);
        assert_eq!(outcome.err(), Some(Stop::Unmodelled), "{}", row.text);
    }
}

#[test]
fn every_function_has_a_row() {
    let mut evaluator = Evaluator::new(Version::NEWEST_ANSIBLE);
    for row in RECORDED.into_iter().chain(["unmodelled"]).flat_map(table) {
        evaluator.row(&row.text).ok();
    }
    let registered = [
        ("filter", filters::BUILTIN),
        ("filter", filters::UTILS),
        ("filter", filters::GENERAL),
        ("test", predicates::TESTS),
        ("method", methods::METHODS),
        ("lookup", lookups::LOOKUPS),
        ("global", lookups::GLOBALS),
    ];
    let all = registered.into_iter().flat_map(|(kind, names)| names.iter().map(move |name| (kind, name.to_string())));
    assert_eq!(all.filter(|function| !evaluator.called.contains(function)).collect::<Vec<_>>(), []);
}

#[test]
fn mutation_gives_the_new_receiver() {
    let value = |text: &str| Evaluator::new(Version::NEWEST_ANSIBLE).row(text).unwrap();
    for (receiver, name, args, expected) in [
        ("[1]", "append", "[[2]]", "[1, [2]]"),
        ("[1]", "extend", "['ab']", "[1, 'a', 'b']"),
        ("[1, 2]", "insert", "[-1, 3]", "[1, 3, 2]"),
        ("[1, 2]", "insert", "[-9, 3]", "[3, 1, 2]"),
        ("[1, 2]", "insert", "[9, 3]", "[1, 2, 3]"),
        ("[1, 2]", "pop", "[]", "[1]"),
        ("[1, 2, 1]", "remove", "[1]", "[2, 1]"),
        ("[1, 2]", "reverse", "[]", "[2, 1]"),
        ("['a', 'B']", "sort", "[]", "['B', 'a']"),
        ("[1, 2]", "__setitem__", "[-1, 3]", "[1, 3]"),
        ("{'a': 1}", "clear", "[]", "{}"),
        ("{'a': 1, 'b': 2, 'c': 3}", "pop", "['a']", "{'b': 2, 'c': 3}"),
        ("{'a': 1}", "setdefault", "['b', 2]", "{'a': 1, 'b': 2}"),
        ("{'a': 1, 'b': 2}", "update", "[{'c': 3, 'a': 0}]", "{'a': 0, 'b': 2, 'c': 3}"),
        ("{}", "__setitem__", "['a', 1]", "{'a': 1}"),
    ] {
        let args = value(args);
        let call = Call { positional: args.as_slice().unwrap(), named: &[], ansible: Version::NEWEST_ANSIBLE };
        assert_eq!(repr(&mutate(&value(receiver), name, call).unwrap().unwrap().0), expected, "{receiver}.{name}");
    }
}

#[test]
fn digits_after_a_back_reference_change_it() {
    use EscapeKind::{Group, Octal};
    let read = |text| replacement_escapes(text).into_iter().map(|it| (it.range, it.kind)).collect::<Vec<_>>();
    assert_eq!(read(r"\1x\2"), [(0..2, Group(1)), (3..5, Group(2))]);
    assert_eq!(read(r"\210.0.0.1"), [(0..4, Octal)]);
    assert_eq!(read(r"\2192.0.2.1"), [(0..3, Group(21))]);
    assert_eq!(read(r"\\1 \g<1>0 \é \"), []);
    assert_eq!(group_count(r"(a)(?:b)(?P<c>[(])\("), Some(2));
    assert_eq!(group_count("("), None);
}

#[test]
fn the_public_regex_and_version_helpers_follow_python() {
    assert!(regex(r"^\w$").unwrap().is_match("é\n").unwrap());
    assert_eq!(compare_versions("1.10", "1.9"), Some(std::cmp::Ordering::Greater));
    assert_eq!(compare_versions("v1", "1"), None);
}

#[test]
fn a_value_that_shares_its_parts_is_measured_in_full() {
    let bomb = (0..60).fold(Data::from("x".repeat(1000)), |half, _| Data::list([half.clone(), half]));
    assert_eq!(try_str(&bomb), Err(Stop::Unmodelled));
}

struct Row {
    text: String,
    results: Vec<(Version, String)>,
}

fn table(name: &str) -> Vec<Row> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../testdata/expressions/{name}.txt"));
    let mut rows: Vec<Row> = Vec::new();
    for line in fs::read_to_string(path).unwrap().lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix(' ').and_then(|line| line.split_once(": ")) {
            Some((versions, result)) => {
                let each = versions.split_whitespace().map(|version| (version.parse().unwrap(), result.to_owned()));
                rows.last_mut().unwrap().results.extend(each);
            }
            None => rows.push(Row { text: line.to_owned(), results: Vec::new() }),
        }
    }
    rows
}

/// Ansible turns tuples into lists on the way out of a template.
fn without_tuples(data: &Data) -> Data {
    match data {
        Data::List(items) | Data::Tuple(items) => Data::list(items.iter().map(without_tuples)),
        Data::Dict(entries) => Data::dict(entries.iter().map(|(key, value)| (key.clone(), without_tuples(value)))),
        _ => data.clone(),
    }
}

/// Just enough of Jinja to reach the functions.
struct Evaluator {
    ansible: Version,
    called: BTreeSet<(&'static str, String)>,
}

impl Evaluator {
    fn new(ansible: Version) -> Self {
        Evaluator { ansible, called: BTreeSet::new() }
    }

    fn row(&mut self, text: &str) -> Outcome {
        let template = parse_expression(text, &Offsets::verbatim(Span::default()));
        let ([Stmt::Output(expr)], []) = (&template.body[..], &template.errors[..]) else { panic!("bad row: {text}") };
        self.eval(expr)
    }

    fn all(&mut self, exprs: &[Expr]) -> Result<Vec<Data>, Stop> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn eval(&mut self, expr: &Expr) -> Outcome {
        match &expr.kind {
            ExprKind::Const(data) => Ok(data.clone()),
            ExprKind::List(items) => self.all(items).map(Data::list),
            ExprKind::Tuple(items) => self.all(items).map(Data::tuple),
            ExprKind::Dict(entries) => {
                let pairs = entries.iter().map(|(key, value)| Ok((self.eval(key)?, self.eval(value)?)));
                pairs.collect::<Result<Vec<_>, _>>().map(Data::dict)
            }
            ExprKind::Neg(operand) => negate(&self.eval(operand)?),
            ExprKind::Binary(op, left, right) => binary(*op, &self.eval(left)?, &self.eval(right)?),
            ExprKind::Concat(parts) => {
                Ok(self.all(parts)?.iter().map(|it| to_str(it).to_string()).collect::<String>().into())
            }
            ExprKind::Compare(left, rest) => {
                compare(rest[0].0, &self.eval(left)?, &self.eval(&rest[0].1)?).map(Data::Bool)
            }
            ExprKind::Attr(base, name) => {
                item(&self.eval(base)?, &name.as_str().into()).ok_or(Stop::Undefined(name.as_str().into()))
            }
            ExprKind::Item(base, key) => {
                let key = self.eval(key)?;
                item(&self.eval(base)?, &key).ok_or(Stop::Undefined(key))
            }
            ExprKind::Slice(base, bounds) => {
                let bounds = bounds.each_ref().map(|bound| self.eval(bound.as_ref()?).unwrap().as_int());
                slice(&self.eval(base)?, bounds)
            }
            // The only way to name a test such as `==`.
            ExprKind::Filter(input, applied) if applied.name == "select" => {
                let args = self.all(&applied.args.positional)?;
                let mut kept = iterate(&self.eval(input)?)?;
                kept.retain(|item| {
                    let outcome = self.call("test", args[0].as_str().unwrap(), &[item.clone(), args[1].clone()], &[]);
                    outcome.unwrap().truthy()
                });
                Ok(Data::list(kept))
            }
            ExprKind::Filter(input, applied) => self.apply("filter", &applied.name, input, &applied.args),
            ExprKind::Test(input, applied) => self.apply("test", &applied.name, input, &applied.args),
            ExprKind::Call(callee, args) => match &callee.kind {
                ExprKind::Attr(receiver, name) => self.apply("method", name, receiver, args),
                ExprKind::Name(name) => {
                    let (positional, named) = (self.all(&args.positional)?, self.named(args)?);
                    match name.as_str() {
                        "query" => self.call("lookup", positional[0].as_str().unwrap(), &positional[1..], &named),
                        name => self.call("global", name, &positional, &named),
                    }
                }
                other => panic!("not for these tables: {other:?}"),
            },
            other => panic!("not for these tables: {other:?}"),
        }
    }

    fn named(&mut self, args: &Args) -> Result<Vec<(Name, Data)>, Stop> {
        args.named.iter().map(|(name, value)| Ok((*name, self.eval(value)?))).collect()
    }

    fn apply(&mut self, kind: &'static str, name: &str, input: &Expr, args: &Args) -> Outcome {
        let (positional, named) = ([vec![self.eval(input)?], self.all(&args.positional)?].concat(), self.named(args)?);
        if kind == "method" {
            assert!(has_method(&positional[0], name), "{name}");
            let call = Call { positional: &positional[1..], named: &named, ansible: self.ansible };
            if let Some(outcome) = mutate(&positional[0], name, call) {
                return outcome.map(|(_, result)| result);
            }
        }
        self.call(kind, name, &positional, &named)
    }

    fn call(&mut self, kind: &'static str, name: &str, positional: &[Data], named: &[(Name, Data)]) -> Outcome {
        let (of_kind, function, registered) = match kind {
            "filter" => (FunctionKind::Filter, filter(name), name.rsplit('.').next().unwrap()),
            "test" => (FunctionKind::Test, test(name), name),
            "method" => (FunctionKind::Method, method(name), name),
            "lookup" => (FunctionKind::Lookup, lookup(name), name),
            _ => (FunctionKind::Global, global(name), name),
        };
        let function = function.unwrap_or_else(|| panic!("no {kind} `{name}`"));
        self.called.insert((kind, registered.to_owned()));
        let value = (function.call)(Call { positional, named, ansible: self.ansible })?;
        if let Some(signature) = signature(of_kind, name) {
            let names = Vec::from_iter(named.iter().map(|(name, _)| *name));
            let bound = signature.bind(positional.len(), &names).unwrap_or_else(|why| panic!("`{name}`: {why:?}"));
            for (parameter, given) in bound.iter().zip(positional.iter().chain(named.iter().map(|(_, it)| it))) {
                assert!(parameter.is_none_or(|it| it.fit(Types::of(given)) != Fit::Never), "`{name}` takes {given:?}");
            }
        }
        // A fallback that the caller passes, and `none | bool`, are the exceptions to `returns`.
        let exempt = positional[positional.len().min(1)..].contains(&value) || matches!(value, Data::None);
        assert!(exempt || is_a(&value, function.returns), "`{name}` gave {value:?}");
        Ok(value)
    }
}

fn is_a(value: &Data, returns: Returns) -> bool {
    match returns {
        Returns::Any => true,
        Returns::Match => matches!(value, Data::Str(_) | Data::List(_)),
        Returns::Bool => matches!(value, Data::Bool(_)),
        Returns::Int => matches!(value, Data::Int(_)),
        Returns::Float => matches!(value, Data::Float(_)),
        Returns::Str => matches!(value, Data::Str(_)),
        Returns::Pieces | Returns::StrList => {
            value.as_slice().is_some_and(|all| all.iter().all(|it| is_a(it, Returns::Str)))
        }
        Returns::List => matches!(value, Data::List(_)),
        Returns::Dict => matches!(value, Data::Dict(_)),
    }
}
