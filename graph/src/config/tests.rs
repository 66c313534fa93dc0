use std::path::{Path, PathBuf};

use super::*;
use crate::{db::Database, fs};

#[test]
fn the_first_file_found_is_the_only_one_read() {
    let files = [
        ("/elsewhere/ansible.cfg", "[defaults]\nremote_user = named"),
        ("/project/ansible.cfg", "[defaults]\nremote_user = project"),
        ("/home/me/.ansible.cfg", "[defaults]\nremote_user = home\ngathering = smart"),
    ];
    let user = |files, env| load(files, env).1.remote_user;
    assert_eq!(user(&files, &[("ANSIBLE_CONFIG", "../elsewhere")]).as_deref(), Some("named"));
    assert_eq!(user(&files, &[("ANSIBLE_CONFIG", "missing.cfg")]).as_deref(), Some("project"));
    assert_eq!(user(&files[2..], &[]).as_deref(), Some("home"));
    assert_eq!(user(&files, &[("ANSIBLE_REMOTE_USER", "env")]).as_deref(), Some("env"));
    assert_eq!(load(&files, &[]).1.gathering, Gathering::Implicit);
}

#[test]
fn paths_are_relative_to_where_they_are_set() {
    let text = "[defaults]\nroles_path = roles:~/r:$TOP/r:${TOP}x:$UNSET\ninventory = a, ../b\nlibrary = ignored";
    let env = [("ANSIBLE_CONFIG", "/etc/a/my.cfg"), ("TOP", "/top"), ("ANSIBLE_LIBRARY", "./modules")];
    let (_, config) = load(&[("/etc/a/my.cfg", text)], &env);
    assert_eq!(
        config.roles_paths,
        ["/etc/a/roles", "/home/me/r", "/top/r", "/topx", "/etc/a/$UNSET"].map(PathBuf::from)
    );
    assert_eq!(config.inventory, ["/etc/a/a", "/etc/b"]);
    assert_eq!(config.module_paths, [Path::new("/project/modules")]);
    assert_eq!(config.collections_paths[0], Path::new("/home/me/.ansible/collections"));
}

#[test]
fn values_are_read_as_configparser_reads_them() {
    let text = "# note\r\n[defaults] ; note\r\nFact_Caching: jsonfile ; note\r\nhash_behaviour='merge'\r\n\
                remote_user = a;b # c\r\ninject_facts_as_vars = No\r\nvault_identity_list = a@prompt, b@pw\r\n\
                [tags]\r\nskip = a,\r\n  'b'\r\n";
    let (db, config) = load(&[("/project/ansible.cfg", text)], &[]);
    assert_eq!(config.problems, []);
    assert_eq!(fs::snippet(&db, config.persistent_fact_cache.unwrap()), "Fact_Caching: jsonfile");
    assert!(config.merge_hashes && !config.inject_facts_as_vars);
    assert_eq!(config.remote_user.as_deref(), Some("a;b # c"));
    assert_eq!(config.vault_password_files, [Path::new("/project/pw")]);
    assert_eq!(config.tags_skip, ["a", "b"]);
}

#[test]
fn what_configparser_refuses_is_located() {
    let (db, config) = load(&[("/project/ansible.cfg", "a = 1\n[defaults]\nb = 1\nb = 2\nstray\n[defaults]\n")], &[]);
    let lines: Vec<_> = config.problems.iter().map(|problem| fs::position(&db, problem.span).0).collect();
    assert_eq!(lines, [1, 4, 5, 6]);
}

fn load(files: &[(&str, &str)], env: &[(&str, &str)]) -> (Database, Config) {
    let db = Database::in_memory(files.iter().map(|&(path, text)| (path.into(), text.into())));
    let env = env.iter().chain(&[("HOME", "/home/me")]).map(|&(name, value)| (name.into(), value.into())).collect();
    let config = Config::load(&db, Path::new("/project"), &env);
    (db, config)
}
