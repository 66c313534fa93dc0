//! Where Ansible looks for roles, collections, playbooks and files, in its own order. It takes whole names, and
//! never knows a template or a task.

use std::path::{Path, PathBuf};

use crate::{
    Name,
    config::Config,
    db::{Db, File},
    fs::{self, Kind},
    path::{self, is_named, is_within},
    playbook::RoleLocation,
};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    /// The folder of the playbook that holds the current play.
    pub playbook_dir: PathBuf,
    pub cwd: PathBuf,
    pub roles_paths: Vec<PathBuf>,
    /// `collections` beside the playbook of the command line, and then the configured paths.
    pub collections_paths: Vec<PathBuf>,
}

impl Search {
    /// For a playbook that the command line names.
    pub fn new(config: &Config, cwd: &Path, playbook_dir: &Path) -> Search {
        Search {
            playbook_dir: playbook_dir.to_path_buf(),
            cwd: cwd.to_path_buf(),
            roles_paths: config.roles_paths.clone(),
            collections_paths: [&[playbook_dir.join("collections")], &config.collections_paths[..]].concat(),
        }
    }

    /// For an imported playbook, which has roles and files of its own but no collections.
    pub fn with_playbook_dir(&self, playbook_dir: &Path) -> Search {
        Search { playbook_dir: playbook_dir.to_path_buf(), ..self.clone() }
    }
}

/// Finds a role. `collections` is the keyword's list, led by the collection of the role that asks;
/// `beside` is the path of that role.
pub fn role(
    db: &dyn Db,
    search: &Search,
    name: &str,
    collections: &[Name],
    beside: Option<&Path>,
) -> Option<RoleLocation> {
    if name.is_empty() {
        return None;
    }
    let at = |path: PathBuf, name: &str, collection| {
        let found = fs::kind(db, &path) == Kind::Dir;
        found.then(|| RoleLocation {
            name: Name::from(name),
            path: fs::canonical(db, &path).as_str().into(),
            collection,
        })
    };
    let in_collection = |collection: &str, resource: &str| {
        let path = self::collection(db, search, collection)?.join("roles").join(resource.replace('.', "/"));
        at(path, resource.rsplit('.').next()?, Some(Name::from(collection)))
    };
    let from_collections = || match qualified(name) {
        Some((collection, resource)) => in_collection(collection, resource),
        None if name.contains('/') => None,
        None => (installed_collection_at(&search.playbook_dir).iter().chain(collections))
            .find_map(|collection| in_collection(collection, name)),
    };
    // Ansible normalises the path first, so `..` may lead out of a folder that is not there.
    let in_folder = |folder: &PathBuf| {
        let path = folder.join(name);
        at(if fs::exists(db, folder) { path } else { fs::normalize(&path) }, name, None)
    };
    let from_folders = || role_folders(search, beside).iter().find_map(in_folder);
    let as_path = || at(join(&search.cwd, name), name.rsplit('/').next()?, None);
    // Once a checkout is installed, its playbooks find its roles by their short names.
    let from_checkout = || in_collection(&checkout(db, &search.playbook_dir)?.0, name);
    from_collections().or_else(from_folders).or_else(as_path).or_else(from_checkout)
}

/// The folders in which a role is sought by its name, in order.
pub fn role_folders(search: &Search, beside: Option<&Path>) -> Vec<PathBuf> {
    let configured = search.roles_paths.iter().map(PathBuf::as_path);
    let others = configured.chain(beside.and_then(Path::parent)).chain([&*search.playbook_dir]);
    std::iter::once(search.playbook_dir.join("roles")).chain(others.map(Path::to_owned)).collect()
}

/// The folder of the collection `namespace.name`: an installed one, or else the checkout that we are in.
pub fn collection(db: &dyn Db, search: &Search, name: &str) -> Option<PathBuf> {
    let (namespace, short) = name.split_once('.')?;
    let installed = search.collections_paths.iter().map(|path| {
        let root = if path.ends_with(COLLECTIONS) { path.clone() } else { path.join(COLLECTIONS) };
        root.join(namespace).join(short)
    });
    let around = search.playbook_dir.ancestors().filter(|folder| is_collections_root(folder));
    let mut folders = installed.chain(around.map(|root| root.join(namespace).join(short)));
    folders.find(|path| fs::kind(db, path) == Kind::Dir).or_else(|| {
        let mut checkouts = [&search.playbook_dir, &search.cwd].into_iter().filter_map(|folder| checkout(db, folder));
        checkouts.find(|(found, _)| *found == name).map(|(_, path)| path.to_path_buf())
    })
}

/// Finds a playbook by its path from `base`, or by its name in a collection. Also gives the collection that holds it.
pub fn playbook(db: &dyn Db, search: &Search, base: &Path, name: &str) -> Option<(PathBuf, Option<Name>)> {
    let in_collection = || {
        let (stem, extension) = [".yml", ".yaml"].iter().find_map(|end| Some((name.strip_suffix(end)?, *end))).unzip();
        let (collection, resource) = qualified(stem.unwrap_or(name))?;
        let folder = self::collection(db, search, collection)?.join("playbooks");
        let extensions = extension.map_or(vec!["", ".yml", ".yaml"], |extension| vec![extension]);
        let paths = extensions.into_iter().map(|extension| folder.join(resource.replace('.', "/") + extension));
        Some((first_file(db, paths)?, Some(Name::from(collection))))
    };
    in_collection().or_else(|| {
        let path = first_file(db, [base.join(name)])?;
        let collection = installed_collection_at(path.parent()?);
        Some((path, collection))
    })
}

/// Finds the file of an `include_tasks` (`dynamic`) or an `import_tasks`.
/// `includers` are the file that holds the task and those that included it, innermost first.
pub fn task_file(
    db: &dyn Db,
    search: &Search,
    name: &str,
    role: Option<&Path>,
    includers: &[&Path],
    dynamic: bool,
) -> Option<PathBuf> {
    let name = name.trim();
    if is_absolute(name) {
        return first_file(db, [join(&search.cwd, name)]);
    }
    // Ansible tries the folder that the innermost include names, and then prefixes those of the outer ones in turn.
    let here = includers.first().and_then(|file| file.parent());
    let outer = includers.iter().skip(1).filter_map(|file| here?.strip_prefix(file.parent()?).ok());
    let mut folders = outer.chain(here);
    let Some(role) = role else {
        let found = folders.find_map(|folder| relative(db, search, &search.playbook_dir, folder, name, false));
        return found.or_else(|| first_file(db, [search.playbook_dir.join(name)]));
    };
    let handlers = path::join(role, "handlers");
    let is_handler = includers.iter().any(|file| is_within(file, &handlers));
    let subdir = Path::new(if is_handler { "handlers" } else { "tasks" });
    let from_role = || relative(db, search, role, subdir, name, dynamic);
    let mut from_includers =
        || folders.find_map(|folder| relative(db, search, &role.join(subdir).join(folder), subdir, name, dynamic));
    if dynamic { from_role().or_else(from_includers) } else { from_includers().or_else(from_role) }
}

/// Finds a module's or a lookup's file, as `path_dwim_relative_stack` does. `search_path` is `ansible_search_path`.
pub fn needle(db: &dyn Db, search_path: &[PathBuf], playbook_dir: &Path, subdir: &str, name: &str) -> Option<PathBuf> {
    if is_absolute(name) {
        return Some(fs::normalize(&join(playbook_dir, name))).filter(|path| fs::exists(db, path));
    }
    let mut paths = needle_dirs(search_path, playbook_dir, subdir).into_iter().map(|folder| path::join(&folder, name));
    let found = paths.find(|path| fs::exists(db, path))?;
    // `..` after a link is the kernel's to resolve.
    Some(if name.contains("..") { fs::canonical(db, &found).as_str().into() } else { fs::normalize(&found) })
}

/// The folders that [`needle`] tries, in order.
pub fn needle_dirs(search_path: &[PathBuf], playbook_dir: &Path, subdir: &str) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    let mut add = |folder: PathBuf| {
        if !folders.iter().any(|known: &PathBuf| known.as_os_str() == folder.as_os_str()) {
            folders.push(folder);
        }
    };
    for path in search_path.iter().map(PathBuf::as_path).chain([playbook_dir]) {
        if let Some(tasks) = path.parent().filter(|parent| is_named(parent, "tasks"))
            && let Some(role) =
                tasks.parent().filter(|&role| role != playbook_dir && search_path.iter().any(|path| path == role))
        {
            add(role.join(subdir));
            add(tasks.to_path_buf());
        }
        add(path::join(path, subdir));
        add(path.to_path_buf());
    }
    folders
}

/// Splits `namespace.name.resource` into the collection and the resource.
pub(crate) fn qualified(name: &str) -> Option<(&str, &str)> {
    let (second_dot, _) = name.match_indices('.').nth(1)?;
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    name.split('.').all(is_word).then(|| (&name[..second_dot], &name[second_dot + 1..]))
}

/// The collection whose `galaxy.yml` is in or above `folder`, with its path.
pub(crate) fn checkout<'a>(db: &dyn Db, folder: &'a Path) -> Option<(Name, &'a Path)> {
    let root = folder.ancestors().find(|folder| fs::kind(db, &folder.join("galaxy.yml")) == Kind::File)?;
    Some((collection_name(db, fs::file(db, &root.join("galaxy.yml")))?, root))
}

const COLLECTIONS: &str = "ansible_collections";

#[salsa::tracked(returns(copy))]
fn collection_name(db: &dyn Db, galaxy: File) -> Option<Name> {
    #[derive(serde::Deserialize)]
    struct Galaxy {
        namespace: String,
        name: String,
    }
    let Galaxy { namespace, name } = serde_yaml::from_str(galaxy.text(db)).ok()?;
    Some(Name::from(&format!("{namespace}.{name}")))
}

fn is_collections_root(folder: &Path) -> bool {
    is_named(folder, COLLECTIONS)
}

/// The collection that a folder is in, going by a path such as `ansible_collections/namespace/name/playbooks`.
fn installed_collection_at(folder: &Path) -> Option<Name> {
    if !folder.to_str()?.contains(COLLECTIONS) {
        return None;
    }
    let mut below = folder.strip_prefix(folder.ancestors().find(|folder| is_collections_root(folder))?).ok()?.iter();
    Some(Name::from(&format!("{}.{}", below.next()?.display(), below.next()?.display())))
}

/// Ansible's `path_dwim_relative`.
fn relative(db: &dyn Db, search: &Search, path: &Path, subdir: &Path, name: &str, in_role: bool) -> Option<PathBuf> {
    first_file(db, [path::join(&path::join(path, subdir), name)]).or_else(|| {
        let in_role = in_role || is_role(db, path);
        let base = if in_role && path.ends_with("tasks") { path.parent().unwrap_or(path) } else { path };
        let folders = [
            Some(base.join(subdir)),
            in_role.then(|| base.join("tasks")),
            Some(search.cwd.join(subdir)),
            Some(base.to_path_buf()),
            Some(search.playbook_dir.join(subdir)),
            Some(search.playbook_dir.clone()),
        ];
        first_file(db, folders.into_iter().flatten().map(|folder| folder.join(name)))
    })
}

/// Whether `path` is a role's folder, or one of the folders in it.
fn is_role(db: &dyn Db, path: &Path) -> bool {
    let has_main =
        |folder: PathBuf| fs::names(db, &folder).any(|name| matches!(name, "main.yml" | "main.yaml" | "main"));
    path.ancestors().take(2).any(|role| has_main(role.join("tasks")) || has_main(role.join("meta")))
}

fn first_file(db: &dyn Db, paths: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    paths
        .into_iter()
        .map(|path| fs::normalize(&path))
        .find(|path| matches!(fs::kind(db, path), Kind::File | Kind::Other))
}

fn is_absolute(name: &str) -> bool {
    name.starts_with('/') || name.starts_with("~/")
}

/// Joins, with `~/` standing for the home folder.
fn join(base: &Path, name: &str) -> PathBuf {
    let in_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    in_home.unwrap_or_else(|| base.join(name))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{db::Database, testing::project};

    fn search(playbook_dir: &str) -> Search {
        let config = Config { roles_paths: vec!["/p/vendor".into()], ..Config::default() };
        Search::new(&config, Path::new("/p"), Path::new(playbook_dir))
    }

    /// Checks that each of `files` is found if it and those after it exist.
    fn assert_order(files: &[&str], find: impl Fn(&Database) -> Option<PathBuf>) {
        for first in 0..files.len() {
            let db = project(&files[first..].iter().map(|&file| (file, "")).collect::<Vec<_>>());
            assert_eq!(find(&db), Some(Path::new("/p").join(files[first])));
        }
    }

    #[test]
    fn roles() {
        let files = [
            "plays/collections/ansible_collections/acme/infra/roles/web/x",
            "plays/roles/web/x",
            "vendor/web/x",
            "shared/web/x",
            "plays/web/x",
            "web/x",
        ];
        let beside = Some(Path::new("/p/shared/parent"));
        assert_order(&files, |db| {
            Some(role(db, &search("/p/plays"), "web", &["acme.infra".into()], beside)?.path.join("x"))
        });
    }

    #[test]
    fn a_checkout_is_a_collection() {
        let db = project(&[
            ("galaxy.yml", "{namespace: acme, name: infra}"),
            ("roles/web/x", ""),
            ("playbooks/site.yml", ""),
        ]);
        let search = search("/p/playbooks");
        let found = role(&db, &search, "acme.infra.web", &[], None).unwrap();
        assert_eq!((&*found.name, found.collection), ("web", Some("acme.infra".into())));
        assert_eq!(role(&db, &search, "other.infra.web", &[], None), None);
        assert_eq!(
            playbook(&db, &search, Path::new("/p"), "acme.infra.site").unwrap().0,
            Path::new("/p/playbooks/site.yml")
        );
    }

    #[test]
    fn task_files() {
        let includers = [Path::new("/p/web/tasks/sub/a.yml"), Path::new("/p/web/tasks/main.yml")];
        let find = |db: &Database, dynamic| {
            task_file(db, &search("/p"), "x.yml", Some(Path::new("/p/web")), &includers, dynamic)
        };
        assert_order(&["web/tasks/x.yml", "web/x.yml", "x.yml", "web/tasks/sub/x.yml"], |db| find(db, true));
        assert_order(&["web/tasks/sub/x.yml", "web/tasks/x.yml"], |db| find(db, false));
        let includers = [Path::new("/p/sub/a.yml"), Path::new("/p/site.yml")];
        assert_order(&["sub/x.yml", "x.yml"], |db| task_file(db, &search("/p"), "x.yml", None, &includers, true));
    }

    #[test]
    fn needles() {
        let files = ["web/templates/x", "web/x", "web/tasks/templates/x", "web/tasks/x", "templates/x", "x"];
        assert_order(&files, |db| {
            needle(db, &["/p/web".into(), "/p/web/tasks".into()], Path::new("/p"), "templates", "x")
        });
    }
}
