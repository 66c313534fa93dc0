//! The binary prints the same with any number of threads.

use std::{fs, process::Command};

use crate::generator::generate;

#[test]
fn the_number_of_threads_changes_no_output() {
    for seed in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let runs =
            ["all", "web", "db", "web1", "db2"].map(|limit| format!("  {limit}: -i hosts site.yml -l {limit}\n"));
        let archive = format!("\n-- playproof.yml --\nversion: 1\nruns:\n{}{}", runs.concat(), generate(seed).archive);
        for (name, text) in archive.split("\n-- ").filter_map(|file| file.split_once(" --\n")) {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        for line in ["analyze --show all", "limits -i web1,web2,db1 site.yml"] {
            let [one, many] = ["1", "8"].map(|threads| {
                let mut command = Command::new(env!("CARGO_BIN_EXE_playproof"));
                command.args(line.split(' ')).args(["--format", "json"]).current_dir(folder.path());
                let output = command.env_clear().env("RAYON_NUM_THREADS", threads).output().unwrap();
                assert!(matches!(output.status.code(), Some(0 | 1)), "seed {seed}: {line}: {output:?}");
                String::from_utf8(output.stdout).unwrap()
            });
            assert_eq!(one, many, "seed {seed}: {line}");
        }
    }
}
