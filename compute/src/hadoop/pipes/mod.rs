//! Hadoop Pipes: a program, usually in C++, that takes its records over a socket.
//!
//! A run succeeds only if the program says that it is done. Its exit status means nothing, since the usual `main`
//! returns `runTask`'s `true`.

mod handshake;
pub mod protocol;
mod sdk;

use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use self::handshake::Door;
use self::protocol::{Down, Sender, Up};
pub use self::sdk::write_sdk;
use super::child::{Channel, Child, Command};
use super::chunks::parse_stream;
use super::collector::Collector;
use super::input::{TEXT_TYPES, Types};
use super::job::{MAP_OUTPUT_CLASSES, OUTPUT_CLASSES, declared};
use super::keys::Keys;
use super::shipment::Shipping;
use crate::formats::{RecordReader, Writable, max_record};
use crate::runtime::{Config, Counter, JobSpec, Records, Sink, Split, Storage, Task};

pub const EXECUTABLE: &str = "mapreduce.pipes.executable";
/// Whether the task reads the input and writes the output, and not the program.
pub const TASK_READS: &str = "mapreduce.pipes.isjavarecordreader";
pub const TASK_WRITES: &str = "mapreduce.pipes.isjavarecordwriter";

/// Hadoop's library takes a new id each time that a counter is asked for, which some programs do for every record.
const MAX_COUNTER_IDS: usize = 1 << 22;

#[derive(Clone)]
pub struct PipesProgram {
    link: String,
    task_reads: bool,
    task_writes: bool,
    map_output_types: Types,
    output_types: Types,
}

impl PipesProgram {
    pub fn new(config: &Config) -> Result<Self> {
        let executable =
            config.get(EXECUTABLE).context("-program is missing; name the program's path in the cluster")?;
        let output_types = declared(config, OUTPUT_CLASSES, TEXT_TYPES);
        Ok(Self {
            link: Shipping::CACHE_FILES.entry(executable)?.link,
            task_reads: config.flag(TASK_READS)?,
            task_writes: config.flag(TASK_WRITES)?,
            map_output_types: declared(config, MAP_OUTPUT_CLASSES, output_types.clone()),
            output_types,
        })
    }

    pub fn map_output_types(&self) -> Types {
        self.map_output_types.clone()
    }

    pub fn output_types(&self) -> Types {
        self.output_types.clone()
    }

    pub fn writes_its_own_output(&self) -> bool {
        !self.task_writes
    }

    /// Names the cause when `-program` is taken for a local path.
    pub fn check_present(&self, spec: &JobSpec, storage: &dyn Storage) -> Result<()> {
        let Some(file) = spec.shipped.iter().find(|file| file.link == self.link && file.in_cluster) else {
            return Ok(());
        };
        if storage.stat(&storage.resolve(&file.source)?)?.is_none()
            && let Ok(local) = Path::new(&file.source).canonicalize()
        {
            bail!("-program {} is not in the cluster; put it there, or write file://{}", file.source, local.display());
        }
        Ok(())
    }

    pub fn map(&self, task: &Task, split: &Split, reader: Box<dyn RecordReader>, out: &mut Collector) -> Result<()> {
        let mut described = Vec::new();
        Writable::Text.serialize(task.storage.uri(&split.path).as_bytes(), &mut described);
        described.extend([split.start, split.len].into_iter().flat_map(u64::to_be_bytes));
        let feed = |sender: &mut Sender<&mut Channel>| {
            sender.message(Down::RunMap)?.string(described).int(task.spec.reducers.into()).int(self.task_reads.into());
            if !self.task_reads {
                return Ok(());
            }
            let (key, value) = reader.types();
            sender.message(Down::SetInputTypes)?.string(key.class()).string(value.class());
            reader.read(&mut |key: &[u8], value: &[u8]| {
                sender.message(Down::MapItem)?.string(key).string(value);
                Ok(())
            })
        };
        self.run(task, Some(split), feed, |partition, key, value| match partition {
            Some(partition) => out.put_in(partition, key, value),
            None => out.put(key, value),
        })
    }

    pub fn reduce(&self, task: &Task, records: &mut dyn Records, keys: &Keys, sink: &mut impl Sink) -> Result<()> {
        let feed = |sender: &mut Sender<&mut Channel>| {
            sender.message(Down::RunReduce)?.int(task.index.into()).int(self.task_writes.into());
            keys.read(task, records, |run| {
                if run.opens_group {
                    sender.message(Down::ReduceKey)?.string(run.key);
                }
                for _ in 0..run.count {
                    sender.message(Down::ReduceValue)?.string(run.value);
                }
                Ok(())
            })
        };
        self.run(task, None, feed, |_, key, value| {
            ensure!(self.task_writes, "it sent records that nothing would write; pass -D {TASK_WRITES}=true");
            sink.put(key, value)
        })
    }

    fn run(
        &self,
        task: &Task,
        split: Option<&Split>,
        feed: impl FnOnce(&mut Sender<&mut Channel>) -> Result<()> + Send,
        output: impl FnMut(Option<i64>, &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let command = Command::program("Pipes program", &self.link);
        let mut child = Child::new(task, split, &command)?;
        let (door, properties) = (Door::open(&mut child)?, child.properties().clone());
        let send = |channel: &mut Channel| {
            let mut sender = Sender::new(channel);
            sender.message(Down::Start)?.int(0).message(Down::SetJobConf)?.int(2 * properties.iter().count() as i64);
            properties.iter().for_each(|(name, value)| _ = sender.string(name).string(value));
            feed(&mut sender)?;
            sender.message(Down::Close)?.flush()
        };
        child.serve(|process| {
            let connection = door.admit(process)?;
            let ends = (connection.try_clone()?.into(), connection.into());
            std::thread::scope(|scope| {
                scope.spawn(|| door.answer_pings(process));
                process.exchange(ends, send, |channel| receive(task, channel, output))
            })
        })
    }
}

/// Acts on a program's messages until it says that it is done.
fn receive(
    task: &Task,
    program: impl Read,
    mut output: impl FnMut(Option<i64>, &[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let (reporter, text) = (&task.reporter, |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
    let mut counters: HashMap<i64, Counter> = HashMap::new();
    parse_stream(program, max_record(&task.spec.config)?, |bytes, ended| {
        let mut rest = bytes;
        while let Some(message) = Up::take(&mut rest)? {
            match message {
                Up::Output { partition, key, value } => output(partition, key, value)?,
                Up::Status(status) => reporter.set_status(&text(status)),
                // With no reader of its own, a program always says zero.
                Up::Progress(fraction) if fraction > 0.0 => reporter.set_fraction(fraction),
                Up::Progress(_) | Up::AuthenticationResponse(_) => {}
                Up::RegisterCounter { id, group, name } => {
                    ensure!(
                        counters.len() < MAX_COUNTER_IDS,
                        "it asked for too many counters; call getCounter once for each"
                    );
                    counters.insert(id, reporter.counter(&text(group), &text(name))?);
                }
                Up::IncrementCounter { id, amount } => {
                    counters.get(&id).context("it added to a counter that it never asked for")?.add(amount);
                }
                Up::Done => return Ok(None),
            }
        }
        ensure!(!ended, "it stopped before its task was done");
        Ok(Some(bytes.len() - rest.len()))
    })
}
