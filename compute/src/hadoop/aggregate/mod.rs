//! `-reducer aggregate`: folds the values of each `Function:key` that the mapper prints.
//!
//! Maps fold in a hash table and send partial results. For the functions over distinct items, the item travels in the
//! sort key, so the sort finds the distinct ones and no task holds them all in memory.

mod exact_sum;
mod function;
mod histogram;

use anyhow::{Context, Result, ensure};

use self::function::{Function, Partial};
use self::histogram::Histogram;
use super::input::{TEXT_TYPES, Types};
use super::keys::{Keys, decode_text, encode_text};
use crate::runtime::{Groups, Records, Sink, Task, counter};
use crate::sort::{Aggregator, Segment};

pub fn output_types(input: Types) -> Result<Types> {
    ensure!(
        input == TEXT_TYPES,
        "aggregate needs a mapper that prints Function:key<TAB>value lines, such as -mapper cat"
    );
    Ok(input)
}

/// Takes a mapper's records.
pub struct Collector {
    table: Aggregator<Partial>,
    keys: Keys,
    /// The function of the last record with its colon, as it was spelled. The next usually has the same.
    last: (Vec<u8>, Function),
    sort_key: Vec<u8>,
    table_key: Vec<u8>,
}

impl Collector {
    pub fn new(task: &Task, keys: &Keys) -> Result<Self> {
        let for_partitions = keys.clone();
        let partitioner =
            move |table_key: &[u8]| for_partitions.partition(for_partitions.key(&decode_text(table_key).0));
        Ok(Self {
            table: Aggregator::new(task, Box::new(partitioner), Partial::fold, Partial::encode)?,
            keys: keys.clone(),
            last: (b"LongValueSum:".into(), Function::LongSum),
            sort_key: Vec::new(),
            table_key: Vec::new(),
        })
    }

    pub fn finish(self) -> Result<Vec<Segment>> {
        self.table.finish()
    }
}

impl Sink for Collector {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        if !key.starts_with(&self.last.0) {
            let (function, name) = Function::of_key(key)?;
            self.last.0.clear();
            self.last.0.extend_from_slice(&key[..key.len() - name.len()]);
            self.last.1 = function;
        }
        let (item, partial) = self.last.1.read(value).with_context(|| format!("cannot aggregate {}", excerpt(key)))?;
        self.table_key.clear();
        encode_text(self.keys.sort_key(key, &mut self.sort_key), &mut self.table_key);
        self.table_key.extend_from_slice(item);
        let heap_bytes = partial.heap_bytes();
        self.table.add(&self.table_key, partial, heap_bytes)
    }
}

/// Puts each key's result in `sink`.
pub fn reduce(task: &Task, records: &mut dyn Records, keys: &Keys, sink: &mut dyn Sink) -> Result<()> {
    let mut groups = Groups::new(records, |first: &[u8], next: &[u8]| first == next)?;
    let mut open: Option<Total> = None;
    let mut count = 0;
    while let Some(table_key) = groups.next_group()? {
        let sort_key = decode_text(table_key).0;
        let key = keys.key(&sort_key);
        if let Some(total) = open.take_if(|total| total.key != key) {
            total.put(sink)?;
        }
        let total = match &mut open {
            Some(total) => total,
            none => {
                count += 1;
                none.insert(Total {
                    key: key.into(),
                    function: Function::of_key(key)?.0,
                    folded: None,
                    items: Histogram::default(),
                })
            }
        };
        while let Some((_, value)) = groups.next_record()? {
            total.add(value)?;
        }
        total.end_item();
    }
    open.map(|total| total.put(sink)).transpose()?;
    task.reporter.count(counter::REDUCE_INPUT_GROUPS, count);
    Ok(())
}

/// What the reducer knows of one `Function:key`.
struct Total {
    key: Vec<u8>,
    function: Function,
    folded: Option<Partial>,
    items: Histogram,
}

impl Total {
    fn add(&mut self, encoded: &[u8]) -> Result<()> {
        let partial = self.function.decode(encoded)?;
        match &mut self.folded {
            Some(folded) => folded.fold(partial)?,
            none => *none = Some(partial),
        }
        Ok(())
    }

    fn end_item(&mut self) {
        let counts_items = matches!(self.function, Function::UniqCount | Function::Histogram);
        if let Some(Partial::Sum(count)) = self.folded.take_if(|_| counts_items) {
            self.items.add(count);
        }
    }

    fn put(self, sink: &mut dyn Sink) -> Result<()> {
        let result = match self.folded {
            Some(folded) => folded.into_text(),
            None if self.function == Function::UniqCount => self.items.len().to_string().into(),
            None => self.items.report().into(),
        };
        sink.put(Function::of_key(&self.key)?.1, &result)
    }
}

/// The start of a key or value, for a message.
fn excerpt(bytes: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(&bytes[..bytes.len().min(100)]))
}
