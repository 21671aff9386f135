//! Encodes values so that their bytes sort as they do.
//!
//! No value's encoding starts with another's of the same type. That lets fields simply follow each other, and lets
//! flipping every bit reverse an order.
//!
//! | Type | Bytes |
//! | --- | --- |
//! | `bool`, `u8` | One |
//! | Other integers | `0x80 + n` below `0x70`; else `0xef` + a length, then big-endian. For a negative, `!n` flipped |
//! | Floats | Big-endian with the sign bit flipped, and for a negative every bit |
//! | Strings, `char` | The bytes, with 0 as `1 1` and 1 as `1 2`; then 0 |
//! | `Option`, enums | The variant's number, then its fields |
//! | Sequences, maps | 1 before each element; then 0 |

use anyhow::{Context, Result};
use serde::Serialize;

use super::walk::{Leaves, Walk};

pub const ZERO: u8 = 0x80;
/// The first byte of an integer that has one more.
pub const LONG: u8 = 0xf0;
pub const ESCAPE: u8 = 1;

/// Appends the encoding of `value`.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    append::<false, T>(value, out)
}

/// As [`encode`], but refuses what would give equal keys different bytes.
#[inline]
pub fn encode_key<T: Serialize + ?Sized>(key: &T, out: &mut Vec<u8>) -> Result<()> {
    append::<true, T>(key, out)
}

#[inline]
fn append<const IS_KEY: bool, T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<()> {
    let mut walk = Walk(Encoder::<IS_KEY> { out, reversed_from: None });
    walk.value(value).with_context(|| format!("cannot encode a {}", std::any::type_name::<T>()))
}

struct Encoder<'a, const IS_KEY: bool> {
    out: &'a mut Vec<u8>,
    reversed_from: Option<usize>,
}

impl<const IS_KEY: bool> Encoder<'_, IS_KEY> {
    fn flip_from(&mut self, start: usize) {
        self.out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
}

impl<const IS_KEY: bool> Leaves for Encoder<'_, IS_KEY> {
    const IS_KEY: bool = IS_KEY;

    #[inline]
    fn bool(&mut self, value: bool) {
        self.out.push(value.into());
    }

    #[inline]
    fn byte(&mut self, value: u8) {
        self.out.push(value);
    }

    #[inline]
    fn unsigned(&mut self, value: u128) {
        if value < u128::from(LONG - ZERO) {
            return self.out.push(ZERO + value as u8);
        }
        let skipped = value.leading_zeros() as usize / 8;
        self.out.push(LONG + (15 - skipped as u8));
        self.out.extend_from_slice(&value.to_be_bytes()[skipped..]);
    }

    #[inline]
    fn signed(&mut self, value: i128) {
        let start = self.out.len();
        self.unsigned(value.max(!value) as u128);
        if value < 0 {
            self.flip_from(start);
        }
    }

    fn f32(&mut self, value: f32) {
        let flipped = if value.is_sign_negative() { !0 } else { 1 << 31 };
        self.out.extend_from_slice(&(value.to_bits() ^ flipped).to_be_bytes());
    }

    fn f64(&mut self, value: f64) {
        let flipped = if value.is_sign_negative() { !0 } else { 1 << 63 };
        self.out.extend_from_slice(&(value.to_bits() ^ flipped).to_be_bytes());
    }

    #[inline]
    fn bytes(&mut self, mut value: &[u8]) {
        while let Some(at) = memchr::memchr2(0, ESCAPE, value) {
            self.out.extend_from_slice(&value[..at]);
            self.out.extend([ESCAPE, value[at] + 1]);
            value = &value[at + 1..];
        }
        self.out.extend_from_slice(value);
        self.out.push(0);
    }

    fn variant(&mut self, index: u32, _: &str) {
        self.unsigned(index.into());
    }

    fn option(&mut self, is_some: bool) {
        self.bool(is_some);
    }

    fn more(&mut self, more: bool) {
        self.bool(more);
    }

    fn reverse(&mut self) {
        match self.reversed_from.take() {
            Some(start) => self.flip_from(start),
            None => self.reversed_from = Some(self.out.len()),
        }
    }
}
