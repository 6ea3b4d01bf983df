//! Digests and password hashes.
//!
//! Ansible salts a password at random, which would make every run a change. Here a salt that is not given follows from
//! public text alone. It must never follow from the password: it stands in the hash, and would be a quick way to
//! test guesses.

use base64::alphabet;
use base64::engine::{Engine, GeneralPurpose, general_purpose::NO_PAD};
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, State, Value as Jinja};
use rayon::prelude::*;
use ring::digest;
use serde_json::Value;

use super::value::{invalid, or_named, print, text_of, to_json};

const CRYPT_DIGITS: &[u8; 64] = b"./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
/// The last character of a salt holds four bits that mean nothing.
const BCRYPT_SALT: GeneralPurpose =
    GeneralPurpose::new(&alphabet::BCRYPT, NO_PAD.with_decode_allow_trailing_bits(true));
/// The work of SHA-crypt grows with the square of a password's length.
const MAX_PASSWORD: usize = 4096;

pub fn add_to(env: &mut Environment<'static>) {
    env.add_filter("hash", |value: &Jinja, name: Option<&str>, options: Kwargs| {
        let name = or_named(name, &options, "hashtype")?.unwrap_or("sha1");
        options.assert_all_used()?;
        hash(value, name)
    });
    env.add_filter("sha256", |value: &Jinja| hash(value, "sha256"));
    env.add_filter("password_hash", password_hash);
    env.add_filter("htpasswd", htpasswd);
}

fn hash(value: &Jinja, name: &str) -> Result<String, Error> {
    let text = text_of(value)?;
    let algorithm = match name.to_lowercase().as_str() {
        "md5" => return Ok(hex::encode(md5::compute(text).0)),
        "sha1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        "sha256" => &digest::SHA256,
        "sha384" => &digest::SHA384,
        "sha512" => &digest::SHA512,
        _ => return Err(invalid("`hash` takes md5, sha1, sha256, sha384 or sha512")),
    };
    Ok(hex::encode(digest::digest(algorithm, text.as_bytes())))
}

fn password_hash(
    state: &State,
    password: &Jinja,
    scheme: Option<&str>,
    salt: Option<String>,
    options: Kwargs,
) -> Result<String, Error> {
    let scheme = or_named(scheme, &options, "hashtype")?.unwrap_or("sha512");
    let salt = or_named(salt, &options, "salt")?.filter(|salt| !salt.is_empty());
    let rounds: Option<u32> = options.get("rounds")?;
    let ident: Option<&str> = options.get("ident")?;
    options.assert_all_used()?;
    let password = text_of(password)?;
    if password.len() > MAX_PASSWORD {
        return Err(invalid(format!("`password_hash`: the password is longer than the limit of {MAX_PASSWORD} bytes")));
    }
    match scheme {
        "sha512" | "sha512_crypt" => sha_crypt(state, Sha::Sha512, &password, salt, rounds.unwrap_or(656_000)),
        "sha256" | "sha256_crypt" => sha_crypt(state, Sha::Sha256, &password, salt, rounds.unwrap_or(535_000)),
        "bcrypt" | "blowfish" => {
            let version = match ident.unwrap_or("2b") {
                "2a" => bcrypt::Version::TwoA,
                "2b" => bcrypt::Version::TwoB,
                "2y" => bcrypt::Version::TwoY,
                _ => return Err(invalid("`password_hash`: `ident` is 2a, 2b or 2y")),
            };
            let salt = salt.map_or_else(|| Ok(salt_for("", "")), |salt| read_bcrypt_salt(&salt))?;
            let cost = pay_for_bcrypt(state, rounds.unwrap_or(12), 1)?;
            Ok(bcrypt(&password, cost, salt)?.format_for_version(version))
        }
        _ => Err(invalid("`password_hash` takes sha512, sha256 or bcrypt")),
    }
}

/// A line for each user of a map of names and passwords, in the order of the names.
fn htpasswd(state: &State, users: &Jinja, options: Kwargs) -> Result<String, Error> {
    let seed: &str = options.get::<Option<&str>>("seed")?.unwrap_or_default();
    let rounds = options.get::<Option<u32>>("rounds")?.unwrap_or(10);
    options.assert_all_used()?;
    let Value::Object(users) = to_json(users)? else {
        return Err(invalid("`htpasswd` takes a map of names and passwords"));
    };
    let cost = pay_for_bcrypt(state, rounds, users.len())?;
    let line = |(name, password): (&String, &Value)| {
        if name.is_empty() || name.starts_with('#') || name.contains(|c: char| c == ':' || c.is_control()) {
            return Err(invalid(format!("`htpasswd`: the file has no way to write the name {name:?}")));
        }
        // bcrypt reads no more than 72 bytes, so any longer password would have others that pass for it.
        if !(password.is_string() || password.is_number()) || !(1..=72).contains(&print(password).len()) {
            return Err(invalid(format!("`htpasswd`: the password of {name} must be a text of 1 to 72 bytes")));
        }
        let hashed = bcrypt(&print(password), cost, salt_for(seed, name))?;
        Ok(format!("{name}:{}\n", hashed.format_for_version(bcrypt::Version::TwoY)))
    };
    users.iter().collect::<Vec<_>>().into_par_iter().map(line).collect()
}

/// Hashes that were made with it stand in clusters, so it must not change between releases.
fn salt_for(seed: &str, name: &str) -> [u8; 16] {
    let sum = digest::digest(&digest::SHA256, format!("fitout\0{seed}\0{name}").as_bytes());
    std::array::from_fn(|index| sum.as_ref()[index])
}

fn read_bcrypt_salt(salt: &str) -> Result<[u8; 16], Error> {
    let bytes = BCRYPT_SALT.decode(salt).ok().and_then(|bytes| bytes.try_into().ok());
    bytes.ok_or_else(|| invalid("`password_hash`: a salt for bcrypt is 22 letters, digits, dots and slashes"))
}

/// Charges the template's budget before the work is done.
fn pay_for_bcrypt(state: &State, cost: u32, hashes: usize) -> Result<u32, Error> {
    if !(4..=16).contains(&cost) {
        return Err(invalid("the `rounds` of bcrypt are from 4 to a limit of 16"));
    }
    state.consume_fuel((4 << cost) * hashes as u64)?;
    Ok(cost)
}

fn bcrypt(password: &str, cost: u32, salt: [u8; 16]) -> Result<bcrypt::HashParts, Error> {
    bcrypt::hash_with_salt(password, cost, salt).map_err(|error| invalid(error.to_string()))
}

#[derive(Clone, Copy)]
enum Sha {
    Sha256,
    Sha512,
}

/// The crate's own formatter takes only salts that it has encoded itself.
fn sha_crypt(state: &State, sha: Sha, password: &str, salt: Option<String>, rounds: u32) -> Result<String, Error> {
    let salt = salt.unwrap_or_else(|| hex::encode(&salt_for("", "")[..8]));
    if salt.len() > 16 || !salt.bytes().all(|byte| CRYPT_DIGITS.contains(&byte)) {
        return Err(invalid("`password_hash`: a salt is up to 16 letters, digits, dots and slashes"));
    }
    let params =
        sha_crypt::Params::new(rounds).map_err(|_| invalid("`password_hash`: `rounds` must be at least 1000"))?;
    state.consume_fuel(u64::from(rounds) / 16 * (1 + password.len() as u64 / 64))?;
    let (id, sum) = match sha {
        Sha::Sha256 => (5, sha_crypt::sha256_crypt(password.as_bytes(), salt.as_bytes(), params).to_vec()),
        Sha::Sha512 => (6, sha_crypt::sha512_crypt(password.as_bytes(), salt.as_bytes(), params).to_vec()),
    };
    let rounds = if rounds == 5000 { String::new() } else { format!("rounds={rounds}$") };
    Ok(format!("${id}${rounds}{salt}${}", spell(sha, &sum)))
}

/// SHA-crypt takes one byte from each third of the sum, in a rotating order, and writes the lowest six bits first.
fn spell(sha: Sha, sum: &[u8]) -> String {
    let third = sum.len() / 3;
    let mut groups: Vec<Vec<u8>> = Vec::new();
    for index in 0..third {
        let mut group = vec![sum[index], sum[index + third], sum[index + 2 * third]];
        match sha {
            Sha::Sha256 => group.rotate_right(index % 3),
            Sha::Sha512 => group.rotate_left(index % 3),
        }
        groups.push(group);
    }
    groups.push(sum[3 * third..].iter().rev().copied().collect());
    let mut text = String::new();
    for group in groups {
        let bits = group.iter().fold(0, |bits, byte| bits << 8 | usize::from(*byte));
        text.extend((0..=group.len()).map(|digit| char::from(CRYPT_DIGITS[bits >> (6 * digit) & 63])));
    }
    text
}
