//! Readers for the values of `playproof.yml`. Each fails inside serde's visitor, so that the error has a position.

use std::{fmt, hash::Hash, marker::PhantomData};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use indexmap::IndexMap;
use playproof_analyzer::ansible::Platforms;
use playproof_graph::{Data, Version};
use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeSeed, IntoDeserializer,
        value::{MapAccessDeserializer, SeqAccessDeserializer},
    },
};

use super::{NamedRun, RuleName, Sample, SuppliedName, rule_named};
use crate::{
    args::{self, RunArgs},
    fail_on::Trigger,
    text::suggest,
};

/// Parses a scalar's text as it is written: `2.10` keeps its zero.
struct Scalar<F>(F);

impl<T, F: FnOnce(&str) -> Result<T, String>> de::Visitor<'_> for Scalar<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}

impl<'de, T, F: FnOnce(&str) -> Result<T, String>> DeserializeSeed<'de> for Scalar<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
        input.deserialize_str(self)
    }
}

fn scalar<'de, D: Deserializer<'de>, T>(input: D, parse: fn(&str) -> Result<T, String>) -> Result<T, D::Error> {
    Scalar(parse).deserialize(input)
}

pub(super) fn format_version<'de, D: Deserializer<'de>>(input: D) -> Result<(), D::Error> {
    scalar(input, |text| if text == "1" { Ok(()) } else { Err(format!("this playproof reads version 1, not {text}")) })
}

pub(super) fn ansible_version<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Version>, D::Error> {
    scalar(input, args::ansible_version).map(Some)
}

pub(super) fn jinja_version<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Version>, D::Error> {
    scalar(input, args::jinja_version).map(Some)
}

pub(super) fn command_line<'de, D: Deserializer<'de>>(input: D) -> Result<RunArgs, D::Error> {
    scalar(input, RunArgs::parse_line)
}

pub(super) fn globs<'de, D: Deserializer<'de>>(input: D) -> Result<GlobSet, D::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in Vec::<String>::deserialize(input)? {
        let pattern = pattern.trim_start_matches("./").trim_matches('/');
        set.add(GlobBuilder::new(pattern).literal_separator(true).build().map_err(de::Error::custom)?);
    }
    set.build().map_err(de::Error::custom)
}

pub(super) fn choices<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Data>, D::Error> {
    use serde_yaml::Value;
    let choice = |value| match value {
        Value::Bool(flag) => Ok(Data::Bool(flag)),
        Value::Number(number) => {
            Ok(number.as_i64().map_or(Data::Float(number.as_f64().unwrap_or_default()), Data::Int))
        }
        Value::String(text) => Ok(text.into()),
        _ => Err(de::Error::custom("a choice is a string, a number or a boolean")),
    };
    Vec::<Value>::deserialize(input)?.into_iter().map(choice).collect()
}

/// An empty list says nothing.
pub(super) fn platforms<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Platforms>, D::Error> {
    #[derive(Deserialize)]
    #[serde(transparent)]
    struct Named(#[serde(deserialize_with = "named")] Platforms);

    fn named<'de, D: Deserializer<'de>>(input: D) -> Result<Platforms, D::Error> {
        scalar(input, |name| match Platforms::named(name) {
            Platforms::NONE => Err(format!("there is no platform `{name}`; {}", suggest(name, Platforms::ALL.names()))),
            platforms => Ok(platforms),
        })
    }

    let all: Platforms = Vec::<Named>::deserialize(input)?.into_iter().map(|Named(platforms)| platforms).collect();
    Ok((!all.is_empty()).then_some(all))
}

/// One word, words with commas between them, or a list.
pub(super) fn triggers<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Trigger>, D::Error> {
    struct EitherForm;

    impl<'de> de::Visitor<'de> for EitherForm {
        type Value = Vec<Trigger>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a word or a list of words")
        }

        fn visit_unit<E>(self) -> Result<Vec<Trigger>, E> {
            Ok(Vec::new())
        }

        fn visit_str<E: de::Error>(self, words: &str) -> Result<Vec<Trigger>, E> {
            words.split(',').map(|word| Trigger::deserialize(word.trim().into_deserializer())).collect()
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, words: A) -> Result<Vec<Trigger>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(words))
        }
    }

    input.deserialize_any(EitherForm)
}

/// A mapping in which a repeated key is an error. YAML's readers usually keep the last, and so drop a run unseen.
pub(super) fn unique_keys<'de, D, K, V>(input: D) -> Result<IndexMap<K, V>, D::Error>
where
    D: Deserializer<'de>,
    K: Key,
    V: Deserialize<'de>,
{
    struct Unique<K, V>(PhantomData<(K, V)>);

    impl<'de, K: Key, V: Deserialize<'de>> de::Visitor<'de> for Unique<K, V> {
        type Value = IndexMap<K, V>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a mapping")
        }

        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut entries = IndexMap::new();
            while let Some(key) = map.next_key_seed(Scalar(|text: &str| match K::parse(text)? {
                key if entries.contains_key(&key) => Err(format!("`{text}` is given twice")),
                key => Ok(key),
            }))? {
                entries.insert(key, map.next_value()?);
            }
            Ok(entries)
        }
    }

    input.deserialize_map(Unique(PhantomData))
}

pub(super) trait Key: Hash + Eq + Sized {
    fn parse(text: &str) -> Result<Self, String>;
}

impl Key for String {
    fn parse(text: &str) -> Result<String, String> {
        Ok(text.to_owned())
    }
}

impl Key for RuleName {
    fn parse(text: &str) -> Result<RuleName, String> {
        rule_named(text).map(RuleName)
    }
}

impl<'de> Deserialize<'de> for Sample {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        scalar(input, |text| match text {
            "absent" => Ok(Sample(None)),
            "" | "~" | "null" => Err("write the path of a sample, or `absent`".to_owned()),
            path => Ok(Sample(Some(path.into()))),
        })
    }
}

impl<'de> Deserialize<'de> for NamedRun {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct EitherForm;

        impl<'de> de::Visitor<'de> for EitherForm {
            type Value = NamedRun;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a command line, or a mapping with `args`")
            }

            fn visit_str<E: de::Error>(self, line: &str) -> Result<NamedRun, E> {
                Ok(NamedRun { args: RunArgs::parse_line(line).map_err(E::custom)?, ..NamedRun::default() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<NamedRun, A::Error> {
                NamedRun::deserialize(MapAccessDeserializer::new(map))
            }
        }

        input.deserialize_any(EitherForm)
    }
}

impl<'de> Deserialize<'de> for SuppliedName {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct EitherForm;

        impl<'de> de::Visitor<'de> for EitherForm {
            type Value = SuppliedName;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a name, or a mapping with `name`")
            }

            fn visit_str<E>(self, name: &str) -> Result<SuppliedName, E> {
                Ok(name.into())
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<SuppliedName, A::Error> {
                SuppliedName::deserialize(MapAccessDeserializer::new(map))
            }
        }

        input.deserialize_any(EitherForm)
    }
}
