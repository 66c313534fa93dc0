//! Fully known values, with Python's notions of equality and truth.

use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

pub type Dict = indexmap::IndexMap<Data, Data, rustc_hash::FxBuildHasher>;

/// A Python value. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub enum Data {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Str(Arc<str>),
    List(Arc<Vec<Data>>),
    Tuple(Arc<Vec<Data>>),
    Dict(Arc<Dict>),
}

impl Data {
    pub fn list(items: impl IntoIterator<Item = Data>) -> Data {
        Data::List(Arc::new(items.into_iter().collect()))
    }

    pub fn tuple(items: impl IntoIterator<Item = Data>) -> Data {
        Data::Tuple(Arc::new(items.into_iter().collect()))
    }

    pub fn dict(entries: impl IntoIterator<Item = (Data, Data)>) -> Data {
        Data::Dict(Arc::new(entries.into_iter().collect()))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Data::Str(text) = self { Some(text) } else { None }
    }

    /// The items of a list or a tuple.
    pub fn as_slice(&self) -> Option<&[Data]> {
        if let Data::List(items) | Data::Tuple(items) = self { Some(items) } else { None }
    }

    pub fn as_dict(&self) -> Option<&Dict> {
        if let Data::Dict(entries) = self { Some(entries) } else { None }
    }

    /// The value of an int or a bool, which Python counts as one.
    pub fn as_int(&self) -> Option<i64> {
        match *self {
            Data::Bool(flag) => Some(flag.into()),
            Data::Int(number) => Some(number),
            _ => None,
        }
    }

    pub fn as_float(&self) -> Option<f64> {
        if let Data::Float(number) = *self { Some(number) } else { self.as_int().map(|number| number as f64) }
    }

    /// The value under a string key of a dict.
    pub fn get(&self, key: &str) -> Option<&Data> {
        self.as_dict()?.get(&StrKey(key))
    }

    pub fn truthy(&self) -> bool {
        match self {
            Data::None => false,
            Data::Bool(flag) => *flag,
            Data::Int(number) => *number != 0,
            Data::Float(number) => *number != 0.0,
            Data::Str(text) => !text.is_empty(),
            Data::List(items) | Data::Tuple(items) => !items.is_empty(),
            Data::Dict(entries) => !entries.is_empty(),
        }
    }

    /// Python's name for the type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Data::None => "NoneType",
            Data::Bool(_) => "bool",
            Data::Int(_) => "int",
            Data::Float(_) => "float",
            Data::Str(_) => "str",
            Data::List(_) => "list",
            Data::Tuple(_) => "tuple",
            Data::Dict(_) => "dict",
        }
    }
}

/// Python's `==`: `1`, `1.0` and `True` are equal, and the order of a dict does not count.
impl PartialEq for Data {
    fn eq(&self, other: &Data) -> bool {
        match (self, other) {
            (Data::None, Data::None) => true,
            (Data::Str(a), Data::Str(b)) => a == b,
            (Data::List(a), Data::List(b)) | (Data::Tuple(a), Data::Tuple(b)) => a == b,
            (Data::Dict(a), Data::Dict(b)) => a == b,
            (Data::Int(a), Data::Int(b)) => a == b,
            _ => self.as_float().is_some_and(|number| Some(number) == other.as_float()),
        }
    }
}

impl Eq for Data {}

impl Hash for Data {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Data::None => {}
            Data::Bool(flag) => i64::from(*flag).hash(state),
            Data::Int(number) => number.hash(state),
            Data::Float(number) if *number as i64 as f64 == *number => (*number as i64).hash(state),
            Data::Float(number) => number.to_bits().hash(state),
            Data::Str(text) => text.hash(state),
            // A prefix is enough to tell lists apart, and keeps hashing a large group cheap.
            Data::List(items) | Data::Tuple(items) => (items.len(), &items[..items.len().min(8)]).hash(state),
            Data::Dict(entries) => entries.len().hash(state),
        }
    }
}

/// Looks a string up among [`Data`] keys without allocating.
#[derive(Hash)]
pub struct StrKey<'a>(pub &'a str);

impl indexmap::Equivalent<Data> for StrKey<'_> {
    fn equivalent(&self, key: &Data) -> bool {
        key.as_str() == Some(self.0)
    }
}

impl From<&str> for Data {
    fn from(text: &str) -> Data {
        Data::Str(text.into())
    }
}

impl From<String> for Data {
    fn from(text: String) -> Data {
        Data::Str(text.into())
    }
}

impl From<bool> for Data {
    fn from(flag: bool) -> Data {
        Data::Bool(flag)
    }
}

impl From<i64> for Data {
    fn from(number: i64) -> Data {
        Data::Int(number)
    }
}
