//! Suggests a spelling, only when one is very close.

/// One slip apart, or two in a long name. Names that differ only in their digits are different things.
pub fn is_near(written: &str, known: &str) -> bool {
    let allowed = if written.len() >= 16 { 2 } else { usize::from(written.len() >= 4) };
    let letters = |name: &str| name.replace(|character: char| character.is_ascii_digit(), "");
    written != known
        && written.len().abs_diff(known.len()) <= allowed
        && differing_letters(written, known) <= 2 * allowed
        && (written.eq_ignore_ascii_case(known)
            || (strsim::osa_distance(written, known) <= allowed && letters(written) != letters(known)))
}

/// A bound that is far cheaper than the distance: how many letters only one of the two has at all.
fn differing_letters(a: &str, b: &str) -> usize {
    let letters = |name: &str| name.bytes().fold(0u32, |set, byte| set | 1 << (byte % 32));
    (letters(a) ^ letters(b)).count_ones() as usize
}

pub fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known
        .into_iter()
        .filter(|known| is_near(written, known))
        .min_by_key(|known| (strsim::osa_distance(written, known), *known))
}
