//! What playproof writes does not depend on the value of a secret.
//!
//! A project sends secrets through every filter, test and lookup, and on to every kind of finding. It is analyzed with
//! two different secrets, and each command must write the same. So no piece gets out, even encoded or reversed.

use std::fmt::Write;

use clap::ValueEnum;
use fastrand::Rng;
use playproof::output::Format;
use playproof_analyzer::ansible::tables::plugins::{filter_names, test_names};

use crate::project::{Project, command, finish};

const SECRETS: [&str; 2] = ["4planted", "7qzxwvuk"];

const SOURCES: [&str; 7] = [
    "from_flag",
    "from_file",
    "lookup('template', playbook_dir ~ '/../outside/text')",
    "lookup('file', 'token')",
    "from_outside",
    "ansible_password",
    "lookup('env', 'TOKEN')",
];

const LOOKUPS: &str = "cartesian config csvfile dict env file fileglob first_found flattened indexed_items ini \
    inventory_hostnames items lines list nested password pipe random_choice sequence subelements template together \
    unvault url varnames vars";

/// Each fails for `VALUE`, or for what it names.
const USES: [&str; 14] = [
    "debug: {msg: \"{{ table[VALUE] }}\"}",
    "debug: {msg: \"{{ table[VALUE | string] }}\"}",
    "debug: {msg: \"{{ {'a': VALUE}.b }} {{ {(VALUE | string): 1}.b }}\"}",
    "debug: {msg: \"{{ hostvars[VALUE | string].a }}\"}",
    "debug: {msg: \"{{ groups[VALUE | string] }}\"}",
    "debug: {msg: \"{{ ansible_facts[VALUE | string] }}\"}",
    "debug: {msg: \"{{ lookup('vars', VALUE | string) }}\"}",
    "debug:\n      msg: >-\n        {{ 'a' | regex_replace('(a)', '\\\\1' ~ VALUE) }}",
    "debug: {msg: \"{{ [1] | map(VALUE | string) | list }}\"}",
    "{debug: {}, loop: \"{{ VALUE }}\"}",
    "{debug: {}, when: \"VALUE\"}",
    "assert: {that: \"VALUE is none\", fail_msg: \"{{ VALUE }}\"}",
    "template: {src: \"{{ VALUE }}.j2\", dest: /a}",
    "include_role: {name: \"{{ VALUE }}\"}",
];

/// The secret is written where `@` stands.
const FILES: &str = "
-- outside/text --
@
-- outside/vars.yml --
from_outside: @
-- project/token --
@
-- project/extra.yml --
from_file: @
with_tag: 'a{%x@%}b'
with_name: 'a{{x@}}b'
with_filter: 'a{{1|x@}}b'
-- project/hosts --
one ansible_password=@
two ansible_password=@
";

fn playbook(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let forms = ["(S | F)", "(S | F(S))", "([S] | F)", "({S: S} | F)", "('a' | F(S))", "([S, S] | F('a', S))"];
    let mut values = Vec::new();
    for filter in filter_names() {
        values.extend([forms[0], forms[random.usize(1..forms.len())]].map(|form| form.replace('F', filter)));
    }
    values.extend(
        test_names()
            .filter(|name| name.starts_with(char::is_alphabetic))
            .map(|test| format!("([S] | select('{test}') | list)")),
    );
    values.extend(
        LOOKUPS.split_whitespace().flat_map(|name| ["S", "[S], [S]"].map(|terms| format!("lookup('{name}', {terms})"))),
    );
    let mut tasks = Vec::from_iter(values.iter().map(|value| USES[random.usize(..USES.len())].replace("VALUE", value)));
    tasks.extend(USES.iter().flat_map(|task| SOURCES.map(|source| task.replace("VALUE", source))));
    tasks.extend(["with_tag", "with_name", "with_filter"].map(|name| format!("debug: msg={{{{ {name} }}}}")));
    let mut text =
        "- hosts: all\n  vars: {table: {a: 1}}\n  tasks:\n  - include_vars: ../outside/vars.yml\n".to_owned();
    for task in tasks {
        writeln!(text, "  - {}", task.replace('S', SOURCES[random.usize(..SOURCES.len())])).unwrap();
    }
    text
}

#[test]
fn no_command_writes_anything_that_depends_on_a_secret() {
    let seed = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    let project = Project::new(&format!("-- project/site.yml --\n{}", playbook(seed)));
    let formats = Format::value_variants().iter().map(|it| it.to_possible_value().unwrap().get_name().to_owned());
    let mut lines = Vec::from_iter(formats.map(|format| format!("analyze --show all --format {format}")));
    lines.push("analyze --ansible-version 2.16 --show all --format json".into());
    lines.push("analyze --write-baseline --baseline ../baseline".into());
    lines.extend(["check", "inputs", "limits", "tags", "graph"].map(|name| format!("{name} --format json")));
    lines.extend(SOURCES.map(|source| format!("explain \"[{source} | upper, table[{source}] | d]\" --format json")));
    let [first, second] = SECRETS.map(|secret| {
        project.unpack(&FILES.replace('@', secret));
        project.write("summary", "");
        let run = |line: &String| {
            let line = format!("{line} -i hosts site.yml -e @extra.yml -e from_flag={secret}");
            let mut command = command(&project.path("project"), &line);
            let finished = finish(command.env("TOKEN", secret).env("GITHUB_STEP_SUMMARY", project.path("summary")));
            assert!(finished.status <= 2 && finished.stdout.len() > 50, "{line}: {}", finished.stderr);
            finished.stdout + &finished.stderr
        };
        let mut written = Vec::from_iter(lines.iter().map(run));
        written.extend(["baseline", "summary"].map(|file| project.read(file)));
        written
    });
    for rule in
        ["undefined-key", "undefined-hostvar", "undefined-group", "back-reference", "template-syntax", "missing-file"]
    {
        assert!(first.iter().any(|written| written.contains(rule)), "no {rule}");
    }
    for (index, (first, second)) in first.iter().zip(&second).enumerate() {
        let difference = first.lines().zip(second.lines()).find(|(a, b)| a != b);
        assert_eq!(difference, None, "{:?}", lines.get(index));
        assert_eq!(first.len(), second.len());
    }
}

#[test]
fn explain_masks_a_value_that_is_named_like_a_secret_unless_asked() {
    let project =
        Project::new("-- site.yml --\n- hosts: all\n  vars: {db_password: hunter2, port: 8080}\n  tasks: [ping: {}]");
    let shows =
        |question: &str, value| project.run(&format!("explain {question} -i one, site.yml")).stdout.contains(value);
    assert!(shows("port", "8080") && !shows("db_password", "hunter2") && !shows("\"db_password ~ port\"", "hunter2"));
    assert!(shows("db_password --reveal", "hunter2"));
}

#[test]
fn a_file_of_extra_vars_that_may_be_the_template_is_not_quoted() {
    let project = Project::new(
        "-- extra.yml --\ntoken: 'a{%planted%}b'\n-- site.yml --\n- hosts: all\n  tasks:\n\
         \x20 - template: {src: '{{ 1 | acme.tools.name }}.yml', dest: /a}",
    );
    let report = project.run("analyze -i one, site.yml -e @extra.yml --show all").stdout;
    assert!(!report.contains("planted"), "{report}");
}
