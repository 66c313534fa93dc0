//! Every renderer, on a report built by hand.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use playproof_analyzer::report::{Finding, Read, Report, Rule, Severity, TaskRef, TraceStep, Verdict};
use serde_json::{Value, json};

use super::*;
use crate::{
    args::RunArgs,
    problems::{finding_from, refusal},
    run,
};

const FILES: [(&str, &str); 4] = [
    ("/repo/.git", ""),
    (
        "/repo/ops/site.yml",
        "- hosts: cp\n  tasks:\n    - command: x\n      register: token\n- hosts: n\n  tasks:\n    - template: src=a.j2\n",
    ),
    ("/repo/ops/a b.j2", "first\r\né = {{ hostvars.cp1.token }}\r\n{{ token2 }}\r\n"),
    ("/repo/ops/hosts", "cp1 password=hunter2 port=22\n"),
];

fn span(file: usize, part: &str) -> Span {
    let start = FILES[file].1.find(part).unwrap() as u32;
    Span { file: FILES[file].0.into(), start, end: start + part.len() as u32 }
}

fn report(task_name: &str) -> Report {
    let first = Finding {
        variable: Some("token".into()),
        task: Some(TaskRef { name: task_name.into(), span: span(1, "template: src=a.j2") }),
        hosts: ["n1", "n2", "n3"].map(Into::into).into(),
        trace: vec![
            TraceStep { span: span(1, "token"), message: "set here".into() },
            TraceStep { span: span(3, "port"), message: "cp1 is listed here".into() },
        ],
        help: Some("add cp1 to --limit".into()),
        span: span(2, "hostvars.cp1.token"),
        ..finding_from(Rule::UndefinedHostvar, Severity::Error, refusal("`token` is undefined for cp1"))
    };
    let second = Finding { span: span(2, "token2"), severity: Severity::Warning, trace: Vec::new(), ..first.clone() };
    let read = |span, verdict| Read { span, verdict, reason: None, obstacle: None, guarded: false };
    let reads = vec![read(first.span, Verdict::Fails), read(second.span, Verdict::MayFail)];
    Report { hosts: first.hosts.clone(), findings: vec![second, first], reads, tasks: 1, ..Report::default() }
}

fn with_view<T>(report: Report, use_view: impl FnOnce(&View) -> T) -> T {
    let db = &Database::in_memory(FILES.map(|(path, text)| (path.into(), text.to_owned())));
    let workspace = &Workspace::new(db, "/repo/ops".into(), BTreeMap::new());
    let args = RunArgs::parse_line("-i hosts site.yml --ansible-version 2.16").unwrap();
    let run = run::plan(db, workspace, &args).unwrap().remove(0);
    let outcome = &Outcome::new(db, workspace, vec![(run, Arc::new(report))], true);
    let sources = &Sources::new(db, Path::new("/repo/ops"));
    use_view(&View { db, workspace, outcome, sources, show: &[], fail_on: FailOn::default() })
}

fn rendered(format: Format) -> String {
    with_view(report("Join"), |view| without_colour(&view.render(format)))
}

fn parsed(format: Format) -> Value {
    serde_json::from_str(&rendered(format)).unwrap()
}

#[test]
fn the_terminal_shows_a_cause_once() {
    let expected = "\
error[undefined-hostvar]: `token` is undefined for cp1
   ╭─[ a b.j2:2:8 ]
   │
 2 │ é = {{ hostvars.cp1.token }}
   │        ─────────┬────────
   │                 ╰────────── read here
   │
   ├─[ site.yml:4:17 ]
   │
 4 │       register: token
   │                 ──┬──
   │                   ╰──── set here
   │
   ├─[ hosts:1:22 ]
   │
 1 │ ·····················port=…
   │                      ──┬─
   │                        ╰─── cp1 is listed here
───╯
   task: Join (site.yml:7)
  hosts: n[1:3]
   also: a b.j2:3:4 from site.yml:7 (warning)
   help: add cp1 to --limit

1 task on 3 hosts; Ansible 2.16, Jinja2 3.1
1 error (certain), 1 warning. 2 reads: 0 proven, 1 fails, 1 may fail, 0 unknown
";
    let text = rendered(Format::Terminal);
    assert!(text == expected, "{text}");
}

#[test]
fn a_run_that_reaches_nothing_is_no_proof() {
    let text = with_view(Report::default(), |view| without_colour(&view.render(Format::Terminal)));
    assert!(text.ends_with("\nNothing is proven: no task is reached on any host\n"), "{text}");
}

#[test]
fn json_keeps_the_contract() {
    let report = parsed(Format::Json);
    assert_eq!(report["version"], 1);
    assert_eq!(report["summary"]["reads"], json!({"proven": 0, "fails": 1, "may_fail": 1, "unknown": 0}));
    let expected = json!({
        "rule": "undefined-hostvar", "severity": "error", "variable": "token", "file": "a b.j2", "line": 2, "column": 8,
        "task": {"name": "Join", "file": "site.yml", "line": 7}, "hosts": ["n1", "n2", "n3"], "condition": null,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(report["findings"][1].get(key), Some(value), "{key}");
    }
    assert!(report.get("reads").is_none());
}

#[test]
fn ci_formats_give_paths_from_the_top_of_the_checkout() {
    let start =
        "::error file=ops/a b.j2,line=2,endLine=2,col=8,endColumn=26,title=playproof%3A undefined-hostvar::`token`";
    assert!(rendered(Format::Github).starts_with(start), "{}", rendered(Format::Github));
    assert!(rendered(Format::Junit).contains(r#"file="ops/a b.j2" line="2""#));
    assert!(rendered(Format::Junit).contains(r#"tests="3" failures="1" errors="0""#));

    let issues = parsed(Format::Gitlab);
    assert_eq!(issues[1]["location"], json!({"path": "ops/a b.j2", "lines": {"begin": 2}}));
    assert_eq!([&issues[1]["check_name"], &issues[1]["severity"]], ["undefined-hostvar", "critical"]);
    assert_ne!(issues[0]["fingerprint"], issues[1]["fingerprint"]);

    let run = &parsed(Format::Sarif)["runs"][0];
    let result = &run["results"][1];
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "ops/a%20b.j2");
    assert_eq!(result["codeFlows"][0]["threadFlows"][0]["locations"].as_array().unwrap().len(), 3);
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], result["ruleId"]);
}

#[test]
fn text_from_the_project_stays_text() {
    const NAME: &str = "x\n::stop-commands::y ##[error]z \x1b]0;t\x07 \u{9b}2J </failure><img> [a](b) | %0A";
    let mut report = report(NAME);
    report.findings.iter_mut().for_each(|finding| finding.message = NAME.into());
    with_view(report, |view| {
        for &format in <Format as clap::ValueEnum>::value_variants() {
            let text = view.render(format);
            assert!(!text.lines().any(|line| line.trim_start().starts_with("::stop")), "{format:?}");
            assert!(!["##[", "\x1b]", "\x07", "\u{9b}"].iter().any(|bad| text.contains(bad)), "{format:?}");
        }
        assert!(!view.render(Format::Junit).contains("<img>"));
        assert!(!view.render(Format::Sarif).contains("[a](b)"));
        assert!(view.render(Format::Github).contains("%250A"));
        let summary = view.job_summary();
        assert!(summary.contains(&format!("| `{}` |", words::plain(NAME).replace('|', "\\|"))), "{summary}");
        let rows = summary.lines().filter(|line| line.starts_with('|'));
        assert!(rows.map(|row| row.replace("\\|", "")).all(|row| row.matches('|').count() == 7));
    });
}
