//! Cuts a command's output into lines, which end at LF, CRLF or a lone CR, and each line into key and value.

use anyhow::Result;
use memchr::{memchr, memchr_iter, memchr2, memrchr2};

use crate::hadoop::separator::Separator;
use crate::runtime::Sink;

const VECTOR_BYTES: usize = 32;

#[derive(Clone)]
pub struct LineFormat {
    pub separator: Separator,
    pub key_fields: usize,
    /// Whether a key with too few fields comes back with the separator that its input had after it.
    pub echoes_separator: bool,
}

impl LineFormat {
    /// Puts the whole lines at the start of `bytes` in `sink` and returns their length.
    pub fn parse(&self, bytes: &[u8], ended: bool, sink: &mut (impl Sink + ?Sized)) -> Result<usize> {
        // A last CR may be half of a CRLF.
        let settled = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let whole = if ended { bytes.len() } else { memrchr2(b'\n', b'\r', settled).map_or(0, |at| at + 1) };
        let mut rest = &bytes[..whole];
        if memchr(b'\r', rest).is_none() {
            let mut start = 0;
            for end in memchr_iter(b'\n', rest) {
                self.put(&rest[start..], end - start, sink)?;
                start = end + 1;
            }
            rest = &rest[start..];
        }
        while !rest.is_empty() {
            let (line, ending) = rest.split_at(memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()));
            self.put(rest, line.len(), sink)?;
            rest = ending.strip_prefix(b"\r\n").or(ending.get(1..)).unwrap_or_default();
        }
        Ok(whole)
    }

    /// The line is the first `len` bytes of `text`.
    #[inline(always)]
    fn put(&self, text: &[u8], len: usize, sink: &mut (impl Sink + ?Sized)) -> Result<()> {
        // A search of fewer bytes goes one at a time, and mispredicts its end.
        let (line, searched) = (&text[..len], &text[..len.max(VECTOR_BYTES).min(text.len())]);
        match self.separator.skip(searched, 0, self.key_fields).filter(|&value| value <= len) {
            Some(value) => sink.put(&line[..value - self.separator.bytes().len()], &line[value..]),
            None if self.echoes_separator => sink.put(line.strip_suffix(self.separator.bytes()).unwrap_or(line), &[]),
            None => sink.put(line, &[]),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use crate::hadoop::streaming::Decoder;
    use crate::runtime::Config;

    #[test]
    fn records_do_not_depend_on_how_the_output_arrives() {
        let output = b"a\t1\t2\r\nb\r\r\n\tc\n\rlast";
        let decoder = Decoder::new("map", &Config::default()).unwrap();
        for cut in 0..output.len() {
            let mut records = String::new();
            let mut sink = |key: &[u8], value: &[u8]| {
                records += &format!("{}={};", key.escape_ascii(), value.escape_ascii());
                Ok(())
            };
            decoder.read(output[..cut].chain(&output[cut..]), 100, &mut sink).unwrap();
            assert_eq!(records, r"a=1\t2;b=;=;=c;=;last=;", "cut at {cut}");
        }
    }
}
