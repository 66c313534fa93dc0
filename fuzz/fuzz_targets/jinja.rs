//! Templates, template files and bare expressions. The span of a name holds that name.

#![no_main]

use playproof_fuzz::{assert_within, whole};
use playproof_graph::{
    jinja::{self, ast::ExprKind, walk},
    span::Offsets,
};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for parse in [jinja::parse_template, jinja::parse_file, jinja::parse_expression] {
        let template = parse(text, &Offsets::verbatim(whole(text)));
        template.errors.iter().for_each(|problem| assert_within(problem.span, text));
        walk::each_expr(&template.body, &mut |expr| {
            assert_within(expr.span, text);
            if let ExprKind::Name(name) = expr.kind {
                assert!(text[expr.span.start as usize..expr.span.end as usize].contains(name.as_str()));
            }
        });
    }
});
