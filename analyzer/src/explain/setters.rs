//! Finds the places that could have set a missing variable, and why each did not.
//!
//! The dependency graph knows the setters, also those that the run never came to. The run's history knows what
//! became of each: left out by tags or by `--limit`, skipped by its `when`, or simply later.

use playproof_graph::{
    Name, Span,
    dependency::{Definition, DefinitionKind},
    fs,
    inventory::HostId,
    playbook::{Action, Task},
};

use super::quoting::{host_list, quote};
use crate::{
    ansible::Level,
    domain::{Cond, Value},
    report::{Finding, Repair, TraceStep},
    state::{History, PlayRecord, Visit, World},
    vars::in_inventory,
    verdict::Failure,
};

/// More setters than this explain nothing.
const MOST_SETTERS: usize = 3;
const RUN_IN_CHECK_MODE: &str =
    "give the registering task `check_mode: false`, or add `when: not ansible_check_mode` to this one";

/// Why `hosts` lack something at `step`.
pub struct Question<'a> {
    pub world: &'a World<'a>,
    pub history: &'a History,
    pub hosts: &'a [HostId],
    pub step: u32,
    pub reader: Option<&'a Task>,
    /// The failures that are being explained.
    pub failures: &'a [Failure],
    /// The read fails whenever its task runs.
    pub always: bool,
}

pub struct Setter {
    pub level: Level,
    pub span: Span,
    pub task: Option<Span>,
    pub play: Option<Span>,
    pub role: Option<Name>,
    pub why: String,
}

/// Why a name is missing. Findings with the same name and the same answer share a cause.
#[derive(Clone, Copy, PartialEq)]
pub enum Why {
    NotInjected,
    OutsideLimit,
    NotSelected,
    Skipped,
    BeforeStart,
    Later,
    Ran,
    OutOfReach,
    DefinedNowhere,
}

impl Why {
    pub(super) fn words(self) -> &'static str {
        match self {
            Why::NotInjected => "not injected",
            Why::OutsideLimit => "outside the limit",
            Why::NotSelected => "not selected",
            Why::Skipped => "skipped",
            Why::BeforeStart => "before the start",
            Why::Later => "later",
            Why::Ran => "ran",
            Why::OutOfReach => "out of reach",
            Why::DefinedNowhere => "defined nowhere",
        }
    }
}

/// What became of one setter, the most telling first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Absence {
    Conditional,
    OutsideLimit(Vec<HostId>),
    Untagged(Span, Vec<Name>),
    BeforeStart,
    Skipped,
    Later,
    OtherHosts,
    OutOfScope(String),
    Ran,
    Unreached,
}

impl Question<'_> {
    /// Explains a missing variable.
    pub fn variable(&self, finding: &mut Finding, name: Name, through_hostvars: bool) -> Why {
        let mut setters = Vec::new();
        for definition in self.world.setup.graph().definitions(name) {
            let verb = if definition.kind == DefinitionKind::Register { "registered" } else { "set" };
            let absence = self.out_of_scope(&definition, through_hostvars).map_or_else(
                || self.absence(definition.task.as_deref().map(|task| task.span), &definition.plays),
                Absence::OutOfScope,
            );
            setters.push((absence, definition.span, format!("`{name}` is {verb} here"), definition.task));
        }
        if let Some(span) = in_inventory(self.world, name) {
            setters.push((
                Absence::OutOfScope(format!("but not for {}", self.who())),
                span,
                format!("`{name}` is defined here"),
                None,
            ));
        }
        let usual = if name == "hostvars" {
            "from Ansible 2.19, a variable that is read through `hostvars` cannot use `hostvars` itself: read it \
             directly, or store its value with `set_fact` first"
                .into()
        } else if name == "item" && setters.iter().all(|(absence, ..)| matches!(absence, Absence::OutOfScope(_))) {
            "`item` exists only in a task that has a loop, and not in the loop's own list".into()
        } else if through_hostvars {
            "add `| default(...)` to the read".into()
        } else {
            format!("define `{name}` in the inventory or with -e, or add `| default(...)`")
        };
        finding.help = Some(usual);
        self.tell(finding, setters, &format!("`{name}`"))
    }

    /// Every place that may define `name`, with why it would not be in effect.
    pub fn setters(&self, name: Name, through_hostvars: bool) -> Vec<Setter> {
        let setter = |definition: Definition| {
            let task = definition.task.as_deref();
            let absence = self
                .out_of_scope(&definition, through_hostvars)
                .map_or_else(|| self.absence(task.map(|task| task.span), &definition.plays), Absence::OutOfScope);
            let level = match definition.kind {
                DefinitionKind::SetFact | DefinitionKind::Register => Level::SetFact,
                DefinitionKind::IncludeVars => Level::IncludeVars,
                DefinitionKind::AddHost => Level::HostVar,
                DefinitionKind::RoleDefault => Level::RoleDefault,
                DefinitionKind::RoleVar => Level::RoleVar,
                DefinitionKind::RoleParam => Level::RoleParam,
                DefinitionKind::PlayVar | DefinitionKind::Prompt => Level::PlayVar,
                DefinitionKind::VarsFile => Level::VarsFile,
                DefinitionKind::BlockVar | DefinitionKind::TaskVar => Level::TaskVar,
                DefinitionKind::LoopVar => Level::LoopVar,
            };
            let why = match absence {
                Absence::Ran if level == Level::SetFact => "but a later task sets it again".into(),
                _ => self.why(&absence, task),
            };
            let task = task.map(|task| task.span);
            Setter {
                level,
                span: definition.span,
                task,
                play: self.play_of(task, &definition.plays),
                role: definition.role,
                why,
            }
        };
        self.world.setup.graph().definitions(name).into_iter().map(setter).collect()
    }

    /// Explains a missing fact.
    pub fn fact(&self, finding: &mut Finding, in_facts: bool) -> Why {
        if !in_facts && !self.world.setup.config().inject_facts_as_vars {
            finding.help =
                Some("`inject_facts_as_vars` is off: read it from `ansible_facts`, without its prefix".into());
            return Why::NotInjected;
        }
        let gatherers = self.history.gatherers.iter().map(|&(task, play)| {
            (self.absence(Some(task), &[play]), first_line(task), "facts are gathered here".to_owned(), None)
        });
        finding.help =
            Some(format!("gather facts for {} first, with `gather_facts: true` or a `setup` task", self.who()));
        let reason =
            self.tell(finding, gatherers.filter(|(absence, ..)| *absence != Absence::Unreached).collect(), "facts");
        match reason {
            Why::OutsideLimit => finding.help.iter_mut().for_each(|help| {
                help.push_str(", or gather them with a `setup` task that has `delegate_to` and `delegate_facts: true`")
            }),
            Why::Ran => finding.help = Some("widen `gather_subset` or `filter` so that this fact is gathered".into()),
            _ => {}
        }
        reason
    }

    /// Explains a key that a registered result lacks. Returns the reason in words.
    pub fn result(&self, finding: &mut Finding, origin: Span, result: &Value, key: &str) -> String {
        let has = |name: &str| result.key(&name.into()).when.is_true();
        let was_skipped = result.key(&"skipped".into()).value == Value::from(Cond::TRUE);
        let producer = self.world.setup.graph().task_at(origin);
        let is_checked =
            self.world.setup.settings.check || producer.is_some_and(|task| task.keywords.check_mode.is_some());
        let (reason, message) = match () {
            _ if has("results") && producer.is_none_or(|task| task.looping.is_some()) => {
                finding.help = Some("a task with a loop keeps each item's result in the list `results`".into());
                ("the result is that of a loop".into(), "registered here, by a loop")
            }
            _ if has("unreachable") => {
                finding.help = Some("test that the result `is reachable` first, or add `| default(...)`".into());
                ("its task did not reach the host".into(), "registered here, under `ignore_unreachable`")
            }
            _ if was_skipped && (has("skipped_reason") || (!has("skip_reason") && !is_checked)) => {
                finding.help = Some("test that the result `is not skipped` first, or add `| default(...)`".into());
                ("its module skipped itself".into(), "registered here, without the module's usual keys")
            }
            _ if was_skipped && !has("skip_reason") => {
                finding.help = Some(RUN_IN_CHECK_MODE.into());
                ("its task is skipped in check mode".into(), "registered here; --check skips it")
            }
            _ if was_skipped => {
                finding.help = Some("test that the result `is not skipped` first, or add `| default(...)`".into());
                producer.into_iter().for_each(|task| self.copy_when(finding, task));
                (
                    "its task was skipped".into(),
                    "registered here; a skipped task registers a result without its usual keys",
                )
            }
            _ => (format!("the result has no key {key}"), "registered here"),
        };
        let register = producer.and_then(|task| task.register);
        finding.cause = format!("{}: {reason}", register.map_or("result", |(name, _)| name.as_str()));
        finding
            .trace
            .push(TraceStep { span: register.map_or(first_line(origin), |(_, span)| span), message: message.into() });
        reason
    }

    /// Under `--check` a command is skipped, and its output is empty. Says so, if that is what the finding is about.
    pub fn empty_output(&self, finding: &mut Finding) {
        let setup = &self.world.setup;
        if !setup.settings.check {
            return;
        }
        let read = fs::snippet(setup.db, finding.span);
        let Some((name, _)) = read.split_once(".stdout") else { return };
        let is_skipped = |task: &&std::sync::Arc<Task>| {
            matches!(task.action, Action::Command | Action::Shell)
                && task.keywords.check_mode.is_none()
                && self.history.visits.get(&task.span).is_some_and(|visits| visits[0].step <= self.step)
        };
        let definitions = setup.graph().definitions(name.into());
        let mut registers = definitions.iter().filter_map(|it| it.task.as_ref().filter(is_skipped)?.register);
        if let Some((_, span)) = registers.next() {
            let message = "registered here; --check skips it, and leaves its output empty".into();
            finding.trace.push(TraceStep { span, message });
            finding.help = Some(RUN_IN_CHECK_MODE.into());
        }
    }

    fn tell(
        &self,
        finding: &mut Finding,
        mut setters: Vec<(Absence, Span, String, Option<std::sync::Arc<Task>>)>,
        what: &str,
    ) -> Why {
        // A setter under a condition explains a warning, but not a read that always fails.
        setters.sort_by(|a, b| {
            (self.always && a.0 == Absence::Conditional, &a.0).cmp(&(self.always && b.0 == Absence::Conditional, &b.0))
        });
        setters.dedup_by_key(|(_, span, ..)| *span);
        let best = setters.first().map(|(absence, ..)| std::mem::discriminant(absence));
        for (absence, span, subject, task) in
            setters.iter().filter(|(absence, ..)| Some(std::mem::discriminant(absence)) == best).take(MOST_SETTERS)
        {
            let why = self.why(absence, task.as_deref());
            finding
                .trace
                .extend(span.in_file().then(|| TraceStep { span: *span, message: format!("{subject}, {why}") }));
        }
        let Some((absence, _, _, task)) = setters.first() else { return Why::DefinedNowhere };
        let (reason, help) = match absence {
            Absence::OutsideLimit(hosts) => {
                finding
                    .repairs
                    .push(Repair::AddToLimit(hosts.iter().map(|&host| self.world.hosts.shown_name(host)).collect()));
                (Why::OutsideLimit, format!("add {} to --limit", host_list(self.world, hosts)))
            }
            Absence::Untagged(setter, tags) => {
                finding.repairs.push(Repair::SelectTags { setter: *setter, tags: tags.clone() });
                (Why::NotSelected, format!("tag the task that provides {what} `always`, or give it this task's tags"))
            }
            Absence::Conditional | Absence::Skipped => {
                // One setter's `when` would keep the task from running where another sets the name.
                let mut guarded =
                    setters.iter().filter(|it| matches!(it.0, Absence::Conditional | Absence::Skipped | Absence::Ran));
                if let (Some(task), None) = (task, guarded.nth(1)) {
                    self.copy_when(finding, task);
                }
                return Why::Skipped;
            }
            Absence::BeforeStart => (Why::BeforeStart, "start at an earlier task".into()),
            Absence::Later => (Why::Later, format!("move what provides {what} before this task")),
            Absence::Ran => return Why::Ran,
            Absence::OtherHosts | Absence::OutOfScope(_) | Absence::Unreached => return Why::OutOfReach,
        };
        finding.help = Some(help);
        reason
    }

    /// The play in which the task last ran for these hosts, or else the likeliest of the `plays` that hold it.
    fn play_of(&self, task: Option<Span>, plays: &[Span]) -> Option<Span> {
        let (history, visits) = (self.history, task.map_or(Vec::new(), |task| self.own_visits(task)));
        let last = visits.into_iter().rfind(|visit| visit.step < self.step && !visit.ran.is_false());
        let step = last.map_or(self.step, |visit| visit.step);
        let earlier = || history.plays.iter().rev().filter(|play| play.step < step && plays.contains(&play.span));
        let has_host = |play: &&PlayRecord| {
            self.hosts
                .first()
                .is_some_and(|host| [&play.hosts, &play.excluded].iter().any(|list| list.binary_search(host).is_ok()))
        };
        earlier().find(has_host).or(earlier().next()).map(|play| play.span).or(plays.first().copied())
    }

    fn own_visits(&self, task: Span) -> Vec<&Visit> {
        let lanes = &self.world.lanes;
        self.hosts.first().map_or(Vec::new(), |&host| self.history.visits_of(task, lanes.of(host).id(), lanes))
    }

    fn why(&self, absence: &Absence, task: Option<&Task>) -> String {
        let (who, is) = (self.who(), if self.hosts.len() == 1 { "is" } else { "are" });
        let when = task
            .iter()
            .flat_map(|task| &task.keywords.when)
            .map(|entry| format!("`{}`", quote(self.world, entry.span())))
            .collect::<Vec<_>>()
            .join(" and ");
        match absence {
            Absence::Conditional if when.is_empty() => "but not on every path".into(),
            Absence::Conditional => format!("but only when {when}"),
            Absence::OutsideLimit(hosts) => format!(
                "but {} {} outside --limit",
                host_list(self.world, hosts),
                if hosts.len() == 1 { "is" } else { "are" }
            ),
            Absence::Untagged(_, tags) if tags.is_empty() => "but the task has no tag, and is not selected".into(),
            Absence::Untagged(_, tags) => format!(
                "but the task, tagged {}, is not selected",
                tags.iter().map(Name::as_str).collect::<Vec<_>>().join(", ")
            ),
            Absence::BeforeStart => "but that is before --start-at-task".into(),
            Absence::Skipped => format!("but the task is skipped for {who}"),
            Absence::Later => format!("but for {who} that happens later"),
            Absence::OtherHosts => format!("but {who} {is} not among the hosts that run it"),
            Absence::OutOfScope(why) => why.clone(),
            Absence::Ran => "but that does not leave it defined".into(),
            Absence::Unreached => "but the run does not come here first".into(),
        }
    }

    fn absence(&self, task: Option<Span>, plays: &[Span]) -> Absence {
        let history = self.history;
        let Some(task) = task else { return Absence::Unreached };
        let earlier: Vec<&PlayRecord> =
            history.plays.iter().filter(|play| plays.contains(&play.span) && play.step < self.step).collect();
        let among = |list: fn(&PlayRecord) -> &Vec<HostId>| -> Vec<HostId> {
            self.hosts
                .iter()
                .copied()
                .filter(|host| earlier.iter().any(|play| list(play).binary_search(host).is_ok()))
                .collect()
        };
        let excluded = among(|play| &play.excluded);
        // The task, then the includes through which it is reached.
        for span in [task].into_iter().chain(self.world.setup.graph().includers(task)) {
            let (own, visits) = (self.own_visits(span), history.visits.get(&span).map_or(&[][..], Vec::as_slice));
            let before = own.iter().filter(|visit| visit.step < self.step).map(|visit| visit.ran).reduce(|a, b| a | b);
            return match before {
                Some(Cond::FALSE) => Absence::Skipped,
                Some(Cond::TRUE) if span == task => Absence::Ran,
                Some(Cond::TRUE) => continue,
                Some(_) => Absence::Conditional,
                None if history.untagged.contains_key(&span) && !among(|play| &play.hosts).is_empty() => {
                    Absence::Untagged(span, history.untagged[&span].clone())
                }
                None if history.before_start.contains(&span) => Absence::BeforeStart,
                None if !excluded.is_empty() => Absence::OutsideLimit(excluded),
                None if !own.is_empty() => Absence::Later,
                None if !visits.is_empty() && span == task => Absence::OtherHosts,
                None => continue,
            };
        }
        if earlier.is_empty() {
            Absence::Unreached
        } else if among(|play| &play.hosts).is_empty() {
            Absence::OtherHosts
        } else {
            Absence::Unreached
        }
    }

    /// Why a definition that no task makes is not in effect at the read.
    fn out_of_scope(&self, definition: &Definition, through_hostvars: bool) -> Option<String> {
        let role = definition.role.map_or("a role".into(), |role| format!("the role `{role}`"));
        let (what, why) = match definition.kind {
            DefinitionKind::SetFact | DefinitionKind::Register | DefinitionKind::IncludeVars => return None,
            DefinitionKind::AddHost => return Some("for the host that `add_host` adds".into()),
            DefinitionKind::RoleDefault => (format!("a default of {role}"), "this task does not see"),
            DefinitionKind::RoleVar => (format!("a variable of {role}"), "this task does not see"),
            DefinitionKind::RoleParam => ("a role's parameter".into(), "lasts only for that role"),
            DefinitionKind::PlayVar | DefinitionKind::VarsFile | DefinitionKind::Prompt => {
                ("a play's variable".into(), "lasts only for that play")
            }
            DefinitionKind::BlockVar | DefinitionKind::TaskVar
                if matches!(definition.name.as_str(), "tags" | "when") =>
            {
                return Some("but Ansible drops this name from the `vars` of a task or a block".into());
            }
            DefinitionKind::BlockVar => ("a block's variable".into(), "lasts only for that block"),
            DefinitionKind::TaskVar | DefinitionKind::LoopVar => {
                ("a task's variable".into(), "lasts only for that task")
            }
        };
        Some(format!("as {what}, which {}", if through_hostvars { "`hostvars` never shows" } else { why }))
    }

    fn who(&self) -> String {
        if self.hosts.is_empty() { "the play".into() } else { host_list(self.world, self.hosts) }
    }
}

/// Just the start of a task or a play, which may be long.
pub(super) fn first_line(span: Span) -> Span {
    Span { end: span.end.min(span.start + 1), ..span }
}
