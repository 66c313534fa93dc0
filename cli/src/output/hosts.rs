//! Lists of hosts, short enough to read.

use indexmap::IndexMap;
use playproof_graph::Name;

/// How many names and ranges are shown before the rest is only counted.
const MOST_SHOWN: usize = 8;

/// Folds three or more consecutive names into a range as an inventory would write it: `web[01:03], db1`.
pub fn fold(hosts: &[Name]) -> String {
    let mut families: IndexMap<(&str, &str), Vec<(u64, &str)>> = IndexMap::new();
    for host in hosts {
        let (prefix, digits, suffix) = split_at_last_number(host.as_str());
        families.entry((prefix, suffix)).or_default().push((digits.parse().unwrap_or(u64::MAX), digits));
    }
    let mut parts: Vec<(String, usize)> = Vec::new();
    for ((prefix, suffix), mut members) in families {
        members.sort_unstable();
        let follows = |&(a, first): &(u64, &str), &(b, second): &(u64, &str)| {
            a.checked_add(1) == Some(b) && format!("{b:0width$}", width = first.len()) == second
        };
        for series in members.chunk_by(follows) {
            match series {
                [(_, first), _, .., (_, last)] => {
                    parts.push((format!("{prefix}[{first}:{last}]{suffix}"), series.len()))
                }
                _ => parts.extend(series.iter().map(|(_, digits)| (format!("{prefix}{digits}{suffix}"), 1))),
            }
        }
    }
    let (shown, rest) = parts.split_at(parts.len().min(MOST_SHOWN));
    let shown = shown.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join(", ");
    match rest.iter().map(|(_, hosts)| hosts).sum::<usize>() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn split_at_last_number(name: &str) -> (&str, &str, &str) {
    let (head, suffix) = name.split_at(name.trim_end_matches(|c: char| !c.is_ascii_digit()).len());
    let (prefix, digits) = head.split_at(head.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    (prefix, digits, suffix)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folds_only_what_a_range_would_expand_to() {
        for (hosts, folded) in [
            ("testk8-m1 testk8-n1 testk8-n3 testk8-n2", "testk8-m1, testk8-n[1:3]"),
            ("w08.lan w09.lan w10.lan w12.lan db", "w[08:10].lan, w12.lan, db"),
            ("n8 n9 n10 n011", "n[8:10], n011"),
            ("a1 a2", "a1, a2"),
            ("a b c d e f g h i1 i2 i3 j", "a, b, c, d, e, f, g, h and 4 more"),
        ] {
            assert_eq!(fold(&hosts.split(' ').map(Name::from).collect::<Vec<_>>()), folded);
        }
    }
}
