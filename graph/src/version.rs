//! Release series of Ansible and Jinja2.

use std::{fmt, str::FromStr};

/// A release series such as 2.16. It stands for the last patch release of that series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u8, pub u8);

impl Version {
    pub const OLDEST_ANSIBLE: Version = Version(2, 4);
    pub const NEWEST_ANSIBLE: Version = Version(2, 21);
    pub const OLDEST_JINJA: Version = Version(2, 7);
    pub const NEWEST_JINJA: Version = Version(3, 1);
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl FromStr for Version {
    type Err = String;

    /// Accepts `X.Y`, and ignores a patch level after it.
    fn from_str(text: &str) -> Result<Self, String> {
        let mut numbers = text.trim().split('.').map(str::parse::<u8>);
        match (numbers.next(), numbers.next()) {
            (Some(Ok(major)), Some(Ok(minor))) => Ok(Version(major, minor)),
            _ => Err(format!("`{text}` is not a version of the form X.Y")),
        }
    }
}
