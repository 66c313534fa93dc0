//! JSON, as Python's `json` module reads and writes it.

use std::fmt;

use playproof_graph::{Data, data::Dict};
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{
    Call, Outcome, Stop, Types,
    arguments::Arg,
    limits::{self, push, require},
    operators::sort_by_key,
    repr::float_repr,
};

pub(super) fn from_json(call: Call) -> Outcome {
    let text = call.input()?.data()?.as_str().ok_or(Stop::Mistyped("the value is not a string"))?;
    // Ansible gives such keys a meaning of its own.
    require(!text.contains("\"__ansible_"))?;
    match serde_json::from_str(text) {
        Ok(Parsed(data)) => Ok(data),
        Err(error) => {
            // Python also reads numbers of any size, lone surrogates and deeper nesting.
            let beyond = ["out of range", "recursion"].iter().any(|cause| error.to_string().contains(cause));
            require(!error.is_data() && !beyond && !["NaN", "Infinity", "\\u"].iter().any(|word| text.contains(word)))?;
            Err(Stop::Raises("the text is not JSON"))
        }
    }
}

/// `to_json`, and with `nice`, `to_nice_json`.
pub(super) fn to_json(call: Call, nice: bool) -> Outcome {
    let (input, [indent, sort_keys, ensure_ascii, separators]) =
        call.bind(["indent", "sort_keys", "ensure_ascii", "separators"])?;
    require(call.positional.len() <= if nice { 3 } else { 1 } && !(nice && separators.0.is_some()))?;
    let indent = if nice && indent.0.is_none() { Some(4) } else { indentation(input, indent)? };
    let separators = match separators.given().map(Arg::data).transpose()?.map(Data::as_slice) {
        None => [if nice || indent.is_some() { "," } else { ", " }, ": "],
        Some(Some([Data::Str(item), Data::Str(key)])) => [&**item, &**key],
        Some(_) => return Err(Stop::Unmodelled),
    };
    let style = Style { indent, separators, sort_keys: sort_keys.flag_or(nice), ascii: ensure_ascii.flag_or(true) };
    Ok(style.dump(input.data()?)?.into())
}

/// Jinja2's own filter, whose result is safe in HTML.
pub(super) fn tojson(call: Call) -> Outcome {
    let (input, [indent]) = call.bind(["indent"])?;
    let indent = indentation(input, indent)?;
    let style =
        Style { indent, separators: [if indent.is_some() { "," } else { ", " }, ": "], sort_keys: true, ascii: true };
    let escape = |text: String, c: char| text.replace(c, &format!("\\u{:04x}", c as u32));
    Ok("<>&'".chars().fold(style.dump(input.data()?)?, escape).into())
}

fn indentation(input: Arg, indent: Arg) -> Result<Option<usize>, Stop> {
    if input.flag() && input.str().is_err() && input.items().is_ok() {
        indent.of(Types::WHOLE | Types::STR | Types::NULL)?;
    }
    indent.given().map(|indent| limits::width(indent.int()?)).transpose()
}

struct Style<'a> {
    indent: Option<usize>,
    /// Between items, and after a key.
    separators: [&'a str; 2],
    sort_keys: bool,
    ascii: bool,
}

impl Style<'_> {
    fn dump(&self, data: &Data) -> Result<String, Stop> {
        let mut out = String::with_capacity(limits::size(data)?);
        self.write(data, 0, &mut out)?;
        Ok(out)
    }

    fn write(&self, data: &Data, depth: usize, out: &mut String) -> Result<(), Stop> {
        let (brackets, members): (_, Vec<(Option<Data>, &Data)>) = match data {
            Data::Str(text) => return self.write_string(text, out),
            Data::List(items) | Data::Tuple(items) => (["[", "]"], items.iter().map(|item| (None, item)).collect()),
            Data::Dict(entries) => {
                let mut pairs: Vec<_> = entries.iter().map(|(key, value)| (key.clone(), value)).collect();
                if self.sort_keys {
                    sort_by_key(&mut pairs, false).map_err(|_| Stop::Unmodelled)?;
                }
                (["{", "}"], pairs.into_iter().map(|(key, value)| (Some(key), value)).collect())
            }
            scalar => return push(out, &bare(scalar)?),
        };
        push(out, brackets[0])?;
        for (index, (key, value)) in members.iter().enumerate() {
            push(out, if index > 0 { self.separators[0] } else { "" })?;
            self.break_line(depth + 1, out)?;
            if let Some(key) = key {
                self.write_string(&bare(key)?, out)?;
                push(out, self.separators[1])?;
            }
            self.write(value, depth + 1, out)?;
        }
        if !members.is_empty() {
            self.break_line(depth, out)?;
        }
        push(out, brackets[1])
    }

    fn break_line(&self, depth: usize, out: &mut String) -> Result<(), Stop> {
        self.indent.map_or(Ok(()), |indent| push(out, &["\n", &" ".repeat(indent * depth)].concat()))
    }

    fn write_string(&self, text: &str, out: &mut String) -> Result<(), Stop> {
        let quoted = serde_json::to_string(text).map_err(|_| Stop::Unmodelled)?;
        for c in quoted.chars() {
            if self.ascii && c > '~' {
                out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
            } else {
                out.push(c);
            }
        }
        require(out.len() <= limits::MAX_SIZE)
    }
}

/// A scalar without quotes, as it also reads in a key.
fn bare(scalar: &Data) -> Result<String, Stop> {
    match scalar {
        Data::None => Ok("null".to_owned()),
        Data::Bool(flag) => Ok(flag.to_string()),
        Data::Int(number) => Ok(number.to_string()),
        Data::Float(number) if number.is_finite() => Ok(float_repr(*number)),
        Data::Str(text) => Ok(text.to_string()),
        _ => Err(Stop::Unmodelled),
    }
}

/// Keeps the order of keys, which `serde_json::Value` does not.
struct Parsed(Data);

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(DataVisitor).map(Parsed)
    }
}

struct DataVisitor;

impl<'de> Visitor<'de> for DataVisitor {
    type Value = Data;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Data, E> {
        Ok(Data::None)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Data, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Data, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Data, E> {
        i64::try_from(number).map(Data::Int).map_err(E::custom)
    }

    /// `-0` and integers too large for 64 bits arrive as floats too.
    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Data, E> {
        let ambiguous = number.abs() >= i64::MAX as f64 || (number == 0.0 && number.is_sign_negative());
        if ambiguous { Err(E::custom("perhaps an integer")) } else { Ok(Data::Float(number)) }
    }

    fn visit_str<E>(self, text: &str) -> Result<Data, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut source: A) -> Result<Data, A::Error> {
        let mut items = Vec::new();
        while let Some(Parsed(item)) = source.next_element()? {
            items.push(item);
        }
        Ok(Data::list(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut source: A) -> Result<Data, A::Error> {
        let mut entries = Dict::default();
        while let Some((Parsed(key), Parsed(value))) = source.next_entry()? {
            entries.insert(key, value);
        }
        Ok(Data::Dict(entries.into()))
    }
}
