//! Every Jinja test, by name.

use playproof_graph::{
    Data, Version,
    jinja::ast::{BinaryOp, CompareOp},
};

use super::{
    Call, Outcome, Stop,
    arguments::unmodelled,
    binary, compare,
    limits::require,
    network,
    numbers::boolean,
    operators::contains,
    paths,
    re::{self, Anchor},
    sets, strings, versions,
};

registry! {
    pub fn test, TESTS;

    // Jinja2's.
    "!=" | "ne" => Bool, |call| comparison(call, CompareOp::Ne);
    "<" | "lessthan" | "lt" => Bool, |call| comparison(call, CompareOp::Lt);
    "<=" | "le" => Bool, |call| comparison(call, CompareOp::Le);
    "==" | "eq" | "equalto" => Bool, |call| comparison(call, CompareOp::Eq);
    ">" | "greaterthan" | "gt" => Bool, |call| comparison(call, CompareOp::Gt);
    ">=" | "ge" => Bool, |call| comparison(call, CompareOp::Ge);
    "boolean" => Bool, |call| is(call, |data| matches!(data, Data::Bool(_)));
    "callable" => Bool, |call| is(call, |_| false);
    "divisibleby" => Bool, |call| call.bind(["num"]).and_then(|(value, [by])| leaves(value.data()?, by.data()?, 0));
    "escaped" | "filter" | "test" => Bool, unmodelled;
    "even" => Bool, |call| leaves(call.input()?.data()?, &Data::Int(2), 0);
    "false" => Bool, |call| is(call, |data| matches!(data, Data::Bool(false)));
    "float" => Bool, |call| is(call, |data| matches!(data, Data::Float(_)));
    "in" => Bool, |call| comparison(call, CompareOp::In);
    "integer" => Bool, |call| is(call, |data| matches!(data, Data::Int(_)));
    "iterable" | "sequence" => Bool, |call| is(call, |data| !matches!(data, Data::None) && data.as_float().is_none());
    "lower" => Bool, |call| Ok(strings::is_lower(&call.input()?.text()?).into());
    "mapping" => Bool, |call| is(call, |data| matches!(data, Data::Dict(_)));
    "none" => Bool, |call| is(call, |data| matches!(data, Data::None));
    "number" => Bool, |call| is(call, |data| data.as_float().is_some());
    "odd" => Bool, |call| leaves(call.input()?.data()?, &Data::Int(2), 1);
    "sameas" => Bool, sameas;
    "string" => Bool, |call| is(call, |data| matches!(data, Data::Str(_)));
    "true" => Bool, |call| is(call, |data| matches!(data, Data::Bool(true)));
    "upper" => Bool, |call| Ok(strings::is_upper(&call.input()?.text()?).into());

    // Ansible's.
    "abs" | "is_abs" => Bool, |call| Ok(call.input()?.str()?.starts_with('/').into());
    "all" => Bool, |call| Ok(call.input()?.items()?.iter().all(Data::truthy).into());
    "any" => Bool, |call| Ok(call.input()?.items()?.iter().any(Data::truthy).into());
    "contains" => Bool, holds_member;
    "falsy" => Bool, |call| Ok((!truthy(call)?).into());
    "isnan" | "nan" => Bool, |call| is(call, |data| data.as_float().is_some_and(f64::is_nan));
    "issubset" | "subset" => Bool, |call| call.bind(["b"]).and_then(|(a, [b])| sets::is_subset(a, b));
    "issuperset" | "superset" => Bool, |call| call.bind(["b"]).and_then(|(a, [b])| sets::is_subset(b, a));
    "match" => Bool, |call| re::test(call, Anchor::Start);
    "regex" | "search" => Bool, |call| re::test(call, Anchor::Anywhere);
    "truthy" => Bool, |call| Ok(truthy(call)?.into());
    "uri" => Bool, |call| paths::is_uri(call, |_, _| true);
    "url" => Bool, |call| paths::is_uri(call, |scheme, netloc| !netloc.is_empty() || scheme == "file");
    "urn" => Bool, |call| paths::is_uri(call, |scheme, _| scheme == "urn");
    "version" | "version_compare" => Bool, versions::test;

    // On a task's result.
    "change" | "changed" => Bool, changed;
    "failed" | "failure" => Bool, |call| Ok(field(call, "failed")?.unwrap_or(false).into());
    "finished" => Bool, |call| Ok(field(call, "finished")?.unwrap_or(true).into());
    "reachable" => Bool, |call| Ok((!field(call, "unreachable")?.unwrap_or(false)).into());
    "skip" | "skipped" => Bool, |call| Ok(field(call, "skipped")?.unwrap_or(false).into());
    "started" => Bool, |call| Ok(field(call, "started")?.unwrap_or(true).into());
    "succeeded" | "success" | "successful" => Bool, |call| Ok((!field(call, "failed")?.unwrap_or(false)).into());
    "timedout" => Bool, timedout;
    "unreachable" => Bool, |call| Ok(field(call, "unreachable")?.unwrap_or(false).into());

    // Only the run can tell these.
    "directory" | "exists" | "file" | "is_dir" | "is_file" | "is_link" | "is_mount" | "is_same_file" | "link"
        | "link_exists" | "mount" | "same_file" | "vault_encrypted" | "vaulted_file" => Bool, unmodelled;

    // In collections.
    "ansible.utils.ip" => Bool, |call| network::is_network(call, None);
    "ansible.utils.ipv4" => Bool, |call| network::is_network(call, Some(4));
    "ansible.utils.ipv6" => Bool, |call| network::is_network(call, Some(6));
}

fn is(call: Call, holds: fn(&Data) -> bool) -> Outcome {
    Ok(holds(call.input()?.data()?).into())
}

fn comparison(call: Call, op: CompareOp) -> Outcome {
    let (left, [right]) = call.bind([""])?;
    Ok(compare(op, left.data()?, right.data()?)?.into())
}

fn holds_member(call: Call) -> Outcome {
    let (container, [member]) = call.bind(["value"])?;
    Ok(contains(container.data()?, member.data()?)?.into())
}

fn leaves(value: &Data, divisor: &Data, remainder: i64) -> Outcome {
    Ok((binary(BinaryOp::Mod, value, divisor)? == Data::Int(remainder)).into())
}

/// Whether equal values are one object is up to Python, except for its singletons.
fn sameas(call: Call) -> Outcome {
    let (left, [right]) = call.bind(["other"])?;
    let (left, right) = (left.data()?, right.data()?);
    let alike = left.type_name() == right.type_name() && left == right;
    require(!alike || matches!(left, Data::None | Data::Bool(_)))?;
    Ok(alike.into())
}

fn truthy(call: Call) -> Result<bool, Stop> {
    let (value, [convert]) = call.bind(["convert_bool"])?;
    let value = value.data()?;
    Ok(convert.flag().then(|| boolean(value)).flatten().unwrap_or(value.truthy()))
}

fn result<'a>(call: Call<'a>) -> Result<&'a Data, Stop> {
    let result = call.input()?.data()?;
    result.as_dict().map(|_| result).ok_or(Stop::Mistyped("the test needs a task's result"))
}

fn field(call: Call, key: &str) -> Result<Option<bool>, Stop> {
    Ok(result(call)?.get(key).map(Data::truthy))
}

fn changed(call: Call) -> Outcome {
    if let Some(changed) = field(call, "changed")? {
        return Ok(changed.into());
    }
    let Some(Data::List(results)) = result(call)?.get("results") else { return Ok(false.into()) };
    require(!results.is_empty() && results.iter().all(|result| result.as_dict().is_some()))?;
    Ok(results.iter().any(|result| result.get("changed").is_some_and(Data::truthy)).into())
}

fn timedout(call: Call) -> Outcome {
    let period = result(call)?.get("timedout").and_then(|timeout| timeout.get("period"));
    // Before 2.19 the test gives the period itself.
    require(call.ansible >= Version(2, 19) || period.is_none())?;
    Ok(period.is_some_and(Data::truthy).into())
}
