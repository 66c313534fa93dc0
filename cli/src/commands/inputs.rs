//! `playproof inputs`: the names that a role or playbook reads and that nothing in it defines.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use playproof_analyzer::{
    questions::check::{self, FeatureInput},
    report::{Input, Report, Severity},
};
use playproof_graph::{
    Name, Problem, Span,
    db::Database,
    fs, load,
    playbook::{FromFiles, Role, RoleLocation, RoleOption},
};
use serde_json::{Value, json};

use crate::{
    Status, Workspace,
    args::RunArgs,
    output::{
        self,
        json::Place,
        words::{self, plain},
    },
    progress,
    run::{self, Run, entry},
    sources::Sources,
    status::Failure,
    text::pretty,
};

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The form of the list
    #[arg(long, default_value = "terminal")]
    pub format: Format,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Terminal,
    Json,
}

/// How an input compares with the role's `argument_specs`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spec {
    Agrees,
    Undeclared,
    DeclaredOptional,
}

struct Listing<'a> {
    target: String,
    /// The comparison is `None` if the target has no `argument_specs`.
    rows: Vec<(&'a Input, Option<Spec>)>,
    /// What is needed only under some settings, by those settings.
    features: BTreeMap<Vec<String>, Vec<FeatureInput>>,
}

pub fn run(db: &Database, workspace: &Workspace, options: &Options) -> Result<Status, Failure> {
    let mut runs = run::plan(db, workspace, &options.run)?;
    for run in &mut runs {
        // Inputs are what any inventory would have to give, so the one at hand is set aside.
        run.set_inventory_aside();
        run.invocation.limit = None;
    }
    let reports = progress::during("analyzing", || run::analyze_all(db, &runs));
    let mut aborts = reports.iter().filter(|report| report.aborted).flat_map(|report| &report.findings);
    if let Some(finding) = aborts.find(|finding| finding.severity == Severity::Error) {
        let (span, message, help) = (finding.span, finding.message.clone(), finding.help.clone());
        return Err(Problem { span, message, help }.into());
    }
    let listings: Vec<Listing> = runs.iter().zip(&reports).map(|(run, report)| list(db, run, report)).collect();
    let sources = Sources::new(db, &workspace.cwd);
    output::print(&match options.format {
        Format::Terminal => listings.iter().map(|listing| table(&sources, listing)).collect::<Vec<_>>().join("\n"),
        Format::Json => {
            pretty(&json!({"version": 1, "targets": listings.iter().map(|it| object(&sources, it)).collect::<Value>()}))
        }
    })?;
    // An optional input that is not declared may be private on purpose.
    let misleads =
        |(input, spec): &(&Input, Option<Spec>)| input.required && spec.is_some_and(|spec| spec != Spec::Agrees);
    Ok(if listings.iter().flat_map(|listing| &listing.rows).any(misleads) { Status::Failed } else { Status::Passed })
}

fn list<'a>(db: &Database, run: &Run, report: &'a Report) -> Listing<'a> {
    let invocation = &run.invocation;
    let paths = invocation.playbooks.iter().map(|target| fs::normalize(&invocation.cwd.join(target)));
    let roles: Vec<_> = paths.filter(|path| entry::is_role(db, path)).map(|path| load_role(db, run, &path)).collect();
    let options: Vec<&RoleOption> = roles.iter().flat_map(|role| &role.options).collect();
    let compare = |input: &Input| match options.iter().find(|option| option.name == input.name) {
        _ if options.is_empty() => None,
        None => Some(Spec::Undeclared),
        // A default in argument_specs is only documentation: it does not define the variable.
        Some(option) if input.required && !option.required => Some(Spec::DeclaredOptional),
        Some(_) => Some(Spec::Agrees),
    };
    let mut rows: Vec<_> = report.inputs.iter().map(|input| (input, compare(input))).collect();
    rows.sort_by_key(|(input, _)| (!input.required, input.name.as_str()));
    let targets: Vec<_> = invocation.playbooks.iter().map(|path| path.to_string_lossy()).collect();
    let mut features = BTreeMap::<_, Vec<FeatureInput>>::new();
    let is_always_needed = |name| report.inputs.iter().any(|input| input.name == name && input.required);
    for input in
        check::inputs(db, invocation).into_iter().filter(|it| !it.settings.is_empty() && !is_always_needed(it.name))
    {
        features.entry(input.settings.iter().map(ToString::to_string).collect()).or_default().push(input);
    }
    Listing { target: run.name.clone().unwrap_or_else(|| targets.join(" ")), rows, features }
}

fn load_role(db: &Database, run: &Run, path: &Path) -> Arc<Role> {
    let name = Name::from(&path.file_name().unwrap_or_default().to_string_lossy());
    let location = RoleLocation { name, path: path.to_owned(), collection: None };
    load::role(db, &location, &FromFiles::default(), &run.invocation.vault_passwords)
}

fn table(sources: &Sources, Listing { target, rows, features }: &Listing) -> String {
    let required = rows.iter().filter(|(input, _)| input.required).count();
    let mut out = format!("Inputs of {}: {required} required, {} optional\n", plain(target), rows.len() - required);
    let width = rows.iter().map(|(input, _)| input.name.chars().count()).max().unwrap_or_default();
    for (input, spec) in rows {
        let need = if input.required { "required" } else { "optional" };
        let place = first_read(sources, &input.reads);
        let remark = match spec {
            Some(Spec::Undeclared) => Some("not in argument_specs"),
            Some(Spec::DeclaredOptional) => Some("argument_specs does not require it"),
            Some(Spec::Agrees) | None => None,
        };
        let details = place.as_deref().into_iter().chain(remark).collect::<Vec<_>>().join("; ");
        out.extend([format!("  {need}  {:width$}  {details}", plain(&input.name)).trim_end(), "\n"]);
    }
    for (settings, inputs) in features {
        out += &format!("With {}:\n", plain(&settings.join(", ")));
        let width = inputs.iter().map(|input| input.name.chars().count()).max().unwrap_or_default();
        for FeatureInput { name, reads, .. } in inputs {
            out += &format!("  {:width$}  {}\n", plain(name), first_read(sources, reads).unwrap_or_default());
        }
    }
    out
}

fn first_read(sources: &Sources, reads: &[Span]) -> Option<String> {
    let at = sources.locate(*reads.first()?)?;
    Some(match reads.len() {
        1 => at.to_string(),
        reads => format!("{at} and {}", words::count(reads - 1, "other read")),
    })
}

fn object(sources: &Sources, Listing { target, rows, features }: &Listing) -> Value {
    let places = |reads: &[Span]| Vec::from_iter(reads.iter().map(|&span| Place(sources.locate(span))));
    let inputs = rows.iter().map(|(input, spec)| {
        json!({
            "name": input.name.as_str(),
            "required": input.required,
            "argument_specs": spec.map(|spec| match spec {
                Spec::Agrees => "agrees",
                Spec::Undeclared => "undeclared",
                Spec::DeclaredOptional => "declared_optional",
            }),
            "reads": places(&input.reads),
        })
    });
    let features = features.iter().map(|(settings, inputs)| {
        let inputs = inputs.iter().map(|input| json!({"name": input.name.as_str(), "reads": places(&input.reads)}));
        json!({"settings": settings, "inputs": inputs.collect::<Value>()})
    });
    json!({"target": target, "inputs": inputs.collect::<Value>(), "features": features.collect::<Value>()})
}
