//! `playproof check`.

mod coverage;
mod discovery;
mod fix;
mod since;
mod switches;
mod unused;
mod upgrade;

use serde_json::Value;

use crate::project::{Project, finish};

const HOSTS: &str = "-- hosts --\n[web]\nweb1\nweb2\n[db]\ndb1\n";

impl Project {
    fn check(&self, arguments: &str) -> Value {
        self.run(&format!("check --format json {arguments}")).json()
    }

    /// The errors and warnings of `check`, as `severity variable: witness`. Each witness is tried.
    fn alarms(&self, arguments: &str) -> Vec<String> {
        let report = self.check(arguments);
        let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["severity"] != "note");
        let brief = |finding: &Value| {
            let subject = finding["variable"].as_str().or(finding["rule"].as_str()).unwrap();
            let witness = finding["witness"].as_array().map_or("no run".to_owned(), |words| {
                let words: Vec<&str> = words.iter().map(|word| word.as_str().unwrap()).collect();
                let shown = finish(self.command("analyze --format json").args(&words)).json();
                let is_same =
                    |other: &Value| ["file", "line", "column", "variable"].iter().all(|it| other[it] == finding[it]);
                assert!(shown["findings"].as_array().unwrap().iter().any(is_same), "{words:?} gives {shown:#}");
                words.join(" ")
            });
            format!("{} {subject}: {witness}", finding["severity"].as_str().unwrap())
        };
        findings.map(brief).collect()
    }
}

/// A role that reads `late` before it sets it, which fails on any inventory.
fn faulty_role(folder: &str) -> String {
    format!("-- {folder}/tasks/main.yml --\n- debug: {{msg: '{{{{ late }}}}'}}\n- set_fact: {{late: 1}}\n")
}
