//! The actions that render template files: Ansible's own, and the well-known action plugins of others.

use crate::template::Environment;
use playproof_graph::Name;

use super::Execution;
use crate::{
    domain::{BlindSpot, Cond, Item, Marked, Names, Unchecked, Value},
    template::{Arguments, Located, Sought},
};

/// The action plugins of collections that pass a file on as it is, even a template.
const COPIERS: [&str; 3] = ["synchronize", "win_copy", "net_put"];

/// How an action plugin takes its templates.
#[derive(Clone, Copy)]
enum Renderer {
    /// This argument names one.
    One(&'static str),
    /// This argument lists several, and those that do not exist are passed over.
    Existing(&'static str),
    /// `template` is a name, a dict of a `path` with delimiters, or a list of those.
    Kubernetes,
}

impl Renderer {
    fn of(module: Name) -> Option<Renderer> {
        const NETWORK_COLLECTIONS: [&str; 7] =
            ["cisco.", "arista.", "junipernetworks.", "vyos.", "dellemc.", "community.network.", "ansible.netcommon."];
        const NETWORK_PLATFORMS: &str = "aireos aruba asa ce cnos dellos10 dellos6 dellos9 edgeos enos eos exos icx ios iosxr ironware junos \
            netconf nos nxos onyx os10 os6 os9 slxos sros voss vyos";
        let short = module.rsplit('.').next()?;
        let is_network = |platform: &str| {
            NETWORK_PLATFORMS.split_whitespace().any(|known| known == platform)
                || NETWORK_COLLECTIONS.iter().any(|start| module.starts_with(start))
        };
        Some(match short {
            "config_template" => Renderer::One("src"),
            "merge_configs" | "merge_yaml" => Renderer::Existing("sources"),
            "k8s" => Renderer::Kubernetes,
            _ if short == "config" && is_network("") => Renderer::One("src"),
            _ if short.strip_suffix("_config").is_some_and(is_network) => Renderer::One("src"),
            _ => return None,
        })
    }
}

impl Execution<'_, '_> {
    /// Renders the templates of an action plugin, or says that it has one that is not checked.
    pub(super) fn render_for_plugin(&mut self, arguments: &Arguments, is_built_in: bool) {
        match Renderer::of(self.module) {
            // Such a plugin may take its text from another argument instead.
            Some(Renderer::One(name)) if arguments.named(name).is_none_or(|name| *name == Value::NONE) => {}
            Some(Renderer::One(name)) => self.render_argument(arguments, name, false),
            Some(Renderer::Existing(name)) => self.render_argument(arguments, name, true),
            Some(Renderer::Kubernetes) => self.render_manifests(arguments),
            None if is_built_in || COPIERS.iter().any(|name| self.module.rsplit('.').next() == Some(name)) => {}
            None => self.notice_template(arguments),
        }
    }

    /// With `listed`, the argument is a list of files that need not exist.
    pub(super) fn render_argument(&mut self, arguments: &Arguments, name: &str, listed: bool) {
        let Some(Marked { value: files, .. }) = self.argument(arguments, &[name]) else {
            // The arguments may be one template, of which nothing is known.
            if arguments.named("").is_some() {
                self.eval.give_up(BlindSpot::new(Unchecked::UnknownFile, self.task.span));
            }
            return;
        };
        for file in self.eval.flatten(vec![Item::one(files)], listed.into(), listed) {
            self.argument(arguments, &[name]);
            self.eval.under(file.when, |eval| eval.render(&file.value, listed, &[], arguments, true));
        }
    }

    fn render_manifests(&mut self, arguments: &Arguments) {
        let Some(Marked { value: templates, .. }) = self.argument(arguments, &["template"]) else { return };
        for template in self.eval.flatten(vec![Item::one(templates)], 1, true) {
            let pairs = if template.value.is_map() { template.value.pairs().unwrap_or_default() } else { Vec::new() };
            let named = pairs.into_iter().filter_map(|(key, value)| Some((key.value.as_str()?.into(), value)));
            let options = Arguments { named: named.collect(), ..Arguments::default() };
            self.argument(arguments, &["template"]);
            let path = options.named("path").unwrap_or(&template.value);
            self.eval.under(template.when, |eval| eval.render(path, false, &[], &options, true));
        }
    }

    /// Another plugin may render a template with variables of its own, so its reads cannot be judged.
    fn notice_template(&mut self, arguments: &Arguments) {
        for (name, value) in &arguments.named {
            for item in self.eval.flatten(vec![Item::one(value.clone())], 1, true) {
                let is_template = |(_, file): &(Cond, Value)| match (file.as_str(), Names::spelled_by(file)) {
                    (Some(file), _) if file.ends_with(".j2") => true,
                    (Some(file), _) if matches!(name.as_str(), "src" | "template") => {
                        let found = self.eval.env.locate(file, Sought::In("templates"));
                        matches!(found, Located::File(path) if path.contains("/templates/"))
                    }
                    (_, Names::Like(_, end)) => end.ends_with(".j2"),
                    _ => false,
                };
                if item.value.arms().iter().any(is_template) {
                    let span = self.task.arg(name).map_or(self.task.span, |written| written.span);
                    return self
                        .eval
                        .give_up(BlindSpot::new(Unchecked::UnknownRenderer, span).about(self.marked_module()));
                }
            }
        }
    }
}
