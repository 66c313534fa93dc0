//! Base64, digests, UUIDs and percent-encoding.

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use playproof_graph::Data;
use sha2::Digest;
use uuid::Uuid;

use super::{
    Call, Outcome, Stop, Types,
    arguments::Arg,
    limits::{MAX_SIZE, require},
    strings::joined,
    try_str,
};

const ANSIBLE_NAMESPACE: &str = "361E6D51-FAEC-444A-9079-341386DA8E2E";
const QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'.').remove(b'-').remove(b'~');
const PATH: &AsciiSet = &QUERY.remove(b'/');

pub(super) fn b64encode(call: Call) -> Outcome {
    Ok(STANDARD.encode(&*utf8_input(call)?.text()?).into())
}

/// Python skips what is not in the alphabet; here only white space may be.
pub(super) fn b64decode(call: Call) -> Outcome {
    let text: String = utf8_input(call)?.str()?.split_ascii_whitespace().collect();
    STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok()).map(Data::from).ok_or(Stop::Unmodelled)
}

fn utf8_input<'a>(call: Call<'a>) -> Result<Arg<'a>, Stop> {
    let (input, [encoding]) = call.bind(["encoding"])?;
    require(encoding.str_or("utf-8")?.eq_ignore_ascii_case("utf-8")).map(|()| input)
}

pub(super) fn hash(call: Call) -> Outcome {
    let (input, [algorithm]) = call.bind(["hashtype"])?;
    digest(&input.text()?, algorithm.str_or("sha1")?)
}

pub(super) fn digest(text: &str, algorithm: &str) -> Outcome {
    let bytes = match algorithm {
        "md5" => md5::Md5::digest(text).to_vec(),
        "sha1" => sha1::Sha1::digest(text).to_vec(),
        "sha224" => sha2::Sha224::digest(text).to_vec(),
        "sha256" => sha2::Sha256::digest(text).to_vec(),
        "sha384" => sha2::Sha384::digest(text).to_vec(),
        "sha512" => sha2::Sha512::digest(text).to_vec(),
        _ => return Err(Stop::Unmodelled),
    };
    Ok(bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
}

pub(super) fn to_uuid(call: Call) -> Outcome {
    let (name, [namespace]) = call.bind(["namespace"])?;
    let namespace = Uuid::parse_str(namespace.str_or(ANSIBLE_NAMESPACE)?).map_err(|_| Stop::Unmodelled)?;
    Ok(Uuid::new_v5(&namespace, name.text()?.as_bytes()).to_string().into())
}

pub(super) fn urlencode(call: Call) -> Outcome {
    let encoded = |data: &Data, escaped| -> Result<String, Stop> {
        let text = utf8_percent_encode(&try_str(data)?, escaped).to_string();
        require(text.len() <= MAX_SIZE).map(|()| text)
    };
    let field = |key, value| Ok(format!("{}={}", encoded(key, QUERY)?, encoded(value, QUERY)?).replace("%20", "+"));
    match call.input()?.data()? {
        Data::Dict(entries) => joined("&", entries.iter().map(|(key, value)| field(key, value))),
        Data::List(pairs) | Data::Tuple(pairs) => joined(
            "&",
            pairs.iter().map(|pair| match pair.as_slice() {
                Some([key, value]) => field(key, value),
                _ => Arg(Some(pair)).of(Types::ITERABLE).and(Err(Stop::Unmodelled)),
            }),
        ),
        other => Ok(encoded(other, PATH)?.into()),
    }
}

pub(super) fn urldecode(call: Call) -> Outcome {
    Ok(Data::from(&*percent_decode_str(&call.input()?.str()?.replace('+', " ")).decode_utf8_lossy()))
}
