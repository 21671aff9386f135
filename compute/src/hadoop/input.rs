//! Hadoop's input formats in terms of the runtime's own.

use anyhow::{Result, ensure};

use super::classes;
use super::xml::Marks;
use crate::formats::{Codec, Input, RecordReader, Writable, file_splits};
use crate::runtime::{Config, JobSpec, Sink, Split, Storage, Task};

/// The types of keys and of values.
pub type Types = (Writable, Writable);

pub const TEXT_TYPES: Types = (Writable::Text, Writable::Text);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum InputFormat {
    Text,
    KeyValue,
    NLines,
    Sequence,
    SequenceAsText,
    Xml,
}

impl InputFormat {
    pub fn new(config: &Config) -> Result<Self> {
        let format = classes::INPUT_FORMATS.configured(config)?.unwrap_or(Self::Text);
        let Some(reader) = classes::RECORD_READERS.configured(config)? else { return Ok(format) };
        ensure!(
            matches!(format, Self::Text | Self::KeyValue),
            "-inputreader reads plain files; leave out -inputformat"
        );
        Marks::new(config)?;
        Ok(reader)
    }

    /// The types of the records, unless each file names its own.
    pub fn types(self) -> Option<Types> {
        match self {
            Self::Text | Self::NLines => Some((Writable::Long, Writable::Text)),
            Self::KeyValue | Self::SequenceAsText | Self::Xml => Some(TEXT_TYPES),
            Self::Sequence => None,
        }
    }

    pub fn splits(self, spec: &JobSpec, storage: &dyn Storage) -> Result<Vec<Split>> {
        match self.stored_as() {
            Some(input) => input.splits(spec, storage),
            None => {
                file_splits(&spec.input_files(storage)?, &spec.config, |file| Ok(Codec::of_path(&file.path)?.is_none()))
            }
        }
    }

    pub fn open(self, task: &Task, split: &Split) -> Result<Box<dyn RecordReader>> {
        Ok(match self.stored_as() {
            Some(input) if self == Self::SequenceAsText => Box::new(AsText(input.open(task, split)?)),
            Some(input) => input.open(task, split)?,
            None => Box::new(XmlReader(task.clone(), split.clone())),
        })
    }

    fn stored_as(self) -> Option<Input> {
        match self {
            Self::Text => Some(Input::Text),
            Self::KeyValue => Some(Input::KeyValue),
            Self::NLines => Some(Input::NLines),
            Self::Sequence | Self::SequenceAsText => Some(Input::Sequence),
            Self::Xml => None,
        }
    }
}

struct AsText(Box<dyn RecordReader>);

impl RecordReader for AsText {
    fn types(&self) -> Types {
        TEXT_TYPES
    }

    fn read(self: Box<Self>, sink: &mut dyn Sink) -> Result<()> {
        let (types, mut text) = (self.0.types(), Vec::new());
        self.0.read(&mut |key: &[u8], value: &[u8]| {
            text.clear();
            types.0.display(key, &mut text)?;
            let key_len = text.len();
            types.1.display(value, &mut text)?;
            sink.put(&text[..key_len], &text[key_len..])
        })
    }
}

struct XmlReader(Task, Split);

impl RecordReader for XmlReader {
    fn types(&self) -> Types {
        TEXT_TYPES
    }

    fn read(self: Box<Self>, sink: &mut dyn Sink) -> Result<()> {
        Marks::new(&self.0.spec.config)?.read(&self.0, &self.1, sink)
    }
}
