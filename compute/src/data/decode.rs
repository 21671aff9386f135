//! Undoes [`encode`](super::encode).

use anyhow::Context;
use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, Visitor};

use super::encode::{ESCAPE, LONG, ZERO};
use super::walk::{DESCENDING, Error};

type Result<T> = std::result::Result<T, Error>;

#[inline]
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> anyhow::Result<T> {
    let mut decoder = Decoder { bytes, flip: 0 };
    let value = T::deserialize(&mut decoder);
    let whole = |value| if decoder.bytes.is_empty() { Ok(value) } else { Err(Error::new("bytes are left over")) };
    value.and_then(whole).with_context(|| format!("cannot decode a {}", std::any::type_name::<T>()))
}

struct Decoder<'a> {
    bytes: &'a [u8],
    /// All ones inside a reversed value.
    flip: u8,
}

fn too_short() -> Error {
    Error::new("the bytes end too soon")
}

impl Decoder<'_> {
    #[inline]
    fn byte(&mut self) -> Result<u8> {
        Ok(self.bytes.split_off_first().ok_or_else(too_short)? ^ self.flip)
    }

    fn big_endian(&mut self, len: u8, flip: u8) -> Result<u128> {
        (0..len).try_fold(0, |number, _| Ok(number << 8 | u128::from(self.byte()? ^ flip)))
    }

    /// Whether it is negative, and its magnitude: `!n` for a negative.
    #[inline]
    fn integer(&mut self) -> Result<(bool, u128)> {
        let first = self.byte()?;
        let flip = if first < ZERO { !0 } else { 0 };
        let magnitude = match first ^ flip {
            long @ LONG.. => self.big_endian(long - LONG + 1, flip)?,
            small => u128::from(small - ZERO),
        };
        Ok((first < ZERO, magnitude))
    }

    #[inline]
    fn number<T: TryFrom<u128> + TryFrom<i128>>(&mut self) -> Result<T> {
        let number = match self.integer()? {
            (false, magnitude) => T::try_from(magnitude).ok(),
            (true, magnitude) => T::try_from(!(magnitude as i128)).ok(),
        };
        number.ok_or_else(|| Error::new("an integer is out of range"))
    }

    /// A float's bits, `len` bytes of them.
    fn float(&mut self, len: u8) -> Result<u128> {
        let (bits, sign) = (self.big_endian(len, 0)?, 1 << (8 * len - 1));
        Ok(if bits & sign == 0 { !bits } else { bits ^ sign })
    }

    fn byte_string(&mut self) -> Result<Vec<u8>> {
        let end = memchr::memchr(self.flip, self.bytes).ok_or_else(too_short)?;
        let mut string: Vec<u8> = self.bytes[..end].iter().map(|byte| byte ^ self.flip).collect();
        self.bytes = &self.bytes[end + 1..];
        if string.contains(&ESCAPE) {
            let mut escaped = false;
            string.retain_mut(|byte| {
                let was_escaped = escaped;
                escaped = !was_escaped && *byte == ESCAPE;
                *byte -= u8::from(was_escaped);
                !escaped
            });
        }
        Ok(string)
    }

    fn string(&mut self) -> Result<String> {
        String::from_utf8(self.byte_string()?).map_err(Error::new)
    }
}

macro_rules! methods {
    ($($method:ident($($argument:ident: $type:ty),*) |$this:ident| $visit:ident($($value:expr)?);)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value> {
            let $this = self;
            visitor.$visit($($value)?)
        }
    )*};
}

type Name = &'static str;
type Names = &'static [Name];

impl<'de> Deserializer<'de> for &mut Decoder<'_> {
    type Error = Error;

    methods! {
        deserialize_bool() |this| visit_bool(this.byte()? != 0);
        deserialize_u8() |this| visit_u8(this.byte()?);
        deserialize_u16() |this| visit_u16(this.number()?);
        deserialize_u32() |this| visit_u32(this.number()?);
        deserialize_u64() |this| visit_u64(this.number()?);
        deserialize_u128() |this| visit_u128(this.number()?);
        deserialize_i8() |this| visit_i8(this.number()?);
        deserialize_i16() |this| visit_i16(this.number()?);
        deserialize_i32() |this| visit_i32(this.number()?);
        deserialize_i64() |this| visit_i64(this.number()?);
        deserialize_i128() |this| visit_i128(this.number()?);
        deserialize_f32() |this| visit_f32(f32::from_bits(this.float(4)? as u32));
        deserialize_f64() |this| visit_f64(f64::from_bits(this.float(8)? as u64));
        deserialize_char() |this| visit_string(this.string()?);
        deserialize_str() |this| visit_string(this.string()?);
        deserialize_string() |this| visit_string(this.string()?);
        deserialize_bytes() |this| visit_byte_buf(this.byte_string()?);
        deserialize_byte_buf() |this| visit_byte_buf(this.byte_string()?);
        deserialize_unit() |_this| visit_unit();
        deserialize_unit_struct(_name: Name) |_this| visit_unit();
        deserialize_seq() |this| visit_seq(Elements(this, None));
        deserialize_map() |this| visit_map(Elements(this, None));
        deserialize_tuple(len: usize) |this| visit_seq(Elements(this, Some(len)));
        deserialize_tuple_struct(_name: Name, len: usize) |this| visit_seq(Elements(this, Some(len)));
        deserialize_struct(_name: Name, fields: Names) |this| visit_seq(Elements(this, Some(fields.len())));
        deserialize_enum(_name: Name, _variants: Names) |this| visit_enum(this);
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, name: Name, visitor: V) -> Result<V::Value> {
        let flip = if name == DESCENDING { !0 } else { 0 };
        self.flip ^= flip;
        let value = visitor.visit_newtype_struct(&mut *self);
        self.flip ^= flip;
        value
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.byte()? == 0 { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value> {
        Err(Error::new("keys and values cannot use serde's flatten, untagged or tag, nor hold a value of any type"))
    }

    serde::forward_to_deserialize_any! { identifier ignored_any }
}

/// A known number of fields, or elements that are each announced.
struct Elements<'a, 'b>(&'a mut Decoder<'b>, Option<usize>);

impl<'de> de::SeqAccess<'de> for Elements<'_, '_> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let more = match self.1 {
            Some(left) => left > 0,
            None => self.0.byte()? != 0,
        };
        self.1 = self.1.map(|left| left.saturating_sub(1));
        more.then(|| seed.deserialize(&mut *self.0)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Elements<'_, '_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        seed.deserialize(&mut *self.0)
    }
}

impl<'de> de::EnumAccess<'de> for &mut Decoder<'_> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self)> {
        Ok((seed.deserialize(self.number::<u32>()?.into_deserializer())?, self))
    }
}

impl<'de> de::VariantAccess<'de> for &mut Decoder<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<()> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, fields: Names, visitor: V) -> Result<V::Value> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}
