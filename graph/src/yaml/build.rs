//! Builds nodes from the parser's events, without recursion.
//!
//! An alias shares its anchor's node. Since later passes do walk every copy, each value carries the size and depth
//! that it has with its aliases expanded, and the limits apply to those.

use std::{borrow::Cow, sync::Arc};

use granit_parser::{Event, Marker, Parser, ScalarKind, ScanError, StructureStyle, Tag};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    Node, NodeKind, Text, align, scalar,
    tabs::{self, Tabs},
};
use crate::{Data, Problem, Span};

/// How deeply lists and mappings may nest.
pub const MAX_DEPTH: usize = 100;

/// How many nodes the aliases of one document may stand for.
pub const MAX_ALIASED_NODES: usize = 1_000_000;

/// How many nodes one document may hold. Only an inventory can be large enough to reach it.
pub const MAX_NODES: usize = 16_000_000;

/// A long string counts as several nodes.
const BYTES_PER_NODE: usize = 64;

/// Parses `text`. Spans count from the start of `bounds`, and none reaches past its end.
pub(super) fn document(text: &str, bounds: Span, json: bool) -> Result<Node, Problem> {
    // In JSON a tab is always white space, which YAML does not allow everywhere.
    let text = if json && text.contains('\t') { Cow::Owned(text.replace('\t', " ")) } else { Cow::Borrowed(text) };
    let mut builder = Builder { text: &text, bounds, json, ..Builder::default() };
    build(&mut builder, &text).or_else(|problem| {
        if builder.open.last().is_some_and(|open| open.flow)
            && let Some(spaced) = tabs::as_spaces_from(&text, (problem.span.start - bounds.start) as usize)
        {
            return build(&mut Builder { text: &spaced, bounds, json, ..Builder::default() }, &text);
        }
        Err(problem)
    })
}

/// The builder's text is `written`, or that with spaces for some tabs.
fn build(builder: &mut Builder<'_>, written: &str) -> Result<Node, Problem> {
    let options = granit_parser::options! {
        bom_inside_document_as_content: true,
        block_scalar_eof_without_line_feed: true,
        block_scalar_indent_at_least_one: true,
        emit_anchor_events: true,
        emit_comments: false,
    };
    let mut tabs = written.contains('\t').then(|| Tabs::new(written));
    for event in Parser::new_from_str_with_options(builder.text, options) {
        let (event, place) = event.map_err(|error| builder.syntax_error(&error))?;
        let (start, end) = (builder.offset(&place.start), builder.offset(&place.end));
        if let Some(tab) = tabs.as_mut().and_then(|tabs| tabs.refused_before(&event, start, end)) {
            return Err(refused_tab(builder.span(tab, tab + 1)));
        }
        builder.event(event, start, end)?;
    }
    let empty = Node { span: builder.span(0, 0), kind: NodeKind::Scalar(Data::None) };
    Ok(builder.nodes.pop().unwrap_or(empty))
}

#[derive(Default)]
struct Builder<'a> {
    text: &'a str,
    bounds: Span,
    json: bool,
    /// The finished children of all open collections, innermost last.
    nodes: Vec<Node>,
    open: Vec<Open>,
    anchors: FxHashMap<usize, (Node, Extent)>,
    aliased: usize,
    finished: usize,
    /// Where the last scalar, alias or closing bracket ended.
    end: usize,
}

/// A collection whose end has not come yet.
struct Open {
    start: usize,
    first_child: usize,
    anchor: usize,
    flow: bool,
    is_unsafe: bool,
    extent: Extent,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    nodes: usize,
    depth: usize,
}

impl Builder<'_> {
    fn event(&mut self, event: Event<'_>, start: usize, end: usize) -> Result<(), Problem> {
        let span = self.span(start, end);
        match event {
            _ if self.finished > MAX_NODES => {
                return Err(Problem::new(span, format!("this document holds more than {MAX_NODES} values")));
            }
            Event::DocumentStart { .. } if !self.nodes.is_empty() => {
                return Err(Problem::new(span, "a second YAML document starts here, but Ansible reads only one"));
            }
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let node = self.scalar(&value, style.kind(), tag.as_deref(), start, end)?;
                self.finish(node, Extent { nodes: 1 + value.len() / BYTES_PER_NODE, depth: 0 }, anchor_id);
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, extent)) = self.anchors.get(&anchor_id).cloned() else {
                    return Err(Problem::new(span, "this alias is inside the value that it stands for"));
                };
                self.count_copies(extent, span)?;
                self.check_depth(extent.depth, span)?;
                self.end = end;
                self.finish(node, extent, 0);
            }
            Event::SequenceStart { style, anchor_id, tag, .. } | Event::MappingStart { style, anchor_id, tag, .. } => {
                self.check_depth(1, span)?;
                let is_unsafe = match tag.as_deref().map(tag_name).as_deref() {
                    None | Some("!" | "!!map" | "!!seq" | "!!set" | "!!omap" | "!!pairs" | "!!python/dict") => false,
                    Some("!unsafe") => true,
                    Some(_) => return Err(unknown_tag(span)),
                };
                let flow = style == StructureStyle::Flow;
                let (first_child, extent) = (self.nodes.len(), Extent::default());
                self.open.push(Open { start, first_child, anchor: anchor_id, flow, is_unsafe, extent });
            }
            // Ansible locates a collection at its anchor, which may be a line above its first key.
            Event::Anchor { anchor_id, .. } => {
                if let Some(open) = self.open.last_mut().filter(|open| open.anchor == anchor_id) {
                    open.start = start;
                }
            }
            Event::SequenceEnd { .. } => self.close(false, end)?,
            Event::MappingEnd { .. } => self.close(true, end)?,
            _ => {}
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarKind,
        tag: Option<&Tag>,
        start: usize,
        end: usize,
    ) -> Result<Node, Problem> {
        let source = self.text.get(start..end).unwrap_or_default().trim_end_matches([' ', '\t', '\r', '\n']);
        // The parser spells an absent value `~`, and places it at whatever comes next.
        let absent = style == ScalarKind::Plain && matches!(value, "" | "~") && source != "~";
        let (value, source, start) = if absent { ("", "", self.end) } else { (value, source, start) };
        if !source.is_empty() {
            self.end = start + source.len();
        }
        let span = self.span(start, start + source.len());
        let text = |is_unsafe| {
            let layout = align::layout(value, source, self.bounds.start + start as u32, style);
            NodeKind::Text(Text { value: value.into(), is_unsafe, layout })
        };
        let typed = |data: Option<Data>| {
            data.map(NodeKind::Scalar)
                .ok_or_else(|| Problem::new(span, "this value is not of the type that its tag names"))
        };
        let kind = match tag.map(tag_name).as_deref() {
            None if style != ScalarKind::Plain => text(false),
            None if self.json => scalar::resolve_json(value).map_or_else(|| text(false), NodeKind::Scalar),
            None | Some("!") => scalar::resolve(value).map_or_else(|| text(false), NodeKind::Scalar),
            Some("!unsafe" | "!!binary") => text(true),
            Some("!vault" | "!vault-encrypted") => NodeKind::Vault(value.into()),
            Some("!!str" | "!!timestamp" | "!!python/unicode") => text(false),
            Some("!!null") => NodeKind::Scalar(Data::None),
            Some("!!bool") => {
                typed(scalar::resolve(&value.to_lowercase()).filter(|data| matches!(data, Data::Bool(_))))?
            }
            Some("!!int") => typed(scalar::resolve(value).filter(|data| matches!(data, Data::Int(_))))?,
            Some("!!float") => typed(scalar::resolve_json(value).and_then(|data| data.as_float()).map(Data::Float))?,
            Some(_) => return Err(unknown_tag(span)),
        };
        Ok(Node { span, kind })
    }

    fn close(&mut self, is_mapping: bool, end: usize) -> Result<(), Problem> {
        let Some(open) = self.open.pop() else { return Ok(()) };
        if open.flow {
            self.end = end;
        }
        let span = self.span(open.start, self.end.max(open.start));
        let children = self.nodes.drain(open.first_child..);
        let kind = if is_mapping { NodeKind::Map(mapping(children)?) } else { NodeKind::List(children.collect()) };
        let mut node = Node { span, kind };
        if open.is_unsafe {
            self.count_copies(open.extent, span)?;
            node = made_unsafe(&node);
        }
        if self.json {
            node = untagged(node);
        }
        self.finish(node, Extent { nodes: open.extent.nodes + 1, depth: open.extent.depth + 1 }, open.anchor);
        Ok(())
    }

    fn finish(&mut self, node: Node, extent: Extent, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), extent));
        }
        if let Some(Open { extent: outer, .. }) = self.open.last_mut() {
            *outer = Extent { nodes: outer.nodes + extent.nodes, depth: outer.depth.max(extent.depth) };
        }
        self.finished += 1;
        self.nodes.push(node);
    }

    fn count_copies(&mut self, extent: Extent, span: Span) -> Result<(), Problem> {
        self.aliased += extent.nodes;
        if self.aliased > MAX_ALIASED_NODES {
            return Err(Problem::new(span, format!("aliases expand to more than {MAX_ALIASED_NODES} values")));
        }
        Ok(())
    }

    fn check_depth(&self, added: usize, span: Span) -> Result<(), Problem> {
        if self.open.len() + added > MAX_DEPTH {
            return Err(Problem::new(span, format!("YAML is nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }

    fn syntax_error(&self, error: &ScanError) -> Problem {
        let start = self.text.floor_char_boundary(self.offset(error.marker()));
        let span = self.span(start, self.text.ceil_char_boundary(start + 1));
        let line = self.text[..start].rsplit('\n').next().unwrap_or_default();
        if line.contains('\t') && line.trim().is_empty() && !self.open.last().is_some_and(|open| open.flow) {
            return refused_tab(span);
        }
        let help = (line.contains(": {{") || line.contains("- {{")).then(|| QUOTE_TEMPLATES.to_owned());
        Problem { span, message: format!("invalid YAML: {}", error.info()), help }
    }

    fn offset(&self, marker: &Marker) -> usize {
        marker.byte_offset().unwrap_or(self.end)
    }

    fn span(&self, start: usize, end: usize) -> Span {
        let bounded = |offset: usize| (self.bounds.start + offset as u32).min(self.bounds.end);
        Span { file: self.bounds.file, start: bounded(start), end: bounded(end) }
    }
}

const QUOTE_TEMPLATES: &str = "put quotes around a value that starts with `{{`";

fn tag_name(tag: &Tag) -> String {
    format!("{}{}", tag.handle(), tag.suffix()).replace("tag:yaml.org,2002:", "!!")
}

fn refused_tab(span: Span) -> Problem {
    Problem::new(span, "invalid YAML: Ansible does not allow a tab here")
        .with_help("delete the tab, or put spaces in its place")
}

fn unknown_tag(span: Span) -> Problem {
    let help = Some("put quotes around a value that starts with `!`".to_owned());
    Problem { span, message: "this value has a YAML tag that Ansible does not know".to_owned(), help }
}

/// Pairs keys with values, as a Python `dict` would: a repeated key keeps its first place and its last value.
fn mapping(mut children: impl ExactSizeIterator<Item = Node>) -> Result<Arc<[(Node, Node)]>, Problem> {
    let mut merged = Vec::new();
    let mut entries = Vec::with_capacity(children.len() / 2);
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match &key.kind {
            NodeKind::List(_) | NodeKind::Map(_) => {
                let message = format!("invalid YAML: {} cannot be a key", key.describe());
                return Err(Problem { span: key.span, message, help: Some(QUOTE_TEMPLATES.to_owned()) });
            }
            NodeKind::Text(Text { value: name, layout: super::Layout::Verbatim, .. }) if &**name == "<<" => {
                // Of several merged mappings, the first wins.
                for source in value.as_list().unwrap_or(std::slice::from_ref(&value)).iter().rev() {
                    let message = || format!("`<<` merges mappings, not {}", source.describe());
                    merged.extend_from_slice(source.as_map().ok_or_else(|| Problem::new(key.span, message()))?);
                }
            }
            _ => entries.push((key, value)),
        }
    }
    entries.splice(..0, merged);
    let distinct = |index: usize| entries[..index].iter().all(|(key, _)| key.as_str() != entries[index].0.as_str());
    if entries.len() <= 16 && (1..entries.len()).all(distinct) {
        return Ok(entries.into());
    }
    let by_key: indexmap::IndexMap<Data, _, FxBuildHasher> =
        entries.into_iter().map(|entry| (entry.0.to_data(), entry)).collect();
    Ok(by_key.into_values().collect())
}

fn made_unsafe(node: &Node) -> Node {
    let kind = match &node.kind {
        NodeKind::Text(text) => NodeKind::Text(Text { is_unsafe: true, ..text.clone() }),
        NodeKind::List(items) => NodeKind::List(items.iter().map(made_unsafe).collect()),
        NodeKind::Map(entries) => {
            NodeKind::Map(entries.iter().map(|(key, value)| (made_unsafe(key), made_unsafe(value))).collect())
        }
        other => other.clone(),
    };
    Node { span: node.span, kind }
}

/// JSON has no tags, so Ansible spells them as objects.
fn untagged(node: Node) -> Node {
    if let Some(envelope) = node.get("__ansible_vault").and_then(Node::as_str) {
        return Node { span: node.span, kind: NodeKind::Vault(envelope.into()) };
    }
    node.get("__ansible_unsafe").map(made_unsafe).unwrap_or(node)
}
