//! Lines for the terminal that do not run past its edge.

use anstyle::{AnsiColor, Style};
use playproof_analyzer::report::Condition;

use super::words::{self, plain};
use crate::sources::Location;

pub const WIDTH: usize = 120;
/// Code in backticks stays on one line up to this length, so that it can be copied.
const LONGEST_CODE: usize = 140;
/// A label, its colon and a space.
const LABEL_WIDTH: usize = 9;
/// How many other places with the same cause are listed before the rest is only counted.
const MOST_OTHERS: usize = 10;
const BOLD: Style = Style::new().bold();

/// `label: text`, with further lines under the text's start. An empty label continues a list.
pub fn labelled(label: &str, text: &str) -> String {
    let colon = if label.is_empty() { ' ' } else { ':' };
    format!("{BOLD}{label:>7}{colon}{BOLD:#} {}\n", hanging(text, LABEL_WIDTH, LABEL_WIDTH))
}

/// `label: command`, which can be pasted. A long one goes on after a backslash, before a flag.
pub fn labelled_command(label: &str, command: &str) -> String {
    let (command, mut lines) = (plain(command), Vec::<String>::new());
    let (mut in_quotes, mut is_escaped) = (false, false);
    let words = command.split(|c| {
        in_quotes ^= c == '\'' && !is_escaped;
        is_escaped = c == '\\' && !in_quotes;
        c == ' ' && !in_quotes
    });
    for flag in Vec::from_iter(words).chunk_by(|_, next| !next.starts_with('-')).map(|words| words.join(" ")) {
        match lines.last_mut() {
            Some(line) if line.chars().count() + flag.chars().count() < LONGEST_CODE => line.extend([" ", &flag]),
            _ => lines.push(flag),
        }
    }
    format!("{BOLD}{label:>7}:{BOLD:#} {}\n", lines.join(&format!(" \\\n{:LABEL_WIDTH$}", "")))
}

/// The heading of a blind spot.
pub fn not_checked(at: Option<Location>, what: &str) -> String {
    let (place, style) = (words::place(at), AnsiColor::Yellow.on_default().bold());
    let taken = place.chars().count() + ": not checked: ".len();
    format!("{place}: {style}not checked{style:#}: {}\n", hanging(what, taken, 4))
}

/// The other places with one cause. `format` lists all, should they be many.
pub fn also(others: Vec<String>, format: &str) -> String {
    let more = others.len().saturating_sub(MOST_OTHERS);
    let more = (more > 0).then(|| format!("and {more} more; --format {format} lists all"));
    let listed = others.into_iter().take(MOST_OTHERS).chain(more);
    listed.enumerate().map(|(index, text)| labelled(if index == 0 { "also" } else { "" }, &text)).collect()
}

pub fn condition(condition: &Condition) -> String {
    words::clauses(condition).map(|(label, text)| labelled(label, text)).collect()
}

pub fn heading(text: &str) -> String {
    format!("{BOLD}{text}{BOLD:#}\n\n")
}

pub fn paragraph(text: &str) -> String {
    hanging(text, 0, 0) + "\n"
}

/// The text for a line on which `taken` columns are used. Each further line has `indent` spaces.
pub fn hanging(text: &str, taken: usize, indent: usize) -> String {
    wrapped(text, WIDTH.saturating_sub(taken), WIDTH - indent, LONGEST_CODE).join(&format!("\n{:indent$}", ""))
}

/// Breaks the text at spaces, outside backticks where it can. A word that is too long stays whole.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    wrapped(text, width, width, width)
}

fn wrapped(text: &str, first_width: usize, width: usize, longest_code: usize) -> Vec<String> {
    let (text, mut lines) = (plain(text), Vec::<String>::new());
    for word in unbroken(&text, longest_code) {
        let room = if lines.len() == 1 { first_width } else { width };
        match lines.last_mut() {
            // GitHub's runner obeys a line that starts with `::`.
            Some(line) if line.chars().count() + word.chars().count() < room || word.starts_with("::") => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// The words, with a span of code as one.
fn unbroken(text: &str, longest_code: usize) -> Vec<&str> {
    let mut in_code = false;
    let pieces = text.split(|c| {
        in_code ^= c == '`';
        c == ' ' && !in_code
    });
    let split = |piece| (piece, str::chars(piece).count() > longest_code);
    let words = pieces.map(split).flat_map(|(piece, is_long)| piece.split(move |c| c == ' ' && is_long));
    words.filter(|word| !word.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_command_is_continued_as_a_shell_takes_it() {
        let words = (0..30).flat_map(|n| ["-e".to_owned(), format!("note{n}=it's -a \\ b")]);
        let words = Vec::from_iter(words);
        let shown = crate::output::without_colour(&labelled_command("run", &crate::text::command(&words)));
        assert!(shown.lines().count() > 1 && shown.lines().all(|line| line.len() <= 160), "{shown}");
        assert_eq!(shlex::split(&shown.replace("\\\n", "")).unwrap()[1..], words);
    }

    #[test]
    fn code_is_kept_whole_unless_it_cannot_fit() {
        assert_eq!(wrapped("run with `--limit a,b` or not", 12, 16, 20), ["run with", "`--limit a,b` or", "not"]);
        let long = format!("`{}`", "word ".repeat(12));
        assert!(wrap(&long, 50).iter().all(|line| line.len() <= 50));
        let longer = format!("`{}`", "word ".repeat(40));
        assert!(wrapped(&longer, 50, 50, LONGEST_CODE).iter().all(|line| line.len() <= 50));
    }

    #[test]
    fn no_line_starts_a_workflow_command() {
        assert_eq!(wrap("aaaa ::error::b c", 5), ["aaaa ::error::b", "c"]);
    }
}
