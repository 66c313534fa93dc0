//! Paths as `os.path` sees them, and URLs as `urllib.parse` does.

use playproof_graph::{Data, Version};

use super::{
    Call, Outcome, Stop, Types,
    arguments::Arg,
    limits::{push, require},
    operators::contains,
};

/// The folder and the last name of a path.
pub(super) fn split<'a>(path: &'a str, separators: &[char]) -> (&'a str, &'a str) {
    let (head, tail) = path.split_at(path.rfind(separators).map_or(0, |at| at + 1));
    let trimmed = head.trim_end_matches(separators);
    (if trimmed.is_empty() { head } else { trimmed }, tail)
}

/// Applies `pick` to the drive and the rest of a Windows path. Network shares are not modelled.
pub(super) fn windows(call: Call, pick: fn(&str, &str) -> Data) -> Outcome {
    let path = call.input()?.str()?;
    require(path.is_ascii() && !path.replace('\\', "/").starts_with("//"))?;
    let (drive, rest) = path.split_at(if path.get(1..2) == Some(":") { 2 } else { 0 });
    Ok(pick(drive, rest))
}

pub(super) fn win_dirname(call: Call) -> Outcome {
    windows(call, |drive, rest| [drive, split(rest, &['/', '\\']).0].concat().into())
}

pub(super) fn splitext(call: Call) -> Outcome {
    let path = call.input()?.str()?;
    let name = split(path, &['/']).1.trim_start_matches('.');
    let (stem, extension) = path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot));
    Ok(Data::tuple([stem.into(), extension.into()]))
}

pub(super) fn join(call: Call) -> Outcome {
    let input = call.input()?.data()?;
    let parts = input.as_slice().unwrap_or(std::slice::from_ref(input));
    if parts.is_empty() {
        return Err(Stop::Mistyped("there is no part to join"));
    }
    let mut path = String::new();
    for part in parts {
        let part = part.as_str().ok_or(Stop::Mistyped("a part of the path is not a string"))?;
        if part.starts_with('/') {
            path.clear();
        } else if !path.is_empty() && !path.ends_with('/') {
            path.push('/');
        }
        push(&mut path, part)?;
    }
    Ok(path.into())
}

pub(super) fn normalize(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut kept = Vec::new();
    for name in names(path) {
        match (name, kept.last()) {
            ("..", None) if !root.is_empty() => {}
            ("..", Some(last)) if *last != ".." => drop(kept.pop()),
            _ => kept.push(name),
        }
    }
    if root.is_empty() && kept.is_empty() { ".".to_owned() } else { root.to_owned() + &kept.join("/") }
}

/// Modelled for absolute paths, as any other depends on the working directory.
pub(super) fn relpath(call: Call) -> Outcome {
    let (path, [start]) = call.bind(["start"])?;
    let (path, start) = (normalize(path.str()?), normalize(start.str()?));
    require(path.starts_with('/') && start.starts_with('/'))?;
    let shared = names(&path).zip(names(&start)).take_while(|(a, b)| a == b).count();
    let steps: Vec<&str> = names(&start).skip(shared).map(|_| "..").chain(names(&path).skip(shared)).collect();
    Ok(if steps.is_empty() { ".".into() } else { steps.join("/").into() })
}

pub(super) fn commonpath(call: Call) -> Outcome {
    let paths = call.input()?.data()?.as_slice().ok_or(Stop::Unmodelled)?;
    paths.iter().try_for_each(|path| Arg(Some(path)).of(Types::STR).map(drop))?;
    let first = paths.first().and_then(Data::as_str).ok_or(Stop::Unmodelled)?;
    let mut shared: Vec<&str> = names(first).collect();
    for path in paths {
        let path =
            path.as_str().filter(|path| path.starts_with('/') == first.starts_with('/')).ok_or(Stop::Unmodelled)?;
        shared.truncate(names(path).zip(&shared).take_while(|(a, b)| a == *b).count());
    }
    Ok([if first.starts_with('/') { "/" } else { "" }, &shared.join("/")].concat().into())
}

fn names(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !matches!(*name, "" | "."))
}

pub(super) fn urlsplit(call: Call) -> Outcome {
    let (url, [wanted]) = call.bind(["query"])?;
    // Before 2.19 any other false value gives empty parts.
    url.of(if call.ansible < Version(2, 19) { Types::STR | Types::NULL | Types::NUMBER } else { Types::STR })?;
    let url = Url::split(url.str()?)?;
    let (user, host) = url.netloc.rsplit_once('@').map_or((None, url.netloc), |(user, host)| (Some(user), host));
    let (host, port) = match host.strip_prefix('[').map(|rest| rest.split_once(']')) {
        Some(Some((host, rest))) if host.parse::<std::net::Ipv6Addr>().is_ok() => (host, rest.trim_start_matches(':')),
        _ => require(!host.contains(['[', ']', '%'])).map(|()| cut(host, ':'))?,
    };
    let port = if port.is_empty() { None } else { Some(port.parse::<u16>().map_err(|_| Stop::Unmodelled)?) };
    let optional = |text: Option<&str>| text.map(Data::from).unwrap_or_default();
    let parts = [
        ("fragment", url.fragment.into()),
        ("hostname", optional(Some(&*host.to_lowercase()).filter(|host| !host.is_empty()))),
        ("netloc", url.netloc.into()),
        ("password", optional(user.and_then(|user| Some(user.split_once(':')?.1)))),
        ("path", url.path.into()),
        ("port", port.map(|port| Data::Int(port.into())).unwrap_or_default()),
        ("query", url.query.into()),
        ("scheme", url.scheme.into()),
        ("username", optional(user.map(|user| cut(user, ':').0))),
    ];
    let parts = Data::dict(parts.map(|(name, value)| (name.into(), value)));
    match wanted.str_or("")? {
        "" => Ok(parts),
        name => parts.get(name).cloned().ok_or(Stop::Raises("a URL has no such part")),
    }
}

/// The `uri` test and its kin, which ask something more of the scheme and the network location.
pub(super) fn is_uri(call: Call, holds: fn(&str, &str) -> bool) -> Outcome {
    let (url, [schemes]) = call.bind(["schemes"])?;
    let url = Url::split(url.str()?)?;
    require(!url.netloc.contains(['[', ']']))?;
    let allowed = !schemes.flag() || contains(schemes.data()?, &url.scheme.as_str().into()) == Ok(true);
    Ok((allowed && holds(&url.scheme, url.netloc)).into())
}

struct Url<'a> {
    scheme: String,
    netloc: &'a str,
    path: &'a str,
    query: &'a str,
    fragment: &'a str,
}

impl Url<'_> {
    fn split(text: &str) -> Result<Url<'_>, Stop> {
        require(text.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ') && !text.starts_with(' '))?;
        let is_scheme = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "+-.".contains(c));
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        // Releases of Python differ on a scheme that does not start with a letter.
        require(scheme.chars().next().is_none_or(char::is_alphabetic))?;
        let (rest, fragment) = cut(rest, '#');
        let (rest, query) = cut(rest, '?');
        let (netloc, path) =
            rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_at(rest.find('/').unwrap_or(rest.len())));
        Ok(Url { scheme: scheme.to_lowercase(), netloc, path, query, fragment })
    }
}

fn cut(text: &str, mark: char) -> (&str, &str) {
    text.split_once(mark).unwrap_or((text, ""))
}
