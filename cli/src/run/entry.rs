//! What to analyze when the command line names no playbook.

use std::path::{Path, PathBuf};

use crate::{problems::refusal, sources::is_yaml_list};
use playproof_graph::{
    Problem,
    db::Database,
    fs::{self, Kind},
    load,
    playbook::Entry,
};

/// The targets that `dir` evidently stands for, relative to it. Each is a run of its own.
pub fn evident(db: &Database, dir: &Path, has_inventory: bool) -> Result<Vec<PathBuf>, Problem> {
    let playbooks = playbooks(db, dir);
    let at_top = playbooks.iter().any(|path| !path.starts_with("playbooks"));
    if !at_top && is_role(db, dir) {
        return Ok(vec![".".into()]);
    }
    let is_collection = fs::kind(db, &dir.join("galaxy.yml")) == Kind::File;
    if playbooks.is_empty() || (is_collection && !at_top && !has_inventory) {
        let targets = [roles(db, dir), playbooks].concat();
        let help = Some("name one, or let `playproof check` look in the folders below".to_owned());
        let nothing = Problem { help, ..refusal("there is no playbook or role in this folder") };
        return if targets.is_empty() { Err(nothing) } else { Ok(targets) };
    }
    let site = playbooks.iter().find(|path| path.file_stem().is_some_and(|stem| stem == "site"));
    match (&playbooks[..], site) {
        ([only], _) | (_, Some(only)) => Ok(vec![only.clone()]),
        _ => {
            let names: Vec<_> = playbooks.iter().map(|path| path.display().to_string()).collect();
            let help = Some("name one, or check them all with `playproof check`".to_owned());
            Err(Problem { help, ..refusal(format!("several playbooks could be meant: {}", names.join(", "))) })
        }
    }
}

/// The playbooks in `dir`, or failing that in its `playbooks`, that none of the others builds on. Relative to `dir`.
pub fn playbooks(db: &Database, dir: &Path) -> Vec<PathBuf> {
    let mut found = playbooks_in(db, dir);
    if found.is_empty() {
        found = playbooks_in(db, &dir.join("playbooks"));
    }
    let mut imported = Vec::new();
    for path in &found {
        let playbook = load::playbook(db, path);
        // A file that is one import is another name for it, and does not make it a part of something larger.
        for entry in playbook.entries.iter().filter(|_| playbook.entries.len() > 1) {
            if let Entry::Import { file, .. } = entry {
                imported.extend(file.as_written().map(|name| fs::normalize(&path.with_file_name("").join(name))));
            }
        }
    }
    found.retain(|path| !imported.contains(path));
    relative_to(dir, found)
}

/// The folders in `dir/roles` that are roles, relative to `dir`.
pub fn roles(db: &Database, dir: &Path) -> Vec<PathBuf> {
    relative_to(dir, fs::list(db, &dir.join("roles")).iter().filter(|path| is_role(db, path)).cloned().collect())
}

pub fn is_role(db: &Database, dir: &Path) -> bool {
    let files = ["meta/main.yml", "meta/main.yaml"];
    fs::kind(db, &dir.join("tasks")) == Kind::Dir
        || files.iter().any(|file| fs::kind(db, &dir.join(file)) == Kind::File)
}

fn playbooks_in(db: &Database, dir: &Path) -> Vec<PathBuf> {
    let is_playbook = |path: &&PathBuf| {
        let is_site = || path.file_stem().is_some_and(|stem| stem == "site") && fs::kind(db, path) == Kind::File;
        path.extension().is_some_and(|extension| extension == "yml" || extension == "yaml")
            && (is_site() || fs::text(db, path).is_ok_and(|text| is_meant_as_playbook(&text)))
    };
    fs::list(db, dir).iter().filter(is_playbook).cloned().collect()
}

/// Judged by the text, so that a playbook with a mistake in it is still found, and the mistake reported.
pub fn is_meant_as_playbook(text: &str) -> bool {
    const OF_PLAYS: [&str; 3] = ["hosts", "import_playbook", "ansible.builtin.import_playbook"];
    const SECTIONS: [&str; 5] = ["roles", "tasks", "pre_tasks", "post_tasks", "gather_facts"];
    let is_conflict_marker =
        |line: &str| ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|it| line.starts_with(it));
    let is_code =
        |line: &&str| !is_conflict_marker(line) && !line.trim().is_empty() && !line.trim().starts_with(['#', '%']);
    let lines: Vec<&str> = text.lines().filter(is_code).filter(|line| !line.starts_with("---")).collect();
    // Each key with its column. The outermost are those of the plays.
    let keys = lines.iter().filter_map(|line| {
        let rest = line.trim_start_matches([' ', '\t', '-', '{']);
        Some((line.len() - rest.len(), rest.split_once(':')?.0.trim_end()))
    });
    let outermost = keys.clone().next().map_or(0, |(column, _)| column);
    let has = |names: &[&str]| keys.clone().any(|(column, key)| column <= outermost && names.contains(&key));
    if lines.first().is_some_and(|line| is_yaml_list(line)) {
        has(&OF_PLAYS) || has(&SECTIONS)
    } else {
        // A play that lacks its dash. An inventory has `hosts` too, and `requirements.yml` has `roles`.
        has(&OF_PLAYS) && has(&SECTIONS)
    }
}

fn relative_to(dir: &Path, paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.iter().filter_map(|path| path.strip_prefix(dir).ok()).map(Path::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLAY: &str = "---\n- name: A play\n  hosts: all\n";

    fn targets(files: &[(&str, &str)]) -> Result<String, String> {
        let db = Database::in_memory(files.iter().map(|(name, text)| (Path::new("/p").join(name), text.to_string())));
        let found = evident(&db, Path::new("/p"), false).map_err(|problem| problem.message)?;
        Ok(found.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn finds_the_evident_playbook() {
        assert_eq!(targets(&[("up.yml", PLAY), ("inventory.yml", "all:\n  hosts:\n")]).unwrap(), "up.yml");
        assert_eq!(targets(&[("playbooks/a.yml", PLAY), ("playbooks/site.yml", PLAY)]).unwrap(), "playbooks/site.yml");
        let all = "- import_playbook: a.yml\n- import_playbook: b.yml\n";
        assert_eq!(targets(&[("a.yml", PLAY), ("b.yml", PLAY), ("all.yml", all)]).unwrap(), "all.yml");
    }

    #[test]
    fn a_broken_playbook_is_not_passed_over_for_the_roles() {
        let beside_roles = |name, text| targets(&[(name, text), ("roles/a/tasks/main.yml", "")]).unwrap();
        for text in [
            "<<<<<<< HEAD\n- hosts: a\n=======\n- hosts: b\n>>>>>>> other\n  roles: [a]\n",
            "- host: all\n  roles: [a]\n",
            "-\n  Hosts: all\n  tasks:\n    - ping:\n",
            "hosts: all\nroles: [a]\n",
            "- {hosts : all}\n",
        ] {
            assert_eq!(beside_roles("up.yml", text), "up.yml", "{text}");
        }
        assert_eq!(beside_roles("site.yml", "\0"), "site.yml");
        for text in ["roles:\n  - src: a\n", "- job:\n    roles: [a]\n", "- add_host:\n    hosts: a\n", "hosts: [a]\n"]
        {
            assert_eq!(beside_roles("other.yml", text), "roles/a", "{text}");
        }
    }

    #[test]
    fn lists_the_candidates() {
        let message = targets(&[("a.yml", PLAY), ("b.yaml", PLAY)]).unwrap_err();
        assert_eq!(message, "several playbooks could be meant: a.yml, b.yaml");
    }

    #[test]
    fn roles_and_collections_are_targets() {
        assert_eq!(targets(&[("tasks/main.yml", "")]).unwrap(), ".");
        let collection = [("galaxy.yml", ""), ("roles/a/tasks/main.yml", ""), ("playbooks/p.yml", PLAY)];
        assert_eq!(targets(&collection).unwrap(), "roles/a playbooks/p.yml");
    }
}
