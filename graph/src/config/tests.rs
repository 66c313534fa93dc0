use std::path::{Path, PathBuf};

use super::*;
use crate::{Version, db::Database, fs, lazy::LazyKind};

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

#[test]
fn a_setting_counts_only_in_the_versions_that_have_it() {
    let (db, _) = load(&[("/project/ansible.cfg", "[defaults]\ngather_subset = min\ncollections_paths = old")], &[]);
    let seen = |minor| {
        let config = Config::of_version(&db, Path::new("/project"), &Default::default(), Version(2, minor));
        (config.gather_subset.is_some(), config.collections_paths == [Path::new("/project/old")])
    };
    assert_eq!([17, 18, 19].map(seen), [(true, true), (false, true), (false, false)]);
}

#[test]
fn every_setting_in_the_table_is_read() {
    let default = load(&[("/project/ansible.cfg", "")], &[]).1;
    for row in table::rows(None) {
        let has_effect = |value: &str| match row.spellings().next().unwrap() {
            table::Spelling::Variable(name) => load(&[("/project/ansible.cfg", "")], &[(name, value)]).1 != default,
            table::Spelling::Key { section, key } => {
                load(&[("/project/ansible.cfg", &format!("[{section}]\n{key} = {value}"))], &[]).1 != default
            }
        };
        // Without a version, a value is harmless if it is so in any.
        let is_harmless_somewhere = row.harmless().any(|value| value == "*") || row.name == "CONDITIONAL_BARE_VARS";
        assert!(
            is_harmless_somewhere || ["1", "0", "smart", "merge", "always"].into_iter().any(has_effect),
            "{}",
            row.name
        );
    }
}

#[test]
fn an_unsupported_setting_is_listed_unless_its_value_is_harmless() {
    let text = "[defaults]\nfacts_modules = smart, ping\nallow_unsafe_lookups = No\nforks = 9\nnull_representation = x";
    let (db, _) = load(&[("/project/ansible.cfg", text)], &[]);
    let env = [("ANSIBLE_DUPLICATE_YAML_DICT_KEY".into(), "error".into())].into();
    let listed = |minor| {
        let config = Config::of_version(&db, Path::new("/project"), &env, Version(2, minor));
        Vec::from_iter(config.unsupported.iter().map(|it| (it.written, fs::position(&db, it.span).0, it.affects)))
    };
    let (facts, keys) =
        (("facts_modules", 2, Affects::Facts), ("ANSIBLE_DUPLICATE_YAML_DICT_KEY", 1, Affects::Refusals));
    assert_eq!(listed(21), [facts, keys]);
    assert_eq!(listed(16), [("null_representation", 5, Affects::AnyRead), facts, keys]);
}

#[test]
fn ansible_managed_is_formatted_and_then_a_template() {
    let (db, config) = load(&[("/project/ansible.cfg", "[defaults]\nansible_managed = {file} of {{{{ team }}}}")], &[]);
    let LazyKind::Template(snippet) = config.managed().unwrap().kind else { panic!() };
    let [(name, span)] = crate::jinja::walk::reads(snippet.template())[..] else { panic!() };
    assert_eq!((name.as_str(), &*fs::snippet(&db, span)), ("team", "team"));
}

fn load(files: &[(&str, &str)], env: &[(&str, &str)]) -> (Database, Config) {
    let db = Database::in_memory(files.iter().map(|&(path, text)| (path.into(), text.into())));
    let env = env.iter().chain(&[("HOME", "/home/me")]).map(|&(name, value)| (name.into(), value.into())).collect();
    let config = Config::load(&db, Path::new("/project"), &env);
    (db, config)
}
