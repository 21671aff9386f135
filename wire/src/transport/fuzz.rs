//! No frame makes its reader panic or allocate without bound.

#[path = "../../../tests/support/fuzzer.rs"]
mod fuzzer;

use serde::de::DeserializeOwned;

use self::fuzzer::fuzz;
use super::frame::{self, Header, Kind};
use crate::{Call, Error, data, namenode};

/// serde reserves up to a MiB for each list that is being read, whatever length it claims.
const MEMORY_LIMIT: isize = 8 << 20;

#[test]
fn headers_and_failures() {
    let header = frame::append(Vec::new(), Kind::Message, &Header { method: "file.status", token: None }, 100).unwrap();
    let failure = frame::append(Vec::new(), Kind::Failure, &frame::too_large(2, 1), 100).unwrap();
    fuzz(&[header, failure], MEMORY_LIMIT, |bytes| {
        let Some((&prefix, body)) = bytes.split_first_chunk() else { return false };
        match frame::parse_prefix(prefix) {
            Ok((Kind::Failure, _)) => frame::decode::<Error>(body).is_ok_and(|error| !error.to_string().is_empty()),
            Ok(_) => frame::decode::<Header>(body).is_ok(),
            Err(_) => false,
        }
    });
}

/// Grows its corpus from filler, by keeping whatever starts with a whole message.
fn fuzz_message<T: DeserializeOwned>() {
    let seeds = [vec![0; 300], vec![1; 300], b"\x02/a".repeat(100), b"\x01/\0\0".repeat(75)];
    fuzz(&seeds, MEMORY_LIMIT, |body| {
        let is_whole = frame::decode::<T>(body).is_ok();
        is_whole || postcard::take_from_bytes::<T>(body).is_ok() || seeds.iter().any(|seed| seed == body)
    });
}

fn fuzz_call<C: Call>() {
    fuzz_message::<C>();
    fuzz_message::<C::Reply>();
}

#[test]
fn requests_and_replies() {
    fuzz_call::<namenode::Register>();
    fuzz_call::<namenode::Heartbeat>();
    fuzz_call::<namenode::List>();
    fuzz_call::<namenode::Locate>();
    fuzz_call::<namenode::GetCluster>();
    fuzz_call::<data::WriteBlock>();
    fuzz_call::<data::ReadBlock>();
    fuzz_message::<namenode::Change<namenode::Rename>>();
}
