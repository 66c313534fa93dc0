//! The database on a real disk.

use std::{
    fs::{create_dir_all, remove_dir_all, write},
    os::unix::{fs::symlink, net::UnixListener},
    path::Path,
};

use playproof_graph::{
    Span, Unread, Version,
    config::Config,
    db::Database,
    fs::{self, Kind},
    inventory::Inventory,
    load::{self, Loader},
};

#[test]
fn links_are_resolved_as_the_kernel_does() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    create_dir_all(root.join("a/b")).unwrap();
    write(root.join("a/file.yml"), "x: 1").unwrap();
    symlink("a/b", root.join("link")).unwrap();
    symlink("..", root.join("a/b/up")).unwrap();
    symlink("nowhere", root.join("dangling")).unwrap();
    let db = Database::new();
    assert_eq!(Path::new(&*fs::canonical(&db, &root.join("link/../file.yml"))), root.join("a/file.yml"));
    for path in ["dangling", "absent/../a/file.yml", "a/file.yml/below"] {
        assert_eq!(fs::kind(&db, &root.join(path)), Kind::Missing, "{path}");
        assert!(fs::text(&db, &root.join(path)).is_err(), "{path}");
    }
    assert_eq!(load::vars_files(&db, &root, "a"), [root.join("a/file.yml")]);
}

#[test]
fn what_is_not_text_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    write(path("binary"), b"a\0b").unwrap();
    std::fs::File::create(path("huge")).unwrap().set_len(fs::MAX_INVENTORY_BYTES as u64 + 1).unwrap();
    symlink("cycle", path("cycle")).unwrap();
    let _socket = UnixListener::bind(path("socket")).unwrap();
    let db = Database::new();
    let causes =
        [("binary", "a binary"), ("huge", "larger"), ("cycle", "of symbolic"), ("socket", "pipe"), (".", "folder")];
    for (name, cause) in causes {
        let problem = fs::text(&db, &path(name)).unwrap_err();
        assert!(problem.message.contains(cause) && problem.span.in_file(), "{problem:?}");
    }
}

#[test]
fn latin_1_is_taken_where_ansible_takes_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    write(path("motd.j2"), b"caf\xe9 {{ name }}").unwrap();
    write(path("ansible.cfg"), b"# caf\xe9\n[defaults]\ninventory = hosts").unwrap();
    write(path("hosts"), b"; caf\xe9\nweb1 # caf\xe9").unwrap();
    write(path("vars.yml"), b"a: 1\n# caf\xe9").unwrap();
    let db = Database::new();
    let loader = Loader { db: &db, passwords: &[] };

    let template = loader.template(&path("motd.j2"), None);
    assert_eq!((template.body.len(), template.errors.len()), (2, 0));
    let config = Config::load(&db, folder.path(), &Default::default());
    let inventory = Inventory::load(&db, folder.path(), &[], &config, Version::NEWEST_ANSIBLE, &[]);
    assert!(config.problems.is_empty() && inventory.unread.is_empty() && inventory.host("web1").is_some());

    assert_eq!(loader.included_template(&path("motd.j2"), None).unread, Some(Unread::Malformed));
    let problem = &load::vars(&db, &path("vars.yml"), &[]).problems[0];
    assert_eq!((&*problem.message, fs::position(&db, problem.span)), ("`vars.yml` is not UTF-8 text", (2, 6)));
}

#[test]
fn a_byte_order_mark_is_refused_in_the_configuration() {
    let db = Database::in_memory([("/p/ansible.cfg".into(), "\u{feff}[defaults]\n".to_owned())]);
    let problems = Config::load(&db, Path::new("/p"), &Default::default()).problems;
    assert!(matches!(&problems[..], [problem] if problem.message.contains("byte order mark")), "{problems:?}");
}

#[test]
fn columns_count_characters_after_a_byte_order_mark() {
    let db = Database::in_memory([("/f.yml".into(), "\u{feff}é: x\r\nü: y\r\n".to_owned())]);
    let vars = load::vars(&db, Path::new("/f.yml"), &[]);
    let spans: Vec<Span> = vars.vars.entries.values().map(|var| var.value.span).collect();
    assert_eq!((fs::position(&db, spans[0]), fs::position(&db, spans[1])), ((1, 4), (2, 4)));
    assert_eq!(fs::snippet(&db, spans[1]), "y");
}

#[test]
fn changes_are_seen_once_they_are_announced() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("new/deep/file.yml");
    let text = |db: &Database| fs::text(db, &file).ok().filter(|_| fs::kind(db, &file) == Kind::File);
    let mut db = Database::new();
    assert_eq!(text(&db), None);

    create_dir_all(file.parent().unwrap()).unwrap();
    write(&file, "saved").unwrap();
    db.refresh(&file);
    assert_eq!(text(&db).as_deref(), Some("saved"));

    db.set_text(&file, Some("unsaved".into()));
    assert_eq!(text(&db).as_deref(), Some("unsaved"));
    db.set_text(&file, None);
    assert_eq!(text(&db).as_deref(), Some("saved"));

    remove_dir_all(folder.path().join("new")).unwrap();
    db.refresh(&folder.path().join("new"));
    assert_eq!(text(&db), None);
}

#[test]
fn a_folder_that_becomes_a_link_is_followed() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    create_dir_all(root.join("a/b")).unwrap();
    write(root.join("a/b/file.yml"), "").unwrap();
    let mut db = Database::new();
    assert_eq!(fs::kind(&db, &root.join("a/b/file.yml")), Kind::File);

    std::fs::rename(root.join("a"), root.join("moved")).unwrap();
    symlink("moved", root.join("a")).unwrap();
    db.refresh(&root.join("a"));
    assert_eq!(Path::new(&*fs::canonical(&db, &root.join("a/b/file.yml"))), root.join("moved/b/file.yml"));
}

#[test]
fn an_edit_cancels_work_that_only_looks_at_paths() {
    let (mut db, file) = (Database::new(), Path::new(env!("CARGO_MANIFEST_PATH")));
    let other = db.clone();
    let worker = std::thread::spawn(move || (0..10_000_000).for_each(|_| _ = fs::canonical(&other, file)));
    db.set_text(file, Some("unsaved".into()));
    assert!(worker.join().unwrap_err().is::<salsa::Cancelled>());
}
