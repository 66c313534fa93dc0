//! `playproof.yml`, as written. It never knows of the files that it names.
//!
//! Keep `playproof.schema.json` in step with it; a test compares their keys.

mod values;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use globset::GlobSet;
use indexmap::IndexMap;
use playproof_analyzer::{
    ansible::Platforms,
    report::{Rule, Severity},
};
use playproof_graph::{Data, Problem, Span, Version, db::Database, fs};
use serde::Deserialize;

use crate::{args::RunArgs, fail_on::Trigger, text};

pub const FILE_NAME: &str = "playproof.yml";
pub const SCHEMA: &str = include_str!("../../playproof.schema.json");

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// Optional, since there has been one format only.
    #[serde(deserialize_with = "values::format_version")]
    pub version: (),
    #[serde(deserialize_with = "values::ansible_version")]
    pub ansible_version: Option<Version>,
    #[serde(deserialize_with = "values::jinja_version")]
    pub jinja_version: Option<Version>,
    #[serde(deserialize_with = "values::unique_keys")]
    pub runs: IndexMap<String, NamedRun>,
    pub supplied: Vec<SuppliedName>,
    #[serde(deserialize_with = "values::platforms")]
    pub platforms: Option<Platforms>,
    #[serde(deserialize_with = "values::unique_keys")]
    pub files: Files,
    #[serde(deserialize_with = "values::unique_keys")]
    pub rules: IndexMap<RuleName, Level>,
    #[serde(deserialize_with = "values::globs")]
    pub exclude: GlobSet,
    pub baseline: Option<PathBuf>,
    #[serde(deserialize_with = "values::triggers")]
    pub fail_on: Vec<Trigger>,
}

/// An entry of `supplied`. Written as a mapping, or as its `name` alone.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct SuppliedName {
    /// It may be a glob.
    pub name: String,
    #[serde(default)]
    pub optional: bool,
    #[serde(default, deserialize_with = "values::choices")]
    pub choices: Vec<Data>,
}

impl From<&str> for SuppliedName {
    fn from(name: &str) -> SuppliedName {
        SuppliedName { name: name.to_owned(), ..SuppliedName::default() }
    }
}

/// Written as a mapping, or as its `args` alone.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, remote = "Self")]
pub struct NamedRun {
    #[serde(deserialize_with = "values::command_line")]
    pub args: RunArgs,
    /// The working directory, relative to the file.
    #[serde(default)]
    pub dir: PathBuf,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub supplied: Vec<SuppliedName>,
    #[serde(default, deserialize_with = "values::platforms")]
    pub platforms: Option<Platforms>,
    #[serde(default, deserialize_with = "values::unique_keys")]
    pub files: Files,
}

/// What stands for the files that match each pattern.
pub type Files = IndexMap<String, Sample>;

/// A path relative to `playproof.yml`, or none for `absent`.
#[derive(Clone, Debug)]
pub struct Sample(pub Option<PathBuf>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuleName(pub Rule);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Off,
    Note,
    Warning,
    Error,
}

impl Settings {
    pub fn load(db: &Database, file: &Path) -> Result<Settings, Problem> {
        let text = fs::text(db, file)?;
        Settings::parse(&text).map_err(|(offset, message)| {
            Problem::new(Span { file: fs::canonical(db, file), start: offset as u32, end: offset as u32 }, message)
        })
    }

    /// The severity to report a finding at, or `None` if its rule is off.
    pub fn severity(&self, rule: Rule, found: Severity) -> Option<Severity> {
        match self.rules.get(&RuleName(rule)) {
            None => Some(found),
            Some(Level::Off) => None,
            Some(Level::Note) => Some(Severity::Note),
            Some(Level::Warning) => Some(Severity::Warning),
            Some(Level::Error) => Some(Severity::Error),
        }
    }

    /// An error has its offset in the text.
    fn parse(text: &str) -> Result<Settings, (usize, String)> {
        let settings: Result<Option<Settings>, _> = serde_yaml::from_str(text);
        settings.map(Option::unwrap_or_default).map_err(|error| {
            let message = error.to_string();
            let message = message.rsplit_once(" at line ").map_or(&*message, |(before, _)| before);
            (error.location().map_or(0, |at| at.index()), with_suggestion(message))
        })
    }
}

pub fn rule_named(name: &str) -> Result<Rule, String> {
    let names = Rule::ALL.iter().map(|rule| rule.name());
    Rule::from_name(name).ok_or_else(|| format!("there is no rule `{name}`; {}", text::suggest(name, names)))
}

/// Rewrites serde's "unknown field `x`, expected one of `a`, `b`" to name the nearest.
fn with_suggestion(message: &str) -> String {
    let Some((unknown, expected)) = message.split_once("`, expected ") else { return message.to_owned() };
    let Some((kind, typed)) = unknown.split_once('`').filter(|(kind, _)| kind.contains("unknown ")) else {
        return message.to_owned();
    };
    let kind = kind.replace("unknown field", "unknown key").replace("unknown variant", "unknown value");
    format!("{kind}`{typed}`; {}", text::suggest(typed, expected.split('`').skip(1).step_by(2)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> (&str, String) {
        let (offset, message) = Settings::parse(text).unwrap_err();
        (text[offset..].lines().next().unwrap(), message)
    }

    #[test]
    fn reads_both_forms_of_a_run() {
        let text = "ansible-version: 2.10\nruns:\n  b: -i prod site.yml\n  a: {args: x.yml -l web, dir: ops}\n";
        let settings = Settings::parse(text).unwrap();
        assert_eq!(settings.ansible_version, Some(Version(2, 10)));
        assert_eq!(settings.runs.keys().collect::<Vec<_>>(), ["b", "a"]);
        assert_eq!(settings.runs["b"].args.inventories, ["prod"]);
        assert_eq!(settings.runs["a"].dir, Path::new("ops"));
        assert!(Settings::parse("# nothing yet\n").unwrap().runs.is_empty());
    }

    #[test]
    fn a_mistake_is_located_and_names_the_right_word() {
        for (text, at, said) in [
            ("version: 1\nexclued: []\n", "exclued: []", "unknown key `exclued`; did you mean `exclude`?"),
            ("runs:\n  a:\n    arg: x\n", "arg: x", "runs.a: unknown key `arg`; did you mean `args`?"),
            ("rules:\n  undefined-kye: off\n", "undefined-kye: off", "did you mean `undefined-key`?"),
            ("rules:\n  undefined-key: warnign\n", "warnign", "did you mean `warning`?"),
            ("runs:\n  a: --limt x\n", "--limt x", "unexpected argument '--limt'"),
            ("runs:\n  a: x.yml\n  a: y.yml\n", "a: y.yml", "runs: `a` is given twice"),
            ("files:\n  /etc/a.yml: ~\n", "~", "the path of a sample, or `absent`"),
            ("fail-on: [warning, uncheked]\n", "uncheked]", "did you mean `unchecked`?"),
            ("platforms: [Debian, Ubunto]\n", "Ubunto]", "did you mean `Ubuntu`?"),
            ("version: 2\n", "2", "reads version 1, not 2"),
            ("ansible-version: 9.1\n", "9.1", "knows ansible-core 2.4 to"),
        ] {
            let (line, message) = refusal(text);
            assert!(line == at && message.contains(said), "{line}: {message}");
        }
    }

    #[test]
    fn the_schema_has_the_same_keys_and_rules() {
        let schema: serde_json::Value = serde_json::from_str(SCHEMA).unwrap();
        let keys = |pointer| schema.pointer(pointer).unwrap().as_object().unwrap().keys().cloned().collect();
        let sorted = |mut names: Vec<String>| {
            names.sort();
            names
        };
        let accepted = |text| refusal(text).1.split_once("from: ").unwrap().1.split(", ").map(String::from).collect();
        assert_eq!(sorted(keys("/properties")), sorted(accepted("zzzzzz: 1")));
        assert_eq!(sorted(keys("/$defs/run/properties")), sorted(accepted("runs: {a: {zzzzzz: 1}}")));
        let names: Vec<_> = Rule::ALL.iter().map(|rule| rule.name()).collect();
        assert_eq!(schema["properties"]["rules"]["propertyNames"]["enum"], serde_json::json!(names));
    }
}
