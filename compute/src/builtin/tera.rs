//! The TeraSort benchmark: rows of 100 bytes, whose first 10 are the key, with nothing between them.
//!
//! Generated rows are printable and end in LF, but any bytes will do for sorting and validating. The checksum of a set
//! of rows is the sum of their CRC-32s, so it does not depend on their order.

use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::formats::{PartFile, file_splits, input_files, open_split};
use crate::runtime::{Split, Storage, setting};
use crate::stock::Identity;
use crate::{
    Config, Context, Emitter, InputFormat, Job, Mapper, OutputFormat, RecordWriter, Result, Task, TextOutput, Values,
    ensure,
};

const ROW: usize = 100;
const KEY: usize = 10;
/// A little under a block of the default size.
const ROWS_PER_MAP: u64 = 1_250_000;
const MAX_MAPS: u64 = 100_000;
const ROWS_PER_READ: usize = 1024;

pub fn generate(_: &Config) -> Result<Job> {
    Ok(Job::map(RowNumbers, MakeRow::default()).write(Rows))
}

pub fn sort(_: &Config) -> Result<Job> {
    Ok(Job::map(Rows, Identity).partition_by_range().reduce(Identity).write(Rows))
}

pub fn validate(_: &Config) -> Result<Job> {
    Ok(Job::map(Rows, CheckOrder::default()).reduce(check_borders).reducers(1).write(TextOutput))
}

/// Takes its input to be a count, and gives the numbers below it.
struct RowNumbers;

impl InputFormat for RowNumbers {
    type Key = u64;
    type Value = ();

    fn splits(&self, input: &str, config: &Config, _: &dyn Storage) -> Result<Vec<Split>> {
        let rows: u64 = input.parse().with_context(|| format!("{input:?} is not a number of rows"))?;
        let maps = config.parse(setting::MAPS)?.unwrap_or(rows.div_ceil(ROWS_PER_MAP)).clamp(1, MAX_MAPS);
        let start = |map: u64| (u128::from(rows) * u128::from(map) / u128::from(maps)) as u64;
        Ok((0..maps)
            .map(|map| Split { start: start(map), len: start(map + 1) - start(map), ..Split::default() })
            .collect())
    }

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&u64, &()) -> Result<()>) -> Result<()> {
        (split.start..split.end()).try_for_each(|row| {
            task.reporter.set_fraction((row - split.start) as f32 / split.len as f32);
            each(&row, &())
        })
    }
}

#[derive(Clone, Default)]
struct MakeRow {
    checksum: u64,
}

impl Mapper<u64, (), [u8], [u8]> for MakeRow {
    fn map(&mut self, number: &u64, _: &(), out: &mut Emitter<[u8], [u8]>) -> Result<()> {
        let mut row = [b'0'; ROW];
        let mut random = fastrand::Rng::with_seed(number.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        row[..KEY].fill_with(|| random.u8(b'!'..=b'~'));
        row[KEY] = b'\t';
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(*number).as_bytes();
        row[31 - digits.len()..31].copy_from_slice(digits);
        random.fill(&mut row[31..]);
        row[31..].iter_mut().for_each(|byte| *byte = b'A' + *byte % 16);
        row[ROW - 1] = b'\n';
        self.checksum = self.checksum.wrapping_add(crc32fast::hash(&row).into());
        out.emit(&row[..KEY], &row[KEY..])
    }

    fn finish(&mut self, out: &mut Emitter<[u8], [u8]>) -> Result<()> {
        out.task().counter("TeraGen", "Checksum")?.add(self.checksum as i64);
        Ok(())
    }
}

/// Files of rows, as input and as output.
struct Rows;

impl InputFormat for Rows {
    type Key = [u8];
    type Value = [u8];

    fn splits(&self, input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<Split>> {
        let mut splits = file_splits(&input_files(input, config, storage)?, config, |file| {
            ensure!(file.len.is_multiple_of(ROW as u64), "{} is not whole rows of {ROW} bytes", file.path);
            ensure!(
                crate::formats::Codec::of_path(&file.path)?.is_none(),
                "{} is compressed; decompress it",
                file.path
            );
            Ok(true)
        })?;
        for split in &mut splits {
            let [start, end] = [split.start, split.end()].map(|offset| offset.next_multiple_of(ROW as u64));
            (split.start, split.len) = (start, end - start);
        }
        Ok(splits)
    }

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let (mut source, mut rows) = (open_split(task, split)?, Vec::new());
        for start in (0..split.len).step_by(ROW * ROWS_PER_READ) {
            rows.resize((split.len - start).min((ROW * ROWS_PER_READ) as u64) as usize, 0);
            source.read_exact(&mut rows).with_context(|| format!("cannot read {}", split.path))?;
            rows.chunks_exact(ROW).try_for_each(|row| each(&row[..KEY], &row[KEY..]))?;
        }
        Ok(())
    }
}

impl OutputFormat<[u8], [u8]> for Rows {
    fn check(&self, config: &Config) -> Result<()> {
        ensure!(!config.flag(setting::COMPRESS)?, "rows cannot be compressed; leave out {}", setting::COMPRESS);
        Ok(())
    }

    fn create(&self, task: &Task) -> Result<Box<dyn RecordWriter<[u8], [u8]>>> {
        Ok(Box::new(RowWriter(PartFile::create(task)?)))
    }
}

struct RowWriter(PartFile);

impl RecordWriter<[u8], [u8]> for RowWriter {
    fn write(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.0.buffer().extend_from_slice(key);
        self.0.buffer().extend_from_slice(value);
        self.0.end_records(1)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.finish()
    }
}

/// The rows of one split, which are in order among themselves.
#[derive(Clone, Default, Deserialize, Serialize)]
struct Stretch {
    path: String,
    first: [u8; KEY],
    last: [u8; KEY],
    rows: u64,
    checksum: u64,
}

#[derive(Clone, Default)]
struct CheckOrder(Stretch);

impl Mapper<[u8], [u8], (), Stretch> for CheckOrder {
    fn map(&mut self, key: &[u8], value: &[u8], _: &mut Emitter<(), Stretch>) -> Result<()> {
        let (Self(stretch), mut row) = (self, [0; ROW]);
        ensure!(stretch.last[..] <= *key, "row {} of the split is out of order", stretch.rows);
        stretch.last = key.try_into()?;
        if stretch.rows == 0 {
            stretch.first = stretch.last;
        }
        row[..KEY].copy_from_slice(key);
        row[KEY..].copy_from_slice(value);
        stretch.rows += 1;
        stretch.checksum = stretch.checksum.wrapping_add(crc32fast::hash(&row).into());
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter<(), Stretch>) -> Result<()> {
        self.0.path = out.split().map(Split::to_string).unwrap_or_default();
        out.emit((), &self.0)
    }
}

/// Values of one key come in the order of the input, so each stretch follows the one before it.
fn check_borders(_: &(), stretches: Values<(), Stretch>, out: &mut Emitter<str, u64>) -> Result<()> {
    let mut all = Stretch::default();
    for stretch in stretches.filter(|stretch| stretch.rows > 0) {
        ensure!(all.last <= stretch.first, "{} is out of order with {}", stretch.path, all.path);
        all =
            Stretch { rows: all.rows + stretch.rows, checksum: all.checksum.wrapping_add(stretch.checksum), ..stretch };
    }
    out.emit("rows", all.rows)?;
    out.emit("checksum", all.checksum)
}
