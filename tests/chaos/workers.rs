//! The users of the file system. Each changes only its own files, and reads back whatever it is about to destroy.

use client::CreateOptions;
use fastrand::Rng;
use wire::namenode::Attributes;
use wire::{FilePath, Result};

use super::{Run, Worker};
use crate::faults::rig::{KIB, MIB, assert_same, noise, path};

/// Large enough for a replica to have files of its own, and small enough for files to span several blocks.
const BLOCK_SIZE: usize = 384 * KIB;
const FILES_KEPT: usize = 12;

pub fn all() -> Vec<Box<dyn Worker>> {
    let writer = |name| Box::new(Writer { directory: path(name), files: Vec::new(), made: 0 });
    let appender = |name| Box::new(Appender { file: path(name), sent: Vec::new(), acknowledged: 0 });
    vec![writer("/a"), writer("/b"), appender("/log-a"), appender("/log-b"), Box::new(Reader)]
}

/// Mostly small, sometimes several blocks.
fn some_bytes(rng: &mut Rng, most: usize) -> Vec<u8> {
    let limit = most >> rng.u32(..8);
    noise(rng.u64(..), rng.usize(..=limit))
}

/// Stores whole files, and later renames and deletes them.
struct Writer {
    directory: FilePath,
    files: Vec<FilePath>,
    made: u64,
}

impl Writer {
    fn store(&mut self, run: &Run, rng: &mut Rng, new: FilePath) -> Result<&'static str> {
        // Blocks of several packets leave a datanode with work in flight when it is struck.
        let block_size = if rng.u8(..8) == 0 { 3 * MIB } else { BLOCK_SIZE };
        let bytes = some_bytes(rng, 4 * block_size);
        run.rig.try_store(&new, &bytes, block_size).inspect_err(|error| {
            assert_eq!(run.rig.wait(run.rig.client.try_status(&new)), Ok(None), "{new} appeared after {error}");
        })?;
        run.ledger.promise(&new, &bytes, true);
        self.files.push(new);
        Ok("store")
    }

    /// Most namenodes are always up, so a change to the namespace alone has no excuse to fail.
    fn rearrange(&mut self, Run { rig, ledger, .. }: &Run, rng: &mut Rng, new: FilePath) -> Result<&'static str> {
        rng.shuffle(&mut self.files);
        let bytes = rig.read(&self.files[0])?;
        let old = self.files.swap_remove(0);
        ledger.withdraw(&old).unwrap().check(&bytes).unwrap();
        if rng.bool() {
            rig.wait(rig.client.delete(&old, false)).unwrap();
            return Ok("delete");
        }
        rig.wait(rig.client.rename(&old, &new)).unwrap();
        // Going up and down makes the namenode copy and trim while nodes come and go.
        let attributes = Attributes { replication: Some(rng.u8(3..=4)), ..Default::default() };
        rig.wait(rig.client.set_attributes(&new, attributes)).unwrap();
        ledger.promise(&new, &bytes, true);
        self.files.push(new);
        Ok("rename")
    }
}

impl Worker for Writer {
    fn step(&mut self, run: &Run, rng: &mut Rng) -> Result<&'static str> {
        self.made += 1;
        let new = self.directory.join(&self.made.to_string())?;
        if self.files.len() < FILES_KEPT { self.store(run, rng, new) } else { self.rearrange(run, rng, new) }
    }
}

/// Grows one file by synced appends, and truncates it when it is long.
struct Appender {
    file: FilePath,
    sent: Vec<u8>,
    acknowledged: usize,
}

impl Appender {
    fn acknowledge(&mut self, run: &Run) {
        self.acknowledged = self.sent.len();
        run.ledger.promise(&self.file, &self.sent, false);
    }

    async fn append(&mut self, run: &Run, rng: &mut Rng) -> Result<()> {
        let client = &run.rig.client;
        let mut writer = match client.try_status(&self.file).await? {
            Some(_) => client.append(&self.file).await?,
            None => {
                let options = CreateOptions { block_size: Some(BLOCK_SIZE as u64), ..Default::default() };
                client.create(&self.file, &options).await?
            }
        };
        // After a failure, some of what was sent last may have been kept.
        let (length, possible) = (writer.length() as usize, self.acknowledged..=self.sent.len());
        assert!(possible.contains(&length), "{} has {length} bytes, not {possible:?}", self.file);
        self.sent.truncate(length);
        for _ in 0..rng.u8(1..5) {
            let bytes = some_bytes(rng, BLOCK_SIZE);
            self.sent.extend_from_slice(&bytes);
            writer.put(&bytes).await?;
            if rng.bool() {
                writer.sync().await?;
                self.acknowledge(run);
            }
            // An open pipeline is what a fault should find.
            tokio::time::sleep(std::time::Duration::from_millis(rng.u64(..150))).await;
        }
        writer.close().await?;
        self.acknowledge(run);
        Ok(())
    }
}

impl Worker for Appender {
    fn step(&mut self, run: &Run, rng: &mut Rng) -> Result<&'static str> {
        run.rig.wait(self.append(run, rng))?;
        if self.sent.len() > 4 * BLOCK_SIZE {
            assert_same(&run.rig.read(&self.file)?, &self.sent, self.file.as_str());
            run.ledger.withdraw(&self.file);
            self.sent.truncate(rng.usize(..2 * BLOCK_SIZE));
            run.rig.wait(run.rig.client.truncate(&self.file, self.sent.len() as u64)).unwrap();
            self.acknowledge(run);
            run.count("truncate");
        }
        Ok("append")
    }
}

/// Reads anyone's files, while they are being written too.
struct Reader;

impl Worker for Reader {
    fn step(&mut self, run: &Run, rng: &mut Rng) -> Result<&'static str> {
        let Some(promise) = run.ledger.any(rng) else { return Ok("nothing to read") };
        let found = run.rig.read(&promise.file);
        if !run.ledger.stands(&promise) {
            return Ok("read of a file that its owner took away");
        }
        promise.check(&found?).unwrap();
        Ok("read")
    }
}
