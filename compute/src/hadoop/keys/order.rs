//! Codes text and decimal numbers so that byte order is the key-field comparator's order.
//!
//! No code is the start of another, so codes can follow one another and be inverted one by one.

use std::borrow::Cow;

use super::fields::KeyFields;

const MISSING: u8 = 0;
const END_OF_TEXT: u8 = 1;
const ESCAPE: u8 = 2;

const ZERO: u8 = 0x80;
const TINY: u8 = 0x81;
const HUGE: u8 = 0xfe;
/// Added to a number's decimal exponent to give its first byte, if that falls between `TINY` and `HUGE`.
const EXPONENT_BIAS: i64 = 0xa0;

/// Appends the code of each range of `key` to `sort_key`.
pub fn encode_fields(fields: &KeyFields, key: &[u8], sort_key: &mut Vec<u8>) {
    for (flags, range) in fields.of(key) {
        let start = sort_key.len();
        match range {
            None => sort_key.push(MISSING),
            Some(range) if flags.numeric => Decimal::parse(range).encode(sort_key),
            Some(range) => encode_text(range, sort_key),
        }
        if flags.reverse {
            invert(&mut sort_key[start..]);
        }
    }
}

/// Undoes [`encode_text`] at the start of `code`, and returns the text and what follows it.
pub fn decode_text(code: &[u8]) -> (Cow<'_, [u8]>, &[u8]) {
    let (mut text, mut rest) = (Vec::new(), code);
    loop {
        let at = memchr::memchr2(END_OF_TEXT, ESCAPE, rest).expect("coded text has an end");
        if rest[at] == END_OF_TEXT && text.is_empty() {
            return (rest[..at].into(), &rest[at + 1..]);
        }
        text.extend_from_slice(&rest[..at]);
        if rest[at] == END_OF_TEXT {
            return (text.into(), &rest[at + 1..]);
        }
        text.push(rest[at + 1]);
        rest = &rest[at + 2..];
    }
}

pub fn encode_text(text: &[u8], out: &mut Vec<u8>) {
    if text.iter().fold(true, |plain, &byte| plain & (byte > ESCAPE)) {
        out.extend_from_slice(text);
    } else {
        for &byte in text {
            out.extend((byte <= ESCAPE).then_some(ESCAPE));
            out.push(byte);
        }
    }
    out.push(END_OF_TEXT);
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

/// The number at the start of a field, of any length: 0.`whole``fraction` times ten to the `exponent`.
/// The digits neither start nor end with a zero. A field with no number is zero, as for `sort -n`.
struct Decimal<'a> {
    negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a [u8]) -> Self {
        let (negative, text) = take_sign(text.trim_ascii_start());
        let (whole, rest) = take_digits(text);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), take_digits);
        let whole = without_leading_zeros(whole);
        let significant = if whole.is_empty() { without_leading_zeros(fraction) } else { fraction };
        let exponent = whole.len() as i64 - (fraction.len() - significant.len()) as i64 + written_exponent(rest);
        let fraction = without_trailing_zeros(significant);
        let whole = if fraction.is_empty() { without_trailing_zeros(whole) } else { whole };
        Self { negative, whole, fraction, exponent }
    }

    fn encode(&self, out: &mut Vec<u8>) {
        if self.whole.is_empty() && self.fraction.is_empty() {
            return out.push(ZERO);
        }
        let start = out.len();
        let magnitude = (self.exponent + EXPONENT_BIAS).clamp(TINY.into(), HUGE.into()) as u8;
        out.push(magnitude);
        if matches!(magnitude, TINY | HUGE) {
            out.extend_from_slice(&(self.exponent ^ i64::MIN).to_be_bytes());
        }
        // Two digits to a byte, so that more of the number falls in the prefix that the sort looks at first.
        let mut digits = self.whole.iter().chain(self.fraction).map(|digit| digit - b'0');
        while let Some(tens) = digits.next() {
            out.push(1 + tens * 10 + digits.next().unwrap_or(0));
        }
        out.push(0);
        if self.negative {
            invert(&mut out[start..]);
        }
    }
}

fn written_exponent(text: &[u8]) -> i64 {
    let [b'e' | b'E', text @ ..] = text else { return 0 };
    let (negative, text) = take_sign(text);
    let digits = take_digits(text).0.iter();
    let size = digits.fold(0u32, |size, digit| size.saturating_mul(10).saturating_add((digit - b'0').into()));
    if negative { -i64::from(size) } else { size.into() }
}

fn take_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

fn take_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

fn without_leading_zeros(digits: &[u8]) -> &[u8] {
    &digits[digits.iter().take_while(|&&digit| digit == b'0').count()..]
}

fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.len() - digits.iter().rev().take_while(|&&digit| digit == b'0').count()]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::runtime::Config;

    fn sort_key(options: &str, key: &[u8]) -> Vec<u8> {
        let mut sort_key = Vec::new();
        encode_fields(&KeyFields::parse(options, &Config::default()).unwrap(), key, &mut sort_key);
        sort_key
    }

    #[test]
    fn numbers_sort_by_value_however_they_are_written() {
        let keys =
            ["", "-1e200", "-10", "-2.5", "-1e-99", "x", "1e-99", ".05", "1", "+5", " 7", "008", "1e3", "1001", "9e99"];
        assert!(keys.is_sorted_by_key(|key| sort_key("-n", key.as_bytes())));
        assert!(keys.iter().rev().is_sorted_by_key(|key| sort_key("-rn", key.as_bytes())));
    }

    proptest! {
        #[test]
        fn coded_text_decodes(text in "[\0-\x03a]{0,6}") {
            let mut code = Vec::new();
            encode_text(text.as_bytes(), &mut code);
            code.push(ESCAPE);
            prop_assert_eq!(decode_text(&code), (text.as_bytes().into(), &[ESCAPE][..]));
        }

        #[test]
        fn numeric_sort_keys_order_like_floats(a in proptest::num::f64::NORMAL, b in proptest::num::f64::NORMAL) {
            let order = sort_key("-n", format!("{a}").as_bytes()).cmp(&sort_key("-n", format!("{b:e}").as_bytes()));
            prop_assert!(a == b || order == a.total_cmp(&b));
        }

        #[test]
        fn text_sort_keys_order_like_their_fields(a in "[\0-\x03a]{0,3}\t[ab]", b in "[\0-\x03a]{0,3}\t[ab]") {
            let ((a1, a2), (b1, b2)) = (a.split_once('\t').unwrap(), b.split_once('\t').unwrap());
            let order = sort_key("-k1,1r -k2,2", a.as_bytes()).cmp(&sort_key("-k1,1r -k2,2", b.as_bytes()));
            prop_assert_eq!(order, b1.cmp(a1).then(a2.cmp(b2)));
        }
    }
}
