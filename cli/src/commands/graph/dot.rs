//! Graphviz's DOT.

use playproof_analyzer::questions::flow::State;

use super::picture::{Look, Picture};
use crate::output::words::plain;

pub fn render(picture: &Picture) -> String {
    let mut out = String::from("digraph playproof {\n");
    out += &format!(
        "  graph [label={}, labelloc=t, rankdir=LR, fontname=Helvetica];\n",
        label(std::slice::from_ref(&picture.title), "\\n")
    );
    out += "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n";
    out += "  edge [fontname=Helvetica, fontsize=10];\n";
    let boxes = |frame: Option<usize>, indent: &str| {
        let inside = picture.boxes.iter().enumerate().filter(|(_, it)| it.frame == frame);
        let lines = inside.map(|(index, it)| {
            let faint = if it.look == Look::Faint { ", color=\"#afb8c1\", fontcolor=\"#57606a\"" } else { "" };
            format!("{indent}n{index} [label={}, fillcolor=\"{}\"{faint}];\n", label(&it.lines, "\\l"), it.look.fill())
        });
        lines.collect::<String>()
    };
    out += &boxes(None, "  ");
    // From left to right, Graphviz stacks frames from the bottom up.
    for (index, heading) in picture.frames.iter().enumerate().rev() {
        out += &format!(
            "  subgraph cluster_{index} {{\n    graph [label={}, fontsize=12, color=\"#afb8c1\"];\n",
            label(heading, "\\l")
        );
        out += &format!("{}  }}\n", boxes(Some(index), "    "));
    }
    for arrow in &picture.arrows {
        let style = match arrow.state {
            State::Holds => "",
            State::Unset => ", style=dotted",
            State::MayBreak | State::Broken => ", style=dashed, penwidth=2",
        };
        let (label, colour) = (label(&arrow.lines, "\\n"), arrow.colour());
        out += &format!(
            "  n{} -> n{} [label={label}, color=\"{colour}\", fontcolor=\"{colour}\"{style}];\n",
            arrow.from, arrow.to
        );
    }
    out + "}\n"
}

/// Graphviz reads entities and backslash escapes in a label.
fn label(lines: &[String], ending: &str) -> String {
    let escaped = |line: &String| plain(line).replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"") + ending;
    format!("\"{}\"", lines.iter().map(escaped).collect::<String>())
}
