//! Keys and values: ordinary Rust types, as bytes that sort the way the types do.

mod decode;
mod encode;
mod in_files;
#[cfg(test)]
mod tests;
mod text;
mod walk;

use std::borrow::Cow;
use std::cmp::Ordering;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use encode::encode;
pub(crate) use encode::encode_key;

use crate::formats::Writable;

/// A type that can be a key or a value: `str`, `[u8]`, and any type that is `Clone`, `Serialize` and `Deserialize`.
///
/// Keys sort as `#[derive(Ord)]` would sort them, whether or not the type has it: field by field, and enums by variant.
/// [`Descending`] turns a field's order round. Floats sort as `total_cmp` has them. Keys are the same key when they
/// serialise alike, so one that holds a `HashMap` or a `HashSet` is refused. The encoding does not describe itself, which
/// rules out serde's `flatten`, `untagged`, `tag` and `skip_serializing_if`.
pub trait Data: ToOwned<Owned: Send> + sealed::Codec + 'static {}

impl<T: ToOwned<Owned: Send> + sealed::Codec + ?Sized + 'static> Data for T {}

/// Sorts a key, or one field of it, from the greatest to the least.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename = "sengi::Descending")]
pub struct Descending<T>(pub T);

impl<T: PartialOrd> PartialOrd for Descending<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        other.0.partial_cmp(&self.0)
    }
}

impl<T: Ord> Ord for Descending<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

/// A type that borrows its parts and serialises exactly as the key `K` does, so that
/// [`emit_borrowed`](crate::Emitter::emit_borrowed) allocates nothing.
///
/// `(&str, u64)` is one for `(String, u64)`. For a struct, derive `Serialize` on a twin with the same fields in the same
/// order, and write `impl BorrowedKey<Edge> for EdgeRef<'_> {}`.
pub trait BorrowedKey<K>: Serialize {}

impl<K: Serialize> BorrowedKey<K> for &K {}
impl BorrowedKey<String> for &str {}
impl BorrowedKey<Vec<u8>> for &[u8] {}
impl<K, B: BorrowedKey<K>> BorrowedKey<Option<K>> for Option<B> {}
impl<K, B: BorrowedKey<K>> BorrowedKey<Descending<K>> for Descending<B> {}
impl<K1, K2, B1: BorrowedKey<K1>, B2: BorrowedKey<K2>> BorrowedKey<(K1, K2)> for (B1, B2) {}
impl<K1, K2, K3, B1: BorrowedKey<K1>, B2: BorrowedKey<K2>, B3: BorrowedKey<K3>> BorrowedKey<(K1, K2, K3)>
    for (B1, B2, B3)
{
}

macro_rules! borrow_as_themselves {
    ($($type:ty)*) => { $(impl BorrowedKey<$type> for $type {})* };
}
borrow_as_themselves!(bool char u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

pub(crate) mod sealed {
    use super::*;

    /// Each form that a [`Data`] takes.
    pub trait Codec: ToOwned {
        /// Its bytes in the shuffle: its own if it has them, or else built in `scratch`.
        fn encoded<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]>;
        #[inline(always)]
        fn encoded_key<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
            self.encoded(scratch)
        }
        fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>>;
        /// Appends its fields with `separator` between them, and says whether it has any.
        fn write_text(&self, separator: &[u8], out: &mut Vec<u8>) -> Result<bool>;
        /// Its type in a SequenceFile.
        fn writable() -> Writable;
        fn to_writable<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
            self.encoded(scratch)
        }
        fn from_writable(bytes: &[u8]) -> Result<Cow<'_, Self>> {
            Self::decode(bytes)
        }
    }

    impl Codec for [u8] {
        #[inline(always)]
        fn encoded<'a>(&'a self, _: &'a mut Vec<u8>) -> Result<&'a [u8]> {
            Ok(self)
        }

        #[inline(always)]
        fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
            Ok(Cow::Borrowed(bytes))
        }

        #[inline(always)]
        fn write_text(&self, _: &[u8], out: &mut Vec<u8>) -> Result<bool> {
            out.extend_from_slice(self);
            Ok(true)
        }

        fn writable() -> Writable {
            Writable::Bytes
        }
    }

    impl Codec for str {
        #[inline(always)]
        fn encoded<'a>(&'a self, _: &'a mut Vec<u8>) -> Result<&'a [u8]> {
            Ok(self.as_bytes())
        }

        #[inline]
        fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
            Ok(Cow::Borrowed(str::from_utf8(bytes).context("the text is not UTF-8; read it as [u8]")?))
        }

        #[inline(always)]
        fn write_text(&self, separator: &[u8], out: &mut Vec<u8>) -> Result<bool> {
            self.as_bytes().write_text(separator, out)
        }

        fn writable() -> Writable {
            Writable::Text
        }
    }

    impl<T: Clone + Serialize + DeserializeOwned + 'static> Codec for T {
        #[inline]
        fn encoded_key<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
            scratch.clear();
            encode_key(self, scratch).map(|()| &scratch[..])
        }

        #[inline]
        fn encoded<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
            scratch.clear();
            encode(self, scratch)?;
            Ok(scratch)
        }

        #[inline]
        fn decode(bytes: &[u8]) -> Result<Cow<'_, Self>> {
            decode::decode(bytes).map(Cow::Owned)
        }

        #[inline]
        fn write_text(&self, separator: &[u8], out: &mut Vec<u8>) -> Result<bool> {
            text::write(self, separator, out)
        }

        fn writable() -> Writable {
            in_files::writable::<T>()
        }

        fn to_writable<'a>(&'a self, scratch: &'a mut Vec<u8>) -> Result<&'a [u8]> {
            scratch.clear();
            in_files::write(self, scratch)?;
            Ok(scratch)
        }

        fn from_writable(bytes: &[u8]) -> Result<Cow<'_, Self>> {
            in_files::read(bytes).map(Cow::Owned)
        }
    }
}
