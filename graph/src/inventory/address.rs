//! Host names as inventories write them, with ports and ranges: `web[01:20].example.com:2222`.

use std::net::Ipv6Addr;

/// How many hosts all the ranges of an inventory may stand for.
pub const MAX_RANGE_HOSTS: usize = 200_000;

/// Names with ranges may be this long, well above the 253 characters of DNS.
const MAX_RANGE_BYTES: usize = 512;

const LETTERS: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";

/// The host and the port, if the text is a valid host name or IP address, with or without ranges and a port.
pub(super) fn parse(text: &str) -> Option<(&str, Option<i64>)> {
    let with_port = text.rsplit_once(':').and_then(|(host, port)| {
        if !port.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let port = port.parse().ok()?;
        let bracketed = host.strip_prefix('[').and_then(|host| host.strip_suffix(']'));
        Some((bracketed.or_else(|| (!without_ranges(host)?.contains(':')).then_some(host))?, Some(port)))
    });
    let (host, port) = with_port.unwrap_or((text, None));
    let plain = without_ranges(host)?;
    (plain.split('.').all(is_label) || plain.parse::<Ipv6Addr>().is_ok()).then_some((host, port))
}

/// Every name that the ranges in `text` stand for. Their number is taken from `budget`.
pub(super) fn expand(text: &str, budget: &mut usize) -> Result<Vec<String>, String> {
    if text.len() > MAX_RANGE_BYTES {
        return Err(format!("a host name with a range is longer than {MAX_RANGE_BYTES} bytes"));
    }
    let mut names = vec![String::new()];
    let mut rest = text;
    while let Some((head, tail)) = rest.split_once('[') {
        let (range, tail) = tail.split_once(']').ok_or("this host range is never closed with `]`")?;
        let values = range_values(range, *budget / names.len().max(1))?;
        names = names.iter().flat_map(|name| values.iter().map(move |value| [name, head, value].concat())).collect();
        rest = tail;
    }
    *budget -= names.len();
    names.iter_mut().for_each(|name| name.push_str(rest));
    Ok(names)
}

fn range_values(range: &str, most: usize) -> Result<Vec<String>, String> {
    const MALFORMED: &str = "a host range is `[first:last]` or `[first:last:step]`, in numbers or in letters";
    let (first, last, step) = match range.split(':').collect::<Vec<_>>()[..] {
        [first, last] => (first, last, 1),
        [first, last, step] => (first, last, step.parse().ok().filter(|&step| step > 0).ok_or(MALFORMED)?),
        _ => return Err(MALFORMED.into()),
    };
    let first = if first.is_empty() { "0" } else { first };
    let width = if first.len() > 1 && first.starts_with('0') { first.len() } else { 0 };
    if width > 0 && last.len() != width {
        return Err("a host range with leading zeros needs bounds of equal length".into());
    }
    let values: Vec<String> = match (LETTERS.find(first), if last.is_empty() { None } else { LETTERS.find(last) }) {
        (Some(first), Some(last)) if first > last => return Err("this host range ends before it begins".into()),
        (Some(first), Some(last)) => LETTERS[first..=last].chars().step_by(step).map(String::from).collect(),
        _ => {
            let bound = |text: &str| text.parse::<u64>().map_err(|_| MALFORMED);
            let numbers = (bound(first)?..=bound(last)?).step_by(step);
            if numbers.size_hint().0 > most {
                return Err(too_many());
            }
            numbers.map(|number| format!("{number:0width$}")).collect()
        }
    };
    if values.len() > most { Err(too_many()) } else { Ok(values) }
}

fn too_many() -> String {
    format!("host ranges stand for more than {MAX_RANGE_HOSTS} hosts")
}

/// The text with a `0` for each range. `None` if a bracket holds anything else.
fn without_ranges(text: &str) -> Option<String> {
    let mut pieces = text.split('[');
    let mut plain = pieces.next()?.to_owned();
    for piece in pieces {
        let (range, tail) = piece.split_once(']')?;
        let is_bound = |bound: &str| !bound.is_empty() && bound.bytes().all(|byte| byte.is_ascii_alphanumeric());
        (matches!(range.split(':').count(), 2 | 3) && range.split(':').all(is_bound)).then_some(())?;
        plain.extend(["0", tail]);
    }
    Some(plain)
}

fn is_label(label: &str) -> bool {
    label.ends_with(char::is_alphanumeric)
        && !label.starts_with('-')
        && label.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}
