//! Values in a SequenceFile: as Hadoop's own type where it has one, and otherwise as bytes in the shuffle's encoding.

use std::any::{Any, TypeId, type_name};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{decode::decode, encode};
use crate::formats::Writable;

/// The first byte of a value in the shuffle's encoding.
const ENCODING_VERSION: u8 = 1;

/// Builds the three conversions from one table of the types that Hadoop shares.
macro_rules! shared_types {
    ($($type:ty: $writable:ident, |$value:ident| $to_bytes:expr, |$bytes:ident| $from_bytes:expr;)*) => {
        pub fn writable<T: 'static>() -> Writable {
            $(if TypeId::of::<T>() == TypeId::of::<$type>() {
                return Writable::$writable;
            })*
            Writable::Bytes
        }

        pub fn write<T: Serialize + 'static>(value: &T, out: &mut Vec<u8>) -> Result<()> {
            $(if let Some($value) = (value as &dyn Any).downcast_ref::<$type>() {
                out.extend_from_slice($to_bytes);
                return Ok(());
            })*
            out.push(ENCODING_VERSION);
            encode(value, out)
        }

        pub fn read<T: DeserializeOwned + 'static>(bytes: &[u8]) -> Result<T> {
            let mut slot = None::<T>;
            $(if let Some(slot) = (&mut slot as &mut dyn Any).downcast_mut::<Option<$type>>() {
                let $bytes = bytes;
                *slot = Some($from_bytes);
            })*
            match (slot, bytes) {
                (Some(value), _) => Ok(value),
                (None, [ENCODING_VERSION, encoded @ ..]) => decode(encoded),
                (None, _) => bail!("the file's bytes were not written as a {}", type_name::<T>()),
            }
        }
    };
}

shared_types! {
    (): Null, |_unit| &[], |_bytes| ();
    bool: Bool, |flag| &[u8::from(*flag)], |bytes| Writable::Bool.fixed(bytes)? != [0];
    i32: Int, |number| &number.to_be_bytes(), |bytes| i32::from_be_bytes(Writable::Int.fixed(bytes)?);
    i64: Long, |number| &number.to_be_bytes(), |bytes| i64::from_be_bytes(Writable::Long.fixed(bytes)?);
    u64: Long,
        |number| &i64::try_from(*number).context("a SequenceFile holds a u64 as a signed long")?.to_be_bytes(),
        |bytes| i64::from_be_bytes(Writable::Long.fixed(bytes)?).try_into().context("a long is negative; read it as i64")?;
    f32: Float, |number| &number.to_be_bytes(), |bytes| f32::from_be_bytes(Writable::Float.fixed(bytes)?);
    f64: Double, |number| &number.to_be_bytes(), |bytes| f64::from_be_bytes(Writable::Double.fixed(bytes)?);
    String: Text, |text| text.as_bytes(), |bytes| str::from_utf8(bytes).context("the text is not UTF-8")?.to_owned();
    Vec<u8>: Bytes, |vector| vector, |bytes| bytes.to_vec();
}
