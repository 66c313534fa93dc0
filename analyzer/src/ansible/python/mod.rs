//! Python, Jinja2 and Ansible on fully known values. Everything here is a pure function of its arguments.
//!
//! A function gives Ansible's own result or [`Stop::Unmodelled`], never a guess. The controller is taken to run
//! Python 3 with Jinja2 3. Generators, ranges and dict views are lists.
//!
//! To add a filter, give it a line in `filters.rs` and in `signatures.txt`, and rows in `testdata/expressions/`.

/// Defines a look-up by name, and the list of those names.
macro_rules! registry {
    ($(#[$doc:meta])* $vis:vis fn $find:ident, $names:ident; $($($name:literal)|+ => $returns:ident, $call:expr;)+) => {
        $(#[$doc])*
        $vis fn $find(name: &str) -> Option<super::Function> {
            Some(match name {
                $($($name)|+ => super::Function { call: $call, returns: super::Returns::$returns },)+
                _ => return None,
            })
        }

        #[cfg(test)]
        pub(super) const $names: &[&str] = &[$($($name),+),+];
    };
}

mod arguments;
mod encoding;
mod filters;
mod format;
mod json;
mod json_query;
mod limits;
mod lookups;
mod mappings;
mod methods;
mod network;
mod numbers;
mod operators;
mod paths;
mod pattern;
mod predicates;
mod re;
mod repr;
mod sequences;
mod sets;
mod signatures;
mod strings;
#[cfg(test)]
mod tests;
mod text;
mod types;
mod versions;
mod yaml;

use playproof_graph::{Data, Name, Version};

pub use self::{
    filters::filter,
    json_query::{parse_query, query_literal},
    limits::within_limits,
    lookups::{global, lookup},
    methods::{always_has_method, has_method, is_python_2_method, may_have_method, method, mutate},
    operators::{UNORDERED, binary, compare, item, iterate, negate, slice},
    pattern::{group_count, regex},
    predicates::test,
    re::{Escape, EscapeKind, replacement_escapes},
    repr::{repr, to_str, try_str},
    sets::has_arbitrary_order,
    signatures::{FunctionKind, Raising, Unbound, Use, signature},
    types::{Fit, Types, binary_fit, comparison_fit},
    versions::compare_versions,
};

/// The arguments of a filter, test or method. The input, or the receiver, is the first positional one.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub positional: &'a [Data],
    pub named: &'a [(Name, Data)],
    pub ansible: Version,
}

/// Why a function gave no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    /// The result is Jinja's undefined, as for `first` of an empty list. Holds the key or index that is absent.
    Undefined(Data),
    /// It raises for want of this key or index, as `subelements` and `items2dict` do.
    MissingKey(Data),
    /// It raises because a value, or an item of one, has the wrong type.
    Mistyped(&'static str),
    /// It raises for another reason. The text never quotes an argument, which could be a secret.
    Raises(&'static str),
    /// These arguments are not modelled, or the result would be too large.
    Unmodelled,
}

pub type Outcome = Result<Data, Stop>;

/// What a function returns, for when its arguments are only partly known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Returns {
    Any,
    Bool,
    Int,
    Float,
    Str,
    /// A list of strings that is never empty, as from `split` with a separator.
    Pieces,
    StrList,
    List,
    Dict,
    /// What `regex_search` finds: a string, the groups that were asked for, or null.
    Match,
}

#[derive(Clone, Copy)]
pub struct Function {
    pub call: fn(Call<'_>) -> Outcome,
    pub returns: Returns,
}
