//! Walks any serde value, so that an output format need only say how it writes the few kinds of leaf.

use serde::Serialize;
use serde::ser::{self, Serializer};

/// Why a value could not be encoded or decoded.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(Box<str>);

impl Error {
    #[cold]
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string().into())
    }
}

impl ser::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: std::fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

/// The name under which serde knows [`Descending`](super::Descending).
pub const DESCENDING: &str = "sengi::Descending";

/// The leaves of a value.
pub trait Leaves {
    /// Whether equal values must give equal leaves.
    const IS_KEY: bool = false;

    fn bool(&mut self, value: bool);
    fn byte(&mut self, value: u8);
    fn unsigned(&mut self, value: u128);
    fn signed(&mut self, value: i128);
    fn f32(&mut self, value: f32);
    fn f64(&mut self, value: f64);
    fn bytes(&mut self, value: &[u8]);
    fn variant(&mut self, index: u32, name: &str);
    fn option(&mut self, is_some: bool);
    /// Comes before each element of a sequence or map, and with `false` after the last.
    fn more(&mut self, more: bool);
    /// Comes before and after a value whose order is reversed.
    fn reverse(&mut self);
}

pub struct Walk<L>(pub L);

impl<L: Leaves> Walk<L> {
    #[inline(always)]
    pub fn value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        // serde passes through a `Reverse` without a trace, so it would sort the wrong way round.
        let name = std::any::type_name::<T>().trim_start_matches('&');
        if name.starts_with("core::cmp::Reverse<") {
            return Err(Error::new("serde cannot see std's Reverse; use compute::Descending"));
        }
        if L::IS_KEY && name.starts_with("std::collections::hash::") {
            return Err(Error::new(
                "equal keys would differ in the order of a hashed collection; use a BTreeMap or BTreeSet",
            ));
        }
        value.serialize(self)
    }
}

macro_rules! leaves {
    ($($method:ident($($argument:ident: $type:ty),*) => $leaf:ident($($value:expr),*);)*) => {$(
        #[inline]
        fn $method(self, $($argument: $type),*) -> Result<(), Error> {
            self.0.$leaf($($value),*);
            Ok(())
        }
    )*};
}

macro_rules! containers {
    ($($method:ident($($type:ty),*);)*) => {$(
        #[inline]
        fn $method(self, $(_: $type),*) -> Result<Self, Error> {
            Ok(self)
        }
    )*};
}

type Name = &'static str;

impl<L: Leaves> Serializer for &mut Walk<L> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    leaves! {
        serialize_bool(value: bool) => bool(value);
        serialize_u8(value: u8) => byte(value);
        serialize_u16(value: u16) => unsigned(value.into());
        serialize_u32(value: u32) => unsigned(value.into());
        serialize_u64(value: u64) => unsigned(value.into());
        serialize_u128(value: u128) => unsigned(value);
        serialize_i8(value: i8) => signed(value.into());
        serialize_i16(value: i16) => signed(value.into());
        serialize_i32(value: i32) => signed(value.into());
        serialize_i64(value: i64) => signed(value.into());
        serialize_i128(value: i128) => signed(value);
        serialize_f32(value: f32) => f32(value);
        serialize_f64(value: f64) => f64(value);
        serialize_char(value: char) => bytes(value.encode_utf8(&mut [0; 4]).as_bytes());
        serialize_str(value: &str) => bytes(value.as_bytes());
        serialize_bytes(value: &[u8]) => bytes(value);
        serialize_none() => option(false);
        serialize_unit_variant(_enum: Name, index: u32, name: Name) => variant(index, name);
    }

    containers! {
        serialize_seq(Option<usize>);
        serialize_map(Option<usize>);
        serialize_tuple(usize);
        serialize_tuple_struct(Name, usize);
        serialize_struct(Name, usize);
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        self.0.option(true);
        self.value(value)
    }

    #[inline]
    fn serialize_unit(self) -> Result<(), Error> {
        Ok(())
    }

    fn serialize_unit_struct(self, _: Name) -> Result<(), Error> {
        Ok(())
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<(), Error> {
        if name != DESCENDING {
            return self.value(value);
        }
        self.0.reverse();
        self.value(value)?;
        self.0.reverse();
        Ok(())
    }

    fn serialize_newtype_variant<T>(self, _: Name, index: u32, name: Name, value: &T) -> Result<(), Error>
    where
        T: Serialize + ?Sized,
    {
        self.0.variant(index, name);
        self.value(value)
    }

    fn serialize_tuple_variant(self, _: Name, index: u32, name: Name, _: usize) -> Result<Self, Error> {
        self.0.variant(index, name);
        Ok(self)
    }

    fn serialize_struct_variant(self, of: Name, index: u32, name: Name, len: usize) -> Result<Self, Error> {
        self.serialize_tuple_variant(of, index, name, len)
    }
}

macro_rules! fields {
    ($($trait:ident::$method:ident($($name:ty)?) $($skip:ident)?;)*) => {$(
        impl<L: Leaves> ser::$trait for &mut Walk<L> {
            type Ok = ();
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Result<(), Error> {
                self.value(value)
            }

            $(fn $skip(&mut self, name: Name) -> Result<(), Error> {
                Err(Error::new(format!("the field {name} was left out; remove its skip_serializing_if")))
            })?

            fn end(self) -> Result<(), Error> {
                Ok(())
            }
        }
    )*};
}

fields! {
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(Name) skip_field;
    SerializeStructVariant::serialize_field(Name) skip_field;
}

impl<L: Leaves> ser::SerializeSeq for &mut Walk<L> {
    type Ok = ();
    type Error = Error;

    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.0.more(true);
        self.value(value)
    }

    fn end(self) -> Result<(), Error> {
        self.0.more(false);
        Ok(())
    }
}

impl<L: Leaves> ser::SerializeMap for &mut Walk<L> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        ser::SerializeSeq::serialize_element(self, key)
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.value(value)
    }

    fn end(self) -> Result<(), Error> {
        ser::SerializeSeq::end(self)
    }
}
