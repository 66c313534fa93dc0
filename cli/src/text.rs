//! Small pieces of text that several layers write. It never knows of a run or a file.

use playproof_analyzer::report::Severity;
use serde::Serialize;

/// Names the candidate that was probably meant, or else all of them.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    let distances = candidates.iter().map(|name| (strsim::damerau_levenshtein(typed, name), name));
    match distances.min() {
        Some((distance, name)) if distance <= (typed.len() / 3).max(1) => format!("did you mean `{name}`?"),
        _ => format!("choose from: {}", candidates.join(", ")),
    }
}

/// The words as a shell takes them.
pub fn command(words: &[String]) -> String {
    let is_plain =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=,+:@".contains(c));
    let quoted =
        |word: &String| if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', "'\\''")) };
    Vec::from_iter(words.iter().map(quoted)).join(" ")
}

pub fn severity(severity: Severity) -> &'static str {
    match severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Note => "note",
    }
}

/// Indented, with a final newline. A raw `##[` would be a command in GitHub's log, and a raw C1 control in a terminal.
pub fn pretty(value: &impl Serialize) -> String {
    let text = serde_json::to_string_pretty(value).expect("every key is a string");
    text.replace("##[", "##\\u005b").replace('\u{9b}', "\\u009b").replace('\u{9d}', "\\u009d") + "\n"
}
