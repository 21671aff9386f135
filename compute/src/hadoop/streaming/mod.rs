//! Hadoop Streaming: a command that reads records on stdin and prints records on stdout.

mod framing;
mod lines;

use anyhow::Result;

pub use self::framing::{Decoder, Encoder, Framing};
use super::child::{Child, Command};
use super::input::{InputFormat, Types};
use crate::formats::max_record;
use crate::runtime::{Config, Sink, Split, Task};

/// A command with the rules for what goes into it and what comes out.
#[derive(Clone)]
pub struct Filter {
    command: Command,
    input: Framing,
    input_separator: Vec<u8>,
    output: Decoder,
    /// Whether keys are left out of text input.
    ignores_key: bool,
}

impl Filter {
    pub fn mapper(command: &str, config: &Config, format: InputFormat) -> Result<Self> {
        const IGNORE_KEY: &str = "stream.map.input.ignoreKey";
        let filter = Self::new(Command::parse("mapper", command)?, "map", config)?;
        let ignores_key = config.flag_or(IGNORE_KEY, format == InputFormat::Text)?;
        Ok(Self { ignores_key: ignores_key && filter.input == Framing::Text, ..filter })
    }

    pub fn combiner(command: &str, config: &Config) -> Result<Self> {
        let filter = Self::new(Command::parse("combiner", command)?, "reduce", config)?;
        Ok(Self { output: filter.output.keeping_keys_of(Decoder::new("map", config)?), ..filter })
    }

    pub fn reducer(command: &str, config: &Config) -> Result<Self> {
        Self::new(Command::parse("reducer", command)?, "reduce", config)
    }

    fn new(command: Command, side: &str, config: &Config) -> Result<Self> {
        Ok(Self {
            command,
            input: Framing::from_property(config, &format!("stream.{side}.input"))?,
            input_separator: config.get(&format!("stream.{side}.input.field.separator")).unwrap_or("\t").into(),
            output: Decoder::new(side, config)?,
            ignores_key: false,
        })
    }

    pub fn output_types(&self) -> Types {
        self.output.types()
    }

    /// Whether the command's input is just each value as a line.
    pub fn ignores_key(&self) -> bool {
        self.ignores_key
    }

    /// Runs the command once, even if `feed` has no records for it. Those are of `types`.
    pub fn run(
        &self,
        task: &Task,
        split: Option<&Split>,
        types: Types,
        feed: impl FnOnce(&mut Encoder) -> Result<()> + Send,
        sink: &mut (impl Sink + ?Sized),
    ) -> Result<()> {
        let max_record = max_record(&task.spec.config)?;
        Child::new(task, split, &self.command)?.filter(|process, stdin, stdout| {
            process.exchange(
                (stdin.into(), stdout.into()),
                |channel| {
                    let mut encoder = Encoder::new(self, types, channel);
                    feed(&mut encoder)?;
                    encoder.flush()
                },
                |channel| self.output.read(channel, max_record, sink),
            )
        })
    }
}
