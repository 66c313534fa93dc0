//! The manual shows what the binary prints. `PLAYPROOF_UPDATE_DOCS=1` rewrites it instead of comparing.

use std::{env, fs, path::Path};

use playproof_analyzer::report::Rule;

use crate::project::{Project, command, finish, repository};

#[test]
fn console_blocks_show_real_output() {
    let pages = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in
        pages.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([repository().join("README.md")])
    {
        expect(&page, &with_fresh_output(&fs::read_to_string(&page).unwrap()));
    }
}

#[test]
fn the_page_of_rules_comes_from_their_sources() {
    let mut page = "<!-- Generated from analyzer/src/rules by a test. -->\n# Rules\n\n\
        `playproof rules NAME` prints a section of this page. In an example, `run:` gives the arguments of\n\
        `playproof analyze`, and each `-- path --` opens a file. A repair shows only the files that change.\n\n\
        | Rule | Meaning |\n| --- | --- |\n"
        .to_owned();
    page.extend(Rule::ALL.iter().map(|rule| format!("| [{0}](#{0}) | {1} |\n", rule.name(), rule.summary())));
    page.extend(Rule::ALL.iter().map(|rule| format!("\n## {}\n\n{}", rule.name(), rule.page())));
    expect(&repository().join("docs/rules.md"), &page);
}

#[test]
fn the_example_configuration_is_valid() {
    let page = fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    let example = page.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let finished = Project::new(&format!("-- playproof.yml --\n{example}")).run("analyze --format json");
    assert_eq!(finished.json()["runs"].as_array().unwrap().len(), 3, "{}", finished.stdout);
}

/// Runs each `$ playproof` line of each `console` block from the top of the repository.
fn with_fresh_output(page: &str) -> String {
    let (mut fresh, mut in_console) = (String::new(), false);
    for line in page.split_inclusive('\n') {
        if line.starts_with("```") {
            in_console = line.trim_end() == "```console";
            fresh += line;
        } else if !in_console {
            fresh += line;
        } else if let Some(typed) = line.strip_prefix("$ ") {
            let arguments = typed.strip_prefix("playproof ");
            let arguments = arguments.unwrap_or_else(|| panic!("only playproof is run; use an `sh` block for {typed}"));
            let finished = finish(&mut command(&repository(), arguments));
            fresh.extend([line, &finished.stderr, &finished.stdout]);
        }
    }
    fresh
}

fn expect(page: &Path, fresh: &str) {
    let written = fs::read_to_string(page).unwrap_or_default();
    if written == fresh {
        return;
    }
    if env::var_os("PLAYPROOF_UPDATE_DOCS").is_some() {
        return fs::write(page, fresh).unwrap();
    }
    let same = written.lines().zip(fresh.lines()).take_while(|(old, new)| old == new).count();
    let [old, new] = [&written, fresh].map(|text| text.lines().nth(same).unwrap_or_default());
    panic!("{}:{} is stale; PLAYPROOF_UPDATE_DOCS=1 rewrites it\n- {old}\n+ {new}", page.display(), same + 1);
}
