//! Ansible Vault, formats 1.1 and 1.2.
//!
//! An envelope is a header line and then hex. The hex decodes to three more lines of hex: a salt, an HMAC and the
//! ciphertext. PBKDF2 stretches the password and the salt into the keys for AES-256-CTR and for the HMAC.

use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

const PBKDF2_ROUNDS: u32 = 10_000;

pub fn is_vault(text: &str) -> bool {
    text.starts_with("$ANSIBLE_VAULT")
}

/// The plain text, if the envelope is sound and one of the passwords opens it. Vault ids are only hints, as they
/// are to Ansible by default, so every password is tried.
pub fn decrypt(envelope: &str, passwords: &[Vec<u8>]) -> Option<String> {
    let (header, body) = envelope.trim_start().split_once('\n')?;
    if !is_vault(header) || header.split(';').nth(2)?.trim() != "AES256" {
        return None;
    }
    let body = hex::decode(body.split_whitespace().collect::<String>()).ok()?;
    let mut parts = body.splitn(3, |&byte| byte == b'\n').map(|part| hex::decode(part).ok());
    let (salt, signature, ciphertext) = (parts.next()??, parts.next()??, parts.next()??);
    passwords.iter().find_map(|password| open(password, &salt, &signature, &ciphertext))
}

fn open(password: &[u8], salt: &[u8], signature: &[u8], ciphertext: &[u8]) -> Option<String> {
    let mut keys = [0; 80];
    pbkdf2::pbkdf2_hmac::<Sha256>(password, salt, PBKDF2_ROUNDS, &mut keys);
    let (cipher_key, mac_key, counter) = (&keys[..32], &keys[32..64], &keys[64..]);

    let mac = <Hmac<Sha256> as KeyInit>::new_from_slice(mac_key).ok()?;
    mac.chain_update(ciphertext).verify_slice(signature).ok()?;

    let mut plain = ciphertext.to_vec();
    ctr::Ctr128BE::<aes::Aes256>::new_from_slices(cipher_key, counter).ok()?.apply_keystream(&mut plain);
    // PKCS #7: the last byte counts the padding.
    plain.truncate(plain.len().checked_sub(usize::from(*plain.last()?))?);
    Some(String::from_utf8_lossy(&plain).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    // Both were written by `ansible-vault encrypt`, with the password `correct horse`.
    const FORMAT_1_1: &str = "\
$ANSIBLE_VAULT;1.1;AES256
32336162323939393337613863346363326531653365646235376665373363356136316338343961
3463386233666562313861643663346234323234333830350a346633346366633861336265313930
63383065333432366262366434393534333737613761313962633064346461643264646238313039
6362313933343032390a343461343261616430353762616165653063323339666630386164303861
6237
";
    const FORMAT_1_2: &str = "\
$ANSIBLE_VAULT;1.2;AES256;prod
35643038333034653932623162393262383539623565366531396138323635326364306331613961
3261373530643239383933386231376333316166393038610a643462663732646432356237666435
61636534323634656639396134346636326136363661346165323232306662373363333733376538
3535346435623466310a393064333035656232323732333430663064366162663037383133623934
31323665323231336564323363323936666566646534643030633332613839633630
";

    fn passwords() -> Vec<Vec<u8>> {
        vec![b"wrong".to_vec(), b"correct horse".to_vec()]
    }

    #[test]
    fn opens_with_any_of_the_passwords() {
        assert_eq!(decrypt(FORMAT_1_1, &passwords()).as_deref(), Some("token: café\n"));
    }

    #[test]
    fn opens_a_labelled_vault_saved_with_crlf() {
        let envelope = FORMAT_1_2.replace('\n', "\r\n");
        assert_eq!(decrypt(&envelope, &passwords()).as_deref(), Some("sixteen bytes ok"));
    }

    #[test]
    fn stays_shut_for_a_wrong_password_or_a_damaged_envelope() {
        assert_eq!(decrypt(FORMAT_1_1, &passwords()[..1]), None);
        assert_eq!(decrypt(&FORMAT_1_1[..FORMAT_1_1.len() - 5], &passwords()), None);
        assert_eq!(decrypt("$ANSIBLE_VAULT;1.1;AES256\n", &passwords()), None);
    }
}
