use super::{ast::*, *};
use crate::{Data, Name, Span, Version};

#[test]
fn operators_bind_as_in_jinja() {
    for (text, expected) in [
        ("a or b and not c == d", "(a or (b and (not (c == d))))"),
        ("a + b ~ c * d ** e ** f", "(a + (b ~ (c * ((d ** e) ** f))))"),
        ("-a.b | f ** 2", "(((-(a.b)) | f) ** 2)"),
        ("a if b else c if d", "(a if b else (c if d))"),
        ("a is t b.c and d not in e", "((a is t (b.c)) and (d not in e))"),
        ("a.0.1[2:]", "(((a.0).1)[2:])"),
        ("a == not", "(a == not)"),
    ] {
        let template = parse_expression(text, &whole(text));
        let [Stmt::Output(expr)] = &template.body[..] else { panic!("{text}") };
        assert_eq!((bracketed(text, expr).as_str(), template.errors.len()), (expected, 0));
    }
}

#[test]
fn whitespace_is_controlled_as_ansible_does() {
    for (text, expected) in [
        ("a\n{% set x = 1 %}\nb\n", "a\nb\n"),
        ("a\r\n{# c #}\r\nb\r\n", "a\nb\n"),
        ("a \n{{- x -}}\n b{{ x }}\n", "ab\n"),
        ("{% set x = 1 +%}\na", "\na"),
        ("{% raw %}\n{{ a }} {%- endraw %}\nb", "\n{{ a }}b"),
        ("#jinja2: trim_blocks: False, lstrip_blocks: True\r\n  {# c #}\na {# c #}\n {#+ c #}", "\na \n "),
        ("#jinja2:variable_start_string:'[%', variable_end_string:'%]'\n{{ a }}[% b %]", "{{ a }}"),
        ("#jinja2:line_statement_prefix:'%', line_comment_prefix:'##'\n % set x = [\n1]\na % b ## c\n", "a % b\n"),
    ] {
        let template = parse_file(text, &whole(text));
        let texts =
            template.body.iter().filter_map(|stmt| if let Stmt::Text(text) = stmt { Some(&**text) } else { None });
        assert_eq!((texts.collect::<String>().as_str(), &template.errors[..]), (expected, &[][..]), "{text}");
    }
}

#[test]
fn backslashes_are_plain_only_in_the_output_tags_of_scalars() {
    let string = |parse: fn(&str, &Offsets) -> Template, text: &str| {
        let mut found = None;
        walk::each_expr(&parse(text, &whole(text)).body, &mut |expr| {
            if let ExprKind::Const(data) = &expr.kind {
                found = Some(data.clone());
            }
        });
        found
    };
    assert_eq!(string(parse_template, r"{{ '\1' }}"), Some(Data::from(r"\1")));
    assert_eq!(string(parse_template, r"{% set x = '\1' %}"), Some(Data::from("\x01")));
    assert_eq!(string(parse_file, r"{{ '\1' }}"), Some(Data::from("\x01")));
    assert_eq!(string(parse_expression, r"'\1'"), Some(Data::from("\x01")));
}

#[test]
fn one_fault_gives_one_error_and_hides_no_other_read() {
    for (text, at, message) in [
        ("{{ a | }}{{ z }}", "}}", "expected the name of a filter, found nothing more"),
        ("{{ a. }}{{ z }}", "}}", "expected the name of an attribute, found nothing more"),
        ("{{ a 'secret' }}{{ z }}", "'secret'", "expected an operator or the end of the expression, found a string"),
        ("{{ a\n{{ z }}", "{{", "this tag is never closed with `}}`"),
        ("{{ a } {{ z }}", "}", "this `}` closes nothing"),
        ("{{ a(1 }}{{ z }}", "(", "this `(` is never closed"),
        ("{{ a['b }}{{ z }}", "'", "this string is never closed"),
        ("{{ a && b }}{{ z }}", "&", "this character has no meaning inside a tag"),
        ("{{ a(0644) }}{{ z }}", "0644", "from Jinja2 3.0, a whole number cannot start with 0"),
        ("{{ a(b=1, b=2) }}{{ z }}", "b", "the argument `b` is given twice"),
        ("{% if a %}{{ z }}", "if", "this `if` is never closed with `endif`"),
        ("{% for x in a %}{% if x %}{% endfor %}{{ z }}", "if", "this `if` is never closed with `endif`"),
        ("{{ a }}{% endif %}{{ z }}", "endif", "this `endif` belongs to no open block"),
        ("{{ a }}{% set x[0] = 1 %}{{ z }}", "[", "expected `=`, found `[`"),
        ("{% for loop in a %}{% endfor %}{{ z }}", "loop", "`loop` cannot be assigned inside a `for`"),
        ("{{ a }}{% break %}{{ z }}", "break", "this is outside any loop"),
        ("{{ a }}{{ z }}${#array[@]}", "{#", "this comment is never closed"),
    ] {
        let template = parse_file(text, &whole(text));
        let errors: Vec<_> = template.errors.iter().map(|error| (cut(text, error.span), &*error.message)).collect();
        assert_eq!(errors, [(at, message)], "{text}");
        assert_eq!(names(walk::reads(&template)), "a z", "{text}");
    }
}

#[test]
fn newer_syntax_is_noted() {
    for (text, at, since) in [
        ("{% set x %}{% endset %}", "x", Version(2, 8)),
        ("{% set x | trim %}{% endset %}", "x", Version(2, 10)),
        ("{% with %}{% endwith %}", "with", Version(2, 9)),
        ("{% set ns.x = 1 %}", "ns.x", Version(2, 10)),
        ("{{ 1e3 }}", "1e3", Version(2, 11)),
        ("{{ 0xe }}", "0xe", Version(3, 0)),
        ("{% set x = 1 +%}", "+%}", Version(3, 0)),
        ("{% block b required %} {% endblock b %}", "b", Version(3, 0)),
    ] {
        let template = parse_file(text, &whole(text));
        let features: Vec<_> =
            template.features.iter().map(|feature| (cut(text, feature.span), feature.since)).collect();
        assert_eq!((features, template.errors), (vec![(at, since)], vec![]), "{text}");
    }
}

#[test]
fn plugins_know_whether_they_are_in_a_branch() {
    let text = "{{ x | ansible.builtin.a }}{{ x | b if x is c }}{% if x %}{% for y in x | d %}{{ y | e }}{% endfor %}{% endif %}";
    let plugins = parse_file(text, &whole(text)).plugins;
    let found: Vec<_> = plugins.iter().map(|plugin| (plugin.name.as_str(), plugin.in_branch)).collect();
    assert_eq!(found, [("a", false), ("b", true), ("c", true), ("d", true), ("e", false)]);
}

#[test]
fn free_names_follow_scopes() {
    for (text, everywhere, in_frame) in [
        ("{% set a = a %}{{ a }}", "a", "a"),
        ("{% for a in b if a %}{{ a ~ c ~ loop }}{% else %}{{ a }}{% endfor %}", "b c a", "b"),
        ("{% if c %}{% set a, b = 1, 2 %}{% else %}{% set a = 1 %}{% endif %}{{ a ~ b ~ c }}", "c b c", "c b"),
        ("{% macro m(a, b=c) %}{{ a ~ later ~ d }}{% endmacro %}{% set later = m() %}", "c d", ""),
        ("{% with a = b %}{% set c = a %}{% endwith %}{{ c }}", "b c", "b c"),
        ("{% from t import a as b %}{{ a ~ b }}", "t a", "t a"),
    ] {
        let template = parse_file(text, &whole(text));
        assert_eq!(names(walk::reads(&template)), everywhere, "{text}");
        assert_eq!(names(walk::frame_names(&template.body)), in_frame, "{text}");
    }
    let text = "{{ a.b[c.d].e.items() }}";
    let paths: Vec<_> = walk::reads(&parse_file(text, &whole(text))).iter().map(|&(_, span)| cut(text, span)).collect();
    assert_eq!(paths, ["a.b[c.d].e", "c.d"]);
}

#[test]
fn depth_is_limited_however_it_is_reached() {
    let many = 100_000;
    let chains_in_chains = format!("{}a{}", "(".repeat(50), format!("{})", ".b".repeat(100)).repeat(50));
    for text in [
        format!("{{{{ {}a{} }}}}", "[".repeat(many), "]".repeat(many)),
        format!("{{{{ {}a{} }}}}", "f(".repeat(many), ")".repeat(many)),
        format!("{{{{ {}a }}}}", "not ".repeat(many)),
        format!("{{{{ {}a }}}}", "-".repeat(many)),
        format!("{{{{ a{} }}}}", " + a".repeat(many)),
        format!("{{{{ a{} }}}}", " | f".repeat(many)),
        format!("{{{{ a{} }}}}", " if a".repeat(many)),
        format!("{{{{ {chains_in_chains} }}}}"),
        format!("{{% set {}a{} = 1 %}}", "(".repeat(many), ")".repeat(many)),
        "{% if a %}".repeat(many),
    ] {
        let errors = parse_file(&text, &whole(&text)).errors;
        assert!(matches!(&errors[..], [error] if error.message.contains("200 deep")), "{}: {errors:?}", &text[..20]);
    }
    let wide = format!("{{{{ [{}] }}}}", "a.b.c | f or d, ".repeat(1000));
    assert_eq!(parse_file(&wide, &whole(&wide)).errors, []);
}

/// Random token soup: mostly broken, with non-ASCII text and CRLF to shift the offsets.
#[test]
fn spans_point_at_the_text_they_name() {
    const OPENERS: [&str; 9] =
        ["{{ ", "{{-", "é\r\n{{", "{% if ", "{% for ", "{%- set ", "{% macro ", "{% endif", "{% raw %}{#"];
    const WORDS: [&str; 28] = [
        "a", "bé", "c_1", "a", "bé.x", "a[c_1]", "a(k=bé)", "|f", "|f(a)", "is t", "is not t", "not", "and", "in",
        "if", "else", "+", "~", "==", ",", "=", "(", ")", "[", "]", "'é\\n'", "1.5", "\r\n",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let mut checked = 0;
    for _ in 0..5000 {
        let mut text = String::new();
        for _ in 0..random.usize(1..4) {
            text += OPENERS[random.usize(..OPENERS.len())];
            (0..random.usize(..7)).for_each(|_| text.extend([WORDS[random.usize(..WORDS.len())], " "]));
            text += ["}}", "}}", "%}", "-%}", ""][random.usize(..5)];
        }
        let template = parse_file(&text, &whole(&text));
        walk::each_expr(&template.body, &mut |expr| {
            let written = cut(&text, expr.span);
            match &expr.kind {
                ExprKind::Name(name) => assert_eq!(written, name.as_str(), "{text}"),
                ExprKind::Attr(_, name) => assert!(written.ends_with(name.as_str()), "{text}"),
                _ if template.errors.is_empty() => {
                    assert_eq!(parse_expression(written, &whole(written)).errors, [], "{text}");
                }
                _ => {}
            }
            expr.children(&mut |child| {
                assert!(expr.span.contains(child.span) || cut(&text, child.span).is_empty(), "{text}");
            });
            checked += 1;
        });
        for plugin in &template.plugins {
            assert_eq!(cut(&text, plugin.span).replace([' ', '\r', '\n'], ""), plugin.name.as_str(), "{text}");
        }
        for error in &template.errors {
            assert!(text.get(error.span.start as usize..error.span.end as usize).is_some(), "{text}");
        }
    }
    assert!(checked > 5000);
}

fn whole(text: &str) -> Offsets {
    Offsets::verbatim(Span { end: text.len() as u32, ..Span::default() })
}

fn cut(text: &str, span: Span) -> &str {
    &text[span.start as usize..span.end as usize]
}

fn names(found: Vec<(Name, Span)>) -> String {
    found.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(" ")
}

/// The expression's own text, with parentheses around every node that has children.
fn bracketed(text: &str, expr: &Expr) -> String {
    let (mut shown, mut at) = (String::new(), expr.span.start);
    expr.children(&mut |child| {
        shown += cut(text, Span { start: at, end: child.span.start, ..expr.span });
        shown += &bracketed(text, child);
        at = child.span.end;
    });
    let rest = cut(text, Span { start: at, ..expr.span });
    if shown.is_empty() { rest.into() } else { format!("({shown}{rest})") }
}
