//! What the text of a shell command tells about its output.

/// Programs whose output is lines of text, where others may print JSON or pass it on.
const LINE_PROGRAMS: [&str; 14] = [
    "awk", "basename", "cut", "dirname", "echo", "egrep", "find", "getent", "grep", "ls", "printf", "sort", "uniq",
    "wc",
];

/// Whether the output is plain lines. Before 2.19, output that looks like a list is read back as one.
pub fn prints_plain_lines(command: &str) -> bool {
    let mut programs = command.trim().rsplit(['|', ';', '&', '\n']).filter_map(|part| part.split_whitespace().next());
    let last = programs.find(|program| !matches!(*program, "true" | ":" | "1" | "2"));
    let may_be_json = command.to_lowercase().contains("json")
        || ["[\"", "['", "[\\\"", "[{", "[]", " [", "'[", "\"["].iter().any(|start| command.contains(start));
    !may_be_json && last.is_some_and(|path| LINE_PROGRAMS.contains(&path.rsplit('/').next().unwrap_or(path)))
}

#[cfg(test)]
mod tests {
    use super::prints_plain_lines;

    #[test]
    fn only_the_last_program_of_a_pipe_counts() {
        for command in ["ls /etc", "cat a | /bin/grep -l x 2>&1 || true"] {
            assert!(prints_plain_lines(command), "{command}");
        }
        for command in ["ls | jq -R", "cat list", "echo [1]", "echo '[\"a\"]'", "grep a b.json", ""] {
            assert!(!prints_plain_lines(command), "{command}");
        }
    }
}
