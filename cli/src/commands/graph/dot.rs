//! Graphviz's DOT.
//!
//! Graphviz lets an edge run through the label of another, and through a frame's heading. It does route edges around
//! nodes, so every heading and every arrow's label is a node here. Invisible edges stack the plays in their order.

use playproof_analyzer::questions::flow::State;

use super::picture::{Arrow, Look, Picture};
use crate::output::words::plain;

pub fn render(picture: &Picture) -> String {
    let title = label(std::slice::from_ref(&picture.title), "\\n");
    let mut out = String::from("digraph playproof {\n");
    out +=
        &format!("  graph [label={title}, labelloc=t, fontname=Helvetica, newrank=true, ranksep=0.3, nodesep=0.3];\n");
    out += "  node [shape=box, style=\"rounded,filled\", fontname=Helvetica, fontsize=11];\n";
    out += &nodes(picture, None, "  ");
    for (index, heading) in picture.frames.iter().enumerate() {
        out += &format!("  subgraph cluster_{index} {{\n    graph [label=\"\", color=\"#afb8c1\"];\n");
        out += &format!(
            "    p{index} [label={}, shape=plain, style=solid, fontsize=12, fontname=\"Helvetica-Bold\"];\n",
            label(heading, "\\l")
        );
        out += &nodes(picture, Some(index), "    ");
        out += "  }\n";
    }
    for (index, frame) in picture.boxes.iter().enumerate().filter_map(|(index, it)| Some((index, it.frame?))) {
        out += &format!("  p{frame} -> n{index} [style=invis];\n");
        if frame + 1 < picture.frames.len() {
            out += &format!("  n{index} -> p{} [style=invis, minlen=2];\n", frame + 1);
        }
    }
    out.extend(picture.arrows.iter().enumerate().map(|(index, arrow)| edges(picture, index, arrow)));
    out + "}\n"
}

/// The boxes of a frame, and the labels of the arrows that stay within it.
fn nodes(picture: &Picture, frame: Option<usize>, indent: &str) -> String {
    let boxes = picture.boxes.iter().enumerate().filter(|(_, it)| it.frame == frame).map(|(index, it)| {
        let faint = if it.look == Look::Faint { ", color=\"#afb8c1\", fontcolor=\"#57606a\"" } else { "" };
        format!("{indent}n{index} [label={}, fillcolor=\"{}\"{faint}];\n", label(&it.lines, "\\l"), it.look.fill())
    });
    let frame_of = |arrow: &Arrow| match [arrow.from, arrow.to].map(|end| picture.boxes[end].frame) {
        [from, to] if from == to => from,
        _ => None,
    };
    let labels =
        picture.arrows.iter().enumerate().filter(|(_, arrow)| frame_of(arrow) == frame).map(|(index, arrow)| {
            let (text, colour) = (label(&arrow.lines, "\\n"), arrow.colour());
            format!("{indent}a{index} [label={text}, shape=plain, style=solid, fontsize=10, fontcolor=\"{colour}\"];\n")
        });
    boxes.chain(labels).collect()
}

fn edges(picture: &Picture, index: usize, arrow: &Arrow) -> String {
    let style = match arrow.state {
        State::Holds => "",
        State::Unset => ", style=dotted",
        State::MayBreak | State::Broken => ", style=dashed, penwidth=2",
    };
    let (look, Arrow { from, to, .. }) = (format!("color=\"{}\"{style}", arrow.colour()), arrow);
    let [source, target] = [*from, *to].map(|end| picture.boxes[end].frame);
    match () {
        _ if from == to => format!("  n{to} -> a{index} [{look}, dir=back];\n"),
        // An edge that pointed upward would take the plays out of their order.
        _ if target.is_some() && source > target => {
            format!("  n{to} -> a{index} [{look}, dir=back];\n  a{index} -> n{from} [{look}, dir=none];\n")
        }
        _ => format!("  n{from} -> a{index} [{look}, dir=none];\n  a{index} -> n{to} [{look}];\n"),
    }
}

/// Graphviz reads entities and backslash escapes in a label.
fn label(lines: &[String], ending: &str) -> String {
    let escaped = |line: &String| plain(line).replace('&', "&amp;").replace('\\', "\\\\").replace('"', "\\\"") + ending;
    format!("\"{}\"", lines.iter().map(escaped).collect::<String>())
}
