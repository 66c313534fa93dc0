//! Words what could not be checked, and why a read is unknown.

use playproof_graph::Span;

use super::{Audience, notes};
use crate::{
    domain::{BlindSpot, Doubt, Marked, Obstacle, Unchecked},
    report::{Finding, NotChecked, Rule, Severity},
    state::World,
    vars::is_defined_anywhere,
    verdict::BlindSpots,
};

const MAP_IT: &str = "map it to a sample, or to `absent`, under `files` in playproof.yml";
const GIVE_IT: &str = "give the variables that decide it with -e";

pub(super) fn list(world: &World, spots: &BlindSpots) -> Vec<NotChecked> {
    let entry = |spot: &BlindSpot| {
        let mut names = Vec::from_iter(spots.names(spot));
        // With open switches, the run goes on past a fault under settings that would have stopped it.
        if spot.what == Unchecked::FaultyFile && !world.setup.invocation.switches.is_empty() {
            names.retain(|name| !is_defined_anywhere(world, *name));
        }
        let is_listed = match spot.what {
            Unchecked::MissingArgument => false,
            // These hide nothing unless a name is taken from them.
            Unchecked::FactsModule | Unchecked::UnknownDelegate => !names.is_empty(),
            _ => true,
        };
        let (what, help) = describe(world, spot);
        is_listed.then_some(NotChecked {
            span: spot.span,
            what,
            cause: None,
            help,
            names,
            hides_tasks: spot.hides_tasks,
            follows_a_fault: matches!(spot.what, Unchecked::FaultyFile | Unchecked::Unreadable),
        })
    };
    spots.iter().filter_map(entry).collect()
}

/// Why a read is unknown, and where the thing in the way is named.
pub fn reason(world: &World, spots: &BlindSpots, doubt: Doubt, obstacle: Option<Obstacle>) -> (String, Option<Span>) {
    let why = match (doubt, obstacle) {
        (Doubt::BlindSpot(span), _) | (_, Some(Obstacle::BlindSpot(span))) => {
            let what = spots.iter().find(|spot| spot.span == span).map(|spot| describe(world, spot).0);
            return (format!("it depends on something that was not checked: {}", what.unwrap_or_default()), Some(span));
        }
        (Doubt::UnknownKey, _) => "only the run can tell which key is asked for",
        (Doubt::UnknownLength, _) => "only the run can tell the length of this list",
        (Doubt::OpenShape, _) => "only the run can tell which keys this value has",
        (Doubt::OpaqueValue, _) => "the value comes from something that playproof cannot compute",
        (Doubt::OpaqueCondition, _) => "it hangs on a condition that playproof cannot compute",
        (Doubt::OptionalFact, _) => "not every machine has this fact",
        (Doubt::EarlierFact, _) => "an earlier run or play may have gathered it",
        (Doubt::ConnectionSetting, _) => "it depends on the connection's settings",
        (Doubt::Placeholder, _) => "an empty value would fail here, but may only hold the place of the real one",
        (Doubt::PassedToPlugin, _) => "an undefined value is passed to a plugin that playproof does not model",
        (Doubt::Overruled, _) => "it can fail, and `failed_when: false` lets the task pass all the same",
        (Doubt::PluginOfMissingRole, _) => "a role that is not installed may supply this plugin",
        (Doubt::TooDeep, _) => "its definition nests too deeply to follow",
        (Doubt::Input, _) => "it is an input, which the inventory or the caller must supply",
        (Doubt::Awx, _) => "it is defined only when AWX starts the run",
        (Doubt::PartlySet, _) => "it is not set on every path, and there is no inventory to tell whether that matters",
    };
    let source = match obstacle {
        Some(Obstacle::Filter(name)) => format!(": the filter `{name}`"),
        Some(Obstacle::Test(name)) => format!(": the test `{name}`"),
        Some(Obstacle::Lookup(name)) => format!(": the lookup `{name}`"),
        Some(Obstacle::Method(name)) => format!(": the method `{name}`"),
        Some(Obstacle::Module(name)) => format!(": the result of the module `{name}`"),
        Some(Obstacle::FailingConditional(_)) => ": a `when` that fails".into(),
        Some(Obstacle::BlindSpot(_)) | None => String::new(),
    };
    (format!("{why}{source}"), None)
}

/// What was not checked, and how to supply it.
fn describe(world: &World, spot: &BlindSpot) -> (String, String) {
    let subject = spot.subject.and_then(|name| Audience::Report.name(world, name));
    let the = |thing: &str| subject.map_or(format!("the {thing} named here"), |name| format!("the {thing} `{name}`"));
    let (what, help) = match spot.what {
        Unchecked::FileElsewhere => (format!("{} is not on this machine", the("file")), MAP_IT),
        Unchecked::DownloadedFile => (format!("{} is downloaded by the run", the("file")), MAP_IT),
        Unchecked::WrittenFile => (format!("{} is written by the run", the("file")), MAP_IT),
        Unchecked::UnknownFile => ("only the run knows which file this names".into(), MAP_IT),
        Unchecked::SkippedVarsFile => {
            (format!("{} does not exist, and Ansible passes over it", the("vars file")), MAP_IT)
        }
        Unchecked::FaultyFile => {
            ("what this would bring in, since it is faulty".into(), "mend the fault that is reported for it")
        }
        Unchecked::Unreadable => ("this cannot be read".into(), "mend the fault that is reported for it"),
        Unchecked::LockedVault => ("this vault could not be decrypted".into(), "pass --vault-password-file"),
        Unchecked::MissingRole => {
            let (what, help) =
                notes::missing_dependency(world, spot.subject.unwrap_or(Marked::public(Default::default())));
            return (what, help.unwrap_or("install it".into()));
        }
        Unchecked::UnknownRole => ("only the run knows which role this names".into(), GIVE_IT),
        Unchecked::VarsPlugin => (
            format!("{} is never executed", the("vars plugin")),
            "list the names that it gives under `supplied` in playproof.yml",
        ),
        Unchecked::UnsupportedSetting => (
            format!("playproof does not model the effect of {}", the("setting")),
            "analyze with Ansible's default for it, if that is close enough",
        ),
        Unchecked::DynamicInventory => {
            ("this inventory source is not read".into(), "pass a dump or a snapshot of it with -i")
        }
        Unchecked::RewrittenInventory => {
            ("the run rewrites the inventory".into(), "analyze the later plays with the inventory as the run leaves it")
        }
        Unchecked::ComputedName => ("only the run knows the name of the variable that this sets".into(), GIVE_IT),
        Unchecked::FactsModule => (
            format!("the facts that {} sets", the("module")),
            "list the names that it gives under `supplied` in playproof.yml",
        ),
        Unchecked::UnknownDelegate => ("only the run knows what this sets on which host".into(), GIVE_IT),
        Unchecked::UnknownModule => ("only the run knows which module this runs".into(), GIVE_IT),
        Unchecked::UnknownRenderer => (
            format!("the template that {} is given", the("action plugin")),
            "render it with `template`, in a playbook of your own, to check it",
        ),
        Unchecked::UnknownKeyword => {
            (format!("only the run knows the value of `{}`", subject.unwrap_or_default()), GIVE_IT)
        }
        Unchecked::UnknownExpression => ("only the run knows what this expression evaluates".into(), GIVE_IT),
        Unchecked::UnknownVariable => ("only the run knows which definition this reads".into(), GIVE_IT),
        Unchecked::MissingArgument => ("a required argument is missing".into(), "pass it to the role"),
        Unchecked::TooLarge => ("this is too large to analyze".into(), "give it smaller data with -e"),
        Unchecked::TooDeep => ("this nests too deeply to follow".into(), "give it shallower data with -e"),
        Unchecked::RunTooLong => {
            ("the rest of the run, which is too long to analyze".into(), "analyze it in parts, with --tags or --limit")
        }
    };
    (what, help.into())
}

/// Some blind spots are notes too, which a project can raise to errors. They come after every step.
pub(super) fn note(spot: &BlindSpot) -> Option<(u32, Finding)> {
    let (rule, message, help) = match spot.what {
        Unchecked::LockedVault => {
            let help = "pass --vault-password-file to check the variables in it";
            (Rule::LockedVault, "this vault could not be decrypted", Some(help.to_owned()))
        }
        Unchecked::TooLarge => (Rule::AnalysisLimit, "this is too large to analyze", None),
        _ => return None,
    };
    Some((u32::MAX, Finding { help, ..Finding::plain(rule, Severity::Note, spot.span, message.into()) }))
}
