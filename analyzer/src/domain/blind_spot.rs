//! What could not be read or followed, and how far the doubt reaches.
//!
//! One atom, [`BlindSpot::matter`], says whether any blind spot changes anything. Where it is false, the project is as
//! written, and findings are judged there. Where it is true, each name in a spot's reach may have any value, so
//! guards open and keys are in doubt. A proof must hold in both.

use std::{
    path::{Path, PathBuf},
    rc::Rc,
};

use playproof_graph::{Name, Span};

use super::{Cond, Doubt, Found, Marked, Obstacle, Op, Sym, Traits, Value, Who, shapes};
use crate::ansible::Level;

#[derive(Clone, PartialEq)]
pub struct BlindSpot {
    /// Where it is named.
    pub span: Span,
    pub what: Unchecked,
    /// The file, role, module or keyword in question.
    pub subject: Option<Marked<Name>>,
    /// It may define any name that the project does not.
    pub supplies: bool,
    /// It may define these names at this level, over what the project says.
    pub replaces: Option<(Level, Names)>,
    /// It may run these files again, with other variables.
    pub reruns: Option<Reruns>,
    /// It stands for tasks that were not analyzed, and not only for variables.
    pub hides_tasks: bool,
    /// Nothing in the evaluation that met it can be trusted.
    pub voids_task: bool,
    /// It is among the `vars_files` of a play.
    pub ends_with_play: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unchecked {
    /// The file may exist on the real controller.
    FileElsewhere,
    /// An earlier task downloads the file.
    DownloadedFile,
    /// An earlier task writes or edits the file.
    WrittenFile,
    /// Only the run knows the file's name.
    UnknownFile,
    /// An entry of `vars_files` that does not exist, which Ansible passes over.
    SkippedVarsFile,
    /// A finding says that the file is missing or invalid, or that the task which names it fails.
    FaultyFile,
    LockedVault,
    MissingRole,
    UnknownRole,
    VarsPlugin,
    /// A setting of Ansible whose effect playproof does not model.
    UnsupportedSetting,
    /// A vault that is damaged, or a role or an inventory source that cannot be read. The run cannot be analyzed.
    Unreadable,
    DynamicInventory,
    RewrittenInventory,
    /// Only the run knows the name that a task sets.
    ComputedName,
    /// A module that playproof does not model may set facts.
    FactsModule,
    UnknownDelegate,
    UnknownModule,
    /// An action plugin that playproof does not model is given a template.
    UnknownRenderer,
    /// Only the run knows the value of a keyword or an argument that decides what is run.
    UnknownKeyword,
    /// Only the run knows the text of an expression, or the name of a plugin that it calls.
    UnknownExpression,
    /// Only the run knows which variable is read, or whose, and it may be one whose definition reads others.
    UnknownVariable,
    /// A finding says that the role lacks this argument, so its own reads of it need not say so again.
    MissingArgument,
    TooLarge,
    TooDeep,
    RunTooLong,
}

#[derive(Clone, PartialEq)]
pub enum Reruns {
    /// Any file below this folder.
    Below(PathBuf),
    /// The task files of this role or playbook that the run includes or imports, if their paths end with this text.
    Included(PathBuf, Name),
}

#[derive(Clone, PartialEq)]
pub enum Names {
    Any,
    /// Those that start with the first text and end with the second.
    Like(Name, Name),
    /// Those of a role with this name: `nginx_port`, or with its author's name first, `acme_nginx_port`.
    OfRole(Name),
    Listed(Rc<[Name]>),
}

impl BlindSpot {
    /// One that touches no variable.
    pub fn new(what: Unchecked, span: Span) -> BlindSpot {
        BlindSpot {
            span,
            what,
            subject: None,
            supplies: false,
            replaces: None,
            reruns: None,
            hides_tasks: false,
            voids_task: false,
            ends_with_play: false,
        }
    }

    pub fn about(self, subject: impl Into<Option<Marked<Name>>>) -> BlindSpot {
        BlindSpot { subject: subject.into(), ..self }
    }

    pub fn supplying(self) -> BlindSpot {
        BlindSpot { supplies: true, ..self }
    }

    pub fn replacing(self, level: Level, names: Names) -> BlindSpot {
        BlindSpot { replaces: Some((level, names)), ..self }
    }

    /// A file of variables that is a vault, and that no password opens.
    pub fn of_vault(span: Span) -> BlindSpot {
        BlindSpot::new(Unchecked::LockedVault, span).supplying().defining(Names::starting("vault_"))
    }

    pub fn voiding_task(self) -> BlindSpot {
        BlindSpot { voids_task: true, ..self }
    }

    /// Only the run knows the value of `keyword`, which is written at `span`.
    pub fn of_keyword(keyword: &str, span: Span) -> BlindSpot {
        BlindSpot::new(Unchecked::UnknownKeyword, span).about(Marked::public(keyword.into()))
    }

    /// Sets the reach of one that is a file or a role, which would define variables at `level`. `name` is what is known
    /// of its name. What the user provides is taken to add variables. What the run provides may also replace them.
    pub fn of_source(self, name: &Value, level: Level) -> BlindSpot {
        match self.what {
            Unchecked::FileElsewhere | Unchecked::DownloadedFile | Unchecked::LockedVault => self.supplying(),
            Unchecked::FaultyFile | Unchecked::Unreadable => self.defining(Names::Any),
            // Whoever names it, a role is most likely one of the project's own.
            Unchecked::UnknownRole => self.replacing(level, Names::Any),
            _ if name.as_sym().is_some_and(Sym::is_from_outside) => self.supplying(),
            _ => self.replacing(level, Names::Any),
        }
    }

    /// Likewise for one that holds tasks, which could be any of those below `folder`.
    pub fn of_tasks(self, name: &Value, folder: PathBuf) -> BlindSpot {
        let spot = self.of_source(name, Level::SetFact).hiding_tasks();
        let reruns = match (&spot.replaces, Names::spelled_by(name)) {
            (Some((Level::SetFact, _)), _) => Some(Reruns::Below(folder)),
            _ if spot.what != Unchecked::UnknownFile => None,
            (_, Names::Like(_, end)) => {
                Some(Reruns::Included(folder, end.rsplit('/').next().unwrap_or_default().into()))
            }
            _ => Some(Reruns::Included(folder, Name::default())),
        };
        BlindSpot { reruns, ..spot }
    }

    /// It may run anything again.
    pub fn rerunning_all(self) -> BlindSpot {
        BlindSpot { reruns: Some(Reruns::Below("/".into())), ..self }
    }

    /// It may render any template of its role or playbook again, with other variables.
    pub fn rendering_again(self) -> BlindSpot {
        let folder = self.span.path().parent().unwrap_or(Path::new("/"));
        let in_role =
            folder.ancestors().find(|it| ["tasks", "handlers", "templates"].iter().any(|name| it.ends_with(name)));
        let templates = in_role.and_then(Path::parent).unwrap_or(folder).join("templates");
        BlindSpot { reruns: Some(Reruns::Below(templates)), ..self }
    }

    /// `is_included` says that the run includes or imports `file` as tasks.
    pub fn may_rerun(&self, file: &Path, is_included: bool) -> bool {
        // Ansible also looks for a template beside the folder `templates`.
        let is_beside = |folder: &Path| {
            let is_yaml = file.extension().is_some_and(|ending| ending == "yml" || ending == "yaml");
            folder.ends_with("templates") && file.parent() == folder.parent() && !is_yaml
        };
        match &self.reruns {
            None => false,
            // A playbook cannot be included as tasks, and a role's main file would come back here without end.
            _ if file == self.span.path() && !is_included => false,
            Some(Reruns::Below(folder)) => file.starts_with(folder) || is_beside(folder),
            Some(Reruns::Included(home, end)) => {
                let is_own = file.strip_prefix(home).is_ok_and(|inner| inner.iter().all(|part| part != "roles"));
                is_included && is_own && file.to_string_lossy().ends_with(end.as_str())
            }
        }
    }

    pub fn hiding_tasks(self) -> BlindSpot {
        BlindSpot { hides_tasks: true, ..self }
    }

    /// It may define these names where nothing else does, even those that the project sets elsewhere.
    pub fn defining(self, names: Names) -> BlindSpot {
        self.replacing(Level::Connection, names)
    }

    /// The condition that some blind spot defines something.
    pub fn matter() -> Cond {
        Sym::named(None, "<blind spots matter>".into(), &shapes::BOOL, Traits::STATE | Traits::BLIND).truth()
    }

    /// A new condition that is false as written, and that the blind spot named at `span` may make true.
    pub fn perhaps(span: Span) -> Cond {
        BlindSpot::matter() & Sym::blocked(Obstacle::BlindSpot(span), vec![Value::opaque()], &shapes::BOOL).truth()
    }

    /// What it may make of the variable `name` of `owner`.
    pub fn definition(&self, owner: Who, name: Name) -> Found {
        let variable = Sym::named(Some(owner), name, &shapes::ANY, Traits::OPAQUE);
        let value = Sym::blocked(Obstacle::BlindSpot(self.span), vec![variable.into()], &shapes::ANY);
        let defines = Sym::apply(Op::Has, vec![value.clone().into()], &shapes::BOOL).truth();
        Found { when: BlindSpot::matter() & defines, value: value.into(), doubt: Some(Doubt::BlindSpot(self.span)) }
    }
}

impl Names {
    pub fn starting(prefix: &str) -> Names {
        Names::Like(prefix.into(), Name::default())
    }

    /// The names that a partly known text could spell.
    pub fn spelled_by(text: &Value) -> Names {
        match text.as_sym().filter(|sym| sym.op == Op::Concat).map(|sym| sym.args.as_slice()) {
            Some([first, .., last]) => {
                let [start, end] = [first, last].map(|piece| Name::from(piece.as_str().unwrap_or_default()));
                Names::Like(start, end)
            }
            _ => Names::Any,
        }
    }

    pub fn contains(&self, name: Name) -> bool {
        match self {
            Names::Any => true,
            Names::Like(start, end) => name.starts_with(start.as_str()) && name.ends_with(end.as_str()),
            Names::OfRole(role) => {
                let after_author = name.split_once('_').and_then(|(_, rest)| rest.strip_prefix(role.as_str()));
                name.starts_with(role.as_str()) || after_author.is_some_and(|rest| rest.starts_with('_'))
            }
            Names::Listed(names) => names.contains(&name),
        }
    }
}

impl Value {
    /// The value where no blind spot changes anything.
    pub fn as_written(&self) -> Value {
        if !self.is_choice() || !self.traits().has(Traits::BLIND) {
            return self.clone();
        }
        Value::choice(self.arms().iter().map(|(when, arm)| (when.as_written(), arm.clone())).collect())
    }
}

impl Cond {
    /// The condition where no blind spot changes anything.
    pub fn as_written(self) -> Cond {
        self.rewrite(Traits::BLIND, &mut Default::default(), &|_, _, unchanged| unchanged)
    }
}
