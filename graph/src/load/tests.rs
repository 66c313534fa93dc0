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
    let executed =
        |db: &Database| db.executed_queries(|db| crate::prefetch::playbooks(db, &search, &["/p/site.yml".into()], &[]));
    assert_eq!(executed(&db).iter().filter(|query| *query == "lower_tasks").count(), 2);
    assert!(executed(&db).is_empty());

    db.set_text(Path::new("/p/roles/web/tasks/more.yml"), Some("- setup:".into()));
    assert_eq!(executed(&db), ["lower_tasks", "visits"]);
    db.set_text(Path::new("/p/roles/web/defaults/main.yml"), Some("b: 1".into()));
    assert_eq!(executed(&db), ["lower_vars", "assemble_role", "visits"]);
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
    assert!(token.secret && token.value.span.is_hidden() && fs::snippet(&db, token.value.span).is_empty());
    assert_eq!((open(b"wrong").entries.len(), open(b"wrong").locked.len()), (0, 1));
}

#[test]
fn vaulted_tasks_and_templates_are_decrypted_and_stay_hidden() {
    let vaulted = |text| crate::vault::encrypted(text, b"sesame");
    let tasks = vaulted("- {ping: , vars: {a: 1}}\n- ping:\n- {ping: , hunter2: 1}");
    let template = vaulted("{{ a }} {{ a }}{% hunter2 %}");
    let db = project(&[("tasks.yml", &tasks), ("t.j2", &template), ("cut.yml", &tasks[..90])]);
    let loader = Loader { db: &db, passwords: &[b"sesame".to_vec()] };

    let file = loader.tasks(Path::new("/p/tasks.yml"));
    let [playbook::Step::Task(first), playbook::Step::Task(second), ..] = &file.steps[..] else { panic!("{file:?}") };
    assert!(first.span != second.span && first.keywords.vars.entries[0].secret);
    assert_eq!((fs::position(&db, second.span), fs::snippet(&db, second.span)), ((1, 1), String::new()));
    let template = loader.template(Path::new("/p/t.j2"), None);
    assert_eq!((jinja::walk::reads(&template).len(), template.errors.len(), file.problems.len()), (2, 1, 1));
    assert!(!format!("{:?} {:?}", template.errors, file.problems).contains("hunter2"));

    assert!(jinja::walk::reads(&loader.included_template(Path::new("/p/t.j2"), None)).is_empty());
    let locked = Loader { passwords: &[], ..loader };
    assert_eq!(locked.tasks(Path::new("/p/tasks.yml")).unread, Some(Unread::Locked));
    assert_eq!(locked.template(Path::new("/p/t.j2"), None).unread, Some(Unread::Locked));
    assert_eq!(vars(&db, Path::new("/p/cut.yml"), &[]).unread, Some(Unread::DamagedVault));
}

#[test]
fn a_byte_order_mark_hides_the_header_of_a_template() {
    let text = "#jinja2:variable_start_string:'[[',variable_end_string:']]'\n{{ a }}";
    let db = project(&[("plain.j2", text), ("marked.j2", &format!("\u{feff}{text}"))]);
    let reads = |path| jinja::walk::reads(&Loader { db: &db, passwords: &[] }.template(Path::new(path), None)).len();
    assert_eq!((reads("/p/plain.j2"), reads("/p/marked.j2")), (0, 1));
}
