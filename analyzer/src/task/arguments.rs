//! Holds variables against an argument specification: a role's, a play's, or that of a `validate_argument_spec`.

use playproof_graph::{Name, Span};

use super::Execution;
use crate::{
    domain::{Fault, Found, Mark, Value},
    report::Rule,
    template::Arguments,
    vars::Eval,
};

/// Who asks for the arguments.
pub struct Validation {
    /// It starts the message, as "the role `web`" does.
    pub owner: String,
    pub place: Span,
    pub mark: Mark,
    /// Some arguments are passed as such, and not as variables. Only those can go by an alias.
    pub has_parameters: bool,
}

impl Execution<'_, '_> {
    pub(super) fn validate_argument_spec(&mut self, arguments: &Arguments) {
        let Some(specification) = self.argument(arguments, &["argument_spec"]) else { return };
        let provided = arguments.named("provided_arguments").map(|provided| self.eval.settle(provided));
        let validation = Validation {
            owner: "this specification".into(),
            place: self.task.span,
            mark: specification.mark,
            has_parameters: provided.is_some(),
        };
        for (name, option) in options(&self.eval.settle(&specification.value)) {
            let given = provided.as_ref().map_or(Found::ABSENT, |provided| provided.key(&name.as_str().into()));
            let variable = self.eval.find_variable(name);
            validate_option(
                &mut self.eval,
                &validation,
                &option,
                &name,
                given.or(variable),
                format!("define `{name}`"),
            );
        }
    }
}

/// `path` names the option, with those that it is inside. `help` is for when it is required and not `found`.
pub fn validate_option(
    eval: &mut Eval,
    validation: &Validation,
    option: &Value,
    path: &str,
    found: Found,
    help: String,
) {
    let setting =
        |key: &str| Some(option.key(&key.into())).filter(|found| found.when.is_true()).map(|found| found.value);
    let may_be_aliased = setting("aliases").is_some() && (path.contains('.') || validation.has_parameters);
    let has_default = setting("default").is_some_and(|default| default != Value::NONE);
    if let (Some(required), false) = (setting("required"), has_default || may_be_aliased) {
        let message = format!("{} requires `{path}`", validation.owner);
        let fault = Fault::other(Rule::MissingArgument, validation.place, message).about(path).help(help);
        let missing = eval.as_switch(required) & !found.when;
        eval.raise(missing, Fault { doubt: found.doubt, mark: validation.mark, ..fault });
    }
    let value = eval.under(found.when, |eval| eval.consume_all(found.value));
    let is = |key, word| setting(key).is_some_and(|value| value.as_str() == Some(word));
    let inner = match setting("options") {
        Some(inner) if is("type", "dict") || (is("type", "list") && is("elements", "dict")) => options(&inner),
        _ => return,
    };
    let mut check_keys = |eval: &mut Eval, map: &Value| {
        for (name, option) in if map.is_map() { &inner[..] } else { &[] } {
            let found = map.key(&name.as_str().into());
            validate_option(
                eval,
                validation,
                option,
                &format!("{path}.{name}"),
                found,
                format!("add the key `{name}`"),
            );
        }
        Value::NONE
    };
    eval.under(found.when, |eval| {
        eval.each_arm(&value, |eval, arm| {
            if arm.is_list() {
                for item in arm.items().iter().flat_map(|items| items.iter()) {
                    eval.under(item.when, |eval| eval.each_arm(&item.value, &mut check_keys));
                }
            }
            check_keys(eval, arm)
        })
    });
}

fn options(specification: &Value) -> Vec<(Name, Value)> {
    let pairs = specification.pairs().unwrap_or_default().into_iter().filter(|(key, _)| key.is_certain());
    pairs.filter_map(|(key, option)| Some((key.value.as_str()?.into(), option))).collect()
}
