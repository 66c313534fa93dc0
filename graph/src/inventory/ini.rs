//! INI inventories.

use super::{
    GroupId, UNGROUPED,
    builder::Builder,
    words::{Word, Words},
};
use crate::{
    Data, Name, NameMap, Problem, Span,
    lazy::{Lazy, LazyKind, Var, Vars, is_template},
    literal,
    span::Offsets,
};

/// `whole` places the text in its file.
pub(super) fn read(builder: &mut Builder, text: &str, whole: &Offsets) -> Result<(), Problem> {
    let mut reader = Reader { builder, group: UNGROUPED, section: Section::Hosts, undeclared: NameMap::default() };
    let mut start = 0;
    for end in memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]) {
        let indented = text[start..end].trim_start();
        let (line, line_start) = (indented.trim_end(), end - indented.len());
        if !line.is_empty() && !line.starts_with(['#', ';']) {
            reader.line(line, &Offsets::verbatim(whole.span(line_start, line_start + line.len())))?;
        }
        start = end + 1;
    }
    match reader.undeclared.iter().min_by_key(|(_, mention)| mention.span) {
        None => Ok(()),
        // A stray `password=…` in a `:children` section also reads as a group.
        Some((name, mention)) if name.contains('=') => {
            Err(Problem::new(mention.span, "this line of a `:children` section names no declared group"))
        }
        Some((name, mention)) => Err(Problem {
            span: mention.span,
            message: format!("the group `{name}` is never declared"),
            help: Some(format!("add a section `[{name}]`, which may be empty")),
        }),
    }
}

struct Reader<'a, 'b> {
    builder: &'a mut Builder<'b>,
    group: GroupId,
    section: Section,
    /// Groups named as a child or by a `:vars` section, which the file has yet to declare.
    undeclared: NameMap<Mention>,
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Hosts,
    Vars,
    Children,
}

struct Mention {
    span: Span,
    /// A child joins its parents only when it is declared, which decides the order of their hosts.
    parents: Vec<GroupId>,
}

impl Reader<'_, '_> {
    fn line(&mut self, line: &str, offsets: &Offsets) -> Result<(), Problem> {
        if let Some((name, kind)) = header(line) {
            return self.begin_section(name, kind, offsets.span);
        }
        if line.starts_with('[') && line.ends_with(']') {
            let message = "a section is `[group]`, `[group:vars]` or `[group:children]`, without spaces";
            return Err(Problem::new(offsets.span, message));
        }
        match self.section {
            Section::Hosts => self.host(line, offsets),
            Section::Children => self.child(line, offsets.span),
            Section::Vars => {
                let entry = assignment(&Word { text: line.into(), offsets: offsets.clone() }, true)?;
                self.builder.group_vars(self.group, Vars { entries: NameMap::from_iter([entry]), locked: Vec::new() })
            }
        }
    }

    fn begin_section(&mut self, name: &str, kind: &str, span: Span) -> Result<(), Problem> {
        self.section = match kind {
            "hosts" => Section::Hosts,
            "vars" => Section::Vars,
            "children" => Section::Children,
            _ => return Err(Problem::new(span, "a section can be `:vars` or `:children`, and nothing else")),
        };
        let (name, known) = (self.builder.group_name(name), self.builder.inventory.groups.len());
        self.group = self.builder.inventory.add_group(name);
        if self.section != Section::Vars {
            for parent in self.undeclared.swap_remove(&name).into_iter().flat_map(|mention| mention.parents) {
                self.builder.child(parent, self.group, span)?;
            }
        } else if self.group == known {
            self.undeclared.entry(name).or_insert(Mention { span, parents: Vec::new() });
        }
        Ok(())
    }

    fn host(&mut self, line: &str, offsets: &Offsets) -> Result<(), Problem> {
        let mut words = Words { line, offsets, at: 0 };
        let Some(name) = words.next().transpose()? else { return Ok(()) };
        if name.text.ends_with(':') || name.text == "---" {
            let help = Some("if this is YAML, give the file the extension `.yml`".into());
            return Err(Problem { span: name.offsets.span, message: "this is not a host's name".into(), help });
        }
        let mut vars = Vars::default();
        vars.entries.reserve_exact(memchr::memchr_iter(b'=', line.as_bytes()).count());
        for word in words {
            let (name, var) = assignment(&word?, false)?;
            vars.entries.insert(name, var);
        }
        self.builder.hosts(&name.text, name.offsets.span, self.group, vars)
    }

    fn child(&mut self, line: &str, span: Span) -> Result<(), Problem> {
        let (name, rest) = line.split_at(line.find(ends_name).unwrap_or(line.len()));
        if name.is_empty() || !is_comment(rest) {
            return Err(Problem::new(span, "a line in a `:children` section is one group's name"));
        }
        let name = self.builder.group_name(name);
        if let Some(child) = self.builder.inventory.groups.get_index_of(&name) {
            return self.builder.child(self.group, child, span);
        }
        self.undeclared.entry(name).or_insert(Mention { span, parents: Vec::new() }).parents.push(self.group);
        Ok(())
    }
}

/// The group and the kind of `[group]` or `[group:kind]`.
fn header(line: &str) -> Option<(&str, &str)> {
    let (title, rest) = line.strip_prefix('[')?.split_once(']')?;
    let (name, kind) = title.split_once(':').unwrap_or((title, "hosts"));
    let is_word = !kind.is_empty() && kind.chars().all(|c| c.is_alphanumeric() || c == '_');
    (!name.is_empty() && !name.contains(ends_name) && is_word && is_comment(rest)).then_some((name, kind))
}

fn ends_name(c: char) -> bool {
    c == ':' || c == ']' || c.is_whitespace()
}

fn is_comment(rest: &str) -> bool {
    rest.is_empty() || rest.trim_start().starts_with('#')
}

/// `key=value`. The value is a Python literal if it reads as one, and otherwise text.
fn assignment(word: &Word, trim: bool) -> Result<(Name, Var), Problem> {
    let Some((key, text)) = word.text.split_once('=') else {
        return Err(Problem::new(word.offsets.span, "a variable is written `key=value`"));
    };
    let (key, text) = if trim { (key.trim_end(), text.trim_start()) } else { (key, text) };
    let offsets = word.part(word.text.len() - text.len(), word.text.len());
    let value = match literal::parse(text) {
        Some(data) if is_template(text) => with_templates(&data, &Word { text: text.into(), offsets }),
        Some(data) => Lazy::constant(offsets.span, data),
        None => Lazy::text(text, offsets),
    };
    Ok((key.into(), Var { span: word.offsets.span(0, key.len()), value, secret: false }))
}

/// The value of a literal whose strings may be templates.
fn with_templates(data: &Data, source: &Word) -> Lazy {
    let lazy = |data| with_templates(data, source);
    let kind = match data {
        Data::Str(text) if is_template(text) => {
            // A string with escapes is placed by what comes before the first.
            let unescaped = text.split(['\\', '\'', '"', '\n', '\t']).next().unwrap_or_default();
            let start = source.text.find(&**text).or_else(|| source.text.find(unescaped)).unwrap_or(0);
            return Lazy::text(text, source.part(start, (start + text.len()).min(source.text.len())));
        }
        Data::List(items) | Data::Tuple(items) => LazyKind::List(items.iter().map(lazy).collect()),
        Data::Dict(entries) => LazyKind::Map(entries.iter().map(|(key, value)| (lazy(key), lazy(value))).collect()),
        _ => LazyKind::Const(data.clone()),
    };
    Lazy { span: source.offsets.span, kind }
}
