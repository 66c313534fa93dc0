//! Binds a call's arguments to parameters. An argument that does not fit is unmodelled, since what Python makes of
//! it is rarely certain.

use std::sync::Arc;

use playproof_graph::{Data, data::Dict};

use super::{Call, Fit, Outcome, Stop, Types, operators::items, try_str};

/// One argument, which may have been left out.
#[derive(Clone, Copy)]
pub(super) struct Arg<'a>(pub Option<&'a Data>);

/// The body of a function whose result only the run can tell.
pub(super) fn unmodelled(_: Call) -> Outcome {
    Err(Stop::Unmodelled)
}

impl<'a> Call<'a> {
    /// The input, and the arguments for the parameters that follow it.
    pub(super) fn bind<const N: usize>(self, names: [&str; N]) -> Result<(Arg<'a>, [Arg<'a>; N]), Stop> {
        let (input, rest) = self.positional.split_first().ok_or(Stop::Unmodelled)?;
        Ok((Arg(Some(input)), Call { positional: rest, ..self }.parameters(names)?))
    }

    /// The input of a function that takes nothing else.
    pub(super) fn input(self) -> Result<Arg<'a>, Stop> {
        Ok(self.bind([])?.0)
    }

    /// The keyword-only arguments of a function that takes any number of positional ones.
    pub(super) fn keywords<const N: usize>(self, names: [&str; N]) -> Result<[Arg<'a>; N], Stop> {
        Call { positional: &[], ..self }.parameters(names)
    }

    pub(super) fn parameters<const N: usize>(self, names: [&str; N]) -> Result<[Arg<'a>; N], Stop> {
        if self.positional.len() > N {
            return Err(Stop::Unmodelled);
        }
        let mut bound = std::array::from_fn(|index| Arg(self.positional.get(index)));
        for (name, value) in self.named {
            let index = names.iter().position(|known| *known == name.as_str()).ok_or(Stop::Unmodelled)?;
            if bound[index].0.replace(value).is_some() {
                return Err(Stop::Unmodelled);
            }
        }
        Ok(bound)
    }

    /// The keyword arguments as the entries of a dict.
    pub(super) fn named_entries(self) -> impl Iterator<Item = (Data, Data)> + 'a {
        self.named.iter().map(|(name, value)| (name.as_str().into(), value.clone()))
    }
}

impl<'a> Arg<'a> {
    pub fn data(self) -> Result<&'a Data, Stop> {
        self.0.ok_or(Stop::Unmodelled)
    }

    /// The argument, unless it is left out or `None`.
    pub fn given(self) -> Option<Arg<'a>> {
        self.0.filter(|data| !matches!(data, Data::None)).map(|_| self)
    }

    /// The argument, where the function is about to use it in a way that only these types allow.
    pub fn of(self, types: Types) -> Result<Arg<'a>, Stop> {
        match self.0.map(|data| Fit::of(Types::of(data), types)) {
            Some(Fit::Never) => Err(Stop::Mistyped("an argument, or an item of one, has the wrong type")),
            _ => Ok(self),
        }
    }

    pub fn or_none(self) -> Data {
        self.0.cloned().unwrap_or_default()
    }

    pub fn str(self) -> Result<&'a str, Stop> {
        self.data()?.as_str().ok_or(Stop::Unmodelled)
    }

    pub fn str_or(self, default: &'a str) -> Result<&'a str, Stop> {
        if self.0.is_some() { self.str() } else { Ok(default) }
    }

    /// Python's `str()` of the argument.
    pub fn text(self) -> Result<Arc<str>, Stop> {
        try_str(self.data()?)
    }

    pub fn int(self) -> Result<i64, Stop> {
        self.data()?.as_int().ok_or(Stop::Unmodelled)
    }

    pub fn int_or(self, default: i64) -> Result<i64, Stop> {
        if self.0.is_some() { self.int() } else { Ok(default) }
    }

    pub fn float(self) -> Result<f64, Stop> {
        self.data()?.as_float().ok_or(Stop::Unmodelled)
    }

    pub fn flag(self) -> bool {
        self.flag_or(false)
    }

    pub fn flag_or(self, default: bool) -> bool {
        self.0.map_or(default, Data::truthy)
    }

    pub fn dict(self) -> Result<&'a Dict, Stop> {
        self.data()?.as_dict().ok_or(Stop::Unmodelled)
    }

    /// What iterating over the argument yields.
    pub fn items(self) -> Result<Arc<Vec<Data>>, Stop> {
        items(self.data()?)
    }
}
