//! Ansible Vault, formats 1.1 and 1.2. It never knows where a password or an envelope comes from.
//!
//! An envelope is a header line and then hex. The hex decodes to three more lines of hex: a salt, an HMAC and the
//! ciphertext. PBKDF2 stretches the password and the salt into the keys for AES-256-CTR and for the HMAC.

use aes::cipher::{KeyIvInit, StreamCipher};
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use crate::{Problem, Refusal, Span, Unread};

const PBKDF2_ROUNDS: u32 = 10_000;
const BLOCK_BYTES: usize = 16;

/// Stands for a value that a snapshot leaves out: defined, but opened by no password.
pub(crate) const EMPTY_ENVELOPE: &str = "";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VaultError {
    /// None of the passwords opens it.
    Locked,
    /// It is cut short or altered, so that no password would.
    Damaged,
}

impl VaultError {
    /// The error of the vault at `span`, in words.
    pub fn at(self, span: Span) -> Refusal {
        let (unread, message, help) = match self {
            VaultError::Locked => {
                (Unread::Locked, "no password that was given opens this vault", "give it with --vault-password-file")
            }
            VaultError::Damaged => {
                (Unread::DamagedVault, "this vault is cut short or damaged", "restore it, or encrypt its text again")
            }
        };
        (unread, Problem::new(span, message).with_help(help))
    }
}

pub fn is_vault(text: &str) -> bool {
    text.starts_with("$ANSIBLE_VAULT")
}

/// The plain text. Vault ids are only hints, as they are to Ansible by default, so every password is tried.
pub fn open(envelope: &str, passwords: &[Vec<u8>]) -> Result<String, VaultError> {
    if envelope == EMPTY_ENVELOPE {
        return Err(VaultError::Locked);
    }
    let envelope = Envelope::parse(envelope).ok_or(VaultError::Damaged)?;
    let mut outcomes = passwords.iter().map(|password| envelope.open(password));
    outcomes.find(|outcome| *outcome != Err(VaultError::Locked)).unwrap_or(Err(VaultError::Locked))
}

struct Envelope {
    salt: Vec<u8>,
    signature: [u8; 32],
    /// One or more whole blocks.
    ciphertext: Vec<u8>,
}

impl Envelope {
    fn parse(text: &str) -> Option<Envelope> {
        let (header, body) = text.trim_start().split_once('\n')?;
        if !is_vault(header) || header.split(';').nth(2)?.trim() != "AES256" {
            return None;
        }
        let body = hex::decode(body.split_whitespace().collect::<String>()).ok()?;
        let mut parts = body.splitn(3, |&byte| byte == b'\n').map(|part| hex::decode(part).ok());
        let (salt, signature, ciphertext) = (parts.next()??, parts.next()??.try_into().ok()?, parts.next()??);
        let is_whole = !ciphertext.is_empty() && ciphertext.len() % BLOCK_BYTES == 0;
        is_whole.then_some(Envelope { salt, signature, ciphertext })
    }

    fn open(&self, password: &[u8]) -> Result<String, VaultError> {
        let (mut cipher, mac) = keyed(password, &self.salt);
        let mut plain = self.ciphertext.clone();
        cipher.apply_keystream(&mut plain);
        if mac.chain_update(&self.ciphertext).verify_slice(&self.signature).is_err() {
            // A wrong password turns a block into readable text about once in five million tries.
            let is_text = plain[..BLOCK_BYTES].iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
            return Err(if is_text { VaultError::Damaged } else { VaultError::Locked });
        }
        // PKCS #7: the last byte counts the padding.
        let length = plain.len().checked_sub(plain[plain.len() - 1].into()).ok_or(VaultError::Damaged)?;
        Ok(String::from_utf8_lossy(&plain[..length]).into_owned())
    }
}

fn keyed(password: &[u8], salt: &[u8]) -> (ctr::Ctr128BE<aes::Aes256>, Hmac<Sha256>) {
    let mut keys = [0; 80];
    pbkdf2::pbkdf2_hmac::<Sha256>(password, salt, PBKDF2_ROUNDS, &mut keys);
    let (cipher_key, mac_key, counter) = (&keys[..32], &keys[32..64], &keys[64..]);
    (
        KeyIvInit::new_from_slices(cipher_key, counter).expect("the key and the counter have the right lengths"),
        KeyInit::new_from_slice(mac_key).expect("HMAC takes a key of any length"),
    )
}

/// The envelope of `text`, under a fixed salt.
#[cfg(test)]
pub(crate) fn encrypted(text: &str, password: &[u8]) -> String {
    let (salt, padding) = ([7; 32], BLOCK_BYTES - text.len() % BLOCK_BYTES);
    let (mut cipher, mac) = keyed(password, &salt);
    let mut bytes = [text.as_bytes(), &vec![padding as u8; padding]].concat();
    cipher.apply_keystream(&mut bytes);
    let parts = [hex::encode(salt), hex::encode(mac.chain_update(&bytes).finalize().into_bytes()), hex::encode(bytes)];
    format!("$ANSIBLE_VAULT;1.1;AES256\n{}\n", hex::encode(parts.join("\n")))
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
        assert_eq!(open(FORMAT_1_1, &passwords()).as_deref(), Ok("token: café\n"));
    }

    #[test]
    fn opens_a_labelled_vault_saved_with_crlf() {
        let envelope = FORMAT_1_2.replace('\n', "\r\n");
        assert_eq!(open(&envelope, &passwords()).as_deref(), Ok("sixteen bytes ok"));
    }

    #[test]
    fn a_wrong_password_is_told_from_a_damaged_envelope() {
        assert_eq!(open(FORMAT_1_1, &passwords()[..1]), Err(VaultError::Locked));
        assert_eq!(open(FORMAT_1_1, &[]), Err(VaultError::Locked));
        assert_eq!(open(&FORMAT_1_1[..FORMAT_1_1.len() - 5], &[]), Err(VaultError::Damaged));
        assert_eq!(open(&FORMAT_1_2.replace("633630\n", "633631\n"), &passwords()), Err(VaultError::Damaged));
    }

    #[test]
    fn a_vault_that_is_cut_anywhere_is_damaged() {
        for length in 1..FORMAT_1_2.trim_end().len() {
            assert_eq!(open(&FORMAT_1_2[..length], &passwords()[1..]), Err(VaultError::Damaged), "{length}");
        }
    }
}
