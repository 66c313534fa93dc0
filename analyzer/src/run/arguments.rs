//! The task that Ansible puts before a role's own, to validate its arguments against `argument_specs`.

use playproof_graph::{Name, Span, playbook::RoleOption};

use super::{Active, Run};
use crate::{
    domain::{BlindSpot, Cause, Fault, Found, Names, Unchecked, Value},
    report::Rule,
    state::{RoleRun, Scope},
    vars::Eval,
    verdict::Occasion,
};

impl Run<'_> {
    pub(super) fn validate_arguments(&mut self, role: &RoleRun, scope: &Scope, entry: Span, active: &Active) {
        if role.role.options.is_empty()
            || !self.world.setup.dialect().validates_role_arguments()
            || !self.started
            || !self.selects(&scope.tags, &["always".into()])
        {
            return;
        }
        let evaluations = self.evaluate(self.current(active), scope, None, |eval| {
            let inherited =
                scope.enclosing.frames.iter().filter(|frame| frame.inherited).flat_map(|frame| &frame.keywords.when);
            let when = eval.forgiving(|eval| eval.conditionals(inherited)).0;
            eval.set_path(eval.path() & when);
            eval.env.focus(eval.path());
            if !eval.path().is_false() {
                validate(eval, role, entry);
            }
            eval.path()
        });
        let ignores = scope.enclosing.frames.iter().rev().filter(|frame| frame.inherited);
        let ignores = ignores.filter_map(|frame| frame.keywords.ignore_errors.as_ref()).next();
        let ignored = ignores.is_some_and(|setting| setting.as_const().is_none_or(|flag| flag.truthy())).into();
        for evaluation in &evaluations {
            self.judge(
                evaluation,
                Occasion { ignored, ..self.occasion(evaluation.lane, scope, None, evaluation.result) },
                false,
            );
        }
        // The role's own reads of an argument that is surely missing would only say the same again.
        for raised in evaluations
            .iter()
            .flat_map(|evaluation| &evaluation.log.raised)
            .filter(|raised| raised.missing.as_written().is_true())
        {
            if let Cause::Other { rule: Rule::MissingArgument, variable: Some(name), .. } = &raised.fault.cause {
                let names = Names::Listed([Name::from(name)].into());
                self.give_up(BlindSpot::new(Unchecked::MissingArgument, entry).defining(names), Some(active));
            }
        }
        self.ledger.narrow();
    }
}

/// The specification, the role's parameters and each variable that it lists are all templated whole, used or not.
fn validate(eval: &mut Eval, role: &RoleRun, entry: Span) {
    eval.env.connect();
    let inherited = role.parent.as_ref().map_or(0, |parent| parent.params.len());
    for param in role.params[inherited..].iter().flat_map(|params| params.entries.values()) {
        eval.lazy(&param.value);
    }
    for option in &role.role.options {
        eval.lazy(&option.spec);
        let (name, place) = (option.name, if entry.in_file() { entry } else { option.span });
        eval.reading_at(option.span);
        let found = eval.find_variable(name);
        let help = format!("pass `{name}` to the role, or give it a default in defaults/main.yml");
        let fault = missing(role, place, &name).help(help);
        check(eval, role, place, option, &name, found, fault);
    }
}

/// `path` names the option, with those that it is inside. `fault` is for when it is required and not `found`.
fn check(eval: &mut Eval, role: &RoleRun, place: Span, option: &RoleOption, path: &str, found: Found, fault: Fault) {
    // An alias counts as a key or as a parameter of the role, but not as any other variable.
    let may_be_aliased = option.has_aliases && (option.name != path || !role.params.is_empty());
    if option.required && !option.has_default && !may_be_aliased {
        eval.raise(!found.when, Fault { doubt: found.doubt, ..fault });
    }
    let value = eval.under(found.when, |eval| eval.consume_all(found.value));
    if option.options.is_empty() {
        return;
    }
    let mut check_keys = |eval: &mut Eval, map: &Value| {
        for inner in option.options.iter().filter(|_| map.is_map()) {
            let path = format!("{path}.{}", inner.name);
            let fault = missing(role, place, &path).help(format!("add the key `{}`", inner.name));
            check(eval, role, place, inner, &path, map.key(&inner.name.as_str().into()), fault);
        }
        Value::NONE
    };
    eval.under(found.when, |eval| {
        eval.each_arm(&value, |eval, arm| {
            for item in arm.items().filter(|_| arm.is_list()).iter().flat_map(|items| items.iter()) {
                eval.under(item.when, |eval| eval.each_arm(&item.value, &mut check_keys));
            }
            check_keys(eval, arm)
        })
    });
}

fn missing(role: &RoleRun, place: Span, path: &str) -> Fault {
    Fault::other(Rule::MissingArgument, place, format!("the role `{}` requires `{path}`", role.location.name))
        .about(path)
}
