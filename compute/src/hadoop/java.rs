//! Java's ways of hashing, comparing and reading, where a job's output depends on them.

use std::cmp::Ordering;

/// The powers of 31 from the 16th down.
const POWERS: [i32; 17] = {
    let mut powers = [1_i32; 17];
    let mut at = 16;
    while at > 0 {
        powers[at - 1] = powers[at].wrapping_mul(31);
        at -= 1;
    }
    powers
};

/// Continues `hash = 31 * hash + byte` over signed bytes.
#[inline]
pub fn hash_bytes(start: i32, bytes: &[u8]) -> i32 {
    let signed = |byte: u8| i32::from(byte as i8);
    // Within a chunk no step waits for the one before, so the compiler can use vectors.
    let (chunks, tail) = bytes.as_chunks::<16>();
    let hash = chunks.iter().fold(start, |hash, chunk| {
        let terms = chunk.iter().zip(&POWERS[1..]).map(|(&byte, &power)| signed(byte).wrapping_mul(power));
        terms.fold(0, i32::wrapping_add).wrapping_add(hash.wrapping_mul(POWERS[0]))
    });
    tail.iter().fold(hash, |hash, &byte| hash.wrapping_mul(31).wrapping_add(signed(byte)))
}

/// `String.hashCode`.
pub fn hash_string(text: &str) -> i32 {
    text.encode_utf16().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// `String.compareTo` on UTF-8. It differs from byte order only in putting U+E000 to U+FFFF after the
/// characters that need surrogates, so their lead bytes are moved up. Bad UTF-8 keeps a total order.
pub fn compare_strings(a: &[u8], b: &[u8]) -> Ordering {
    let rank = |&byte: &u8| u16::from(byte) + if matches!(byte, 0xee | 0xef) { 0x100 } else { 0 };
    a.iter().map(rank).cmp(b.iter().map(rank))
}

/// `Long.parseLong`.
pub fn parse_long(text: &[u8]) -> Option<i64> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// `Double.parseDouble`.
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?.trim_matches(|character| character <= ' ');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let number = unsigned.strip_suffix(['d', 'D', 'f', 'F']).unwrap_or(unsigned);
    let size = match (unsigned, number.as_bytes()) {
        ("NaN", _) => f64::NAN,
        ("Infinity", _) => f64::INFINITY,
        (_, [b'0', b'x' | b'X', ..]) => parse_hex_double(&number[2..])?,
        (_, [b'0'..=b'9' | b'.', ..]) => number.parse().ok()?,
        _ => return None,
    };
    Some(if text.starts_with('-') { -size } else { size })
}

fn parse_hex_double(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()?.saturating_sub(4 * fraction.len() as i32).clamp(-2040, 2040);
    // In two steps, since the power alone may be out of range when the product is not.
    Some(mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn doubles_parse_as_in_java() {
        let parsed =
            [" 1d ", "-.5", "0x1.8p1", "+1e2f", "inf", "nan", "--1", ""].map(|text| parse_double(text.as_bytes()));
        assert_eq!(parsed, [Some(1.0), Some(-0.5), Some(3.0), Some(100.0), None, None, None, None]);
    }

    proptest! {
        #[test]
        fn ascii_hashes_as_a_string_does(text in "[ -~]{0,50}") {
            prop_assert_eq!(hash_bytes(0, text.as_bytes()), hash_string(&text));
        }

        #[test]
        fn strings_compare_by_utf16_units(a in "[a\u{d7ff}\u{e000}\u{ffff}\u{10000}]{0,3}", b in "[a\u{e000}\u{10ffff}]{0,3}") {
            prop_assert_eq!(compare_strings(a.as_bytes(), b.as_bytes()), a.encode_utf16().cmp(b.encode_utf16()));
        }
    }
}
