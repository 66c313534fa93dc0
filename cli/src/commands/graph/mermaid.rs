//! Mermaid's flowcharts, which GitHub and GitLab draw in Markdown.

use playproof_analyzer::questions::flow::State;

use super::picture::Picture;
use crate::output::words::plain;

pub fn render(picture: &Picture) -> String {
    let boxes = |frame: Option<usize>, indent: &str| {
        let inside = picture.boxes.iter().enumerate().filter(|(_, it)| it.frame == frame);
        inside.map(|(index, it)| format!("{indent}n{index}({})\n", label(&it.lines, "<br>"))).collect::<String>()
    };
    let mut out = format!("flowchart TB\n{}", boxes(None, "  "));
    for (index, heading) in picture.frames.iter().enumerate() {
        // A heading of several lines would run into the boxes.
        out += &format!("  subgraph p{index} [{}]\n{}  end\n", label(heading, " "), boxes(Some(index), "    "));
    }
    for (index, arrow) in picture.arrows.iter().enumerate() {
        let line = if arrow.state == State::Holds { "-->" } else { "-.->" };
        out += &format!("  n{} {line}|{}| n{}\n", arrow.from, label(&arrow.lines, "<br>"), arrow.to);
        if arrow.state != State::Holds {
            out += &format!("  linkStyle {index} stroke:{0},color:{0}\n", arrow.colour());
        }
    }
    // Invisible links stack the plays in their order. They come last, since `linkStyle` counts links.
    out.extend((1..picture.frames.len()).map(|index| format!("  p{} ~~~ p{index}\n", index - 1)));
    out
}

/// Mermaid reads HTML, Markdown and directives in a label, so all but harmless characters are written as numbers.
fn label(lines: &[String], between: &str) -> String {
    let escape = |c: char| match c {
        _ if c.is_alphanumeric() || " .,:/_-()[]→".contains(c) => c.to_string(),
        _ => format!("#{};", u32::from(c)),
    };
    let lines: Vec<String> = lines.iter().map(|line| plain(line).chars().map(escape).collect()).collect();
    format!("\"{}\"", if lines.is_empty() { " ".into() } else { lines.join(between) })
}
