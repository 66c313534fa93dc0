//! Findings as diagnostics, one for one, and beside them blind spots and the witness of a file.

use gen_lsp_types::{
    Code, Diagnostic, DiagnosticRelatedInformation, DiagnosticSeverity, DiagnosticTag, Message,
    PublishDiagnosticsParams, Uri,
};
use playproof_analyzer::report::{Rule, Severity};
use playproof_graph::{
    Name, NameMap, Span,
    db::Database,
    fs::{self, Kind},
};
use serde_json::json;

use super::{
    client::Client,
    context::Analysis,
    documents::{Documents, Places},
    repositories::Repository,
    text::line_at,
};
use crate::{output::hosts, settings, triage::Reported};

/// What the editor shows for each file.
#[derive(Default)]
pub struct Published(NameMap<PublishDiagnosticsParams>);

impl Published {
    /// Sends what differs. A new version of a document always does, even if its diagnostics are the same.
    pub fn update(
        &mut self,
        db: &Database,
        client: &Client,
        documents: &Documents,
        analyses: &[Analysis],
        repositories: &[Repository],
    ) {
        let places = Places::new(db, documents, client.encoding);
        let mut files: NameMap<Vec<Diagnostic>> = documents.open.keys().map(|&file| (file, Vec::new())).collect();
        for analysis in analyses {
            for reported in &analysis.outcome.findings {
                let span = Some(reported.finding.span).filter(|span| span.in_file());
                let Some(span) = span.or_else(|| stand_in_span(db, documents, analysis, reported)) else { continue };
                files.entry(span.file).or_default().push(diagnostic(&places, analysis, reported, span));
            }
            for spot in analysis.outcome.not_checked.iter().map(|it| &it.spot).filter(|spot| spot.span.in_file()) {
                let message = format!("not checked: {}\nhelp: {}", spot.what, spot.help);
                files.entry(spot.span.file).or_default().push(remark(&places, spot.span, "not-checked", message));
            }
            for (&file, witness) in &analysis.witnesses {
                let Some(witness) = witness else { continue };
                let message = format!("no active run reaches this file, so it is analyzed in {}", witness.name());
                files.entry(file).or_default().push(remark(&places, Span::start_of(file), "witness", message));
            }
        }
        for (reported, span) in repositories.iter().flat_map(|repository| repository.findings(db, documents)) {
            let shown = files.entry(span.file).or_default();
            let found = of_finding(&places, reported, span, None);
            // A run may have found the same syntax error.
            if !shown.iter().any(|other| {
                other.code == found.code && other.range.start.line == found.range.start.line && other.tags.is_none()
            }) {
                shown.push(found);
            }
        }
        let params = |(file, diagnostics): (Name, _)| {
            let version = documents.open.get(&file).map(|document| document.version);
            (file, PublishDiagnosticsParams { uri: documents.uri(file), version, diagnostics })
        };
        let before = std::mem::replace(&mut self.0, files.into_iter().map(params).collect());
        let send = |params: &_| client.notify("textDocument/publishDiagnostics", params);
        let clear = |uri: &Uri| PublishDiagnosticsParams { uri: uri.clone(), version: None, diagnostics: Vec::new() };
        for (file, old) in before.iter().filter(|(_, old)| !old.diagnostics.is_empty()) {
            if self.0.get(file).is_none_or(|new| new.uri != old.uri) {
                send(&clear(&old.uri));
            }
        }
        self.0.iter().filter(|(file, new)| before.get(*file) != Some(new)).for_each(|(_, new)| send(new));
    }

    /// An editor may drop the diagnostics of a document that it closes, and start its versions again.
    pub fn resend(&mut self, file: Name) {
        if let Some(params) = self.0.get_mut(&file) {
            params.version = Some(i32::MIN);
        }
    }
}

pub fn diagnostic(places: &Places, analysis: &Analysis, reported: &Reported, span: Span) -> Diagnostic {
    let runs: Vec<&str> = analysis.outcome.run_names(reported).collect();
    let said = match runs[..] {
        [run] if analysis.is_witness(run) => Some(format!("witness: {run}")),
        [_, ..] if analysis.active_runs().count() > 1 => Some(format!("runs: {}", runs.join(", "))),
        _ => None,
    };
    of_finding(places, reported, span, said)
}

/// What is no finding. It covers no more than the first line of its span.
fn remark(places: &Places, span: Span, code: &str, message: String) -> Diagnostic {
    let (span, text) = (span.shown(), places.text(span.file));
    let line = line_at(text.as_str(), text.as_str().floor_char_boundary(span.start as usize));
    Diagnostic {
        range: places.range(Span { end: span.end.min(line.end as u32), ..span }),
        severity: Some(DiagnosticSeverity::Information),
        code: Some(Code::String(code.to_owned())),
        code_description: None,
        source: Some("playproof".to_owned()),
        message: Message::String(message),
        tags: None,
        related_information: None,
        data: None,
    }
}

fn of_finding(places: &Places, reported: &Reported, span: Span, runs: Option<String>) -> Diagnostic {
    let finding = &reported.finding;
    let is_unused = matches!(finding.rule, Rule::UnusedSuppression | Rule::UnusedVariable);
    let details = [
        (!finding.hosts.is_empty()).then(|| format!("hosts: {}", hosts::fold(&finding.hosts))),
        finding.condition.as_ref().map(|condition| format!("only if: {condition}")),
        runs,
        finding.help.as_ref().map(|help| format!("help: {help}")),
    ];
    let lines: Vec<String> = [finding.message.clone()].into_iter().chain(details.into_iter().flatten()).collect();
    let task = finding.task.as_ref().filter(|task| !task.span.contains(span)).map(|task| {
        let name = if task.name.is_empty() { "this task".to_owned() } else { format!("the task \"{}\"", task.name) };
        (Span { end: task.span.start, ..task.span }, format!("read for {name}"))
    });
    let steps = finding.trace.iter().map(|step| (step.span, step.message.clone()));
    let task = task.filter(|(at, _)| !finding.trace.iter().any(|step| step.span.contains(*at)));
    let related = steps.chain(task).filter_map(|(at, message)| {
        // A step on the command line has no place of its own.
        Some(DiagnosticRelatedInformation { location: places.location(at).or(places.location(span))?, message })
    });
    Diagnostic {
        range: places.range(span),
        severity: Some(match finding.severity {
            Severity::Error => DiagnosticSeverity::Error,
            Severity::Warning => DiagnosticSeverity::Warning,
            Severity::Note if finding.rule == Rule::UnusedVariable => DiagnosticSeverity::Hint,
            Severity::Note => DiagnosticSeverity::Information,
        }),
        tags: is_unused.then(|| vec![DiagnosticTag::Unnecessary]),
        related_information: Some(related.collect()),
        data: Some(json!({"variable": finding.variable})),
        ..remark(places, span, finding.rule.name(), lines.join("\n"))
    }
}

/// Where to show a finding about a command line: in `playproof.yml`, else in the playbook, else in an open file.
fn stand_in_span(db: &Database, documents: &Documents, analysis: &Analysis, reported: &Reported) -> Option<Span> {
    let Analysis { workspace, outcome, .. } = analysis;
    let start = |file| Span { file, start: 0, end: 0 };
    let settings = workspace.root.join(settings::FILE_NAME);
    if let Ok(text) = fs::text(db, &settings) {
        let key = outcome.run_names(reported).find_map(|name| Some((text.find(&format!(" {name}:"))? + 1, name.len())));
        let (at, length) = key.unwrap_or_default();
        return Some(Span { file: fs::canonical(db, &settings), start: at as u32, end: (at + length) as u32 });
    }
    let invocations = reported.runs.iter().map(|&run| &outcome.runs[run].0.invocation);
    let mut playbooks = invocations.flat_map(|run| run.playbooks.iter().map(|playbook| run.cwd.join(playbook)));
    let playbook = playbooks.find(|path| fs::kind(db, path) == Kind::File).map(|path| start(fs::canonical(db, &path)));
    playbook.or_else(|| documents.open.keys().copied().map(start).find(|span| span.path().starts_with(&workspace.cwd)))
}
