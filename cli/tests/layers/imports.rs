//! Which module of a crate uses which, read from its source.

use std::collections::BTreeMap;

use proc_macro2::{TokenStream, TokenTree};
use syn::{
    Attribute, Item, ItemMod, UseTree,
    visit::{self, Visit},
};

type Path = Vec<String>;

/// The text of a file, by its path below `src`.
type Reader<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Each module by its path from the crate's root.
pub struct Modules(BTreeMap<Path, Module>);

/// A use of `to` by `from` or a module inside it. The two have the same parent, unless `to` is `lib.rs`.
pub struct Import {
    pub file: String,
    pub path: String,
    pub from: String,
    pub to: String,
}

#[derive(Default)]
struct Module {
    file: String,
    children: Vec<ItemMod>,
    /// The names that `use` brings in, with the path of each.
    aliases: BTreeMap<String, Path>,
    paths: Vec<Path>,
}

impl Modules {
    pub fn read(read: Reader) -> Modules {
        let mut modules = Modules(BTreeMap::new());
        modules.add_file(read, Path::new(), &["lib.rs".to_owned()]);
        modules
    }

    pub fn top_level(&self) -> Vec<&str> {
        self.0.keys().filter(|path| path.len() == 1).map(|path| &*path[0]).collect()
    }

    pub fn imports(&self) -> Vec<Import> {
        let mut imports = Vec::new();
        for (user, module) in &self.0 {
            for path in &module.paths {
                let Some(used) = self.resolve(user, user, path) else { continue };
                let shared = user.iter().zip(&used).take_while(|(a, b)| a == b).count();
                let Some(from) = user.get(..=shared) else { continue };
                let to = match used.get(..=shared) {
                    Some(to) if self.0.contains_key(to) => to.join("::"),
                    Some(_) if shared == 0 => "lib.rs".to_owned(),
                    _ => continue,
                };
                imports.push(Import { file: module.file.clone(), path: path.join("::"), from: from.join("::"), to });
            }
        }
        imports
    }

    /// What `path` names when it is written in `start`, or `None` if that is in another crate. Re-exports are followed
    /// only in the modules around `user`: entering any other module is a use of it already.
    fn resolve(&self, user: &[String], start: &[String], path: &[String]) -> Option<Path> {
        let mut at = start.to_vec();
        for (index, name) in path.iter().enumerate() {
            let Some(module) = self.0.get(&at).filter(|_| user.starts_with(&at)) else { break };
            let is_child = module.children.iter().any(|child| child.ident == name);
            match (name.as_str(), module.aliases.get(name)) {
                ("crate", _) => at.clear(),
                ("super", _) => drop(at.pop()),
                ("self", _) => {}
                (_, Some(alias)) if !is_child && alias[0] != *name => at = self.resolve(user, &at, alias)?,
                _ if is_child || index > 0 => at.push(name.clone()),
                _ => return None,
            }
        }
        Some(at)
    }

    fn add_file(&mut self, read: Reader, path: Path, candidates: &[String]) {
        let found = candidates.iter().find_map(|file| Some((file, read(file)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("there is no {}", candidates[0]));
        self.add(read, path, file, &syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}")).items);
    }

    fn add(&mut self, read: Reader, path: Path, file: &str, items: &[Item]) {
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        items.iter().for_each(|item| module.visit_item(item));
        for child in &module.children {
            let path = [&path[..], &[child.ident.to_string()]].concat();
            let stem = path.join("/");
            match &child.content {
                Some((_, items)) => self.add(read, path, file, items),
                None => self.add_file(read, path, &[format!("{stem}.rs"), format!("{stem}/mod.rs")]),
            }
        }
        self.0.insert(path, module);
    }
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |name: &dyn ToString| [prefix, &[name.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(step) => return self.add_use(&with(&step.ident), &step.tree),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree)),
            UseTree::Glob(_) => return self.paths.push(with(&"*")),
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix[prefix.len() - 1].clone(), prefix.to_vec()),
            UseTree::Name(leaf) => (leaf.ident.to_string(), with(&leaf.ident)),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), with(&leaf.ident)),
        };
        self.paths.push(path.clone());
        self.aliases.insert(name, path);
    }

    /// A macro's arguments have no syntax tree, so every `a::b` among them counts.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let (mut paths, mut colons) = (Vec::<Path>::new(), 0);
        for token in tokens {
            match (&token, paths.last_mut()) {
                (TokenTree::Ident(name), Some(path)) if colons == 2 => path.push(name.to_string()),
                (TokenTree::Ident(name), _) => paths.push(vec![name.to_string()]),
                (TokenTree::Group(group), _) => self.add_tokens(group.stream()),
                _ => {}
            }
            colons = if matches!(token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        }
        self.paths.extend(paths.into_iter().filter(|path| path.len() > 1));
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(ItemMod { attrs, .. })
            | Item::Use(syn::ItemUse { attrs, .. })
            | Item::Fn(syn::ItemFn { attrs, .. })
            | Item::Impl(syn::ItemImpl { attrs, .. })
                if attrs.iter().any(is_cfg_test) => {}
            Item::Mod(child) => self.children.push(child.clone()),
            Item::Use(item) => self.add_use(&[], &item.tree),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
}
