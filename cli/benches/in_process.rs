//! Times parsing, a full run and a run after one edit, for the playproof command line that follows `--`.

use std::{
    env,
    hint::black_box,
    path::{Path, PathBuf},
    time::Instant,
};

use clap::Parser;
use playproof::{
    Workspace,
    commands::analyze,
    commands::{Cli, Command},
};
use playproof_graph::{db::Database, fs, load, yaml};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const RUNS: usize = 21;
const EXAMPLE: [&str; 4] = ["-C", "testdata/cluster", "analyze", "upgrade.yml"];

fn main() {
    let mut words: Vec<String> = env::args().filter(|word| word != "--bench").collect();
    if words.len() == 1 {
        words.extend(EXAMPLE.map(String::from));
    }
    let cli = Cli::parse_from(words);
    let Command::Analyze(options) = cli.command else { panic!("only `analyze` can be timed") };
    // Cargo starts a benchmark in its package's folder.
    let cwd = Path::new("..").join(cli.directory.unwrap_or_default()).canonicalize().expect("-C names a folder");
    playproof::start_threads();
    rayon::scope(|_| measure(cwd, &options));
}

fn measure(cwd: PathBuf, options: &analyze::Options) {
    let mut db = Database::new();
    let workspace = Workspace::new(&db, cwd, Workspace::process_env()).open(&db).expect("playproof.yml is valid");
    let analyze = |db: &Database| analyze::find(db, &workspace, options).expect("the command line is valid");
    let outcome = analyze(&db);
    assert!(!outcome.aborted, "{:?}", outcome.findings);
    let files = &outcome.runs[0].1.files;
    println!("{} files, {} tasks, {} reads", files.len(), outcome.count_tasks(), outcome.reads.len());

    let is_yaml = |path: &Path| path.extension().is_some_and(|extension| extension == "yml" || extension == "yaml");
    time("reading and parsing", || {
        let db = Database::new();
        for path in files {
            match fs::text(&db, path) {
                Ok(text) if is_yaml(path) => drop(black_box(yaml::parse(&text, fs::canonical(&db, path)))),
                _ => drop(black_box(load::template(&db, path))),
            }
        }
    });
    time("a full run", || drop(black_box(analyze(&Database::new()))));

    let edited = files.iter().rfind(|path| is_yaml(path)).expect("the run uses a YAML file");
    let mut text = fs::text(&db, edited).expect("the file was read before").to_string();
    time("a run after one edit", || {
        text.push_str("\n# edited\n");
        db.set_text(edited, Some(text.clone()));
        black_box(analyze(&db));
    });
}

fn time(name: &str, mut work: impl FnMut()) {
    let mut times = [(); RUNS].map(|()| {
        let start = Instant::now();
        work();
        start.elapsed()
    });
    times.sort_unstable();
    println!("{name:22}{:>10.2?} (median of {RUNS}; fastest {:.2?})", times[RUNS / 2], times[0]);
}
