//! Python, Jinja2 and Ansible on fully known values. Everything here is a pure function of its arguments.

use playproof_graph::{Data, Name, Version};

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
}

#[derive(Clone, Copy)]
pub struct Function {
    pub call: fn(Call<'_>) -> Outcome,
    pub returns: Returns,
}
