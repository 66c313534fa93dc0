//! Go to definition, and references.

use gen_lsp_types::{DefinitionParams, Location, ReferenceParams};
use playproof_analyzer::probe::{Inspection, Origin, Standing};
use playproof_graph::{DependencyGraph, Name, Span, fs};
use rustc_hash::FxHashSet;

use super::{
    cursor::{self, Word},
    links,
    requests::{Answer, Point, View},
};

/// For a read, the definitions that reach it. If none does, those that could have, since one of them is the cure.
pub fn definition(view: &View, params: &DefinitionParams) -> Answer<Vec<Location>> {
    let Some(point) = view.point(&params.text_document_position_params) else { return Ok(Vec::new()) };
    let inspections = inspections(view, &point)?;
    let reaches =
        |origin: &&Origin| matches!(origin.standing, Standing::Wins | Standing::WinsWhen(_) | Standing::Merged);
    let origins = || inspections.iter().flat_map(|inspection| &inspection.definitions);
    let mut found: Vec<Span> = origins().filter(reaches).map(|origin| origin.span).collect();
    if found.is_empty() {
        found.extend(origins().map(|origin| origin.span));
    }
    if found.iter().any(|span| span.in_file()) {
        return Ok(locations(view, found));
    }
    let graphs = view.knowledge.graphs()?;
    found = match topic(graphs, &point) {
        Some(topic) => graphs.iter().flat_map(|graph| links::listeners(graph, topic)).collect(),
        None => graphs.iter().flat_map(|graph| links::files(view.db, graph, &point)).collect(),
    };
    // A read that no host reaches has no inspection.
    let in_jinja = || cursor::expression_before(point.text.as_str(), point.offset).is_some();
    if let Some(name) = variable_at(&point).filter(|_| found.is_empty() && inspections.is_empty() && in_jinja()) {
        found.extend(definitions(graphs, name));
    }
    Ok(locations(view, found))
}

pub fn references(view: &View, params: &ReferenceParams) -> Answer<Vec<Location>> {
    let Some(point) = view.point(&params.text_document_position_params) else { return Ok(Vec::new()) };
    let (inspections, graphs) = (inspections(view, &point)?, view.knowledge.graphs()?);
    let mut found = Vec::new();
    if let Some(topic) = topic(graphs, &point).filter(|_| inspections.is_empty()) {
        found.extend(graphs.iter().flat_map(|graph| links::notifiers(graph, topic)));
        if params.context.include_declaration {
            found.extend(graphs.iter().flat_map(|graph| links::listeners(graph, topic)));
        }
    } else if let Some(name) =
        inspections.iter().find_map(|inspection| inspection.variable).or_else(|| variable_at(&point))
    {
        // The graph has the reads that no host reaches. A run has those in the inventory and in computed files.
        let roots = [name, "hostvars".into(), "vars".into()];
        let written = graphs.iter().flat_map(|graph| roots.iter().flat_map(|&root| graph.reads(root)));
        let evaluated = view.knowledge.analyses()?.iter().flat_map(|analysis| &analysis.outcome.reads);
        found.extend(written.chain(evaluated.map(|read| read.span)).flat_map(|read| mentions(view, read, name)));
        if params.context.include_declaration {
            found.extend(definitions(graphs, name));
            found.extend(inspections.iter().flat_map(|inspection| &inspection.definitions).map(|origin| origin.span));
        }
    }
    found.sort();
    Ok(locations(view, found))
}

fn inspections<'a>(view: &'a View, point: &Point) -> Answer<Vec<&'a Inspection>> {
    let runs = view.knowledge.survey(point.file)?.runs.iter();
    Ok(runs.flat_map(|(_, probed)| probed.at(point.offset as u32)).collect())
}

fn topic<'a>(graphs: &'a [DependencyGraph], point: &Point) -> Option<&'a str> {
    graphs.iter().find_map(|graph| links::topic(graph, point))
}

fn variable_at(point: &Point) -> Option<Name> {
    Some(Word::at(point.text.as_str(), point.offset)).filter(Word::is_variable).map(|word| word.text.into())
}

fn definitions(graphs: &[DependencyGraph], name: Name) -> impl Iterator<Item = Span> {
    graphs.iter().flat_map(move |graph| graph.definitions(name)).map(|definition| definition.span)
}

/// The places within a read at which it names the variable.
fn mentions(view: &View, read: Span, name: Name) -> Vec<Span> {
    let text = fs::snippet(view.db, read);
    let words = text.match_indices(name.as_str()).map(|(at, _)| Word::at(&text, at));
    let named = words.filter(|word| word.is_variable() && name == word.text).map(|word| word.range);
    named.map(|at| Span { start: read.start + at.start as u32, end: read.start + at.end as u32, ..read }).collect()
}

fn locations(view: &View, spans: Vec<Span>) -> Vec<Location> {
    let mut seen = FxHashSet::default();
    spans.into_iter().filter(|span| seen.insert(*span)).filter_map(|span| view.places.location(span)).collect()
}
