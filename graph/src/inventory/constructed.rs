//! The options of the `constructed` plugin.

use std::sync::Arc;

use super::{Constructed, KeyedGroup, safe_group_name};
use crate::{Data, Name, Problem, lazy::Snippet, yaml::Node};

/// `hosts` is the number of hosts that earlier sources gave.
pub(super) fn read(document: &Node, hosts: usize) -> Result<Constructed, Problem> {
    let entries = |key| {
        let entries = document.get(key).and_then(Node::as_map).unwrap_or_default();
        entries.iter().filter_map(|(name, value)| Some((text(name)?, name.span, snippet(value)?)))
    };
    let keyed_groups = document.get("keyed_groups").and_then(Node::as_list).unwrap_or_default();
    Ok(Constructed {
        span: document.span,
        hosts,
        strict: flag(document, "strict", false),
        use_vars_plugins: flag(document, "use_vars_plugins", false),
        leading_separator: flag(document, "leading_separator", true),
        compose: entries("compose").map(|(name, span, value)| (name.into(), span, value)).collect(),
        groups: entries("groups").map(|(name, _, test)| (Name::from(&safe_group_name(&name)), test)).collect(),
        keyed_groups: keyed_groups.iter().map(keyed_group).collect::<Result<_, _>>()?,
    })
}

fn keyed_group(entry: &Node) -> Result<KeyedGroup, Problem> {
    let option = |key| entry.get(key).and_then(text);
    let key = entry.get("key").and_then(snippet);
    Ok(KeyedGroup {
        key: key.ok_or_else(|| Problem::new(entry.span, "an entry of `keyed_groups` is a mapping with a `key`"))?,
        prefix: option("prefix").unwrap_or_default(),
        separator: option("separator").unwrap_or_else(|| "_".into()),
        parent_group: entry.get("parent_group").filter(|parent| parent.truthy()).and_then(snippet),
        default_value: option("default_value"),
        trailing_separator: flag(entry, "trailing_separator", true),
    })
}

fn flag(options: &Node, key: &str, default: bool) -> bool {
    let written = options.get(key).and_then(text);
    written.map_or(default, |text| matches!(&*text.to_lowercase(), "y" | "yes" | "on" | "1" | "true" | "t"))
}

fn snippet(node: &Node) -> Option<Arc<Snippet>> {
    Some(Arc::new(Snippet::new(&text(node)?, node.offsets())))
}

/// A value as Python prints it, which is how Ansible pastes it into an expression. `None` for null.
fn text(node: &Node) -> Option<String> {
    match node.to_data() {
        Data::None => None,
        Data::Str(text) => Some(text.to_string()),
        data => Some(literal(&data)),
    }
}

fn literal(data: &Data) -> String {
    let joined = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
    match data {
        Data::None => "None".into(),
        Data::Bool(flag) => if *flag { "True" } else { "False" }.into(),
        Data::Int(number) => number.to_string(),
        Data::Float(number) => format!("{number:?}"),
        Data::Str(text) => serde_json::Value::from(&**text).to_string(),
        Data::List(items) | Data::Tuple(items) => format!("[{}]", joined(&mut items.iter().map(literal))),
        Data::Dict(entries) => {
            let mut entries = entries.iter().map(|(key, value)| format!("{}: {}", literal(key), literal(value)));
            format!("{{{}}}", joined(&mut entries))
        }
    }
}
