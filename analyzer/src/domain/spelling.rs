//! Suggests a spelling, only when one is very close.

use playproof_graph::Name;

/// Names that are searched many times. Beside each is a bit for each letter that it has an odd number of times.
#[derive(Default)]
pub struct Spellings(Vec<(u32, Name)>);

impl Spellings {
    /// Those that are [near](is_near), in their order.
    pub fn near(&self, written: Name) -> impl Iterator<Item = &str> {
        let (odd, allowed) = (odd_letters(&written), allowed_slips(&written));
        let similar = self.0.iter().filter(move |(theirs, _)| (odd ^ theirs).count_ones() as usize <= 2 * allowed);
        similar.map(|(_, known)| known.as_str()).filter(move |known| is_near(&written, known))
    }
}

impl FromIterator<Name> for Spellings {
    fn from_iter<I: IntoIterator<Item = Name>>(names: I) -> Spellings {
        Spellings(names.into_iter().map(|name| (odd_letters(&name), name)).collect())
    }
}

fn odd_letters(name: &str) -> u32 {
    name.bytes().fold(0, |odd, byte| odd ^ (1 << (byte % 32)))
}

fn allowed_slips(written: &str) -> usize {
    if written.len() >= 16 { 2 } else { usize::from(written.len() >= 4) }
}

/// One slip apart, or two in a long name. Names that differ only in a number are different things.
pub fn is_near(written: &str, known: &str) -> bool {
    let allowed = allowed_slips(written);
    // A digit that is missing between two letters, as in `ks_version`, is a slip all the same.
    let letters = |name: &str| {
        let pieces = name.split('_').map(|word| word.trim_matches(|character: char| character.is_ascii_digit()));
        Vec::from_iter(pieces.map(|word| word.replace(|character: char| character.is_ascii_digit(), "0"))).join("_")
    };
    written != known
        && written.len().abs_diff(known.len()) <= allowed
        && differing_letters(written, known) <= 2 * allowed
        && (written.eq_ignore_ascii_case(known)
            || (strsim::osa_distance(written, known) <= allowed && letters(written) != letters(known)))
}

/// A bound that is far cheaper than the distance: how many letters one of the two has more often than the other.
fn differing_letters(a: &str, b: &str) -> usize {
    let mut surplus = [0i16; 32];
    a.bytes().for_each(|byte| surplus[usize::from(byte % 32)] = surplus[usize::from(byte % 32)].wrapping_add(1));
    b.bytes().for_each(|byte| surplus[usize::from(byte % 32)] = surplus[usize::from(byte % 32)].wrapping_sub(1));
    surplus.iter().map(|count| usize::from(count.unsigned_abs())).sum()
}

pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known
        .into_iter()
        .filter(|known| is_near(written, known))
        .min_by_key(|known| (strsim::osa_distance(written, known), *known))
}

/// Whether `written` can hardly be a name of its own beside `known`. That is stricter than [`is_near`], for where a
/// name might come from something unread: `lb_password` is no misspelling of `db_password`.
pub fn is_slip(written: &str, known: &str) -> bool {
    let replaces_in_short_word = || {
        let mut words = written.split('_').zip(known.split('_')).filter(|(own, theirs)| own != theirs);
        // Only the first counts, since a missing `_` shifts the later words against each other.
        words.next().is_some_and(|(own, theirs)| own.len() < 5 && strsim::hamming(own, theirs) == Ok(1))
    };
    is_near(written, known) && strsim::osa_distance(written, known) <= 1 && !replaces_in_short_word()
}

/// The one slip that can be told in a name of a letter or two, as those of a template often are.
pub fn doubles_a_letter(written: &str, known: &str) -> bool {
    known
        .char_indices()
        .any(|(at, letter)| written.strip_prefix(&known[..at + letter.len_utf8()]) == Some(&known[at..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_finds_all_that_are_near() {
        let names = ["port", "prot", "PORT", "pot", "sort", "ports", "etcd_ca_cert_path", "etcd_cb_cart_path", "db"];
        let spellings = Spellings::from_iter(names.map(Name::from));
        for written in names {
            let near = names.into_iter().filter(|known| is_near(written, known));
            assert_eq!(Vec::from_iter(spellings.near(written.into())), Vec::from_iter(near));
        }
        assert_eq!(Vec::from_iter(spellings.near("port".into())), ["prot", "PORT", "pot", "sort", "ports"]);
    }

    #[test]
    fn a_slip_is_told_from_another_name() {
        for (written, known) in [
            ("votlage", "voltage"),
            ("ks_version", "k8s_version"),
            ("etcdca_cert", "etcd_ca_cert"),
            ("homeuid_gid", "home_uid_gid"),
        ] {
            assert!(is_slip(written, known), "{written}");
        }
        for (written, known) in
            [("lb_password", "db_password"), ("db2_host", "db_host"), ("app_dev_password", "app_db_password")]
        {
            assert!(!is_slip(written, known), "{written}");
        }
    }
}
