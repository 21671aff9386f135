//! Finds a request's token. Only the namenode knows whether it is good, and checks it on every call.
//!
//! No cookie is ever set or read, so another site cannot make a browser send a request that carries a token.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use client::Client;
use wire::{Error, Result, Token};

use crate::failure::Failure;
use crate::hadoop_token;
use crate::params::Params;
use crate::server::Gateway;

pub const PARAMETER: &str = "delegation";

/// A client that acts as the user of the request's token.
pub struct AsUser(pub Client);

impl FromRequestParts<Arc<Gateway>> for AsUser {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, gateway: &Arc<Gateway>) -> Result<Self, Failure> {
        Ok(Self(gateway.client_for(token(&Params::of(request), &request.headers)?)))
    }
}

pub fn token(params: &Params, headers: &HeaderMap) -> Result<Token> {
    let missing = "this request has no token; get one with `sengi token`, and send it as delegation=TOKEN";
    let text = params.get(PARAMETER).map(str::to_owned).or_else(|| from_header(headers));
    let text = text.ok_or_else(|| Error::Unauthenticated(missing.into()))?;
    // One that was read from a file often ends in a newline.
    Ok(hadoop_token::unpack(text.trim()).unwrap_or_else(|| text.trim().to_owned().into()))
}

/// A bearer token, or the password of basic authentication.
fn from_header(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(value.to_owned()),
        "basic" => Some(String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?.split_once(':')?.1.to_owned()),
        _ => None,
    }
}
