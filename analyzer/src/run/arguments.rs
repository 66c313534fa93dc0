//! The tasks that Ansible puts before those of a role or a play, to validate its arguments against `argument_specs`.

use std::{rc::Rc, sync::Arc};

use playproof_graph::{
    Data, Name, Span, fs,
    lazy::Lazy,
    load,
    playbook::{Action, Keywords, Play, Task},
};

use super::{Active, Node, Run};
use crate::{
    domain::{BlindSpot, Cause, Given, Mark, Names, Unchecked},
    report::Rule,
    state::{RoleRun, Scope},
    task::{Validation, validate_option},
    vars::Eval,
    verdict::Occasion,
};

impl Run<'_> {
    /// The task for `validate_argspec`, whose specification is in the `.meta.yml` beside the playbook.
    pub(super) fn validation_of_play(&mut self, play: &Play, scope: &Rc<Scope>) -> Option<Node> {
        let (_, setting) = play.settings.iter().find(|(name, _)| *name == "validate_argspec")?;
        let name = match self.static_data(scope, None, Some(setting)) {
            Given::Known(Data::Bool(true)) => self.static_data(scope, None, play.keywords.name.as_ref()),
            other => other,
        };
        let Given::Known(name @ Data::Str(_)) = name else { return None };
        let (setup, playbook) = (&self.world.setup, scope.files.first()?);
        let mut paths = ["meta.yml", "meta.yaml"].into_iter().map(|extension| playbook.with_extension(extension));
        let path = paths.find(|path| fs::kind(setup.db, path) == fs::Kind::File)?;
        let file = load::vars(setup.db, &path, &setup.invocation.vault_passwords);
        self.uses(&path);
        let all = self.static_value(scope, None, &file.vars.entries.get(&Name::from("argument_specs"))?.value)?.value;
        let options = all.key(&name).value.key(&"options".into()).value.to_data()?;
        let constant = |data: Data| Lazy::constant(setting.span, data);
        let tags = Vec::from_iter(scope.tags.is_empty().then(|| constant("always".into())));
        let task = Task {
            span: setting.span,
            keywords: Arc::new(Keywords { tags, ..Keywords::default() }),
            module: "validate_argument_spec".into(),
            action: Action::ValidateArgumentSpec,
            args: vec![(constant("argument_spec".into()), constant(options))],
            ..Task::default()
        };
        self.leaf(&Arc::new(task), scope)
    }

    pub(super) fn validate_arguments(&mut self, role: &RoleRun, scope: &Scope, entry: Span, active: &Active) {
        if role.role.options.is_empty()
            || !self.world.setup.dialect().validates_role_arguments()
            || !self.started
            || !self.selects(&scope.tags, &["always".into()])
        {
            return;
        }
        self.idle_tags.iter_mut().for_each(|idle| idle.add_validation(scope));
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
        let specification = eval.lazy(&option.spec);
        let validation = Validation {
            owner: format!("the role `{}`", role.location.name),
            place: if entry.in_file() { entry } else { option.span },
            mark: Mark::PUBLIC,
            has_parameters: !role.params.is_empty(),
        };
        eval.reading_at(option.span);
        let found = eval.find_variable(option.name);
        let help = format!("pass `{}` to the role, or give it a default in defaults/main.yml", option.name);
        validate_option(eval, &validation, &specification, &option.name, found, help);
    }
}
