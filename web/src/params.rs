//! The parameters of a query or a form. Names are read in any case, and of repeated ones the first counts.

use std::convert::Infallible;
use std::str::FromStr;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use wire::{Error, FilePath, Result};

pub struct Params(Vec<(String, String)>);

impl Params {
    pub fn parse(encoded: &[u8]) -> Self {
        let pairs = form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty());
        Self(pairs.map(|(name, value)| (name.to_ascii_lowercase(), value.into_owned())).collect())
    }

    pub fn of(request: &Parts) -> Self {
        Self::parse(request.uri.query().unwrap_or_default().as_bytes())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == wanted).map(|(_, value)| value)
    }

    pub fn require(&self, name: &str) -> Result<&str> {
        self.get(name).ok_or_else(|| missing(name))
    }

    pub fn path(&self, name: &str) -> Result<FilePath> {
        self.require(name)?.parse()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        self.read(name, "true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.read(name, "a whole number in range", |text| text.parse().ok())
    }

    /// The parameter as `parse` reads it, which must succeed if it is present.
    pub fn read<T>(&self, name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
        let invalid = |text: &str| {
            Error::Invalid(format!("{name}={:.60} is not valid; give {expected}", text.escape_debug().to_string()))
        };
        self.get(name).map(|text| parse(text).ok_or_else(|| invalid(text))).transpose()
    }
}

pub fn missing(name: &str) -> Error {
    Error::Invalid(format!("the parameter {name} is missing; add it"))
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self::of(request))
    }
}
