//! `playproof snapshot`: the output of `ansible-inventory --list` with every value taken out.
//!
//! The result has the same form, so `-i` reads it. The inventory reader takes each marker for a value that is
//! defined but unknown.

use std::{fs::File, io, path::PathBuf};

use playproof_graph::inventory::{SNAPSHOT_KEY, SNAPSHOT_MARKER, SNAPSHOT_VERSION};
use serde_json::{Map, Value, json};

use crate::{Status, Workspace, output, problems::refusal, status::Failure, text::pretty};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The output of `ansible-inventory --list` [default: standard input]
    pub dump: Option<PathBuf>,
    /// Write to FILE instead of standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Keep the values of these variables, which are not secret
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub keep: Vec<String>,
}

pub fn run(here: &Workspace, options: &Options) -> Result<Status, Failure> {
    let text = match options.dump.as_ref().filter(|path| path.as_os_str() != "-") {
        Some(path) => File::open(here.cwd.join(path)).and_then(io::read_to_string),
        None => io::read_to_string(io::stdin()),
    };
    let text = text.map_err(|error| refusal(format!("cannot read the dump: {error}")))?;
    // serde_json's message for a `Value` gives a position, and never quotes the text.
    let dump = serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| error.to_string());
    let snapshot = dump.and_then(|dump| snapshot(&dump, &options.keep));
    let snapshot =
        snapshot.map_err(|reason| refusal(format!("this is not the JSON of `ansible-inventory --list`: {reason}")))?;
    match &options.output {
        Some(path) => output::write_file(&here.cwd.join(path), &pretty(&snapshot))?,
        None => output::print(&pretty(&snapshot))?,
    }
    Ok(Status::Passed)
}

/// Copies only what is known to be structure, so that nothing unexpected in the dump gets through.
fn snapshot(dump: &Value, keep: &[String]) -> Result<Value, String> {
    let vars = |vars: &Value| -> Value {
        let each = |(name, value): (&String, &Value)| {
            (name.clone(), if keep.contains(name) { value.clone() } else { shape(value) })
        };
        vars.as_object().into_iter().flatten().map(each).collect()
    };
    let hostvars = dump["_meta"]["hostvars"].as_object().ok_or("it has no `_meta.hostvars`")?;
    let hostvars: Value = hostvars.iter().map(|(host, own)| (host.clone(), vars(own))).collect();
    let mut snapshot = json!({"_meta": {SNAPSHOT_KEY: SNAPSHOT_VERSION, "hostvars": hostvars}});
    for (name, group) in dump.as_object().into_iter().flatten().filter(|(name, _)| *name != "_meta") {
        let mut copy = Map::new();
        for key in ["hosts", "children"] {
            let Some(members) = group.get(key) else { continue };
            let names = members.as_array().and_then(|members| members.iter().map(member).collect::<Option<Value>>());
            copy.insert(key.to_owned(), names.ok_or(format!("`{key}` of `{name}` is not a list of names"))?);
        }
        copy.extend(group.get("vars").map(|own| ("vars".to_owned(), vars(own))));
        snapshot[name] = copy.into();
    }
    Ok(snapshot)
}

/// Names that come from a cloud plugin are marked as unsafe.
fn member(name: &Value) -> Option<&str> {
    name.get("__ansible_unsafe").unwrap_or(name).as_str()
}

fn shape(value: &Value) -> Value {
    match value {
        Value::Null => Value::Null,
        Value::Array(items) => items.iter().map(shape).collect(),
        // `__ansible_vault` and `__ansible_unsafe` wrap a string.
        Value::Object(entries) if !entries.keys().any(|key| key.starts_with("__ansible_")) => {
            entries.iter().map(|(key, value)| (key.clone(), shape(value))).collect()
        }
        _ => SNAPSHOT_MARKER.into(),
    }
}
