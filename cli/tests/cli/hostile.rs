//! Input made to exhaust playproof, given to the real binary under caps on memory and processor time.
//!
//! A read that names `absent` would fail in Ansible, if Ansible ever got that far. It must never be proven.
//! The cases that spend a whole budget run with `cargo test --profile quick -p playproof --test cli hostile`.
//! With `WITH_CHECK=1` before that, each input also goes to `check`, `check --since` and `check --fix`.

use std::{
    fs,
    os::unix::fs::symlink,
    process::{Command, Stdio},
};

use serde_json::Value;

use crate::project::{Project, finish};

const ADDRESS_SPACE_KIB: usize = 2_000_000;
/// Processor time, which a busy machine does not change. A build without optimisation is some twenty times slower.
const SECONDS: usize = if cfg!(debug_assertions) { 200 } else { 10 };
/// `check` makes several runs, and with `--since` or `--fix` it makes them twice.
const CHECK_SECONDS: usize = 4 * SECONDS;

const PROBE: &str = "- debug: msg='{{ absent }}'\n";
const RUN: &str = "- {command: probe, register: result}\n";

/// A play on two hosts that runs `tasks.yml`.
struct Hostile(Project);

struct Report(Value);

impl Hostile {
    fn new(tasks: &str) -> Hostile {
        let play = "- hosts: all\n  gather_facts: false\n  tasks: [import_tasks: tasks.yml]";
        Hostile(Project::new(&format!("-- hosts --\none\ntwo\n-- site.yml --\n{play}"))).file("tasks.yml", tasks)
    }

    fn reading(expression: &str) -> Hostile {
        Hostile::new(&format!("{RUN}{}", debug(expression)))
    }

    fn template(text: &str) -> Hostile {
        Hostile::new(&format!("{RUN}- template: {{src: t.j2, dest: /out}}\n")).file("templates/t.j2", text)
    }

    fn file(self, name: &str, text: &str) -> Hostile {
        self.0.write(name, text);
        self
    }

    fn vars(self, text: &str) -> Hostile {
        self.file("group_vars/all.yml", text)
    }

    fn link(self, name: &str, target: &str) -> Hostile {
        fs::create_dir_all(self.0.path(name).parent().unwrap()).unwrap();
        symlink(target, self.0.path(name)).unwrap();
        self
    }

    /// It has as many threads as on a machine with many cores.
    fn capped(&self, words: &[&str], seconds: usize, version: &str) -> Report {
        let script = format!("ulimit -v {ADDRESS_SPACE_KIB} && ulimit -t {seconds} && \"$0\" \"$@\"");
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_playproof")]).args(words);
        command.args(["--format", "json", "--show", "all", "--ansible-version", version]);
        command.current_dir(self.0.path("")).env_clear().env("RAYON_NUM_THREADS", "4").stdin(Stdio::null());
        let finished = finish(&mut command);
        assert!(finished.status <= 2, "{words:?}: status {}: {}", finished.status, finished.stderr);
        let report = Report(finished.json());
        for read in report.list("reads").iter().filter(|read| read["verdict"] == "proven" && read["guarded"] == false) {
            let number = |key: &str| read[key].as_u64().unwrap() as usize - 1;
            let text = self.0.read(read["file"].as_str().unwrap());
            let line = text.lines().nth(number("line")).unwrap();
            assert!(!line[number("column")..number("end_column")].contains("absent"), "{read}");
            if line.len() > 10_000 || text.len() > 100_000 && number("line") > 100 {
                break;
            }
        }
        report
    }

    /// The report of `analyze`. With `WITH_CHECK`, `check` has to end too, also against a commit whose play differs.
    fn run(&self, version: &str) -> Report {
        let report = self.capped(&["analyze", "-i", "hosts", "site.yml"], SECONDS, version);
        if std::env::var_os("WITH_CHECK").is_some() {
            let play = self.0.read("site.yml");
            self.0.write("site.yml", &format!("# Before.\n{play}"));
            self.0.commit();
            self.0.write("site.yml", &play);
            for words in [&["check"][..], &["check", "--since", "HEAD"], &["check", "--fix"]] {
                self.capped(words, CHECK_SECONDS, version);
            }
        }
        report
    }

    /// A finding in `file` says `message`.
    #[track_caller]
    fn is_refused(&self, file: &str, message: &str) {
        let report = self.run("2.21");
        let says = |it: &Value| it["file"] == file && it["message"].as_str().unwrap().contains(message);
        assert!(report.list("findings").iter().any(says), "{report}");
    }

    /// Some read is unknown or a note names a limit, and nothing is blamed on the playbook.
    #[track_caller]
    fn is_unknown(&self) {
        self.is_unknown_on("2.21");
    }

    #[track_caller]
    fn is_unknown_on(&self, version: &str) {
        let report = self.run(version);
        let gave_up = report.list("findings").iter().any(|finding| finding["rule"] == "analysis-limit");
        let summary = &report.0["summary"];
        // A run that spends its whole budget could not be analyzed, and says so in its one error.
        let is_cut_short = |it: &Value| it["rule"] == "analysis-limit" && it["severity"] == "error";
        let errors = usize::from(summary["aborted"] == true && report.list("findings").iter().any(is_cut_short));
        assert!((gave_up || summary["reads"]["unknown"] != 0) && summary["errors"] == errors, "{report}");
    }

    /// The analysis went on, and found the fault.
    #[track_caller]
    fn is_analyzed(&self) {
        let report = self.run("2.21");
        assert!(report.list("findings").iter().any(|finding| finding["variable"] == "absent"), "{report}");
    }
}

impl Report {
    fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }
}

impl std::fmt::Display for Report {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", self.0["summary"])?;
        self.list("findings")
            .iter()
            .take(5)
            .try_for_each(|it| write!(out, "\n{}: {:.200}", it["file"], it["message"].to_string()))
    }
}

fn debug(expression: &str) -> String {
    format!("- debug:\n    msg: >-\n      {{{{ {expression} }}}}\n")
}

/// `line` for each number below `count`, with `@` for that number and `^` for the next.
fn numbered(count: usize, line: &str) -> String {
    (0..count).map(|index| line.replace('@', &index.to_string()).replace('^', &(index + 1).to_string())).collect()
}

fn nested(depth: usize, open: &str, inside: &str, close: &str) -> String {
    [open.repeat(depth), inside.into(), close.repeat(depth)].concat()
}

/// `v0` is `first`, each later variable is `next` of the one before, `v@`, and the last is read.
fn chain(length: usize, first: &str, next: &str, read: &str) -> Hostile {
    let vars = format!("v0: {first}\n{}last: '{{{{ v{length} }}}}'\n", numbered(length, &format!("v^: {next}\n")));
    Hostile::reading(read).vars(&vars)
}

/// A loop that sets `x` from itself, starting with `first`.
fn iterated(passes: usize, first: &str, next: &str) -> Hostile {
    Hostile::new(&format!(
        "{RUN}- set_fact: {{x: \"{{{{ {first} }}}}\"}}\n- set_fact: {{x: \"{{{{ {next} }}}}\"}}\n  loop: '{{{{ range({passes}) | list }}}}'\n{}",
        debug("([x, hostvars.two.x][x == hostvars.one.x] | to_json | from_json).absent")
    ))
}

mod files {
    use super::*;

    #[test]
    fn an_alias_bomb() {
        let bomb = format!("a0: &a0 [x]\n{}", numbered(40, "a^: &a^ [*a@, *a@, *a@]\n"));
        Hostile::reading("a40.absent").vars(&bomb).is_refused("group_vars/all.yml", "alias");
    }

    #[test]
    fn a_bomb_of_merge_keys_among_tasks() {
        let bomb = format!("- &a0 {{debug: {{}}}}\n{}", numbered(40, "- &a^ {block: [{<<: *a@}, {<<: *a@}]}\n"));
        Hostile::new(&bomb).is_refused("tasks.yml", "alias");
    }

    #[test]
    fn deep_yaml() {
        for deep in
            [nested(100_000, "[", "", "]"), nested(100_000, "{a: ", "1", "}"), format!("\n{}1", "- ".repeat(100_000))]
        {
            Hostile::new("").vars(&format!("deep: {deep}")).is_refused("group_vars/all.yml", "");
        }
    }

    #[test]
    fn deep_jinja() {
        let expressions = [
            ("(", ")"),
            ("[", "]"),
            ("not ", ""),
            ("-", ""),
            ("", " + 1"),
            ("", ".a"),
            ("", " | int"),
            ("1 if x else ", ""),
        ];
        for (open, close) in expressions {
            let text = format!("{{{{ {} }}}}", nested(50_000, open, "absent", close));
            Hostile::template(&text).is_refused("templates/t.j2", "deep");
        }
        Hostile::template(&nested(50_000, "{% if true %}", "", "{% endif %}")).is_refused("templates/t.j2", "deep");
    }

    #[test]
    fn a_long_chain_of_elif() {
        let text =
            format!("{{% if false %}}{}{{% else %}}{{{{ absent }}}}{{% endif %}}", "{% elif false %}".repeat(200_000));
        Hostile::template(&text).is_unknown();
    }

    #[test]
    fn binary_and_oversized_files() {
        Hostile::new("\0\x01\x02").is_refused("tasks.yml", "binary");
        Hostile::new(&"#".repeat(17 << 20)).is_refused("tasks.yml", "larger than");
        let hostile = Hostile::new("");
        fs::write(hostile.0.path("tasks.yml"), b"- debug: msg=\xff\xfe").unwrap();
        hostile.is_refused("tasks.yml", "UTF-8");
    }

    #[test]
    fn a_device_or_a_pipe() {
        for name in ["/dev/zero", "pipe"] {
            let with_pipe = |hostile: Hostile| {
                assert!(Command::new("mkfifo").arg(hostile.0.path("pipe")).status().unwrap().success());
                hostile
            };
            for action in ["import_tasks: ", "include_tasks: ", "include_vars: ", "template: dest=/out src="] {
                let report = with_pipe(Hostile::new(&format!("- {action}{name}\n{PROBE}"))).run("2.21");
                assert!(
                    !report.list("findings").is_empty() || report.0["summary"]["reads"]["unknown"] != 0,
                    "{action}"
                );
            }
            with_pipe(Hostile::reading(&format!("(lookup('file', '{name}') | from_yaml).absent"))).is_unknown();
        }
    }

    #[test]
    fn cycles_of_links() {
        Hostile::new("- import_tasks: a.yml")
            .link("a.yml", "b.yml")
            .link("b.yml", "a.yml")
            .is_refused("a.yml", "cycle");
        let folders = Hostile::new(&format!("- include_vars: {{dir: vars}}\n{PROBE}")).file("vars/a.yml", "a: 1");
        let folders = folders
            .link("vars/x", ".")
            .link("vars/y", ".")
            .link("group_vars/all/x", ".")
            .link("group_vars/all/y", "..");
        folders.link("roles/x", "..").link("roles/y", ".").is_analyzed();
    }

    #[test]
    fn folders_linked_in_diamonds() {
        let mut hostile = Hostile::new(PROBE).link("group_vars/all", "../d0").file("d30/a.yml", "a: 1");
        for (level, name) in (0..30).flat_map(|level| [(level, "a"), (level, "b")]) {
            hostile = hostile.link(&format!("d{level}/{name}"), &format!("../d{}", level + 1));
        }
        hostile.is_analyzed();
    }

    #[test]
    fn huge_host_ranges() {
        for range in ["h[0:999999999999]", "h[0:999][0:999][0:999]", "h[0:99999999999999999999999]"] {
            Hostile::new(PROBE).file("hosts", range).is_refused("hosts", "range");
        }
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn as_many_hosts_as_ranges_may_give() {
        let range = "h[1:200000]";
        Hostile::new(PROBE).file("hosts", range).is_analyzed();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn eighty_loops_over_six_thousand_users() {
        let loops = "- {user: {name: '{{ item.name }}'}, loop: '{{ users }}'}\n".repeat(80);
        Hostile::new(&(loops + PROBE)).vars(&format!("users:\n{}", numbered(6_000, "- {name: u@}\n"))).is_analyzed();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_long_chain_of_groups() {
        Hostile::new(PROBE).file("hosts", &(numbered(5_000, "[g@:children]\ng^\n") + "[g5000]\none\n")).is_analyzed();
    }

    #[test]
    fn a_host_pattern_that_backtracks() {
        let plays = format!("- hosts: ~(a*)*\\1b\n- hosts: '{}b'\n- hosts: all\n  tasks:\n  {PROBE}", "*a".repeat(30));
        Hostile::new("").file("hosts", &format!("{}[1:50]", "a".repeat(60))).file("site.yml", &plays).is_analyzed();
    }

    #[test]
    fn a_pattern_whose_groups_call_themselves() {
        let pattern = r"(a)(b|c\g2d\g2e\g2)";
        let plays = format!("- hosts: all\n  tasks: [ping: ]\n- hosts: '~{pattern}'\n");
        Hostile::new("").file("site.yml", &plays).is_refused("site.yml", "not a valid pattern");
        Hostile::new(&format!("- {{ping: {{}}, with_varnames: '{pattern}'}}\n{PROBE}")).is_analyzed();
    }

    #[test]
    fn many_keys_with_one_integer_part() {
        let keys = numbered(50_000, "  0.@1: 1\n");
        Hostile::reading("table.absent").vars(&format!("table:\n{keys}")).is_analyzed();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn many_faults() {
        Hostile::new(&(numbered(5_000, "- debug: msg='{{ missing@ }}'\n") + PROBE))
            .vars(&numbered(5_000, "present@: 1\n"))
            .is_analyzed();
        Hostile::new(&"- 1\n".repeat(50_000)).is_refused("tasks.yml", "");
    }
}

mod recursion {
    use super::*;

    #[test]
    fn a_file_that_imports_or_includes_itself() {
        Hostile::new("- import_tasks: tasks.yml").is_refused("tasks.yml", "itself");
        Hostile::new("- include_tasks: tasks.yml").is_refused("tasks.yml", "deep");
        Hostile::new("").file("site.yml", "- import_playbook: site.yml").is_refused("site.yml", "itself");
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn files_that_import_each_other_twice() {
        let hostile = Hostile::new(&"- import_tasks: other.yml\n".repeat(2));
        hostile.file("other.yml", &"- import_tasks: tasks.yml\n".repeat(2)).is_refused("other.yml", "itself");
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_file_that_includes_itself_in_a_loop() {
        Hostile::new(&format!("- {{include_tasks: tasks.yml, loop: [1, 2]}}\n{PROBE}")).is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_role_that_needs_itself() {
        let role = |file, text| Hostile::new("- import_role: {name: r}").file(file, text).is_refused(file, "");
        role("roles/r/meta/main.yml", "dependencies: [r, r]");
        role("roles/r/tasks/main.yml", "- import_role: {name: r}\n- import_role: {name: r}");
        role("roles/r/tasks/main.yml", "- include_role: {name: r}\n- include_role: {name: r}");
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn diamonds_of_imports() {
        diamonds(Hostile::new("- import_tasks: f0.yml"), "f@.yml", "- import_tasks: f^.yml\n", "").is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn diamonds_of_includes() {
        diamonds(Hostile::new("- include_tasks: f0.yml"), "f@.yml", "- include_tasks: f^.yml\n", "").is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn diamonds_of_playbooks() {
        let hostile = Hostile::new("").file("site.yml", "- import_playbook: f0.yml");
        diamonds(hostile, "f@.yml", "- import_playbook: f^.yml\n", "- hosts: all").is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn diamonds_of_role_dependencies() {
        let mut hostile = Hostile::new("- import_role: {name: r0}").file("roles/r40/tasks/main.yml", "");
        for level in 0..40 {
            let meta = format!("dependencies: [r{0}, r{0}]", level + 1);
            hostile = hostile.file(&format!("roles/r{level}/meta/main.yml"), &meta);
        }
        hostile.is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn macros_and_templates_that_call_themselves() {
        Hostile::template("{% macro m(n) %}{{ m(n) }}{{ m(n) }}{{ n.absent }}{% endmacro %}{{ m(result.stdout) }}")
            .is_unknown();
        Hostile::template("{% include 't.j2' %}{% include 't.j2' %}{{ result.stdout.absent }}").is_unknown();
        Hostile::template("{% extends 't.j2' %}{% set x = result.stdout.absent.more %}").is_unknown();
        Hostile::template("{{ lookup('template', 't.j2') }}{{ lookup('template', 't.j2').absent }}").is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn variables_defined_by_each_other() {
        let vars = numbered(
            30,
            &format!("v@: \"{}\"\n", (0..30).map(|other| format!("{{{{ v{other} }}}}")).collect::<String>()),
        );
        let report = Hostile::reading("v0").vars(&vars).run("2.21");
        assert!(!report.list("findings").is_empty(), "{report}");
    }

    #[test]
    fn every_kind_of_nesting_at_once() {
        let call = nested(80, "[", "m(n - 1) if n else v@", "]");
        let next = format!("\"{{% macro m(n) %}}{{{{ {call} | length }}}}{{% endmacro %}}{{{{ m(35) }}}}\"");
        chain(95, "1", &next, "last.absent").is_unknown();
    }

    #[test]
    fn a_long_chain_of_variables() {
        chain(20_000, "{}", "'{{ v@ }}'", "last.absent").is_unknown();
    }

    #[test]
    fn a_conditional_that_gives_itself() {
        let task = "- debug: msg=hello\n  when: '{{ again }}'\n- debug: var={{ again }}\n";
        Hostile::new(&format!("{task}{PROBE}")).vars("again: !unsafe '\"{{ again }}\"'").is_analyzed();
    }

    #[test]
    fn handlers_that_notify_each_other() {
        let handlers = "[{name: a, command: x, notify: b}, {name: b, command: x, notify: a}]";
        let play = format!(
            "- hosts: all\n  handlers: {handlers}\n  pre_tasks: [{{command: x, notify: a}}]\n  tasks:\n  {PROBE}"
        );
        Hostile::new("").file("site.yml", &play).is_analyzed();
    }

    /// Forty files, each of which has `line` twice.
    fn diamonds(mut hostile: Hostile, name: &str, line: &str, last: &str) -> Hostile {
        for level in 0..40 {
            let text = line.replace('^', &(level + 1).to_string()).repeat(2);
            hostile = hostile.file(&name.replace('@', &level.to_string()), &text);
        }
        hostile.file(&name.replace('@', "40"), last)
    }
}

mod growth {
    use super::*;

    #[test]
    fn huge_results_of_one_expression() {
        for expression in [
            "range(10**9) | list",
            "'x' * 10**10",
            "[1] * 10**10",
            "9**9**9**9**9",
            "'%999999999999d' % 1",
            "'{:999999999999}'.format(1)",
            "'x' | center(10**10)",
            "'a\\nb' | indent(10**10)",
            "[1] | batch(10**10, 0) | list",
            "[1] | slice(10**10) | list",
            "range(99) | permutations | list",
            "range(99) | product(repeat=99) | list",
            "query('sequence', 'end=99999999999')",
            "('x' * 10**6) | replace('x', 'x' * 10**6)",
            "range(10**5) | join('x' * 10**6)",
            "range(10**4) | map('center', 10**4) | map('list') | list",
        ] {
            println!("{expression}");
            Hostile::reading(&format!("(({expression}) | to_json | from_json).absent")).is_unknown();
        }
    }

    #[test]
    fn a_regex_that_backtracks() {
        Hostile::reading("(('a' * 50) | regex_search('^(a*)*\\\\1(?=b)')).absent").is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_regex_that_backtracks_in_a_loop() {
        let test = "('a' * 50 ~ n) is search('^(a*)*\\\\1(?=b)')";
        Hostile::template(&format!("{{% for n in range(100000) %}}{{{{ absent if {test} }}}}{{% endfor %}}"))
            .is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn variables_that_double() {
        for first in ["x", "'{{ result.stdout }}'", "'{{ inventory_hostname }}'"] {
            for next in ["'{{ v@ }}{{ v@ }}'", "'{{ [v@, v@] }}'", "{a: '{{ v@ }}', b: '{{ v@ }}'}"] {
                println!("{first}, {next}");
                for version in ["2.16", "2.21"] {
                    chain(60, first, next, "[last, last | string][v59 == v58].absent").is_unknown_on(version);
                }
            }
        }
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn facts_that_double() {
        for first in ["'x'", "result.stdout", "inventory_hostname", "[result.rc]"] {
            for next in ["x + x", "[x, x]", "{'a': x, 'b': x}", "[x, x] if result.rc == item else [x]"] {
                println!("{first}, {next}");
                iterated(100, first, next).run("2.21");
            }
        }
    }

    #[test]
    fn a_sum_of_unknown_numbers_that_doubles() {
        iterated(200, "result.rc", "x + x").is_analyzed();
    }

    #[test]
    fn facts_that_nest_ever_deeper() {
        for (first, next) in [("1", "[x]"), ("result.rc", "{'a': x}"), ("result.stdout", "x | trim")] {
            println!("{first}, {next}");
            iterated(15_000, first, next).is_unknown();
        }
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_namespace_that_doubles() {
        for change in
            ["set n.x = [n.x, n.x]", "set n.x = n.x ~ n.x", "set _ = n.x.append(n.x)", "set _ = n.x.extend(n.x)"]
        {
            for first in ["[1]", "[result.rc]"] {
                println!("{first}, {change}");
                let body = format!("{{% for i in range(300) %}}{{% {change} %}}{{% endfor %}}");
                Hostile::template(&format!(
                    "{{% set n = namespace(x={first}) %}}{body}{{{{ n.x[n.x == n.x].absent }}}}"
                ))
                .is_unknown();
            }
        }
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn many_large_facts() {
        let tasks = numbered(2_000, "- set_fact: {f@: \"{{ '@' * 1000000 }}\"}\n");
        Hostile::new(&(tasks + &debug("f1999.absent"))).is_unknown();
    }

    #[test]
    fn a_large_value_for_each_of_many_hosts() {
        let hostile = Hostile::reading("[(inventory_hostname * 100000) ~ inventory_hostname][0].absent");
        hostile.file("hosts", "host[1:5000]").is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn loops_inside_loops() {
        let body = format!("{{{{ [{}] | length }}}}{{{{ result.stdout.absent }}}}", "i + 1, ".repeat(1_000));
        Hostile::template(&nested(4, "{% for i in range(1000) %}", &body, "{% endfor %}")).is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_loop_that_sorts_a_long_list() {
        let pass = "{{ long | sort | length }}{{ result.stdout.absent }}";
        let text = format!("{{% set long = range(200000) | list %}}{{% for i in long %}}{pass}{{% endfor %}}");
        Hostile::template(&text).is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn many_tasks_with_huge_loops() {
        let task = "- {command: 'x {{ item }}', register: all, loop: '{{ range(100000) | list }}'}\n";
        Hostile::new(&(task.repeat(100) + &debug("all.results[0].stdout.absent"))).is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_loop_that_adds_hosts() {
        let task = "- {add_host: {name: 'h{{ item }}', groups: 'g{{ item }}'}, loop: '{{ range(10000) | list }}'}\n";
        Hostile::new(&format!("{task}{PROBE}")).run("2.21");
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn conditions_with_no_small_diagram() {
        let probes = numbered(60, "- {stat: {path: a}, register: a@}\n- debug: {}\n  when: a@.stat.exists\n");
        let pairs = numbered(60, "(a@.stat.exists and b@.stat.exists) or ");
        let guarded = numbered(100, &format!("- {{set_fact: {{x@: 1}}, when: '{pairs}result.rc == @'}}\n"));
        Hostile::new(
            &[
                RUN,
                &probes,
                &probes.replace("a@", "b@").replace("register: a", "register: b").replace("when: a", "when: b"),
                &guarded,
                &debug("x0"),
            ]
            .concat(),
        )
        .is_unknown();
    }

    #[test]
    #[cfg_attr(debug_assertions, ignore = "needs an optimised build")]
    fn a_great_many_conditions() {
        let pass = "{% if result.stdout == i | string %}{% set n.x = i %}{% endif %}";
        let text = format!(
            "{{% set n = namespace(x=0) %}}{{% for i in range(50000) %}}{pass}{{% endfor %}}{{{{ n.x.absent }}}}"
        );
        Hostile::template(&text).is_unknown();
    }
}
