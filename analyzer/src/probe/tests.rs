use std::path::{Path, PathBuf};

use playproof_graph::{Span, db::Database};

use super::{Defined, Inspection, Probe, Standing, probe, survey};
use crate::{ansible::Level, invocation::Invocation, session::Session};

const HOSTS: &str = "[cp]\ncp1 port=1\n[nodes]\nn1 port=2\nn2 port=3\n[all:vars]\nport=9\n";
const SITE: &str = "\
- hosts: cp
  tasks:
    - set_fact: {realm: abc}
    - set_fact: {hidden: hunter2, ansible_key: hunter2, stale: hunter2, cacheable: true}
      no_log: true
    - set_fact: {stale: fresh}
- hosts: nodes
  vars: {url: 'http://{{ hostvars.cp1.realm }}', colour: red}
  tasks:
    - command: probe
      register: found
    - set_fact: {colour: blue, maybe: 1}
      when: found.stdout == 'x'
    - debug: {msg: '{{ maybe }}'}
      when: found.stdout == 'x'
    - debug: {msg: '{{ item.a }} {{ url }}'}
      loop: [{a: 1}, {a: 2}]
    - template: {src: t.j2, dest: /t}
";
const TEMPLATE: &str = "{% for h in groups.nodes %}{{ hostvars[h].port }}{% endfor %}\n{% set s = pass %}{{ s }}";

fn project() -> (Database, Invocation) {
    let files = [("/p/hosts", HOSTS), ("/p/site.yml", SITE), ("/p/t.j2", TEMPLATE)];
    let invocation = Invocation {
        playbooks: vec!["site.yml".into()],
        inventories: vec!["hosts".into()],
        extra_vars: vec!["pass=hunter2".into()],
        ..Invocation::new("/p".into())
    };
    (Database::in_memory(files.map(|(path, text)| (PathBuf::from(path), text.to_owned()))), invocation)
}

fn offset(text: &str, part: &str) -> u32 {
    text.find(part).expect("the part is in the text") as u32
}

fn ask(expression: &str, host: &str, at: Option<&str>) -> Vec<Inspection> {
    let (db, invocation) = project();
    let place = at.map(|part| Span { file: "/p/site.yml".into(), start: offset(SITE, part), end: offset(SITE, part) });
    let question = Probe { expression: expression.into(), place, host: Some(host.into()), reveal: false };
    probe(&db, &invocation, &question).expect("the expression parses").inspections.clone()
}

fn values<'a>(inspections: impl IntoIterator<Item = &'a Inspection>) -> Vec<&'a str> {
    inspections.into_iter().filter_map(|inspection| inspection.value.as_deref()).collect()
}

#[test]
fn the_winner_is_marked_among_all_definitions() {
    let [port] = &ask("port", "n2", None)[..] else { panic!("one inspection") };
    let standings: Vec<_> = port.definitions.iter().map(|origin| (origin.level, origin.standing.clone())).collect();
    assert_eq!(standings, [(Level::HostVar, Standing::Wins), (Level::GroupVar, Standing::Loses(Level::HostVar))]);
    assert_eq!(port.value.as_deref(), Some("3"));
}

#[test]
fn a_conditional_definition_gives_its_condition() {
    let undefined_when = Some("`found.stdout == 'x'` is false".into());
    assert_eq!(
        ask("maybe", "n1", None)[0].defined,
        Defined::Sometimes { missing: Some("maybe".into()), undefined_when }
    );
    assert_eq!(ask("maybe", "n1", Some("{{ maybe"))[0].defined, Defined::Yes);
    let colour = &ask("colour", "n1", None)[0];
    assert_eq!(colour.value.as_deref(), Some("'blue' or 'red'"));
    assert_eq!(colour.definitions[0].standing, Standing::WinsWhen(Some("`found.stdout == 'x'` is true".into())));
}

#[test]
fn a_setter_on_other_hosts_is_listed_with_the_reason() {
    let realm = &ask("realm", "n1", None)[0];
    assert_eq!(realm.defined, Defined::No { missing: Some("realm".into()) });
    assert_eq!(realm.definitions[0].standing, Standing::Absent("but n1 is not among the hosts that run it".into()));
    let theirs = &ask("hostvars['cp1'].realm", "n1", None)[0];
    assert_eq!((theirs.owner, &theirs.definitions[0].standing), (Some("cp1".into()), &Standing::Wins));
}

#[test]
fn each_item_of_a_loop_is_seen() {
    assert_eq!(values(&ask("item.a", "n1", Some("loop:"))), ["1", "2"]);
}

#[test]
fn a_read_in_a_definition_is_a_place() {
    assert_eq!(values(&ask("url", "n1", Some("cp1.realm"))), ["'http://abc'"]);
}

#[test]
fn secrets_are_masked() {
    let (db, invocation) = project();
    let mut seen = survey(&db, &Session::default(), &invocation, Path::new("/p/t.j2")).inspections.clone();
    for expression in ["pass", "pass ~ 'x'", "hidden", "ansible_facts.hidden", "vars.hidden", "hostvars.cp1.hidden"] {
        let inspections = ask(expression, "cp1", None);
        assert!(inspections[0].secret, "{expression}");
        seen.extend(inspections);
    }
    seen.extend(["stale", "ansible_facts.key"].into_iter().flat_map(|expression| ask(expression, "cp1", None)));
    assert!(!format!("{seen:?}").contains("hunter2"));
}

#[test]
fn a_survey_has_every_start_of_every_read() {
    let (db, invocation) = project();
    let template = survey(&db, &Session::default(), &invocation, Path::new("/p/t.j2"));
    assert_eq!(values(template.at(offset(TEMPLATE, "port"))), ["2", "3"]);
    assert!(template.at(offset(TEMPLATE, "groups")).all(|groups| groups.keys.contains(&"cp".into())));
    assert!(template.names_at(offset(TEMPLATE, "port")).contains(&"h".into()));
    let site = survey(&db, &Session::default(), &invocation, Path::new("/p/site.yml"));
    assert!(site.at(offset(SITE, "found.stdout")).next().expect("it is read").keys.contains(&"rc".into()));
    let names = site.names_at(offset(SITE, "item.a"));
    for name in ["item", "found", "ansible_hostname", "inventory_hostname"] {
        assert!(names.contains(&name.into()), "{name}");
    }
    assert!(!names.contains(&"realm".into()));
}
