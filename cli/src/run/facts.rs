//! A folder written by Ansible's `jsonfile` cache: one file a host.
//!
//! From 2.19 the file is `s1_HOST`, and holds the facts as JSON text under `__payload__`, with values wrapped in
//! objects that record where they came from.

use std::path::Path;

use crate::problems::refusal;
use playproof_graph::{
    Data, Name, NameMap, Problem, Span,
    db::Database,
    fs::{self, Kind},
};
use serde_json::Value;

/// `prefix` is `fact_caching_prefix`. Files without it belong to another cache in the same folder.
pub fn read(db: &Database, dir: &Path, prefix: &str) -> Result<Vec<(Name, Data)>, Problem> {
    if fs::kind(db, dir) != Kind::Dir {
        return Err(refusal(format!("--facts needs a folder, and `{}` is not one", dir.display())));
    }
    let mut hosts = NameMap::default();
    for path in fs::list(db, dir).iter().filter(|path| fs::kind(db, path) == Kind::File) {
        let name = path.file_name().and_then(|name| name.to_str()).filter(|name| !name.starts_with('.'));
        let Some(name) = name.and_then(|name| name.strip_prefix(prefix)) else { continue };
        // serde_json's message for a `Value` gives a position, and never quotes the text.
        let parse = |text: &str| match serde_json::from_str(text) {
            Ok(facts @ Value::Object(_)) => Ok(facts),
            other => {
                let reason = other.map_or_else(|error| error.to_string(), |_| "it is not an object".to_owned());
                let span = Span { file: fs::canonical(db, path), start: 0, end: 0 };
                Err(Problem::new(span, format!("this is not an entry of a jsonfile fact cache: {reason}")))
            }
        };
        let entry = parse(&fs::text(db, path)?)?;
        match (entry["__payload__"].as_str(), name.split_once('_')) {
            (Some(payload), Some((_schema, host))) => drop(hosts.insert(Name::from(host), data(parse(payload)?))),
            // A cache that was shared across the upgrade has both forms, and the new one wins.
            _ => drop(hosts.entry(Name::from(name)).or_insert_with(|| data(entry))),
        }
    }
    Ok(hosts.into_iter().collect())
}

fn data(value: Value) -> Data {
    match value {
        Value::Null => Data::None,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => number.as_i64().map_or(Data::Float(number.as_f64().unwrap_or_default()), Data::Int),
        Value::String(text) => text.into(),
        Value::Array(items) => Data::list(items.into_iter().map(data)),
        Value::Object(mut entries) => {
            let wrapped = if entries.contains_key("__ansible_type") { "value" } else { "__ansible_unsafe" };
            match entries.remove(wrapped) {
                Some(inner) => data(inner),
                None => Data::dict(entries.into_iter().map(|(key, value)| (key.into(), data(value)))),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_prefix_is_not_part_of_a_hosts_name() {
        let files = [("prod_web1", "{}"), ("prod_s1_web2", r#"{"__payload__": "{}"}"#), ("test_web3", "{}")];
        let db = Database::in_memory(files.map(|(name, text)| (Path::new("/cache").join(name), text.to_owned())));
        let hosts = read(&db, Path::new("/cache"), "prod_").unwrap();
        assert_eq!(Vec::from_iter(hosts.iter().map(|(host, _)| host.as_str())), ["web2", "web1"]);
    }

    #[test]
    fn both_forms_give_the_same_facts() {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("testdata").join("secrets");
        let [old, new] =
            ["facts-2.16", "facts-2.21"].map(|dir| read(&Database::new(), &fixtures.join(dir), "").unwrap());
        assert_eq!(old, new);
        assert_eq!(new[0].0, "web1");
        assert_eq!(new[0].1.get("cached_list"), Some(&Data::list(["a".into(), Data::Int(1)])));
    }
}
