//! Numbers a client's changes, and knows which it still waits for, so that the namenode can forget the rest.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use wire::ClientId;
use wire::namenode::RequestId;

pub(crate) struct Requests {
    client: ClientId,
    numbers: Mutex<Numbers>,
}

#[derive(Default)]
struct Numbers {
    last: u64,
    pending: BTreeSet<u64>,
}

/// A change whose outcome the namenode must remember until this is dropped.
pub(crate) struct Pending<'a> {
    pub id: RequestId,
    requests: &'a Requests,
}

impl Requests {
    pub fn new() -> Self {
        Self { client: ClientId::random(), numbers: Mutex::default() }
    }

    pub fn client(&self) -> ClientId {
        self.client
    }

    pub fn begin(&self) -> Pending<'_> {
        let mut numbers = self.numbers.lock();
        numbers.last += 1;
        let number = numbers.last;
        let oldest_pending = numbers.pending.first().copied().unwrap_or(number);
        numbers.pending.insert(number);
        Pending { id: RequestId { client: self.client, number, oldest_pending }, requests: self }
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        self.requests.numbers.lock().pending.remove(&self.id.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_change_is_remembered_until_it_ends() {
        let requests = Requests::new();
        let slow = requests.begin();
        drop(requests.begin());
        assert_eq!(requests.begin().id.oldest_pending, slow.id.number);
        drop(slow);
        let next = requests.begin();
        assert_eq!((next.id.number, next.id.oldest_pending), (4, 4));
    }
}
