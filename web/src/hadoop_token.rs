//! Tokens as Hadoop's Java client stores and sends them. Ours travels as the password of one of Hadoop's.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use compute::formats::{read_vint, write_vint};
use wire::{Timestamp, Token};

/// The magic number, and the version that every release of Hadoop reads.
const FILE_HEADER: &[u8] = b"HDTS\0";

/// For `webhdfs://` and for `swebhdfs://`.
const KINDS: [&str; 2] = ["WEBHDFS delegation", "SWEBHDFS delegation"];

/// A file for `$HADOOP_TOKEN_FILE_LOCATION`, which offers `token` to each `host:port` in `services`.
pub fn file(token: &Token, user: &str, expires: Timestamp, services: &[String]) -> Vec<u8> {
    let (mut file, identifier) = (FILE_HEADER.to_vec(), identifier(user, expires));
    write_vint((services.len() * KINDS.len()) as i64, &mut file);
    for (service, kind) in services.iter().flat_map(|service| KINDS.map(|kind| (service, kind))) {
        let alias = format!("{kind} {service}");
        for field in [alias.as_bytes(), &identifier, token.secret().as_bytes(), kind.as_bytes(), service.as_bytes()] {
            write_field(field, &mut file);
        }
    }
    // The number of secret keys.
    write_vint(0, &mut file);
    file
}

/// Hadoop parses this to describe a token in its logs. Nothing here believes it.
fn identifier(user: &str, expires: Timestamp) -> Vec<u8> {
    let (version, renewer, real_user, sequence, key) = (0, "", "", 0, 0);
    let mut identifier = vec![version];
    for name in [user, renewer, real_user] {
        write_field(name.as_bytes(), &mut identifier);
    }
    for number in [Timestamp::now().0, expires.0, sequence, key] {
        write_vint(number as i64, &mut identifier);
    }
    identifier
}

fn write_field(field: &[u8], out: &mut Vec<u8>) {
    write_vint(field.len() as i64, out);
    out.extend_from_slice(field);
}

/// Our token, if `text` is one of Hadoop's as it appears in a URL.
pub(crate) fn unpack(text: &str) -> Option<Token> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok()?;
    let mut rest = bytes.as_slice();
    let mut field = || {
        let length = usize::try_from(read_vint(&mut rest).ok()?).ok()?;
        rest.split_off(..length)
    };
    let (_identifier, password, kind) = (field()?, field()?, field()?);
    KINDS.iter().find(|known| known.as_bytes() == kind)?;
    Some(str::from_utf8(password).ok()?.to_owned().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_found_in_hadoops_but_not_in_part_of_one() {
        let (token, service) = (Token::random(), "127.0.0.1:7700".to_owned());
        let stored = file(&token, &"u".repeat(200), Timestamp::now(), std::slice::from_ref(&service));
        let first = &stored[FILE_HEADER.len() + 2 + format!("{} {service}", KINDS[0]).len()..];
        assert_eq!(unpack(&BASE64_URL_SAFE_NO_PAD.encode(first)), Some(token));
        for cut in 0..260 {
            assert_eq!(unpack(&BASE64_URL_SAFE_NO_PAD.encode(&first[..cut])), None);
        }
    }

    #[test]
    fn a_plain_token_is_not_taken_for_hadoops() {
        assert!((0..1000).all(|_| unpack(Token::random().secret()).is_none()));
    }
}
