use std::path::Path;

use super::*;
use crate::{
    Data, Unread, Version,
    config::Config,
    db::Database,
    fs,
    jinja::walk,
    lazy::{Lazy, LazyKind},
};

const SITE: &str = "\
lone
db1
[prod:children]
db
web
[web]
web[1:3]
[db]
db[1:2]
[canary]
web3
db2
";

#[test]
fn ranges_and_ports_expand() {
    let text = "a[08:10]\nb[1:5:2]-[x:y].lan:2222\n[2001:db8::1]:22\n2001:db8::2\nc[:1]\nd[3:1]\nb1-x.lan:1";
    let (_, inventory) = load(&[("hosts", text)], &["hosts"]);
    assert_eq!(
        selected(&inventory, "all"),
        "a08 a09 a10 b1-x.lan b1-y.lan b3-x.lan b3-y.lan b5-x.lan b5-y.lan 2001:db8::1 2001:db8::2 c0 c1"
    );
    assert_eq!(constant(&inventory, "b1-x.lan", "ansible_port"), Data::Int(2222));
    assert_eq!(constant(&inventory, "2001:db8::1", "ansible_port"), Data::Int(22));
    assert_eq!(selected(&inventory, "2001:db8::2"), "2001:db8::2");
}

#[test]
fn ini_values_are_shell_words_and_then_python_literals() {
    let text = r#"h a=1 b="2" c="'3'" d=true e=True f="[1, 'x']" g=x\ y i="\"\q" j= k=0644 l=m#comment n=o"#;
    let (_, inventory) = load(&[("hosts", text)], &["hosts"]);
    let values: Vec<_> =
        inventory.hosts[0].vars.entries.values().filter_map(|var| var.value.as_const().cloned()).collect();
    let list = Data::list([1.into(), "x".into()]);
    let expected: [Data; 11] = [
        1.into(),
        2.into(),
        "3".into(),
        "true".into(),
        true.into(),
        list,
        "x y".into(),
        "\"\\q".into(),
        "".into(),
        "0644".into(),
        "m".into(),
    ];
    assert_eq!(values, expected);
}

#[test]
fn templates_in_ini_values_have_spans() {
    let text = "é a=\"x {{ one }}\"' {{ two }}' b={{three}}\r\n[all:vars]\r\n c = {{ four }}\r\nd='{{ five }}'\r\ne=[1, {'k': \"{{ six }}\"}]";
    let (db, inventory) = load(&[("hosts", text)], &["hosts"]);
    let mut values: Vec<&Lazy> = Vec::new();
    for (name, var) in inventory.hosts[0].vars.entries.iter().chain(&inventory.groups[ALL].vars.entries) {
        assert_eq!(fs::snippet(&db, var.span), name.as_str());
        values.push(&var.value);
    }
    let mut found = Vec::new();
    while let Some(value) = values.pop() {
        match &value.kind {
            LazyKind::Template(snippet) => found.extend(walk::reads(snippet.template())),
            LazyKind::List(items) => values.extend(items.iter()),
            LazyKind::Map(entries) => values.extend(entries.iter().map(|(_, value)| value)),
            _ => {}
        }
    }
    let written: Vec<_> = found.iter().map(|&(_, span)| fs::snippet(&db, span)).collect();
    assert_eq!(written, ["six", "five", "four", "three", "one", "two"]);
}

#[test]
fn patterns_select_in_ansibles_order() {
    let (_, inventory) = load(&[("hosts", SITE)], &["hosts"]);
    for (pattern, expected) in [
        ("all", "lone web3 db2 web1 web2 db1"),
        ("prod", "web1 web2 web3 db1 db2"),
        ("ungrouped", "lone"),
        ("!canary:db:web1", "db1 web1"),
        ("&canary, !db", "web3"),
        ("db web1", "db1 db2 web1"),
        ("web[0]:db[-1]", "web1 db2"),
        ("web[1:]", "web2 web3"),
        ("web[0:1]", "web1 web2"),
        ("web[7:9]", ""),
        ("*b[!2-9]:&*b?", "db1 web1"),
        (r"~(web|db)2", "web2 db2"),
        ("~eb", ""),
        ("127.0.0.1", "localhost"),
        ("l*", "lone"),
        ("missing", ""),
    ] {
        assert_eq!(selected(&inventory, pattern), expected, "{pattern}");
    }
    assert!(inventory.terms("web[3],~(,!").iter().all(|term| term.error.is_some()));
}

#[test]
fn a_limit_file_holds_a_term_on_each_line() {
    let (db, inventory) = load(&[("hosts", SITE), ("site.retry", "db2\r\n\r\nweb1\r\n")], &["hosts"]);
    let expand = |limit| expand_limit(&db, Path::new("/project"), limit);
    assert_eq!(selected(&inventory, &expand("@site.retry:lone").unwrap()), "db2 web1 lone");
    assert!(expand("@missing").unwrap_err().message.contains("@missing"));
}

#[test]
fn groups_rank_by_depth_then_priority_then_name() {
    let text = "all:\n  children:\n    z: {hosts: h}\n    b: {children: {deep: {hosts: h}}}\n    \
                a: {hosts: h, vars: {ansible_group_priority: 2}}\n    deep:";
    let (_, inventory) = load(&[("hosts.yml", text)], &["hosts.yml"]);
    let names: Vec<_> = inventory.ancestry(0).into_iter().map(|group| inventory.group_name(group).as_str()).collect();
    assert_eq!(names, ["all", "b", "z", "a", "deep"]);
}

#[test]
fn folders_skip_files_by_version_and_sources_add_up() {
    let files = [
        ("inv/b", "b x=1"),
        ("inv/a/c.json", r#"{"g": {"hosts": {"c": null, "b": {"y": 2}}}}"#),
        ("inv/d.ini", "d"),
        ("inv/e.bak", "e"),
        ("inv/group_vars/all", "f: 1"),
    ];
    let (db, inventory) = load(&files, &["inv", "z:22,127.0.0.1"]);
    assert_eq!(selected(&inventory, "all"), "d z 127.0.0.1 c b");
    assert_eq!(selected(&inventory, "localhost"), "127.0.0.1");
    assert_eq!((constant(&inventory, "b", "x"), constant(&inventory, "b", "y")), (1.into(), 2.into()));
    assert_eq!(inventory.dirs, [Path::new("/project/inv")]);
    let (loader, folder) = (Loader { db: &db, passwords: &[] }, inventory.dirs[0].join("group_vars"));
    assert_eq!(vars_in(loader, &Config::default(), &folder, "all").len(), 1);
    let older = Inventory::load(&db, Path::new("/project"), &["inv".into()], &Config::default(), Version(2, 18), &[]);
    assert_eq!(selected(&older, "all"), "c b");
}

#[test]
fn a_listing_is_read_and_its_values_are_secret() {
    let text = r#"{"_meta": {"hostvars": {"w": {"a": {"__ansible_unsafe": "{{ x }}"}, "b": {"__ansible_vault": "$ANSIBLE_VAULT;"}}}},
                   "all": {"children": ["ungrouped", "web", "empty"]}, "web": {"hosts": ["w", "v"]}}"#;
    let (_, inventory) = load(&[("list.json", text)], &["list.json"]);
    assert_eq!(selected(&inventory, "web"), "w v");
    assert!(inventory.group("empty").is_some() && inventory.group("_meta").is_none());
    assert_eq!(constant(&inventory, "w", "a"), "{{ x }}".into());
    let vault = &inventory.hosts[0].vars.entries[1];
    assert!(vault.secret && matches!(vault.value.kind, LazyKind::Vault(_)));
}

#[test]
fn plugins_other_than_constructed_are_left_unread() {
    let constructed = "plugin: constructed\ngroups: {is-big: cores > 8}\nkeyed_groups: [{key: zone, prefix: z}]";
    let files =
        [("inv/1", "a\nb"), ("inv/2.yml", constructed), ("inv/3.yml", "plugin: amazon.aws.aws_ec2"), ("inv/4", "c")];
    let (_, inventory) = load(&files, &["inv"]);
    let [constructed] = &inventory.constructed[..] else { panic!() };
    assert_eq!((constructed.hosts, constructed.groups[0].0.as_str()), (2, "is_big"));
    assert_eq!(&*constructed.keyed_groups[0].key.text, "zone");
    assert!(
        matches!(&inventory.unread[..], [(Unread::Dynamic, unread)] if unread.help.as_ref().unwrap().contains("ansible-inventory --list"))
    );
}

#[cfg(unix)]
#[test]
fn an_executable_file_is_a_script_only_if_it_could_run() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("script", "#!/bin/sh\necho"), ("static", "# hosts\nweb1")] {
        std::fs::write(folder.path().join(name), text).unwrap();
        std::fs::set_permissions(folder.path().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let sources = [".".to_owned()];
    let inventory =
        Inventory::load(&Database::new(), folder.path(), &sources, &Config::default(), Version::NEWEST_ANSIBLE, &[]);
    assert_eq!((selected(&inventory, "all").as_str(), inventory.unread[0].0), ("web1", Unread::Dynamic));
}

#[test]
fn mappings_merge_only_when_configured() {
    let (db, replaced) = load(&[("hosts", "[g]\nh x=\"{'a': 1}\"\nh x=\"{'b': 2}\"")], &["hosts"]);
    assert_eq!(constant(&replaced, "h", "x"), Data::dict([("b".into(), 2.into())]));
    let config = Config { merge_hashes: true, ..Config::default() };
    let merged = Inventory::load(&db, Path::new("/project"), &["hosts".into()], &config, Version::NEWEST_ANSIBLE, &[]);
    assert!(matches!(&merged.hosts[0].vars.entries[0].value.kind, LazyKind::Map(entries) if entries.len() == 2));
}

#[test]
fn a_broken_source_names_its_fault() {
    for (name, text, at, message) in [
        ("hosts", "[a:children]\nb", "b", "never declared"),
        ("hosts", "[a:vars]\nb=1", "[a:vars]", "never declared"),
        ("hosts", "[a:children]\nb\n[b:children]\na", "a", "contain itself"),
        ("hosts", "[my group]\nh", "[my group]", "without spaces"),
        ("hosts", "h x='1", "x='1", "never closed"),
        ("hosts", "h x = 1", "x", "key=value"),
        ("hosts", "h[01:100]", "h[01:100]", "equal length"),
        ("hosts", "h[0:99999999999]", "h[0:99999999999]", "more than 200000"),
        ("hosts", "h[0:9999][0:9999]", "h[0:9999][0:9999]", "more than 200000"),
        ("hosts", "h x='a: b'", "h x='a: b'", "finds no group"),
        ("hosts.ini", "all:\n  hosts:", "all:", "not a host's name"),
        ("hosts.yml", "all:\n  hosts: [a]", "[a]", "must be a mapping"),
        ("hosts.yml", "all:\n  hosts: {1: }", "1", "must be a string"),
    ] {
        let (db, inventory) = load(&[(name, text)], &[name]);
        let [(Unread::Malformed, problem)] = &inventory.unread[..] else { panic!("{text}: {:?}", inventory.unread) };
        assert!(problem.message.contains(message), "{text}: {}", problem.message);
        assert_eq!(fs::snippet(&db, problem.span), at);
    }
}

#[test]
fn what_is_not_read_is_told_apart_by_type() {
    for (name, text, cause) in [
        ("other", "", Unread::Missing),
        ("hosts", "a\0", Unread::Unreadable),
        ("hosts", "{", Unread::Malformed),
        ("hosts", "{\"_meta\": {\"hostvars\": {\"a\": {\"password\": \"hunter2", Unread::Malformed),
        ("hosts", "\u{feff}[web]\nweb1", Unread::Malformed),
        ("hosts", "[a:children]\npassword=hunter2", Unread::Malformed),
        ("hosts", "[a:hunter2]", Unread::Malformed),
        ("hosts", "{\"_meta\": {\"hostvars\": {}, \"playproof_snapshot\": 2}}", Unread::NewerSnapshot),
        ("hosts", "$ANSIBLE_VAULT;1.1;AES256\n3132", Unread::DamagedVault),
        ("hosts", "plugin: amazon.aws.aws_ec2", Unread::Dynamic),
    ] {
        let (_, inventory) = load(&[(name, text)], &["hosts"]);
        let [(unread, problem)] = &inventory.unread[..] else { panic!("{text}: {:?}", inventory.unread) };
        assert_eq!(*unread, cause, "{text}");
        assert!(!format!("{problem:?}").contains("hunter2"), "{problem:?}");
    }
}

#[test]
fn an_inventory_may_be_larger_than_other_files() {
    let text = format!("{{\"_meta\": {{\"hostvars\": {{}}}},{}\"web\": [\"web1\"]}}", " ".repeat(fs::MAX_FILE_BYTES));
    assert_eq!(selected(&load(&[("hosts.json", &text)], &["hosts.json"]).1, "web"), "web1");
}

#[test]
fn only_enabled_plugins_read_sources() {
    use crate::config::InventoryPlugin::*;
    let (db, _) = load(&[("hosts", "web1")], &[]);
    let with = |inventory_plugins, source: &str| {
        let config = Config { inventory_plugins, ..Config::default() };
        let inventory =
            Inventory::load(&db, Path::new("/project"), &[source.into()], &config, Version::NEWEST_ANSIBLE, &[]);
        (selected(&inventory, "all"), inventory.unread.first().map(|(unread, _)| *unread))
    };
    assert_eq!(with(vec![AdvancedHostList, HostList], "web[1:2],"), ("web1 web2".into(), None));
    assert_eq!(with(vec![HostList, AdvancedHostList], "web[1:2],"), ("web[1:2]".into(), None));
    assert_eq!(with(vec![Yaml], "hosts"), (String::new(), Some(Unread::Malformed)));
    assert_eq!(with(vec![Other], "hosts"), (String::new(), Some(Unread::Dynamic)));
}

fn load(files: &[(&str, &str)], sources: &[&str]) -> (Database, Inventory) {
    let cwd = Path::new("/project");
    let db = Database::in_memory(files.iter().map(|&(name, text)| (cwd.join(name), text.into())));
    let sources: Vec<String> = sources.iter().map(|&source| source.into()).collect();
    let inventory = Inventory::load(&db, cwd, &sources, &Config::default(), Version::NEWEST_ANSIBLE, &[]);
    (db, inventory)
}

fn selected(inventory: &Inventory, pattern: &str) -> String {
    inventory.select(pattern).into_iter().map(|host| inventory.host_name(host).as_str()).collect::<Vec<_>>().join(" ")
}

fn constant(inventory: &Inventory, host: &str, name: &str) -> Data {
    let vars = &inventory.hosts[inventory.host(host).unwrap()].vars;
    vars.entries[&crate::Name::from(name)].value.as_const().unwrap().clone()
}
