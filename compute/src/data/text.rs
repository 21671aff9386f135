//! Values as text: every leaf is a field, and fields are parted by a separator.
//!
//! `()` has no field, `None` is an empty one, and an enum's variant is its name.

use std::fmt::Debug;
use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::walk::{Leaves, Walk};

/// Appends the fields of `value`, and says whether it has any.
#[inline]
pub fn write<T: Serialize>(value: &T, separator: &[u8], out: &mut Vec<u8>) -> Result<bool> {
    let mut walk = Walk(Fields { out, separator, any: false });
    walk.value(value)?;
    Ok(walk.0.any)
}

struct Fields<'a> {
    out: &'a mut Vec<u8>,
    separator: &'a [u8],
    any: bool,
}

impl Fields<'_> {
    fn debug(&mut self, value: impl Debug) {
        self.bytes(b"");
        write!(self.out, "{value:?}").expect("a vector takes every write");
    }
}

impl Leaves for Fields<'_> {
    fn bool(&mut self, value: bool) {
        self.debug(value);
    }

    fn byte(&mut self, value: u8) {
        self.unsigned(value.into());
    }

    #[inline]
    fn unsigned(&mut self, value: u128) {
        match u64::try_from(value) {
            Ok(narrow) => self.bytes(itoa::Buffer::new().format(narrow).as_bytes()),
            Err(_) => self.debug(value),
        }
    }

    #[inline]
    fn signed(&mut self, value: i128) {
        match i64::try_from(value) {
            Ok(narrow) => self.bytes(itoa::Buffer::new().format(narrow).as_bytes()),
            Err(_) => self.debug(value),
        }
    }

    fn f32(&mut self, value: f32) {
        self.debug(value);
    }

    fn f64(&mut self, value: f64) {
        self.debug(value);
    }

    #[inline]
    fn bytes(&mut self, value: &[u8]) {
        if std::mem::replace(&mut self.any, true) {
            self.out.extend_from_slice(self.separator);
        }
        self.out.extend_from_slice(value);
    }

    fn variant(&mut self, _: u32, name: &str) {
        self.bytes(name.as_bytes());
    }

    fn option(&mut self, is_some: bool) {
        if !is_some {
            self.bytes(b"");
        }
    }

    fn more(&mut self, _: bool) {}

    fn reverse(&mut self) {}
}
