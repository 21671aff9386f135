//! `FieldSelectionMapReduce`: makes a record's key and value from chosen fields, as `cut` would.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};

use crate::formats::Writable;
use crate::hadoop::input::{InputFormat, TEXT_TYPES, Types};
use crate::hadoop::separator::Separator;
use crate::runtime::{Config, Sink};

#[derive(Clone)]
pub struct FieldSelection {
    separator: Separator,
    /// What goes between the key and the value to make one row of fields, if the key counts at all.
    after_key: Option<Vec<u8>>,
    key: Fields,
    value: Fields,
    types: Types,
}

/// A list such as `3,1-2,4-`, counted from 0.
#[derive(Clone, Default)]
struct Fields {
    ranges: Vec<RangeInclusive<u16>>,
    all_from: Option<u16>,
}

impl FieldSelection {
    pub fn mapper(config: &Config, format: InputFormat) -> Result<Self> {
        let mut selection = Self::new(config, "map")?;
        if selection.key.is_empty() {
            std::mem::swap(&mut selection.key, &mut selection.value);
        }
        // As in Hadoop, a mapper's key runs on into its value's first field.
        Ok(Self { after_key: (format != InputFormat::Text).then(Vec::new), ..selection })
    }

    pub fn reducer(config: &Config) -> Result<Self> {
        let selection = Self::new(config, "reduce")?;
        let kind = |fields: &Fields| if fields.is_empty() { Writable::Null } else { Writable::Text };
        let types = (kind(&selection.key), kind(&selection.value));
        Ok(Self { after_key: Some(selection.separator.bytes().into()), types, ..selection })
    }

    fn new(config: &Config, side: &str) -> Result<Self> {
        let name = format!("mapreduce.fieldsel.{side}.output.key.value.fields.spec");
        let spec = config.get(&name).unwrap_or_default().trim();
        let (key, value) = spec.split_once(':').unwrap_or((spec, ""));
        let lists = Fields::parse(key).zip(Fields::parse(value));
        let (key, value) =
            lists.filter(|(key, value)| key.all_from.is_none() && !(key.is_empty() && value.is_empty())).with_context(
                || format!("{name} is {spec:?}; write keys:values like 3,1-2:0,4- with no open range among the keys"),
            )?;
        let separator = Separator::from_property(config, "mapreduce.fieldsel.data.field.separator")?;
        Ok(Self { separator, after_key: None, key, value, types: TEXT_TYPES })
    }

    pub fn output_types(&self) -> Types {
        self.types.clone()
    }

    pub fn select(
        &self,
        types: &Types,
        (key, value): (&[u8], &[u8]),
        row: &mut Vec<u8>,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        row.clear();
        if let Some(after_key) = &self.after_key {
            types.0.display(key, row)?;
            row.extend_from_slice(after_key);
        }
        types.1.display(value, row)?;
        let mut fields: Vec<&[u8]> = self.separator.split(row).collect();
        // Java's split drops these, which an open range shows.
        while fields.pop_if(|field| field.is_empty()).is_some() {}
        let separator = self.separator.bytes();
        sink.put(&self.key.join(&fields, separator), &self.value.join(&fields, separator))
    }
}

impl Fields {
    fn parse(list: &str) -> Option<Self> {
        let mut fields = Self::default();
        for item in list.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let first = if first.is_empty() { 0 } else { first.parse().ok()? };
            match last {
                "" => fields.all_from = Some(first),
                last => fields.ranges.push(first..=last.parse().ok()?),
            }
        }
        Some(fields)
    }

    fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.all_from.is_none()
    }

    fn join(&self, fields: &[&[u8]], separator: &[u8]) -> Vec<u8> {
        let listed = self.ranges.iter().cloned().flatten().map(usize::from);
        let open = self.all_from.map_or(0..0, |first| first.into()..fields.len());
        let mut joined = Vec::new();
        for index in listed.chain(open) {
            joined.extend_from_slice(fields.get(index).copied().unwrap_or_default());
            joined.extend_from_slice(separator);
        }
        joined.truncate(joined.len().saturating_sub(separator.len()));
        joined
    }
}
