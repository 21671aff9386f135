//! Records concurrent operations on a few directories, and checks that one order of them explains every answer.

use std::time::Instant;

use client::Client;
use porcupine_rs::{Model, Operation, check_operations};
use wire::namenode::Attributes;
use wire::{Error, FilePath, Timestamp};

const NAMES: usize = 3;

/// Marks stay below this, so that they differ from the access time that a new directory has.
const MARKS: u64 = 1 << 32;

#[derive(Clone, Copy, Debug)]
enum Request {
    Make(usize),
    Remove(usize),
    Rename(usize, usize),
    /// Sets the access time, which then tells this directory from any other that has had the name.
    Mark(usize, u64),
    Look(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Answer {
    Done,
    Refused,
    Saw(Option<u64>),
}

#[derive(Clone)]
pub struct Directories;

/// A request and its answer, or `None` if the client gave up without one.
#[derive(Clone, Debug)]
pub struct Exchange(Request, Option<Answer>);

impl Model for Directories {
    type State = [Option<u64>; NAMES];
    type Op = Exchange;
    type Metadata = ();

    fn init() -> Self::State {
        [None; NAMES]
    }

    fn step(before: &Self::State, &Exchange(request, answer): &Exchange) -> (bool, Self::State) {
        let mut after = *before;
        let mut set = |name: usize, value| {
            after[name] = value;
            Answer::Done
        };
        let expected = match request {
            Request::Look(name) => Answer::Saw(before[name]),
            Request::Make(name) if before[name].is_none() => set(name, Some(0)),
            Request::Remove(name) if before[name].is_some() => set(name, None),
            Request::Mark(name, mark) if before[name].is_some() => set(name, Some(mark)),
            Request::Rename(from, to) if before[from].is_some() && before[to].is_none() => {
                set(from, None);
                set(to, before[from])
            }
            _ => Answer::Refused,
        };
        (answer.is_none_or(|answer| answer == expected), after)
    }
}

/// Makes one random request. A client that only looks is never held up by a change, and so stays with a cut-off leader.
pub async fn record(client: &Client, only_looks: bool, began: Instant) -> Operation<Directories> {
    let name = fastrand::usize(..NAMES);
    let request = match fastrand::u8(..6) {
        _ if only_looks => Request::Look(name),
        0 => Request::Make(name),
        1 => Request::Remove(name),
        2 => Request::Rename(name, (name + fastrand::usize(1..NAMES)) % NAMES),
        3 | 4 => Request::Mark(name, fastrand::u64(1..MARKS)),
        _ => Request::Look(name),
    };
    let call_time = began.elapsed().as_nanos() as i64;
    let answer = match ask(client, request).await {
        Ok(answer) => Some(answer),
        Err(Error::NotFound(_) | Error::AlreadyExists(_)) => Some(Answer::Refused),
        Err(Error::NoNamenode { .. } | Error::NotLeader(_) | Error::NotReady(_)) => None,
        Err(error) => panic!("{request:?}: {error}"),
    };
    // A request with no answer may take effect at any later time.
    let return_time = if answer.is_some() { began.elapsed().as_nanos() as i64 } else { i64::MAX };
    Operation { client_id: None, call_time, return_time, op: Exchange(request, answer), metadata: None }
}

async fn ask(client: &Client, request: Request) -> wire::Result<Answer> {
    let path = |name| format!("/user/ann/directory-{name}").parse::<FilePath>().unwrap();
    match request {
        Request::Make(name) => client.mkdir(&path(name)).await?,
        Request::Remove(name) => client.delete(&path(name), false).await?,
        Request::Rename(from, to) => client.rename(&path(from), &path(to)).await?,
        Request::Mark(name, mark) => {
            let attributes = Attributes { accessed: Some(Timestamp(mark)), ..Attributes::default() };
            client.set_attributes(&path(name), attributes).await?;
        }
        Request::Look(name) => {
            let mark = client.try_status(&path(name)).await?.map(|status| status.accessed.0);
            return Ok(Answer::Saw(mark.map(|mark| if mark < MARKS { mark } else { 0 })));
        }
    }
    Ok(Answer::Done)
}

pub fn is_linearizable(history: &[Operation<Directories>]) -> bool {
    check_operations(history)
}

#[test]
fn the_checker_rejects_a_stale_read() {
    let at = |call_time, request, answer| {
        let op = Exchange(request, Some(answer));
        Operation { client_id: None, call_time, return_time: call_time + 10, op, metadata: None }
    };
    let stale_look_at = |time| [at(0, Request::Make(0), Answer::Done), at(time, Request::Look(0), Answer::Saw(None))];
    assert!(is_linearizable(&stale_look_at(5)));
    assert!(!is_linearizable(&stale_look_at(20)));
}
