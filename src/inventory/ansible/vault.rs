//! Opens Ansible Vault's formats 1.1 and 1.2: PBKDF2, HMAC-SHA256 and AES-256-CTR.

use std::num::NonZeroU32;
use std::path::Path;

use ctr::cipher::{KeyIvInit, StreamCipher};
use ring::{hmac, pbkdf2};

use crate::model::{InputError, Place};
use crate::yaml;

const MARK: &str = "$ANSIBLE_VAULT;";
const ROUNDS: NonZeroU32 = NonZeroU32::new(10_000).unwrap();

pub fn is_encrypted(text: &str) -> bool {
    text.starts_with(MARK)
}

pub struct Vault {
    password: Option<String>,
}

impl Vault {
    pub fn new(password_file: Option<&Path>) -> Result<Self, InputError> {
        let Some(path) = password_file else { return Ok(Self { password: None }) };
        let text = yaml::read(path)?;
        let text = text.trim_start_matches('\u{feff}');
        let fault = |message| InputError::new(message).at(Place::file(path.display()));
        if text.starts_with("#!/") {
            return Err(fault("the vault password file is a script, and fitout runs none")
                .help("pass its output: --vault-password-file <(./script)"));
        }
        match text.trim_ascii() {
            "" => Err(fault("the vault password file is empty")),
            password => Ok(Self { password: Some(password.to_owned()) }),
        }
    }

    pub fn decrypt(&self, text: &str) -> Result<String, InputError> {
        let damaged = || InputError::new("the vault data is damaged").help("encrypt it again with ansible-vault");
        let Envelope { salt, signature, mut data } = Envelope::read(text).ok_or_else(damaged)?;
        let password = self.password.as_ref().ok_or_else(|| {
            InputError::new("it is encrypted with Ansible Vault").help("give the password with --vault-password-file")
        })?;

        let mut keys = [0; 80];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA256, ROUNDS, &salt, password.as_bytes(), &mut keys);
        let (cipher_key, signing_key, counter) = (&keys[..32], &keys[32..64], &keys[64..]);
        hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, signing_key), &data, &signature).map_err(|_| {
            InputError::new("the vault password does not open it").help("check the file given to --vault-password-file")
        })?;
        let mut cipher = ctr::Ctr128BE::<aes::Aes256>::new_from_slices(cipher_key, counter).map_err(|_| damaged())?;
        cipher.apply_keystream(&mut data);

        let padding = data.last().copied().unwrap_or(0);
        data.truncate(data.len().checked_sub(padding.into()).ok_or_else(damaged)?);
        String::from_utf8(data).map_err(|_| InputError::new("the decrypted data is not UTF-8 text"))
    }
}

struct Envelope {
    salt: Vec<u8>,
    signature: Vec<u8>,
    data: Vec<u8>,
}

impl Envelope {
    /// A header, then the hex of three lines of hex.
    fn read(text: &str) -> Option<Self> {
        let (header, body) = text.trim_start().strip_prefix(MARK)?.split_once('\n')?;
        header.trim_end().split(';').nth(1).filter(|cipher| *cipher == "AES256")?;
        let body = hex::decode(body.split_whitespace().collect::<String>()).ok()?;
        let mut parts = body.splitn(3, |byte| *byte == b'\n').map(|part| hex::decode(part).ok());
        Some(Self { salt: parts.next()??, signature: parts.next()??, data: parts.next()?? })
    }
}
