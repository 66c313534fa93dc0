use super::*;

fn node(text: &str) -> Node {
    parse(text, Name::from("/f.yml")).unwrap()
}

fn data(text: &str) -> Data {
    node(text).to_data()
}

fn refusal(text: &str) -> (String, usize) {
    let problem = parse(text, Name::from("/f.yml")).unwrap_err();
    (problem.message, 1 + text[..problem.span.start as usize].matches('\n').count())
}

fn source(text: &str, span: Span) -> &str {
    &text[span.start as usize..span.end as usize]
}

/// Every `VAR` in the node's value must map to a distinct `VAR` in the text.
fn assert_vars_found(text: &str, node: &Node) {
    let found: Vec<usize> = (node.as_str().unwrap().match_indices("VAR"))
        .map(|(at, _)| node.offsets().span(at, at + 3))
        .inspect(|&span| assert_eq!(source(text, span), "VAR", "in {text:?}"))
        .map(|span| span.start as usize)
        .collect();
    assert_eq!(found, text.match_indices("VAR").map(|(at, _)| at).collect::<Vec<_>>(), "in {text:?}");
}

#[test]
fn scalars_follow_yaml_1_1() {
    let ints =
        [("0644", 420), ("0x1F", 31), ("0b11", 3), ("1_000", 1000), ("1:30", 90), ("-1:00:00", -3600), ("+0", 0)];
    for (text, number) in ints {
        assert!(matches!(data(text), Data::Int(found) if found == number), "{text}");
    }
    for (text, number) in [("1.", 1.0), (".5", 0.5), ("1.5e+3", 1500.0), ("1:30.5", 90.5), ("-.inf", -f64::INFINITY)] {
        assert!(matches!(data(text), Data::Float(found) if found == number), "{text}");
    }
    for text in ["y", "yEs", "089", "0o17", "1e3", "1.5e3", "1.2.3", "-.5", "1:60", "01:30", "2020-01-01", "+", "."] {
        assert_eq!(data(text), text.into());
    }
    assert_eq!(data("[yes, Off, 'no', ~, !!str 1, !!int '2']"), data(r#"[true, false, "no", null, "1", 2]"#));
    assert_eq!(data("a:\nb: !!str\nc: ''"), data(r#"{"a": null, "b": "", "c": ""}"#));
}

#[test]
fn empty_documents_are_null() {
    for text in ["", "---", "---\n# nothing\n...\n", "\n\n"] {
        assert!(node(text).is_null(), "{text:?}");
    }
}

#[test]
fn own_keys_win_over_merged_ones_and_the_first_merge_over_the_second() {
    let merged = data("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b], x: 4}");
    assert_eq!(merged.get("c"), Some(&data("{x: 4, y: 1, z: 2}")));
}

#[test]
fn an_alias_is_located_at_its_anchor() {
    let text = "- &first\n  a: 1\n- *first\n- <<: *first\n  b:\n\n- c";
    let list = node(text);
    let sources: Vec<&str> = list.listed().iter().map(|item| source(text, item.span)).collect();
    assert_eq!(sources, ["&first\n  a: 1", "&first\n  a: 1", "<<: *first\n  b", "c"]);
}

#[test]
fn unsafe_text_is_constant_and_a_vault_is_kept() {
    let vars =
        node("a: !unsafe '{{ x }}'\nb: !unsafe [{c: '{{ x }}'}]\nd: ['{{ x }}']\ne: !vault |\n  $ANSIBLE_VAULT\n");
    let kind = |key| vars.get(key).unwrap().to_lazy().kind;
    assert!(matches!((kind("a"), kind("b")), (LazyKind::Const(_), LazyKind::Const(_))));
    assert!(matches!((kind("d"), kind("e")), (LazyKind::List(_), LazyKind::Vault(_))));
}

#[test]
fn json_has_tabs_and_its_own_numbers() {
    let json = "{\n\t\"a\":\t1e3,\n\t\"b\": {\"__ansible_unsafe\": \"{{ x }}\"}\n}";
    assert_eq!(node(json).to_lazy().as_const(), Some(&data("{a: 1000.0, b: '{{ x }}'}")));
}

#[test]
fn refusals_are_located() {
    assert_eq!(refusal("a: 1\n---\nb: 2").1, 2);
    assert_eq!(refusal("a: 1\nb: {{ c }}"), ("invalid YAML: a mapping cannot be a key".to_owned(), 2));
    assert_eq!(refusal("a: 1\nb: !secret c").1, 2);
    assert_eq!(refusal("a: 1\nb: &b [*b]").1, 2);
    assert_eq!(refusal("a: 1\nb: c: d").1, 2);
}

#[test]
fn bombs_are_refused() {
    let levels = |item: &dyn Fn(usize) -> String, count| {
        (1..count).fold("a0: &a0 [x]\n".to_owned(), |text, level| {
            text + &format!("a{level}: &a{level} [{}]\n", item(level - 1))
        })
    };
    assert!(refusal(&levels(&|below| format!("*a{below},").repeat(9), 30)).0.contains("aliases expand"));
    assert!(refusal(&levels(&|below| format!("*a{below}"), 200)).0.contains("nested"));
    assert!(refusal(&"- ".repeat(100_000)).0.contains("nested"));
    assert!(parse(&"[".repeat(100_000), Name::default()).is_err());
}

#[test]
fn offsets_land_on_the_variable_in_every_style() {
    let texts = [
        "k: é {{ VAR }}\n   and {{ VAR }}\n\n   {{ VAR }} # note\n",
        "k: '{{ VAR }}'\n",
        "k: &anchor !!str \"{{ VAR }}\"\n",
        "k: 'it''s {{ VAR }}\n   '''' {{ VAR }}'\n",
        "k: \"\\t\\\"\\u00e9\\x20\\ud83d\\ude00{{ VAR }}\\\n   \\ \\\\{{ VAR }}\\n\n  {{ VAR }}\"\n",
        "k: | # note\n  # {{ VAR }}\n\n    | {{ VAR }}\nl: 1\n",
        "k: >-2\n\n   > {{ VAR }}\n  {{ VAR }}\n\n  {{ VAR }}",
    ];
    for text in texts.iter().flat_map(|text| [text.to_string(), text.replace('\n', "\r\n")]) {
        assert_vars_found(&text, node(&text).get("k").unwrap());
        assert_eq!(data(&text), data(&text.replace('\r', "")));
    }
}

fn arguments(text: &str, free_form: bool) -> Vec<(String, String)> {
    let pairs = kv::parse(&Node::verbatim(Span::default(), text), free_form).unwrap();
    pairs.iter().map(|(key, value)| (key.as_str().unwrap().to_owned(), value.as_str().unwrap().to_owned())).collect()
}

#[test]
fn arguments_split_outside_quotes_and_blocks() {
    let check = |text, free_form, expected: &[(&str, &str)]| {
        let expected: Vec<_> = expected.iter().map(|&(key, value)| (key.to_owned(), value.to_owned())).collect();
        assert_eq!(arguments(text, free_form), expected);
    };
    check(
        "a={{ b | f(x=1) }}  c='d e'\nf=\"g\\n\" h",
        false,
        &[("a", "{{ b | f(x=1) }}"), ("c", "d e"), ("f", "g\n"), ("_raw_params", "h")],
    );
    check(
        "a={% if x %}1{% endif %} b= c\\=d",
        false,
        &[("a", "{% if x %}1{% endif %}"), ("b", ""), ("_raw_params", "c=d")],
    );
    check("X=1 make  \\\nall chdir=/src\nls", true, &[("chdir", "/src"), ("_raw_params", "X=1 make  all ls")]);
    assert!(kv::parse(&Node::verbatim(Span::default(), "echo it's"), true).is_err());
    assert!(kv::parse(&Node::verbatim(Span::default(), &"a ".repeat(kv::MAX_ARGUMENT_BYTES)), true).is_err());
}

#[test]
fn offsets_land_on_the_variable_in_arguments() {
    for text in [
        "k: a=1 b=\"\\t{{ VAR }} é {{ VAR }}\"",
        "k: >\n  a=1\n  b='{{ VAR }}\n  {{ VAR }}'\n",
        "k: 'a=''1'' b={{ VAR }}'",
    ] {
        assert_vars_found(text, &kv::parse(node(text).get("k").unwrap(), false).unwrap()[1].1);
    }
}

#[test]
fn tabs_are_refused_where_libyaml_refuses_them() {
    for (text, line) in [
        ("a: 1\n\t\nb: 2\n", 2),
        ("a: '1'\n \t\nb: 2\n", 2),
        ("a:\n  b: 1\n  \t\n  c: 2\n", 3),
        ("a: 1\n\t# c\nb: 2\n", 2),
        ("a: 1 # c\n \t\nb: 2\n", 2),
        ("\t\na: 1\n", 1),
        ("a: 1\n\t", 2),
        ("a:\n-\t1\n", 2),
        ("a: |\n  x\n\t y\n", 3),
        ("a:\n\tb: 1\n", 2),
        ("a:\n  b: [\n\t1]\nc:\n\td: 1\n", 5),
        ("a:\n  b: [x\n\t\n  ]\n", 3),
        ("a: |\n  x\n \t\nb: 1\n", 3),
    ] {
        let (message, at) = refusal(text);
        assert!(message.contains("tab") && at == line, "{text:?}: {message} at {at}");
    }
    for text in [
        "a: |\n  x\n  \t\n  y\n",
        "a: [1,\n\t\n  2]\n",
        "a: 'x\n\t\n y'\n",
        "a: 1\n \t\nb: 2\n",
        "a: 1\t\nb:\t2\t# c\t-\t\n",
        "a:\n  b: 1\n   \t\n  c: 2\n",
        "---\t\na: 1",
        "a:\n  b: [\n\t{c: 1},\n\t2\n  ]\n",
        "a:\n- x\n \t\nb: 1",
    ] {
        assert!(parse(text, Name::default()).is_ok(), "{text:?}");
    }
}
