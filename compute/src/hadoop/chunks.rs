//! Reads a stream into one reused buffer, for parsers that take whole records from the front of it.

use std::io::Read;

use anyhow::{Result, ensure};

use crate::runtime::setting;

const CHUNK: usize = 128 << 10;

/// Calls `parse` with the bytes not yet taken, and with whether the stream has ended, until it has.
/// `parse` returns how many bytes it took, or `None` to stop. It may leave at most `max_record` bytes.
pub fn parse_stream(
    mut source: impl Read,
    max_record: usize,
    mut parse: impl FnMut(&[u8], bool) -> Result<Option<usize>>,
) -> Result<()> {
    let mut buffer = vec![0; CHUNK];
    let mut held = 0;
    loop {
        // A long record is parsed again only once it has doubled, which keeps the cost linear.
        let wanted = if held < CHUNK / 2 { held + 1 } else { (held * 2).min(max_record.saturating_add(1)) };
        buffer.resize(buffer.len().max(wanted), 0);
        let mut ended = false;
        while held < wanted && !ended {
            let read = source.read(&mut buffer[held..])?;
            (held, ended) = (held + read, read == 0);
        }
        let Some(taken) = parse(&buffer[..held], ended)? else { return Ok(()) };
        buffer.copy_within(taken..held, 0);
        held -= taken;
        ensure!(
            held <= max_record,
            "a record is over {max_record} bytes; if that is right, raise {}",
            setting::MAX_RECORD
        );
        if ended {
            ensure!(held == 0, "the output ended {held} bytes into a record");
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_record_is_refused_after_a_few_looks() {
        let mut looks = 0;
        let error = parse_stream(std::io::repeat(b'x'), 8 << 20, |_, _| {
            looks += 1;
            Ok(Some(0))
        });
        assert!(error.unwrap_err().to_string().contains(setting::MAX_RECORD));
        assert!(looks < 10, "{looks}");
    }
}
