//! Which reducer gets a key, and in what order: Hadoop's partitioners and comparators.
//!
//! The runtime sorts by plain bytes. A key with another order therefore travels as a sort key: bytes that have that
//! order, then the key itself and its length. So no comparison parses a key, and keys that tie are ordered by all
//! their bytes, which keeps identical keys together.

mod fields;
mod order;

use anyhow::{Result, bail, ensure};

use self::fields::KeyFields;
pub use self::order::{decode_text, encode_text};
use super::classes::{self, PartitionerClass};
use super::{java, repeats};
use crate::formats::Writable;
use crate::runtime::{Config, Groups, JobSpec, Phase, Records, Task, counter};

const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";

#[derive(Clone)]
enum Order {
    Bytes,
    Integer,
    Float,
    Fields(KeyFields),
}

#[derive(Clone)]
enum Hash {
    Bytes,
    /// A number's low 32 bits.
    Number,
    Bool,
    /// The key-field partitioner with no options.
    JavaString,
    Fields(KeyFields),
}

/// One record, `count` times over.
pub struct Run<'a> {
    pub key: &'a [u8],
    pub value: &'a [u8],
    pub count: u64,
    /// Whether the record before had another key.
    pub opens_group: bool,
}

/// The rules for one job's map output keys.
#[derive(Clone)]
pub struct Keys {
    order: Order,
    hash: Hash,
    reducers: u32,
}

impl Keys {
    pub fn new(spec: &JobSpec, kind: &Writable) -> Result<Self> {
        let (order, hash) = match kind {
            Writable::Text | Writable::Bytes | Writable::TypedBytes => (Order::Bytes, Hash::Bytes),
            Writable::Null => (Order::Bytes, Hash::Number),
            Writable::Bool => (Order::Bytes, Hash::Bool),
            Writable::Int | Writable::Long => (Order::Integer, Hash::Number),
            Writable::Float | Writable::Double => (Order::Float, Hash::Number),
            Writable::Other(class) => bail!("keys of the Java class {class} cannot be sorted; use Text keys"),
        };
        let (field_order, field_hash) = (field_order(&spec.config)?, field_hash(&spec.config)?);
        ensure!(
            *kind == Writable::Text || (field_order.is_none() && field_hash.is_none()),
            "the key-field classes need Text keys, but the map's keys are {}; try -mapper cat",
            kind.class()
        );
        Ok(Self { order: field_order.unwrap_or(order), hash: field_hash.unwrap_or(hash), reducers: spec.reducers })
    }

    #[inline]
    pub fn partition(&self, key: &[u8]) -> u32 {
        if self.reducers == 1 {
            return 0;
        }
        let hash = match &self.hash {
            Hash::Bytes => java::hash_bytes(1, key),
            Hash::Number => key.last_chunk().map_or(0, |low| i32::from_be_bytes(*low)),
            Hash::Bool => (key == [0]).into(),
            Hash::JavaString => java::hash_string(&String::from_utf8_lossy(key)),
            Hash::Fields(fields) if key.is_ascii() => hash_fields(fields, key),
            Hash::Fields(fields) => hash_fields(fields, String::from_utf8_lossy(key).as_bytes()),
        };
        (hash & i32::MAX) as u32 % self.reducers
    }

    /// The bytes to sort `key` by, built in `buffer` unless they are the key itself.
    #[inline]
    pub fn sort_key<'a>(&self, key: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
        buffer.clear();
        let negative = key.first().is_some_and(|&byte| byte >= 0x80);
        match &self.order {
            Order::Bytes => return key,
            Order::Fields(fields) => order::encode_fields(fields, key, buffer),
            Order::Float if negative => buffer.extend(key.iter().map(|byte| !byte)),
            Order::Integer | Order::Float => {
                buffer.extend(key.iter().enumerate().map(|(at, byte)| if at == 0 { byte ^ 0x80 } else { *byte }));
            }
        }
        buffer.extend_from_slice(key);
        buffer.extend_from_slice(&(key.len() as u32).to_be_bytes());
        buffer
    }

    /// Hands `each` the records of a reducer or a combiner, and keeps the counters that only it can.
    pub fn read(&self, task: &Task, records: &mut dyn Records, mut each: impl FnMut(Run) -> Result<()>) -> Result<()> {
        let mut groups = Groups::new(records, |first: &[u8], next: &[u8]| first == next)?;
        let mut unseen = 0;
        while groups.next_group()?.is_some() {
            let mut opens_group = true;
            while let Some((sort_key, stored)) = groups.next_record()? {
                let (value, count) = repeats::load(stored)?;
                each(Run { key: self.key(sort_key), value, count, opens_group: std::mem::take(&mut opens_group) })?;
                unseen += count - 1;
            }
        }
        if task.phase == Phase::Map {
            task.reporter.count(counter::COMBINE_INPUT_RECORDS, unseen);
        } else {
            task.reporter.count(counter::REDUCE_INPUT_RECORDS, unseen);
            task.reporter.count(counter::REDUCE_INPUT_GROUPS, groups.count());
        }
        Ok(())
    }

    /// The key that `sort_key` was made from.
    #[inline]
    pub fn key<'a>(&self, sort_key: &'a [u8]) -> &'a [u8] {
        if matches!(self.order, Order::Bytes) {
            return sort_key;
        }
        let (rest, length) = sort_key.split_last_chunk().expect("a sort key ends in a length");
        &rest[rest.len() - u32::from_be_bytes(*length) as usize..]
    }
}

fn hash_fields(fields: &KeyFields, key: &[u8]) -> i32 {
    fields.of(key).filter_map(|(_, range)| range).fold(0, java::hash_bytes)
}

/// Options alone are enough, where Hadoop would ignore them unless the comparator were named too.
fn field_order(config: &Config) -> Result<Option<Order>> {
    classes::COMPARATORS.configured(config)?;
    let options = config.get(COMPARATOR_OPTIONS).filter(|options| !options.trim().is_empty());
    options.map(|options| KeyFields::parse(options, config).map(Order::Fields)).transpose()
}

/// Options are enough here too, unless another partitioner is named. Ignoring them would scatter a key's group.
fn field_hash(config: &Config) -> Result<Option<Hash>> {
    let implied = config.get(PARTITIONER_OPTIONS).map(|_| PartitionerClass::KeyField);
    if classes::PARTITIONERS.configured(config)?.or(implied) != Some(PartitionerClass::KeyField) {
        return Ok(None);
    }
    let options = match config.parse::<u32>("num.key.fields.for.partition")? {
        None => config.get(PARTITIONER_OPTIONS).unwrap_or_default().trim().to_owned(),
        Some(0) => String::new(),
        Some(fields) => format!("-k1,{fields}"),
    };
    Ok(Some(if options.is_empty() { Hash::JavaString } else { Hash::Fields(KeyFields::parse(&options, config)?) }))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sort_key(kind: &Writable, config: Config, key: &[u8]) -> Vec<u8> {
        let keys = Keys::new(&JobSpec { config, ..JobSpec::default() }, kind).unwrap();
        let sort_key = keys.sort_key(key, &mut Vec::new()).to_vec();
        assert_eq!(keys.key(&sort_key), key);
        sort_key
    }

    #[test]
    fn keys_that_tie_are_ordered_by_their_bytes() {
        let config = Config::from_iter([(COMPARATOR_OPTIONS, "-k2,2nr")]);
        let keys = ["z\t10", "a\t9", "b\t09", "b\t9", "c"];
        assert!(keys.is_sorted_by_key(|key| sort_key(&Writable::Text, config.clone(), key.as_bytes())));
    }

    proptest! {
        #[test]
        fn numbers_sort_by_value(a: i64, b: i64, x: f64, y: f64) {
            let of = |kind, bytes: [u8; 8]| sort_key(&kind, Config::default(), &bytes);
            prop_assert_eq!(of(Writable::Long, a.to_be_bytes()).cmp(&of(Writable::Long, b.to_be_bytes())), a.cmp(&b));
            let order = of(Writable::Double, x.to_be_bytes()).cmp(&of(Writable::Double, y.to_be_bytes()));
            prop_assert_eq!(order, x.total_cmp(&y));
        }
    }
}
