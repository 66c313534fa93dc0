use std::path::Path;

use super::*;
use crate::{config::Config, load::Loader, search::Search, testing::project};

#[test]
fn an_unknown_name_reaches_the_files_and_roles_of_its_sort() {
    let db = project(&[
        ("site.yml", "- {hosts: all, roles: [web]}"),
        ("hook.yml", "- ping:"),
        ("settings.yml", "a: 1"),
        ("elsewhere/more.yml", "- ping:"),
        ("roles/web/tasks/main.yml", "- ping:"),
        ("roles/web/tasks/os/debian.yml", "- ping:"),
        ("roles/web/vars/debian.yml", "a: 1"),
        ("roles/db/tasks/main.yml", "- ping:"),
    ]);
    let place = Place {
        loader: Loader { db: &db, passwords: &[] },
        search: &Search::new(&Config::default(), Path::new("/p"), Path::new("/p")),
        roles: vec![Path::new("/p/roles/web")],
        collections: &[],
        includers: vec![Path::new("/p/roles/web/tasks/main.yml")],
    };
    let files = |sought, pattern| {
        Vec::from_iter(place.files(sought, &pattern).iter().map(|file| file.to_string_lossy().replace("/p/", "")))
    };
    assert_eq!(
        files(Sought::IncludedTasks, Pattern::unknown()),
        ["hook.yml", "roles/web/tasks/main.yml", "roles/web/tasks/os/debian.yml"]
    );
    assert_eq!(files(Sought::Vars, Pattern::unknown()), ["roles/web/vars/debian.yml", "settings.yml"]);
    let in_os = Pattern::from_parts([Some("os/"), None, Some(".yml")]);
    assert_eq!(files(Sought::IncludedTasks, in_os), ["roles/web/tasks/os/debian.yml"]);
    assert_eq!(files(Sought::IncludedTasks, Pattern::from_parts([Some("hook.yml")])), ["hook.yml"]);

    let roles = |pattern| Vec::from_iter(place.roles(&pattern).iter().map(|role| role.name));
    assert_eq!(roles(Pattern::unknown()), ["db", "web"]);
    assert_eq!(roles(Pattern::from_parts([Some("d"), None])), ["db"]);
}
