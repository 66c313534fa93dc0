use std::path::Path;

use super::*;
use crate::{
    Name,
    config::Config,
    db::Database,
    lazy::Vars,
    playbook::{FromFiles, Role, RoleLocation},
    search::Search,
    testing::project,
};

fn web(db: &Database, from: FromFiles) -> Arc<Role> {
    role(db, &RoleLocation { name: "web".into(), path: "/p/roles/web".into(), collection: None }, &from, &[])
}

fn names(files: &[Arc<Vars>]) -> Vec<Name> {
    files.iter().flat_map(|vars| vars.entries.keys().copied()).collect()
}

#[test]
fn a_role_is_assembled_from_its_files() {
    let db = project(&[
        ("roles/web/defaults/main/b.yml", "b: 1"),
        ("roles/web/defaults/main/a/x.json", "{\"a\": 1}"),
        ("roles/web/defaults/main/notes.md", "c: 1"),
        ("roles/web/defaults/small.yml", "small: 1"),
        ("roles/web/tasks/main.yaml", "- ping:"),
        ("roles/web/meta/main.yml", "{dependencies: [base], allow_duplicates: yes}"),
        ("roles/web/meta/argument_specs.yml", "argument_specs: {main: {options: {port: {required: true}}}}"),
    ]);
    let main = web(&db, FromFiles::default());
    assert_eq!(names(&main.defaults), ["a", "b"]);
    assert!(main.tasks.is_some() && main.allow_duplicates && main.options[0].required && main.dependencies.len() == 1);

    let other =
        web(&db, FromFiles { defaults: Some("small".into()), tasks: Some("absent".into()), ..FromFiles::default() });
    assert_eq!(names(&other.defaults), ["small"]);
    assert_eq!((other.missing.as_deref(), other.options.len()), (Some("tasks/absent"), 0));
}

#[test]
fn an_edit_parses_one_file_again() {
    let mut db = project(&[
        ("site.yml", "- {hosts: all, roles: [web]}"),
        ("roles/web/tasks/main.yml", "- import_tasks: more.yml"),
        ("roles/web/tasks/more.yml", "- ping:"),
        ("roles/web/defaults/main.yml", "a: 1"),
        ("roles/web/meta/main.yml", "dependencies: []"),
    ]);
    let search = Search::new(&Config::default(), Path::new("/p"), Path::new("/p"));
    let executed = |db: &Database| db.executed_queries(|db| prefetch(db, &search, &["/p/site.yml".into()]));
    assert_eq!(executed(&db).iter().filter(|query| *query == "lower_tasks").count(), 2);
    assert!(executed(&db).is_empty());

    db.set_text(Path::new("/p/roles/web/tasks/more.yml"), Some("- setup:".into()));
    assert_eq!(executed(&db), ["lower_tasks"]);
    db.set_text(Path::new("/p/roles/web/defaults/main.yml"), Some("b: 1".into()));
    assert_eq!(executed(&db), ["assemble_role", "lower_vars"]);
    db.set_text(Path::new("/p/roles/web/vars/main.yml"), Some("c: 1".into()));
    assert_eq!(names(&web(&db, FromFiles::default()).vars), ["c"]);
}

#[test]
fn extra_vars_are_secret_in_every_form() {
    let db = project(&[("extra.yml", "a: 1"), ("bad.yml", "a: !hunter2")]);
    let extra = |argument| extra_vars(&db, Path::new("/p"), argument, &[]);
    for argument in ["a='x y'", "{\"a\": 1}", "{a: 1}", "@extra.yml"] {
        assert!(extra(argument).vars.entries[&Name::from("a")].secret, "{argument}");
    }
    for argument in ["a='hunter2", "{a: hunter2", "[hunter2]", "./hunter2", "@bad.yml", "@absent.yml"] {
        let problems = &extra(argument).problems;
        assert!(problems.len() == 1 && !format!("{problems:?}").contains("hunter2"), "{problems:?}");
    }
}

#[test]
fn a_vault_is_secret_or_locked() {
    const VAULT: &str = "$ANSIBLE_VAULT;1.1;AES256\n\
        65363264366333613837633233313338663230373634386263306164646664633061626364386562\n\
        3364653637643365613964353766666363383230373433390a326435336433653634616162643835\n\
        32383030383937643165383938396334623564383166386638653861646231313262653635333863\n\
        3332383964303339650a656661343466343338353561313935323636353233633438633532643639\n\
        3066";
    let db = project(&[("vault.yml", VAULT)]);
    let open = |password: &[u8]| Arc::clone(&vars(&db, Path::new("/p/vault.yml"), &[password.to_vec()]).vars);
    let token = &open(b"sesame").entries[&Name::from("token")];
    assert!(token.secret && token.value.span.end == 0);
    assert_eq!((open(b"wrong").entries.len(), open(b"wrong").locked.len()), (0, 1));
}
