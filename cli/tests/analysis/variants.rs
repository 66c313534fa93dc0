//! Every conformance case, saved in the other ways that users save files, gives the same findings at the same columns.

use crate::{
    conformance::cases,
    project::{Project, check_each},
};

#[test]
fn windows_line_ends_and_a_byte_order_mark_change_nothing() {
    check_variant("/project", |name, text| {
        // Ansible takes a byte order mark for part of the first line of an INI file, a vault or a `#jinja2:` header.
        let allows_it = matches!(name.rsplit('.').next(), Some("yml" | "yaml" | "j2")) && !text.starts_with(['$', '#']);
        format!("{}{}", if allows_it { "\u{feff}" } else { "" }, text.replace('\n', "\r\n"))
    });
}

#[test]
fn carriage_returns_alone_change_nothing() {
    check_variant("/project", |name, text| match name.rsplit('.').next() {
        // Ansible looks for an LF after the header of a vault or of a template.
        Some("yml" | "j2") if !text.contains("$ANSIBLE_VAULT") && !text.starts_with("#jinja2:") => {
            text.replace('\n', "\r")
        }
        _ => text.to_owned(),
    });
}

#[test]
fn an_odd_folder_name_and_no_final_newline_change_nothing() {
    check_variant("/mes dépôts/项目 [1]", |_, text| text.trim_end_matches('\n').to_owned());
}

#[test]
fn trailing_spaces_comments_and_an_end_marker_change_nothing() {
    check_variant("/project", |name, text| match name.rsplit('.').next() {
        // Spaces at the end of a block scalar's line would be part of its value.
        Some("yml" | "yaml") if text.contains("|\n") || text.contains(">\n") || text.contains("-\n") => text.to_owned(),
        Some("yml" | "yaml") if !text.is_empty() => text.replace('\n', "  \n") + "\n# größer\n...\n",
        // So would those of a template that is only text.
        Some("j2") if !text.contains('{') => text.to_owned(),
        _ => text.replace('\n', " \t\n") + "\n\n",
    });
}

fn check_variant(root: &str, save: fn(&str, &str) -> String) {
    check_each(&cases(), |case| {
        // Ansible refuses a byte order mark in an INI inventory or ansible.cfg, which is tested apart.
        let save = |name: &str, text: &str| match save(name, text) {
            saved if name.ends_with(".yml") || name.ends_with(".j2") => saved,
            saved => saved.replace('\u{feff}', ""),
        };
        let arguments = &case.records()[0].arguments;
        let [clean, saved] = [Project::new(&case.text), Project::saved(&case.text, root, save)].map(|project| {
            let outcome = project.analyze(arguments);
            let findings = outcome.findings.iter().map(|it| &it.finding);
            let findings = findings.map(|it| format!("{} {:?} {}", project.place_of(it.span), it.severity, it.message));
            let reads = outcome.reads.iter().map(|read| format!("{} {:?}", project.place_of(read.span), read.verdict));
            Vec::from_iter(findings.chain(reads))
        });
        Vec::from_iter((clean != saved).then(|| format!("{}: {clean:?} became {saved:?}", case.name)))
    });
}
