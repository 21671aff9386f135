//! Cuts the power around every sync that a namenode makes, and damages what it leaves.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicUsize, Ordering};

use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use parking_lot::Mutex;
use tempfile::TempDir;
use wire::namenode::{Change, GetStatus, List, MakeDirectory, RequestId};
use wire::{ClientId, FilePath, Namenodes, Role, TestNetwork};

use super::*;
use crate::raft::{LogStore, Machine, Types};
use crate::{Namenode, Settings};

const ID: NamenodeId = NamenodeId(1);

/// Remembers what was synced, and keeps what a power cut would leave just before and just after each sync.
#[derive(Default)]
struct Witness {
    root: PathBuf,
    durable: Mutex<Durable>,
    /// Each with the number of changes that had been acknowledged.
    cuts: Mutex<Vec<(TempDir, usize)>>,
    acknowledged: AtomicUsize,
    file_syncs: AtomicUsize,
    failing_sync: Option<usize>,
}

#[derive(Default)]
struct Durable {
    /// Holding a file open keeps its inode number from being reused.
    files: BTreeMap<u64, (File, Vec<u8>)>,
    directories: BTreeMap<PathBuf, Vec<(OsString, Option<File>)>>,
}

fn contents(file: &File) -> Vec<u8> {
    fs::read(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))).unwrap()
}

impl Witness {
    fn cut_power(&self, durable: &Durable) {
        if self.acknowledged.load(Ordering::SeqCst) == 0 {
            return;
        }
        let (copy, mut cuts) = (TempDir::new().unwrap(), self.cuts.lock());
        let mut random = fastrand::Rng::with_seed(cuts.len() as u64);
        for (dir, entries) in &durable.directories {
            let Ok(relative) = dir.strip_prefix(&self.root) else { continue };
            fs::create_dir_all(copy.path().join(relative)).unwrap();
            for (name, file) in entries.iter().filter_map(|(name, file)| Some((name, file.as_ref()?))) {
                let synced = durable.files.get(&file.metadata().unwrap().ino()).map_or(&[][..], |(_, bytes)| bytes);
                fs::write(copy.path().join(relative).join(name), tear(synced, &contents(file), &mut random)).unwrap();
            }
        }
        // sled syncs nothing through us, so any part of its files may be gone.
        for entry in walk(&self.root.join(CHECKPOINT)) {
            let (Ok(bytes), true) = (fs::read(&entry), random.u8(..8) > 0) else { continue };
            let target = copy.path().join(entry.strip_prefix(&self.root).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::write(target, if random.bool() { tear(&[], &bytes, &mut random) } else { bytes }).unwrap();
        }
        cuts.push((copy, self.acknowledged.load(Ordering::SeqCst)));
    }
}

/// What is on the disk when only some of the sectors written since the last sync reached it.
fn tear(synced: &[u8], written: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = synced.to_vec();
    if random.bool() {
        bytes.resize(random.usize(synced.len()..=written.len().max(synced.len())), 0);
        for (old, new) in bytes.chunks_mut(64).zip(written.chunks(64)).filter(|_| random.bool()) {
            let common = old.len().min(new.len());
            old[..common].copy_from_slice(&new[..common]);
        }
    }
    bytes
}

fn walk(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { walk(&path) } else { vec![path] }).collect()
}

impl Disk for Witness {
    fn sync_file(&self, file: &File) -> io::Result<()> {
        if Some(self.file_syncs.fetch_add(1, Ordering::SeqCst)) == self.failing_sync {
            return Err(rustix::io::Errno::IO.into());
        }
        let mut durable = self.durable.lock();
        self.cut_power(&durable);
        let reopened = File::open(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file)))?;
        durable.files.insert(file.metadata()?.ino(), (reopened, contents(file)));
        self.cut_power(&durable);
        Ok(())
    }

    fn sync_directory(&self, dir: &Path) -> io::Result<()> {
        let mut durable = self.durable.lock();
        let entry =
            |entry: fs::DirEntry| (entry.file_name(), File::open(entry.path()).ok().filter(|_| entry.path().is_file()));
        durable.directories.insert(dir.canonicalize()?, fs::read_dir(dir)?.flatten().map(entry).collect());
        self.cut_power(&durable);
        Ok(())
    }
}

/// A namenode on a runtime of its own, which takes it down when dropped.
struct Running {
    runtime: tokio::runtime::Runtime,
    namenode: Namenode,
    namenodes: Namenodes,
    background: tokio::task::JoinHandle<Result<()>>,
}

impl Running {
    fn start(disk: Arc<dyn Disk>, dir: &Path) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let (namenode, namenodes, background) = runtime.block_on(async {
            let network = TestNetwork::new();
            let endpoint = network.server(Role::Namenode);
            let address = Address::from(endpoint.address());
            let settings = Settings { reserve_bytes: 0, backups_kept: 1, ..Settings::default() };
            let (namenode, router, work) =
                Namenode::start_on(disk, settings, dir, endpoint.clone(), address.clone()).await?;
            tokio::spawn(async move { endpoint.serve(router).await });
            Ok::<_, Error>((
                namenode,
                Namenodes::new(network.client("ann", Role::Admin), [address]),
                tokio::spawn(work),
            ))
        })?;
        Ok(Self { runtime, namenode, namenodes, background })
    }

    fn make_directory(&self, number: usize) -> Result<()> {
        let id = RequestId { client: ClientId(1), number: number as u64, oldest_pending: number as u64 };
        let mutation = MakeDirectory { path: format!("/{number:03}").parse()?, parents: false, mode: 0o755 };
        self.runtime.block_on(self.namenodes.call(&Change { id, fence: None, mutation }))
    }

    fn directories(&self) -> usize {
        let list = List { path: FilePath::root(), after: String::new() };
        let entries = self.runtime.block_on(self.namenodes.call(&list)).unwrap().entries;
        assert!(entries.iter().enumerate().all(|(number, entry)| entry.name == format!("{number:03}")));
        entries.len()
    }

    fn stop(self, dir: &Path) {
        drop(self);
        // The threads that hold the files end a moment after their runtime.
        for lock in [dir.join(IDENTITY), dir.join(CHECKPOINT).join("db")] {
            File::open(lock).into_iter().for_each(|file| file.lock().unwrap());
        }
    }
}

fn formatted(failing_sync: Option<usize>) -> (TempDir, PathBuf, Arc<Witness>) {
    let parent = TempDir::new().unwrap();
    let root = parent.path().canonicalize().unwrap().join("namenode");
    let disk = Arc::new(Witness { root: root.clone(), failing_sync, ..Witness::default() });
    let namespace = Namespace::new(ClusterId(1), CapabilityKey::default(), Timestamp(0));
    create(disk.clone(), &root, ID, Some(("127.0.0.1:1".parse().unwrap(), &namespace))).unwrap();
    (parent, root, disk)
}

fn with_directories(count: usize, between: impl Fn(&Running, usize)) -> (TempDir, PathBuf) {
    let (parent, root, disk) = formatted(None);
    let running = Running::start(disk, &root).unwrap();
    for number in 0..count {
        running.make_directory(number).unwrap();
        between(&running, number);
    }
    running.stop(&root);
    (parent, root)
}

#[test]
fn a_power_cut_at_any_sync_keeps_every_acknowledged_change() {
    let (_parent, root, disk) = formatted(None);
    let running = Running::start(disk.clone(), &root).unwrap();
    for number in 0..50 {
        running.make_directory(number).unwrap();
        disk.acknowledged.store(number + 1, Ordering::SeqCst);
        disk.cut_power(&disk.durable.lock());
        match number % 20 {
            4 | 12 => running.runtime.block_on(running.namenode.checkpoint()).unwrap(),
            18 => running.runtime.block_on(running.namenode.back_up_and_trim()),
            _ => {}
        }
    }
    assert!(!root.join(LOG).join("0000000000.log").exists(), "the log was never trimmed");
    running.stop(&root);
    for (cut, acknowledged) in std::mem::take(&mut *disk.cuts.lock()) {
        let restarted = Running::start(Arc::new(Witness::default()), cut.path()).unwrap();
        assert!(restarted.directories() >= acknowledged);
    }
}

#[test]
fn a_retry_after_a_restart_gets_the_first_outcome() {
    let (_parent, root) = with_directories(3, |_, _| {});
    assert_eq!(Running::start(Arc::new(RealDisk), &root).unwrap().make_directory(2), Ok(()));
}

#[test]
fn a_failed_sync_is_never_acknowledged_or_tried_again() {
    let (_parent, root, disk) = formatted(Some(12));
    let mut running = Running::start(disk.clone(), &root).unwrap();
    running.runtime.block_on(running.namenodes.call(&GetStatus { path: FilePath::root() })).unwrap();
    running.namenodes = running.namenodes.with_patience(std::time::Duration::ZERO);
    let acknowledged = (0..12).take_while(|number| running.make_directory(*number).is_ok()).count();
    assert!(acknowledged < 12);
    assert!(running.runtime.block_on(&mut running.background).unwrap().is_err());
    assert_eq!(disk.file_syncs.load(Ordering::SeqCst), 13);
    running.stop(&root);
    assert!(Running::start(Arc::new(RealDisk), &root).unwrap().directories() >= acknowledged);
}

#[test]
fn a_checkpoint_is_used_when_whole_and_rebuilt_when_not() {
    let checkpoint = |running: &Running, number| {
        if number % 10 == 5 {
            running.runtime.block_on(running.namenode.checkpoint()).unwrap();
        }
    };
    let (_parent, root) = with_directories(30, checkpoint);
    let loaded = |root| Store::open(Arc::new(RealDisk), root, 1).unwrap().loaded.1.entry_count();
    assert_eq!(loaded(&root), 2 + 26);
    for file in walk(&root.join(CHECKPOINT)) {
        File::options().write(true).open(file).unwrap().set_len(40).unwrap();
    }
    let running = Running::start(Arc::new(RealDisk), &root).unwrap();
    assert_eq!(running.directories(), 30);
    running.runtime.block_on(running.namenode.checkpoint()).unwrap();
    running.stop(&root);
    assert_eq!(loaded(&root), 2 + 30);
}

#[test]
fn damage_to_acknowledged_changes_stops_the_start_and_is_not_taken_for_a_torn_end() {
    let (_parent, root) = with_directories(8, |_, _| {});
    let segment = root.join(LOG).join("0000000000.log");
    let mut bytes = fs::read(&segment).unwrap();
    bytes[300] ^= 1;
    fs::write(&segment, &bytes).unwrap();
    let error = Store::open(Arc::new(RealDisk), &root, 1).err().unwrap();
    assert!(error.to_string().contains("is damaged at byte"), "{error}");
    assert_eq!(fs::read(&segment).unwrap(), bytes);
}

#[test]
fn a_namespace_whose_backup_is_gone_or_damaged_is_never_started_afresh() {
    let (_parent, root) = with_directories(3, |_, _| {});
    let backup = backups_in(&root.join(BACKUPS)).unwrap().remove(0);
    let bytes = fs::read(&backup).unwrap();
    for length in [bytes.len() - 1, 5] {
        fs::write(&backup, &bytes[..length]).unwrap();
        assert!(verify_backup(&backup).is_err());
        assert!(Store::open(Arc::new(RealDisk), &root, 1).is_err());
    }
    assert!(format(&root, ID, "127.0.0.1:1".parse().unwrap(), None).is_err());
}

struct Empty;

impl StoreBuilder<Types, LogStore, Machine, TempDir> for Empty {
    async fn build(&self) -> Result<(TempDir, LogStore, Machine), StorageError<Types>> {
        let dir = TempDir::new().unwrap();
        prepare_to_join(dir.path(), ID).unwrap();
        let store = Store::open(Arc::new(RealDisk), dir.path(), 1).unwrap();
        Ok((dir, LogStore::new(store.log).unwrap(), Machine::new(store.loaded, store.backups)))
    }
}

#[tokio::test]
async fn passes_the_storage_suite_of_openraft() {
    Suite::test_all(Empty).await.unwrap();
}
