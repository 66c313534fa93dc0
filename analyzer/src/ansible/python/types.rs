//! Sets of Python's types, and which of them the operators take.

use derive_more::{BitAnd, BitOr};
use playproof_graph::{
    Data,
    jinja::ast::{BinaryOp, CompareOp},
};

/// The types that a value may have. Each has one bit for its true values and one for its false ones, since `map` and
/// its kin take anything that is false.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, BitAnd, BitOr)]
pub struct Types(u32);

const FALSE_SHIFT: u32 = 16;

impl Types {
    pub const NOTHING: Types = Types(0);
    pub const NULL: Types = Types(1 << FALSE_SHIFT);
    pub const BOOL: Types = Types::numbered(1);
    pub const INT: Types = Types::numbered(2);
    /// A float without a fraction, which old releases of Python take for an integer in places.
    pub const INTEGRAL: Types = Types::numbered(13);
    pub const FLOAT: Types = Types::numbered(3).or(Types::INTEGRAL);
    pub const STR: Types = Types::numbered(4);
    pub const LIST: Types = Types::numbered(5);
    pub const TUPLE: Types = Types::numbered(6);
    pub const DICT: Types = Types::numbered(7);
    pub const RANGE: Types = Types::numbered(8);
    /// What `.keys()`, `.values()` and `.items()` give.
    pub const VIEW: Types = Types::numbered(9);
    /// A date, a macro, or another object of which nothing is modelled.
    pub const OTHER: Types = Types::numbered(10);

    /// A method that is not called, as in `table.items`.
    pub const METHOD: Types = Types::numbered(11);

    /// From 2.19, `omit` is no string.
    pub const OMIT: Types = Types::numbered(12);

    pub const WHOLE: Types = Types::BOOL.or(Types::INT);
    pub const NUMBER: Types = Types::WHOLE.or(Types::FLOAT);
    pub const SEQUENCE: Types = Types::LIST.or(Types::TUPLE);
    pub const ITERABLE: Types = Types::STR.or(Types::SEQUENCE).or(Types::DICT).or(Types::RANGE).or(Types::VIEW);
    pub const ANY: Types =
        Types::NULL.or(Types::NUMBER).or(Types::ITERABLE).or(Types::OTHER).or(Types::METHOD).or(Types::OMIT);
    pub const FALSY: Types = Types(Types::ANY.0 >> FALSE_SHIFT << FALSE_SHIFT);
    pub const HASHABLE: Types = Types::ANY.without(Types::LIST.or(Types::DICT));

    pub fn of(data: &Data) -> Types {
        let types = match data {
            Data::None => Types::NULL,
            Data::Bool(_) => Types::BOOL,
            Data::Int(_) => Types::INT,
            Data::Float(number) if number.fract() == 0.0 => Types::INTEGRAL,
            Data::Float(_) => Types::FLOAT.without(Types::INTEGRAL),
            // YAML makes a date of it, unless it is quoted.
            Data::Str(text) if looks_like_a_date(text) => Types::STR | Types::OTHER,
            Data::Str(_) => Types::STR,
            Data::List(_) => Types::LIST,
            // A tuple becomes a list as it leaves its template.
            Data::Tuple(_) => Types::SEQUENCE,
            Data::Dict(_) => Types::DICT,
        };
        if data.truthy() { types.without(Types::FALSY) } else { types & Types::FALSY }
    }

    pub fn meets(self, other: Types) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_within(self, other: Types) -> bool {
        self.without(other) == Types::NOTHING
    }

    pub const fn without(self, other: Types) -> Types {
        Types(self.0 & !other.0)
    }

    /// With the true and the false values of each type.
    pub fn regardless_of_truth(self) -> Types {
        Types(self.0 | self.0 << FALSE_SHIFT | self.0 >> FALSE_SHIFT) & Types::ANY
    }

    pub fn bits(self) -> i64 {
        self.0.into()
    }

    pub fn from_bits(bits: i64) -> Types {
        Types(bits as u32) & Types::ANY
    }

    /// Such as "a string or null".
    pub fn describe(self) -> String {
        // Text is named alone, where before 2.19 it could also have been read back as a list or a dict.
        if self == Types::STR | Types::LIST | Types::DICT {
            return Types::STR.describe();
        }
        let is_whole = self.meets(Types::INT) && !self.meets(Types::FLOAT);
        let names = [
            (Types::STR, "a string"),
            (Types::SEQUENCE, "a list"),
            (Types::DICT, "a dict"),
            (Types::INT | Types::FLOAT, if is_whole { "an integer" } else { "a number" }),
            (Types::NULL, "null"),
        ];
        let names: Vec<&str> = names.iter().filter(|(types, _)| self.meets(*types)).map(|(_, name)| *name).collect();
        match names.split_last() {
            None if self.meets(Types::BOOL) => "a boolean".to_owned(),
            None if self.meets(Types::RANGE) => "a range".to_owned(),
            None if self.meets(Types::METHOD) => "a method".to_owned(),
            None if self.meets(Types::OMIT) => "`omit`".to_owned(),
            None => "a view of a dict".to_owned(),
            Some((only, [])) => (*only).to_owned(),
            Some((last, others)) => format!("{} or {last}", others.join(", ")),
        }
    }

    const fn numbered(bit: u32) -> Types {
        Types((1 | 1 << FALSE_SHIFT) << bit)
    }

    const fn or(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }
}

/// Whether an operation takes values of some types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Always,
    /// It hangs on the values, or on which of the types they have.
    Sometimes,
    Never,
}

impl Fit {
    pub fn of(found: Types, wanted: Types) -> Fit {
        match () {
            () if found.is_within(wanted) => Fit::Always,
            () if found.meets(wanted | Types::OTHER) => Fit::Sometimes,
            () => Fit::Never,
        }
    }
}

pub fn binary_fit(op: BinaryOp, left: Types, right: Types) -> Fit {
    const NUMBERS: (Types, Types) = (Types::NUMBER, Types::NUMBER);
    const REPEATABLE: Types = Types::STR.or(Types::SEQUENCE);
    const DIVISIBLE: (Types, Types) = (Types::NUMBER, Types::NUMBER.without(Types::FALSY));
    match op {
        BinaryOp::Add => {
            pairs(left, right, &[NUMBERS, (Types::STR, Types::STR), (Types::SEQUENCE, Types::SEQUENCE)], &[])
        }
        // The keys of a dict subtract as a set.
        BinaryOp::Sub => {
            pairs(left, right, &[NUMBERS], &[(Types::VIEW, Types::ITERABLE), (Types::ITERABLE, Types::VIEW)])
        }
        BinaryOp::Mul => pairs(left, right, &[NUMBERS, (REPEATABLE, Types::WHOLE), (Types::WHOLE, REPEATABLE)], &[]),
        BinaryOp::Div | BinaryOp::FloorDiv => pairs(left, right, &[DIVISIBLE], &[NUMBERS]),
        BinaryOp::Mod => pairs(left, right, &[DIVISIBLE], &[NUMBERS, (Types::STR, Types::ANY)]),
        BinaryOp::Pow => pairs(left, right, &[NUMBERS], &[]),
    }
}

pub fn comparison_fit(op: CompareOp, left: Types, right: Types) -> Fit {
    match op {
        CompareOp::Eq | CompareOp::Ne => Fit::Always,
        CompareOp::In | CompareOp::NotIn => {
            let searchable = [
                (Types::STR, Types::STR),
                (Types::ANY, Types::SEQUENCE | Types::RANGE | Types::VIEW),
                (Types::HASHABLE.without(Types::TUPLE), Types::DICT),
            ];
            // Whatever is on the left, the right must be a container.
            let found = pairs(left, right, &searchable, &[(Types::TUPLE, Types::DICT)]);
            if right.meets(Types::ITERABLE | Types::OTHER) { found } else { Fit::Never }
        }
        _ => {
            let by_items = [(Types::SEQUENCE, Types::SEQUENCE), (Types::VIEW, Types::VIEW)];
            pairs(left, right, &[(Types::NUMBER, Types::NUMBER), (Types::STR, Types::STR)], &by_items)
        }
    }
}

/// An object of another type can define any operator.
fn pairs(left: Types, right: Types, always: &[(Types, Types)], sometimes: &[(Types, Types)]) -> Fit {
    if always.iter().any(|(a, b)| left.is_within(*a) && right.is_within(*b)) {
        return Fit::Always;
    }
    let may_fit = always.iter().chain(sometimes).any(|(a, b)| left.meets(*a) && right.meets(*b));
    if may_fit || (left | right).meets(Types::OTHER) { Fit::Sometimes } else { Fit::Never }
}

fn looks_like_a_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', b'-', b'0'..=b'9', _, _, ..])
}

#[cfg(test)]
mod tests {
    use super::{super::Stop, *};

    /// The tables against the operators on known values, which are held against Ansible.
    #[test]
    fn a_fit_tells_whether_the_operator_raises() {
        let samples = [
            Data::None,
            true.into(),
            Data::Int(0),
            Data::Int(2),
            Data::Float(1.5),
            "".into(),
            "a".into(),
            Data::list([]),
            Data::list([Data::Int(1)]),
            Data::dict([]),
            Data::dict([("a".into(), Data::Int(1))]),
        ];
        let check = |fit: Fit, stop: Option<Stop>, what: String| match stop {
            None => assert_ne!(fit, Fit::Never, "{what}"),
            Some(Stop::Unmodelled) => {}
            Some(_) => assert_ne!(fit, Fit::Always, "{what}"),
        };
        for (left, right) in samples.iter().flat_map(|left| samples.iter().map(move |right| (left, right))) {
            let (a, b) = (Types::of(left), Types::of(right));
            for op in [BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Div, BinaryOp::FloorDiv, BinaryOp::Mod] {
                let stop = super::super::binary(op, left, right).err();
                check(binary_fit(op, a, b), stop, format!("{left:?} {op:?} {right:?}"));
            }
            for op in [CompareOp::Eq, CompareOp::Lt, CompareOp::In] {
                let stop = super::super::compare(op, left, right).err();
                check(comparison_fit(op, a, b), stop, format!("{left:?} {op:?} {right:?}"));
            }
        }
    }
}
