//! Whatever the history of edits, the server shows what a fresh `analyze` finds in the same texts.

use std::{collections::BTreeSet, ops::Range};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{CLUSTER, CONTROL, JOIN, NODE, editor::Editor};
use crate::project::Project;

const FILES: [&str; 9] =
    [CONTROL, NODE, NODE, JOIN, "site.yml", "hosts.ini", "group_vars/all.yml", "host_vars/n2.yml", "playproof.yml"];
const WORDS: [&str; 8] = ["port", "token", "probe", "finished", "zzz", "nodes", "control", "stdout"];
const SCRAPS: [&str; 8] =
    ["{{ ", "\"", "é", "\n", ": ", "{{ zzz }}", "{{ finished }}", " # playproof: ignore[undefined-key] x"];

#[test]
fn the_server_agrees_with_analyze_after_each_of_200_edits() {
    let files =
        CLUSTER.replace("runs:\n", "runs:\n  one: -i hosts.ini site.yml -l n1\n") + "-- host_vars/n2.yml --\nport: 2";
    let (project, mirror) = (Project::new(&files), Project::new(&files));
    let originals = FILES.map(|name| project.read(name));
    let (mut editor, mut random, mut outcomes) = (Editor::start(&project), Rng::with_seed(7), BTreeSet::new());
    for step in 0..200 {
        // Mending more often than not keeps the project from decaying into one syntax error.
        let damaged = (0..FILES.len()).filter(|&index| editor.text(FILES[index]) != originals[index]);
        let mend = random.choice(damaged.collect::<Vec<_>>()).filter(|_| random.u8(..5) < 2);
        let name = FILES[mend.unwrap_or_else(|| random.usize(..FILES.len()))];
        let mut text = editor.text(name);
        let (range, new) = mend.map_or_else(|| edit(&mut random, &text), |it| (0..text.len(), originals[it].clone()));
        text.replace_range(range.clone(), &new);
        mirror.write(name, &text);
        let is_saved = random.u8(..5) == 0;
        if is_saved {
            project.write(name, &text);
            editor.close(name);
            editor
                .notify("workspace/didChangeWatchedFiles", json!({"changes": [{"uri": editor.uri(name), "type": 2}]}));
        } else {
            editor.splice(name, range, &new);
        }
        let fresh = analyzed(&mirror);
        // Code actions are answered as soon as the first diagnostics are out.
        if !is_saved {
            let (document, top) = (json!({"uri": editor.uri(name)}), json!({"line": 0, "character": 0}));
            let (range, context) = (json!({"start": top, "end": top}), json!({"diagnostics": []}));
            let params = json!({"textDocument": document, "range": range, "context": context});
            editor.request("textDocument/codeAction", params).unwrap();
            assert_eq!(shown(&editor, &project), fresh, "at once after edit {step}, of {name}:\n{text}");
        }
        editor.command("status", json!([])).unwrap();
        assert_eq!(shown(&editor, &project), fresh, "after edit {step}, of {name}:\n{text}");
        outcomes.insert(fresh);
    }
    assert!(outcomes.len() > 40, "the edits gave only {} different outcomes", outcomes.len());
}

fn edit(random: &mut Rng, text: &str) -> (Range<usize>, String) {
    let at = text.floor_char_boundary(random.usize(..=text.len()));
    let line =
        text[..at].rfind('\n').map_or(0, |end| end + 1)..text[at..].find('\n').map_or(text.len(), |end| at + end + 1);
    let words = WORDS.iter().flat_map(|word| text.match_indices(word)).map(|(at, word)| at..at + word.len());
    match (random.u8(..6), random.choice(words.collect::<Vec<_>>())) {
        (0..3, Some(word)) => (word, random.choice(WORDS).unwrap().to_owned()),
        (3, _) => (line, String::new()),
        (4, _) => (line.start..line.start, text[line].to_owned()),
        _ => (at..at, random.choice(SCRAPS).unwrap().to_owned()),
    }
}

fn analyzed(project: &Project) -> Vec<String> {
    let report = project.run("analyze --format json").json();
    let findings = report["findings"].as_array().unwrap().iter().map(|it| {
        let severity = ["error", "warning", "note"].iter().position(|name| it["severity"] == *name).unwrap() + 1;
        let place = it["line"].as_u64().zip(it["column"].as_u64()).map(|(line, column)| (line - 1, column - 1));
        brief(
            project,
            it["file"].as_str().unwrap_or("playproof.yml"),
            place,
            [&json!(severity), &it["rule"], &it["message"]],
        )
    });
    sorted(findings)
}

/// Without what the editor adds to `analyze`: remarks, unused variables, and the faults of files that the run misses.
fn shown(editor: &Editor, project: &Project) -> Vec<String> {
    let is_added = |it: &Value| {
        let message = it["message"].as_str().unwrap();
        let is_unreached = message.contains("\nwitness: ") || message.contains("no run reaches this file");
        super::editor::is_remark(it) || it["code"] == "unused-variable" || is_unreached
    };
    let all = editor.shown.iter().flat_map(|(name, diagnostics)| diagnostics.iter().map(move |it| (name, it)));
    sorted(all.filter(|(_, it)| !is_added(it)).map(|(name, it)| {
        let place = it["range"]["start"]["line"].as_u64().zip(it["range"]["start"]["character"].as_u64());
        brief(project, name, place, [&it["severity"], &it["code"], &it["message"]])
    }))
}

/// A finding about the command line has no place, and the server shows it in `playproof.yml`.
fn brief(project: &Project, file: &str, place: Option<(u64, u64)>, [severity, rule, message]: [&Value; 3]) -> String {
    let folder = project.path("").canonicalize().unwrap();
    let message = message.as_str().unwrap().lines().next().unwrap().replace(folder.to_str().unwrap(), "");
    format!("{file} {:?} {severity} {rule} {message}", place.filter(|_| file != "playproof.yml"))
}

fn sorted(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<String> = lines.collect();
    lines.sort();
    lines
}
