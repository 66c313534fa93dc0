//! The `first_found` lookup.

use playproof_graph::Data;

use super::{Arguments, Environment, Interpreter, Sought, Target};
use crate::domain::{Cond, Item, Map, Risk, Value};

impl<E: Environment> Interpreter<'_, E> {
    /// Unlike `with_first_found`, a call passes over no undefined name.
    pub(super) fn first_found_call(&mut self, mut arguments: Arguments) -> Value {
        let before = self.log.raised.len();
        for value in arguments.values_mut() {
            *value = self.consume_all(value.clone());
        }
        if self.path.implies(self.failed_since(before)) {
            return Value::opaque();
        }
        let folder = if self.settings.dialect.lookups_follow_the_action() {
            self.env.folder_for_action()
        } else if self.settings.dialect.first_found_call_has_no_folder() {
            ""
        } else {
            "files"
        };
        self.first_found(&arguments, folder)
    }

    pub(super) fn first_found(&mut self, arguments: &Arguments, folder: &'static str) -> Value {
        let mut options = Map::default();
        arguments.named.iter().for_each(|(name, value)| options.set(name.as_str(), value.clone()));
        let mut options = options.finish();
        let has_skip = arguments.positional.is_empty() || !self.settings.dialect.first_found_ignores_skip_keyword();
        let mut skip = if has_skip { self.flag(&options, "skip") } else { Cond::FALSE };
        let terms = if arguments.positional.is_empty() {
            vec![Item::one(options.clone())]
        } else {
            arguments.positional.iter().cloned().map(Item::one).collect()
        };
        let mut candidates = Vec::new();
        for mut term in self.flatten(terms, 2, true) {
            term.value = self.settle(&term.value);
            let is_options = term.value.is_map();
            if term.value.as_known().is_some_and(|data| data.as_float().is_some()) {
                self.risk(Risk::Unknown);
            }
            let [files, paths] = [
                if is_options { term.value.key(&"files".into()).value } else { term.value.clone() },
                (if is_options { &term.value } else { &options }).key(&"paths".into()).value,
            ]
            .map(|list| self.flatten(vec![Item::one(list)], 2, true));
            let (files, paths) = (split_at(files, &[',', ';']), split_at(paths, &[',', ':', ';']));
            if is_options {
                skip = self.flag(&term.value, "skip");
                if self.settings.dialect.first_found_keeps_paths() {
                    options = term.value.clone();
                }
            }
            for path in if paths.is_empty() { vec![Item::one(Data::from(""))] } else { paths } {
                for file in &files {
                    let when = term.when & path.when & file.when & !path.value.undefined() & !file.value.undefined();
                    let (path, file) =
                        self.forgiving(|eval| (eval.consume(path.value.clone()), eval.consume(file.value.clone()))).0;
                    let is_whole = path.as_str() == Some("") || file.as_str().is_some_and(|file| file.starts_with('/'));
                    // An empty name finds the folder itself.
                    if is_whole && file.as_str() == Some("") {
                        return Value::list_of([Value::opaque()]);
                    }
                    let value = if is_whole { file } else { self.concat(vec![path, Value::text("/"), file]) };
                    candidates.push(Item { when, value, many: false });
                }
            }
        }
        let found = self.first_existing(&candidates, Sought::In(folder), !skip.is_false());
        let when = Cond::any(found.iter().map(|(when, _)| *when));
        let arms = found.into_iter().map(|(when, target)| match target {
            Target::File(path) | Target::Rewritten(path) => (when, Value::text(&path)),
            Target::Unread(_, name) => (when, name),
        });
        Value::list([Item {
            when: if skip.is_false() { Cond::TRUE } else { when },
            value: Value::choice(arms.collect()),
            many: false,
        }])
    }
}

fn split_at(items: Vec<Item>, separators: &[char]) -> Vec<Item> {
    let parts = |item: Item| match item.value.as_str() {
        Some(text) => text.split(separators).map(|part| item.with(Value::text(part))).collect(),
        None => vec![item],
    };
    items.into_iter().flat_map(parts).collect()
}
