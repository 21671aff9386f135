//! `StreamXmlRecordReader`: a record is everything from a begin mark to the next end mark, both included.
//!
//! A record belongs to the split in which it begins. One with no end mark is dropped.

use std::io::Read;

use anyhow::{Context, Result};
use memchr::memmem::Finder;

use super::chunks::parse_stream;
use crate::formats::{Codec, max_record, open_split};
use crate::runtime::{Config, Sink, Split, Task, counter};

pub struct Marks {
    begin: Finder<'static>,
    end: Finder<'static>,
}

impl Marks {
    pub fn new(config: &Config) -> Result<Self> {
        let mark = |name: &str| {
            let text = config.get(&format!("stream.recordreader.{name}")).filter(|text| !text.is_empty());
            let missing =
                || format!("the XML reader has no {name} mark; write StreamXmlRecordReader,begin=<a>,end=</a>");
            text.map(|text| Finder::new(text).into_owned()).with_context(missing)
        };
        Ok(Self { begin: mark("begin")?, end: mark("end")? })
    }

    /// Puts each record of the split in `sink` as a key.
    pub fn read(&self, task: &Task, split: &Split, sink: &mut dyn Sink) -> Result<()> {
        let len = if Codec::of_path(&split.path)?.is_some() { u64::MAX } else { split.len };
        let mut records = 0;
        self.scan(open_split(task, split)?, len, max_record(&task.spec.config)?, |record| {
            records += 1;
            sink.put(record, &[])
        })?;
        task.reporter.count(counter::MAP_INPUT_RECORDS, records);
        Ok(())
    }

    /// Finds the records that begin in the first `len` bytes of `source`.
    fn scan(
        &self,
        source: impl Read,
        mut len: u64,
        max: usize,
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let (begin_len, end_len) = (self.begin.needle().len(), self.end.needle().len());
        parse_stream(source, max, |bytes, ended| {
            let mut taken = 0;
            loop {
                let Some(start) = self.begin.find(&bytes[taken..]).map(|at| taken + at) else {
                    // The last few bytes may be the start of a mark.
                    taken = taken.max(bytes.len().saturating_sub(begin_len - 1));
                    break;
                };
                taken = start;
                let end = self.end.find(&bytes[start + begin_len..]).filter(|_| (start as u64) < len);
                let Some(end) = end else { break };
                taken += begin_len + end + end_len;
                each(&bytes[start..taken])?;
            }
            len = len.saturating_sub(taken as u64);
            Ok((!ended && len > 0).then_some(taken))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_split_size_gives_the_same_records() {
        let xml = b"<<p>a</p> </p><p>\nb\n</p><p></p>x<p>open";
        let config = Config::from_iter([("stream.recordreader.begin", "<p>"), ("stream.recordreader.end", "</p>")]);
        let marks = Marks::new(&config).unwrap();
        for size in 1..=xml.len() {
            let mut records = Vec::new();
            for start in (0..xml.len()).step_by(size) {
                let (near, far) = xml[start..].split_at(size.min(xml.len() - start));
                let collect = |record: &[u8]| {
                    records.push(String::from_utf8(record.into())?);
                    Ok(())
                };
                marks.scan(near.chain(far), size as u64, 100, collect).unwrap();
            }
            assert_eq!(records, ["<p>a</p>", "<p>\nb\n</p>", "<p></p>"], "splits of {size}");
        }
    }
}
