//! The few fields of an X.509 certificate, of any version, that rustls does not give out.
//! The layout is that of <https://www.rfc-editor.org/rfc/rfc5280#section-4.1>.

use std::ops::RangeInclusive;

use yasna::tags::TAG_UTCTIME;
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result, Tag, parse_der};

/// The first bytes of the optional fields `[0]` and `[3]`.
const VERSION: u8 = 0xa0;
const EXTENSIONS: u8 = 0xa3;

const EXTENDED_KEY_USAGE: [u64; 4] = [2, 5, 29, 37];
const ANY_USAGE: [u64; 5] = [2, 5, 29, 37, 0];
const SERVER_USAGE: [u64; 9] = [1, 3, 6, 1, 5, 5, 7, 3, 1];

pub struct Certificate {
    /// In seconds since 1970.
    pub validity: RangeInclusive<i64>,
    /// Its SubjectPublicKeyInfo, as DER.
    pub public_key: Vec<u8>,
    /// False if it is limited to other uses than a server's.
    pub may_serve: bool,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> ASN1Result<Self> {
        let [signed, _algorithm, _signature] = &elements(der)?[..] else { return Err(invalid()) };
        let mut fields = elements(signed)?;
        if fields.first().is_some_and(|field| field.starts_with(&[VERSION])) {
            fields.remove(0);
        }
        let [_serial, _algorithm, _issuer, validity, _subject, public_key, optional @ ..] = &fields[..] else {
            return Err(invalid());
        };
        let [from, until] = &elements(validity)?[..] else { return Err(invalid()) };
        let may_serve = match optional.iter().find(|field| field.starts_with(&[EXTENSIONS])) {
            Some(extensions) => may_serve(extensions)?,
            None => true,
        };
        Ok(Self { validity: seconds(from)?..=seconds(until)?, public_key: public_key.clone(), may_serve })
    }
}

fn invalid() -> ASN1Error {
    ASN1Error::new(ASN1ErrorKind::Invalid)
}

/// Those of a SEQUENCE, each as DER.
fn elements(der: &[u8]) -> ASN1Result<Vec<Vec<u8>>> {
    parse_der(der, |sequence| sequence.collect_sequence_of(|element| element.read_der()))
}

fn seconds(der: &[u8]) -> ASN1Result<i64> {
    parse_der(der, |time| {
        if time.lookahead_tag()? == TAG_UTCTIME {
            Ok(time.read_utctime()?.datetime().unix_timestamp())
        } else {
            Ok(time.read_generalized_time()?.datetime().unix_timestamp())
        }
    })
}

fn may_serve(extensions: &[u8]) -> ASN1Result<bool> {
    let extensions = parse_der(extensions, |tagged| tagged.read_tagged(Tag::context(3), |list| list.read_der()))?;
    for extension in elements(&extensions)? {
        let [id, .., value] = &elements(&extension)?[..] else { return Err(invalid()) };
        if *parse_der(id, |id| id.read_oid())?.components() == EXTENDED_KEY_USAGE {
            let value = parse_der(value, |value| value.read_bytes())?;
            let usages = parse_der(&value, |usages| usages.collect_sequence_of(|usage| usage.read_oid()))?;
            return Ok(usages
                .iter()
                .any(|usage| *usage.components() == SERVER_USAGE || *usage.components() == ANY_USAGE));
        }
    }
    Ok(true)
}
