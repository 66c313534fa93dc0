//! YAML, as Ansible's filters read it and as PyYAML writes it.
//!
//! Writing is modelled where the text is certain. Scalars that would be folded or need escapes are not, nor is a list
//! or dict that occurs twice, for which PyYAML makes an anchor.

use std::sync::Arc;

use playproof_graph::{Data, Version, yaml::parse_data};
use rustc_hash::FxHashSet;

use super::{
    Call, Outcome, Stop, Types,
    limits::{self, push, require},
    operators::sort_by_key,
    pattern::{Flags, Matcher},
    repr::{float_repr, is_printable},
};

/// From this length on, PyYAML writes a key after a `?`.
const LONG_KEY: usize = 120;
/// The numbers and dates of YAML 1.1.
const NUMBER_OR_DATE: &str = concat!(
    r"[-+]?(?:0b[01_]+|0x[0-9a-fA-F_]+|0[0-7_]*|[1-9][0-9_]*(?::[0-5]?[0-9])*",
    r"|[0-9][0-9_]*(?:\.[0-9_]*(?:[eE][-+][0-9]+)?|(?::[0-5]?[0-9])+\.[0-9_]*)|\.(?:inf|Inf|INF))",
    r"|\.[0-9][0-9_]*(?:[eE][-+][0-9]+)?|\.(?:nan|NaN|NAN)|[0-9]{4}-[0-9]{2}-[0-9]{2}",
    r"|[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?(?:[Tt]| +)[0-9][0-9]?:[0-9]{2}:[0-9]{2}(?:\.[0-9]*)?",
    r"(?: *(?:Z|[-+][0-9][0-9]?(?::[0-9]{2})?))?",
);

pub(super) fn from_yaml(call: Call) -> Outcome {
    match call.input()?.data()? {
        Data::Str(text) => parse_data(text).map_err(|_| Stop::Unmodelled),
        other => Ok(other.clone()),
    }
}

pub(super) fn from_yaml_all(call: Call) -> Outcome {
    let input = call.input()?;
    if input.given().is_none() && call.ansible >= Version(2, 19) {
        return Ok(Data::list([]));
    }
    // Three dashes on a line of their own start a document, whatever came before. Other markers are not modelled.
    let mut documents = vec![String::new()];
    for line in input.str()?.split_inclusive('\n') {
        if line.trim_end() == "---" {
            documents.push(String::new());
        } else if let Some(document) = documents.last_mut() {
            require(!["---", "...", "%"].iter().any(|marker| line.starts_with(marker)))?;
            document.push_str(line);
        }
    }
    let no_first = documents[0].lines().map(str::trim).all(|line| line.is_empty() || line.starts_with('#'));
    let parsed = documents[no_first.into()..].iter().map(|text| parse_data(text).map_err(|_| Stop::Unmodelled));
    Ok(Data::list(parsed.collect::<Result<Vec<_>, _>>()?))
}

/// `to_yaml`, and with `nice`, `to_nice_yaml`.
pub(super) fn to_yaml(call: Call, nice: bool) -> Outcome {
    let (input, [indent, width, flow, sort_keys, explicit_start]) =
        call.bind(["indent", "width", "default_flow_style", "sort_keys", "explicit_start"])?;
    let (data, indent, width) =
        (input.data()?, indent.of(Types::NUMBER | Types::NULL)?.int_or(if nice { 4 } else { 2 })?, width.int_or(80)?);
    limits::size(data)?;
    require(call.positional.len() <= 1 + usize::from(nice) && !(nice && flow.0.is_some()))?;
    // How a lone scalar ends depends on whether PyYAML was built with libyaml.
    require(is_collection(data) && (2..10).contains(&indent) && width > 2 * indent)?;
    let mut writer = Writer {
        out: String::new(),
        indent: indent as usize,
        width: width as usize,
        flow: if nice { Some(false) } else { flow.given().map(|flow| flow.flag()) },
        sort_keys: sort_keys.flag_or(true),
        seen: FxHashSet::default(),
    };
    if explicit_start.flag() {
        writer.out += if writer.is_flow(data) { "--- " } else { "---\n" };
    }
    writer.node(data, 0, false)?;
    Ok((writer.out + "\n").into())
}

struct Writer {
    out: String,
    indent: usize,
    width: usize,
    /// `None` gives the flow style to collections of scalars alone.
    flow: Option<bool>,
    sort_keys: bool,
    seen: FxHashSet<*const ()>,
}

impl Writer {
    /// Writes a value where the text ends. A block collection's later lines start at column `margin`.
    fn node(&mut self, data: &Data, margin: usize, in_flow: bool) -> Result<(), Stop> {
        let (address, members): (*const (), Vec<(Option<Data>, &Data)>) = match data {
            Data::List(items) => (Arc::as_ptr(items).cast(), items.iter().map(|item| (None, item)).collect()),
            Data::Dict(entries) => {
                let mut pairs: Vec<_> = entries.iter().map(|(key, value)| (key.clone(), value)).collect();
                if self.sort_keys {
                    sort_by_key(&mut pairs, false).map_err(|_| Stop::Unmodelled)?;
                }
                (Arc::as_ptr(entries).cast(), pairs.into_iter().map(|(key, value)| (Some(key), value)).collect())
            }
            _ => {
                let text = scalar(data, in_flow)?;
                push(&mut self.out, &text)?;
                return require(!text.contains(' ') || self.fits());
            }
        };
        require(self.seen.insert(address))?;
        if in_flow || self.is_flow(data) {
            return self.flow(if data.as_dict().is_some() { ["{", "}"] } else { ["[", "]"] }, &members);
        }
        for (index, (key, value)) in members.iter().enumerate() {
            if index > 0 {
                self.break_line(margin)?;
            }
            let is_block = is_collection(value) && !self.is_flow(value);
            // A list under a key is not indented.
            let inner = if key.is_some() && value.as_slice().is_some() { margin } else { margin + self.indent };
            match key {
                Some(key) => self.key(key, false)?,
                None => self.out.push('-'),
            }
            match key {
                Some(_) if is_block => self.break_line(inner)?,
                _ => self.out += &" ".repeat(if is_block { self.indent - 1 } else { 1 }),
            }
            self.node(value, inner, false)?;
        }
        Ok(())
    }

    fn flow(&mut self, brackets: [&str; 2], members: &[(Option<Data>, &Data)]) -> Result<(), Stop> {
        self.out += brackets[0];
        for (index, (key, value)) in members.iter().enumerate() {
            self.out += if index > 0 { ", " } else { "" };
            require(self.fits())?;
            if let Some(key) = key {
                self.key(key, true)?;
                self.out.push(' ');
            }
            self.node(value, 0, true)?;
        }
        push(&mut self.out, brackets[1])
    }

    fn key(&mut self, key: &Data, in_flow: bool) -> Result<(), Stop> {
        let text = scalar(key, in_flow)?;
        require(text.len() < LONG_KEY && text != "''")?;
        push(&mut self.out, &(text + ":"))
    }

    fn is_flow(&self, data: &Data) -> bool {
        let is_leaf = || match data {
            Data::Dict(entries) => !entries.values().any(is_collection),
            _ => !data.as_slice().into_iter().flatten().any(is_collection),
        };
        !data.truthy() || self.flow.unwrap_or_else(is_leaf)
    }

    fn break_line(&mut self, margin: usize) -> Result<(), Stop> {
        push(&mut self.out, &["\n", &" ".repeat(margin)].concat())
    }

    /// Whether the line is still too short to be folded.
    fn fits(&self) -> bool {
        self.out.len() - self.out.rfind('\n').map_or(0, |at| at + 1) <= self.width
    }
}

fn is_collection(data: &Data) -> bool {
    matches!(data, Data::List(_) | Data::Tuple(_) | Data::Dict(_))
}

fn scalar(data: &Data, in_flow: bool) -> Result<String, Stop> {
    match data {
        Data::None => Ok("null".to_owned()),
        Data::Bool(flag) => Ok(flag.to_string()),
        Data::Int(number) => Ok(number.to_string()),
        Data::Float(number) => Some(float_repr(*number)).filter(|text| text.contains('.')).ok_or(Stop::Unmodelled),
        Data::Str(text) => {
            require(text.chars().all(|c| is_printable(c) && c <= '\u{ffff}'))?;
            Ok(if is_plain(text, in_flow)? { text.to_string() } else { format!("'{}'", text.replace('\'', "''")) })
        }
        _ => Err(Stop::Unmodelled),
    }
}

/// Whether the string reads back as itself without quotes.
#[rustfmt::skip]
fn is_plain(text: &str, in_flow: bool) -> Result<bool, Stop> {
    let is_word = matches!(text,
        "" | "~" | "null" | "Null" | "NULL" | "<<" | "=" | "-" | "?"
        | "yes" | "Yes" | "YES" | "no" | "No" | "NO" | "on" | "On" | "ON" | "off" | "Off" | "OFF"
        | "true" | "True" | "TRUE" | "false" | "False" | "FALSE");
    let has_indicator = text.starts_with(|c| " #,[]{}&*!|>'\"%@`".contains(c))
        || ["- ", "? ", "---", "..."].iter().any(|start| text.starts_with(start))
        || text.ends_with([' ', ':'])
        || text.contains(": ")
        || text.contains(" #")
        || (in_flow && text.contains([',', '?', '[', ']', '{', '}', ':']));
    if is_word || has_indicator {
        return Ok(false);
    }
    let may_be_number = text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c));
    let whole = Flags { whole: true, ..Flags::default() };
    Ok(!may_be_number || Matcher::new(NUMBER_OR_DATE, whole, text)?.find(0)?.is_none())
}
