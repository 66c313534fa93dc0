//! What a module returns, by outcome, arguments and version. The data is `modules.txt`,
//! `collection_modules.txt` and `windows_modules.txt`.
//!
//! Every shape here is a map without `changed`, `failed`, `skipped`, `item`, `attempts` and `results` of a loop,
//! which the executor adds.

use std::sync::{LazyLock, Mutex};

use playproof_graph::Version;
use rustc_hash::FxHashMap;

use super::{
    Arg, Presence, Shape,
    notation::{Answer, Items, Question, Reader, Table},
};

#[derive(Clone, Copy, Debug)]
pub struct Module {
    pub real: Behaviour,
    pub in_check_mode: Behaviour,
    pub failed: &'static Shape,
    /// The result if the file that it needs on the controller is missing or faulty.
    pub faulty: &'static Shape,
    /// Its keys are the only arguments that the module accepts. With none, they are not known.
    pub takes: Option<&'static Shape>,
    /// The `ansible_facts` that it sets, named as it returns them. `setup` and `set_fact` are the interpreter's.
    pub facts: Option<&'static Shape>,
    /// It can report `changed`.
    pub changes: bool,
    /// Nothing at run time can make it fail.
    pub on_controller: bool,
    pub always_changes: bool,
    /// It fails exactly when its `rc` is not 0.
    pub exit_code: Option<ExitCode>,
}

/// What a module does in or outside check mode.
#[derive(Clone, Copy, Debug)]
pub struct Behaviour {
    pub ok: &'static Shape,
    /// It skips itself, with this result.
    pub skips: Option<(Likelihood, &'static Shape)>,
    /// It is certain to fail, with this result.
    pub fails: Option<&'static Shape>,
    /// The executor passes its success or its skip on as it is, without `failed`.
    pub is_bare: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likelihood {
    Certain,
    /// It depends on the state of the host.
    AtRunTime,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitCode {
    /// Only a signal makes it negative, and no playbook allows for that.
    Unsigned,
    Signed,
}

/// The results that the executor makes itself.
#[derive(Clone, Copy)]
pub enum Executor {
    /// `when` is false.
    Skipped,
    /// The task has failed before its module could answer.
    Unanswered,
    Unreachable,
    /// With `poll: 0`.
    JobStarted,
    /// The keys that polling adds to the module's own result.
    JobPolled,
    JobTimedOut,
}

impl Executor {
    pub fn result(self, ansible: Version) -> &'static Shape {
        let name = match self {
            Executor::Skipped => "@skipped",
            Executor::Unanswered => "@unanswered",
            Executor::Unreachable => "@unreachable",
            Executor::JobStarted => "@job_started",
            Executor::JobPolled => "@job_polled",
            Executor::JobTimedOut => "@job_timed_out",
        };
        cached(name, &|_| Arg::Absent, ansible).real.ok
    }
}

/// The module that a task with this action and these arguments runs, if it is one that we know.
pub fn module(action: &str, args: &dyn Fn(&str) -> Arg, ansible: Version) -> Option<Module> {
    let short = action.strip_prefix("ansible.builtin.").or_else(|| action.strip_prefix("ansible.legacy."));
    let (name, _) = TABLE.entry(short.unwrap_or(action)).filter(|(name, _)| !name.starts_with('@'))?;
    Some(cached(name, args, ansible))
}

/// A module of which nothing is known.
pub fn unknown_module() -> Module {
    cached("@unknown", &|_| Arg::Absent, Version::NEWEST_ANSIBLE)
}

static TABLE: Table = Table::new(concat!(
    include_str!("modules.txt"),
    include_str!("collection_modules.txt"),
    include_str!("windows_modules.txt")
));

/// A module as it is for every task that gives these answers.
struct Variant {
    answers: Vec<(Question, Answer)>,
    module: Module,
}

fn cached(name: &'static str, args: &dyn Fn(&str) -> Arg, ansible: Version) -> Module {
    type Variants = FxHashMap<(&'static str, Version), &'static [&'static Variant]>;
    static VARIANTS: LazyLock<Mutex<Variants>> = LazyLock::new(Mutex::default);
    let variants = || VARIANTS.lock().expect("nothing panics under this lock");

    // `args` is the caller's code, so it is called outside the lock. A race only reads an entry twice.
    let known = variants().get(&(name, ansible)).copied().unwrap_or_default();
    let fits = |variant: &&&Variant| variant.answers.iter().all(|(question, answer)| question.answer(args) == *answer);
    if let Some(variant) = known.iter().find(fits) {
        return variant.module;
    }
    let variant = &*Box::leak(Box::new(read(name, args, ansible)));
    variants().insert((name, ansible), [known, &[variant]].concat().leak());
    variant.module
}

fn read(name: &str, args: &dyn Fn(&str) -> Arg, ansible: Version) -> Variant {
    let mut reader = Reader::new(&TABLE, ansible, args);
    let entry = reader.entry(name);
    reader.check_mode = true;
    let in_check_mode = reader.entry(name);

    let part = |entry: &Items, name| entry.get(name).map(|key| Items::of(key.shape)).unwrap_or_default();
    let is_certain = |entry: &Items, flag| entry.get(flag).is_some_and(|key| key.presence == Presence::Always);
    let result = |base, own| {
        let mut items = reader.entry(base);
        items.extend(own);
        items
    };
    let ok = |entry: &Items| {
        let is_of_executor = name.starts_with('@') && name != "@unknown";
        let mut items = result(if is_of_executor { "@any_result" } else { "@any_answer" }, part(entry, "ok"));
        if let Some(facts) = entry.get("facts") {
            let mut returned = Items::of(facts.shape);
            returned.extend(reader.entry("@discovered"));
            items.keys.retain(|key| key.name != "ansible_facts");
            items.keys.push(super::Key { name: "ansible_facts".into(), shape: returned.into_shape(), ..*facts });
        }
        items
    };
    let mut failed = ok(&entry).uncertain();
    failed.extend(result("@any_failure", part(&entry, "failed")));

    let closed = |entry: &Items, name| {
        entry.get(name).map(|_| {
            let mut items = result("@any_result", part(&reader.entry("@unanswered"), "ok"));
            items.extend(part(entry, name));
            items.into_shape()
        })
    };
    let behaviour = |entry: &Items| {
        let skip = |name, usual| {
            let likelihood = if entry.get(name)?.presence == Presence::Always { usual } else { Likelihood::Unknown };
            Some((likelihood, result("@any_result", part(entry, name)).into_shape()))
        };
        Behaviour {
            ok: ok(entry).into_shape(),
            skips: skip("skips", Likelihood::Certain).or_else(|| skip("may_skip", Likelihood::AtRunTime)),
            fails: if is_certain(entry, "fails") { closed(entry, "fails") } else { None },
            is_bare: is_certain(entry, "bare"),
        }
    };
    let exit_code = [("exit_code", ExitCode::Unsigned), ("signed_exit_code", ExitCode::Signed)];
    let faulty =
        if entry.get("faulty").is_some() { part(&entry, "faulty") } else { part(&reader.entry("@unanswered"), "ok") };
    let module = Module {
        real: behaviour(&entry),
        in_check_mode: behaviour(&in_check_mode),
        failed: closed(&entry, "fails_with").unwrap_or_else(|| failed.into_shape()),
        faulty: result("@any_result", faulty).into_shape(),
        takes: entry.get("takes").map(|key| key.shape),
        facts: entry.get("facts").map(|key| key.shape),
        changes: !is_certain(&entry, "read_only"),
        on_controller: is_certain(&entry, "on_controller"),
        always_changes: is_certain(&entry, "always_changes"),
        exit_code: exit_code.into_iter().find(|(flag, _)| is_certain(&entry, flag)).map(|(_, code)| code),
    };
    Variant { answers: reader.asked.into_inner(), module }
}

#[cfg(test)]
mod tests {
    use playproof_graph::Data;

    use super::*;

    const NEWEST: Version = Version::NEWEST_ANSIBLE;

    fn with(action: &str, given: &[(&str, Arg)], ansible: Version) -> Module {
        let args = |name: &str| given.iter().find(|(key, _)| *key == name).map_or(Arg::Absent, |(_, arg)| arg.clone());
        module(action, &args, ansible).unwrap()
    }

    fn presence(shape: &Shape, path: &str) -> Option<Presence> {
        match path.split_once('.') {
            Some((first, rest)) => presence(shape.key(first)?.shape, rest),
            None => shape.key(path).map(|key| key.presence),
        }
    }

    fn known(value: impl Into<Data>) -> Arg {
        Arg::Known(value.into())
    }

    #[test]
    fn every_entry_is_well_formed() {
        let parts = "ok failed fails fails_with faulty skips may_skip facts takes read_only on_controller always_changes \
            exit_code signed_exit_code bare";
        for name in TABLE.names().filter(|name| !name.starts_with('@')) {
            for (ansible, arg) in [(Version::OLDEST_ANSIBLE, Arg::Absent), (NEWEST, Arg::Unknown)] {
                let args = |_: &str| arg.clone();
                for key in Reader::new(&TABLE, ansible, &args).entry(name).keys {
                    assert!(parts.split(' ').any(|part| key.name == part), "{name} has the part {}", key.name);
                }
                let module = module(name, &args, ansible).unwrap();
                assert!(module.failed.key("msg").is_some(), "{name}");
                assert!(["changed", "failed", "skipped"].iter().all(|key| module.real.ok.key(key).is_none()), "{name}");
            }
        }
    }

    #[test]
    fn names_resolve_with_or_without_their_collection() {
        let exists = |action| module(action, &|_| Arg::Absent, NEWEST).is_some();
        assert!(
            ["ansible.builtin.stat", "ansible.legacy.shell", "ansible.posix.mount", "mount"].map(exists) == [true; 4]
        );
        assert!(["win_stat", "ansible.windows.win_stat", "mysql_info"].map(exists) == [true; 3]);
        assert!(["acme.tools.stat", "kolla_container", "@unknown"].map(exists) == [false; 3]);
    }

    #[test]
    fn command_is_closed_and_its_check_mode_depends_on_version_and_creates() {
        assert!(matches!(with("command", &[], NEWEST).real.ok, Shape::Map { rest: None, .. }));
        for (ansible, rc) in [(Version(2, 10), None), (Version(2, 11), Some(Presence::Always))] {
            let (_, shape) = with("command", &[("cmd", known("true"))], ansible).in_check_mode.skips.unwrap();
            assert_eq!(presence(shape, "rc"), rc);
        }
        let held_back = with("command", &[("creates", Arg::Unknown)], NEWEST);
        assert!(held_back.in_check_mode.skips.is_none() && !held_back.always_changes);
        assert!(with("command", &[], NEWEST).always_changes);
    }

    #[test]
    fn an_argument_decides_a_key_or_leaves_it_in_doubt() {
        let content = |arg| presence(with("uri", &[("return_content", arg)], NEWEST).real.ok, "content");
        assert_eq!(content(known("True")), Some(Presence::Always));
        assert_eq!(content(known(false)), None);
        assert_eq!(content(Arg::Absent), None);
        assert_eq!(content(Arg::Unknown), Some(Presence::Maybe));
    }

    #[test]
    fn keys_of_stat_hang_on_exists() {
        let stat = with("stat", &[], NEWEST).real.ok;
        assert_eq!(presence(stat, "stat.exists"), Some(Presence::Always));
        assert_eq!(presence(stat, "stat.size"), Some(Presence::When("exists".into())));
        assert_eq!(presence(stat, "stat.checksum"), Some(Presence::MaybeWhen("exists".into())));
        assert_eq!(presence(with("stat", &[("get_checksum", known("no"))], NEWEST).real.ok, "stat.checksum"), None);
    }

    #[test]
    fn getent_names_its_fact_after_the_database() {
        for database in ["passwd", "group"] {
            let getent = with("getent", &[("database", known(database))], NEWEST);
            let names: Vec<_> = getent.facts.unwrap().keys().iter().map(|key| key.name.to_string()).collect();
            assert_eq!(names, [format!("getent_{database}")]);
            assert_eq!(presence(getent.real.ok, &format!("ansible_facts.{}", names[0])), Some(Presence::Always));
        }
        let unknown = with("getent", &[("database", Arg::Unknown)], NEWEST);
        assert!(matches!(unknown.facts, Some(Shape::Map { rest: Some(_), .. })));
    }

    #[test]
    fn check_mode_withholds_what_only_a_real_run_learns() {
        let user = with("user", &[], NEWEST);
        assert_eq!(presence(user.real.ok, "home"), Some(Presence::Always));
        assert_eq!(presence(user.in_check_mode.ok, "home"), Some(Presence::Maybe));
    }

    #[test]
    fn results_of_the_executor() {
        assert_eq!(presence(Executor::Skipped.result(Version(2, 14)), "false_condition"), None);
        assert_eq!(presence(Executor::Skipped.result(NEWEST), "false_condition"), Some(Presence::Always));
        assert_eq!(presence(Executor::JobStarted.result(NEWEST), "stdout"), None);
        assert_eq!(presence(Executor::JobPolled.result(NEWEST), "ansible_job_id"), Some(Presence::Always));
        assert!(matches!(unknown_module().real.ok, Shape::Map { rest: Some(_), .. }));
    }
}
