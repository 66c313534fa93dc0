//! Help for a mistyped name.

/// Names the candidate that was probably meant, or else all of them.
pub fn suggest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    let distances = candidates.iter().map(|name| (strsim::damerau_levenshtein(typed, name), name));
    match distances.min() {
        Some((distance, name)) if distance <= (typed.len() / 3).max(1) => format!("did you mean `{name}`?"),
        _ => format!("choose from: {}", candidates.join(", ")),
    }
}
