//! A `playproof.yml`, a baseline and a snapshot of the first release keep their effect.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::{Value, json};

use crate::project::{Finished, command, finish, repository};

fn folder() -> PathBuf {
    repository().join("testdata/released")
}

fn analyze(flags: &str) -> Finished {
    finish(&mut command(&folder(), &format!("analyze --format json {flags}")))
}

/// The rule and the variable of each finding, by its fingerprint.
fn by_fingerprint(report: &Value) -> BTreeMap<&str, Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.map(|it| (it["fingerprint"].as_str().unwrap(), json!([it["rule"], it["variable"]]))).collect()
}

#[test]
fn the_baseline_hides_the_same_findings() {
    let baseline = serde_json::from_str(&fs::read_to_string(folder().join("accepted.json")).unwrap()).unwrap();
    let (shown, hidden) = (analyze("--no-baseline"), analyze(""));
    let report = shown.json();
    let (mut lost, found) = (by_fingerprint(&baseline), by_fingerprint(&report));
    lost.retain(|fingerprint, _| !found.contains_key(fingerprint));
    assert!(lost.is_empty(), "no finding has these fingerprints any more: {lost:?}");
    assert_eq!((shown.status, hidden.status), (1, 0), "{:?}", hidden.findings());
    assert_eq!(hidden.json()["summary"]["baselined"], by_fingerprint(&baseline).len());
}

#[test]
fn the_settings_still_apply() {
    let finished = analyze("--no-baseline");
    let (report, findings) = (finished.json(), finished.findings());
    let runs = report["runs"].as_array().unwrap().iter().map(|run| json!([run["name"], run["ansible_version"]]));
    assert_eq!(json!(Vec::from_iter(runs.skip(1).take(2))), json!([["one-node", "2.19"], ["old", "2.9"]]));
    assert_eq!(report["summary"]["suppressed"], 2, "one by a comment, and one by `exclude`");
    assert!(findings.contains(&"warning undefined-group cache".to_owned()), "{findings:?}");
    let nightly = analyze("--no-baseline --run nightly");
    assert_eq!((nightly.status, nightly.findings()), (1, vec!["warning cold-fact-cache fqdn".to_owned()]));
}

#[test]
fn the_snapshot_still_gives_names_lengths_and_kept_values() {
    let finished = analyze("--no-baseline --run cloud");
    assert_eq!(finished.findings(), ["error undefined-key 2"]);
    assert_eq!(finished.json()["summary"]["reads"], json!({"proven": 4, "fails": 1, "may_fail": 0, "unknown": 0}));
}
