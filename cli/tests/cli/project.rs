//! A project in a temporary folder, and the binary run on it with an empty environment.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use git2::{IndexAddOption, Oid, Repository, Signature};
use serde_json::Value;
use tempfile::TempDir;

pub struct Project(TempDir);

pub struct Finished {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// `line` is the arguments, quoted as for a shell.
pub fn command(dir: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_playproof"));
    command.args(shlex::split(line).unwrap()).current_dir(dir).env_clear().stdin(Stdio::null());
    command
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    let finished =
        Finished { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) };
    assert!(!finished.stderr.contains("panicked"), "{}", finished.stderr);
    finished
}

impl Project {
    /// `files` is in the format of the conformance cases: each file opens with a `-- path --` line.
    pub fn new(files: &str) -> Project {
        let project = Project(TempDir::new().unwrap());
        fs::create_dir(project.path(".git")).unwrap();
        project.unpack(files);
        project
    }

    pub fn unpack(&self, files: &str) {
        for file in format!("\n{files}").split("\n-- ").skip(1) {
            let (name, text) = file.split_once(" --").unwrap();
            self.write(name, &format!("{}\n", text.trim_matches('\n')));
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Commits all the files, in a repository that it makes if need be.
    pub fn commit(&self) -> Oid {
        let repository = Repository::init(self.path("")).unwrap();
        let (mut index, author) = (repository.index().unwrap(), Signature::now("a", "a@example.com").unwrap());
        index.add_all(["*"], IndexAddOption::DEFAULT, None).unwrap();
        index.write().unwrap();
        let tree = repository.find_tree(index.write_tree().unwrap()).unwrap();
        let parent = repository.head().ok().map(|head| head.peel_to_commit().unwrap());
        repository.commit(Some("HEAD"), &author, &author, "a", &tree, &Vec::from_iter(&parent)).unwrap()
    }

    pub fn command(&self, line: &str) -> Command {
        command(self.0.path(), line)
    }

    pub fn run(&self, line: &str) -> Finished {
        finish(&mut self.command(line))
    }

    /// The findings of `analyze` with these arguments.
    pub fn findings(&self, arguments: &str) -> Vec<String> {
        self.run(&format!("analyze --format json {arguments}")).findings()
    }
}

impl Finished {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {}{}", self.stdout, self.stderr))
    }

    /// Each as `severity rule variable`.
    pub fn findings(&self) -> Vec<String> {
        let brief = |finding: &Value| {
            ["severity", "rule", "variable"]
                .iter()
                .filter_map(|key| finding[key].as_str())
                .collect::<Vec<_>>()
                .join(" ")
        };
        self.json()["findings"].as_array().unwrap().iter().map(brief).collect()
    }
}
