//! Measures a real namenode process that holds many files: `namenode-memory FILES [DATANODES]`.
//!
//! The datanodes are simulated, and report over QUIC. It prints the memory for each file, the time from `kill -9`
//! until every replica is known again, and the longest that a caller waited during reports, a checkpoint and a backup.

use std::error::Error;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use namenode::{Namenode, Settings, synthetic};
use tokio::task::JoinSet;
use wire::namenode::{
    Block, Change, GetCluster, GetStatus, Heartbeat, Liveness, MakeDirectory, NodeLocation, REPORT_PAGE, ReadBackup,
    Register, Replica, Report, ReportPage, RequestId, Usage,
};
use wire::{Address, BlockId, ClientId, Credentials, Endpoint, Namenodes, NodeId, Role, TestNetwork};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const CHECKPOINT_EVERY: Duration = Duration::from_secs(2);

#[tokio::main]
async fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [serve, dir, address] if serve == "serve" => run_namenode(Path::new(dir), address.parse()?).await,
        [files] => compare(files.parse()?, 100).await,
        [files, datanodes] => compare(files.parse()?, datanodes.parse()?).await,
        _ => Err("usage: namenode-memory FILES [DATANODES]".into()),
    }
}

async fn run_namenode(dir: &Path, address: Address) -> Result<()> {
    let endpoint = Endpoint::server(&Credentials::load(&dir.join("node.pem"))?, address.as_str().parse()?)?;
    let settings = Settings { checkpoint_every_ms: CHECKPOINT_EVERY.as_millis() as u64, ..Settings::default() };
    let (_namenode, router, work) = Namenode::start(settings, &dir.join("data"), endpoint.clone(), address).await?;
    tokio::spawn(async move { endpoint.serve(router).await });
    Ok(work.await?)
}

async fn compare(files: u64, datanodes: usize) -> Result<()> {
    let (empty, full) = (measure(0, datanodes).await?, measure(files, datanodes).await?);
    println!("{} bytes per file", (full.resident - empty.resident) / files);
    println!("{} MiB resident with {files} files and {datanodes} datanodes", full.resident >> 20);
    println!(
        "{:.1?} from kill -9 to the first answer, {:.1?} until every replica is known",
        full.answered, full.restarted
    );
    println!(
        "longest call: {:.0?} during reports, {:.0?} during a checkpoint and a backup",
        full.stalls[0], full.stalls[1]
    );
    Ok(())
}

struct Measured {
    resident: u64,
    answered: Duration,
    restarted: Duration,
    stalls: [Duration; 2],
}

struct Process(Child);

impl Process {
    fn start(dir: &Path, address: &Address) -> Result<Self> {
        Ok(Self(Command::new(std::env::current_exe()?).arg("serve").arg(dir).arg(address.as_str()).spawn()?))
    }

    fn resident(&self) -> Result<u64> {
        let pages = std::fs::read_to_string(format!("/proc/{}/statm", self.0.id()))?;
        Ok(pages.split(' ').nth(1).ok_or("no statm")?.parse::<u64>()? * rustix::param::page_size() as u64)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

async fn measure(files: u64, datanodes: usize) -> Result<Measured> {
    let (dir, network) = (tempfile::tempdir()?, TestNetwork::new());
    network.credentials("namenode", Role::Namenode).save(&dir.path().join("node.pem"))?;
    let address = Address::from(std::net::UdpSocket::bind("127.0.0.1:0")?.local_addr()?);
    let (mut held, mut random) = (vec![Vec::new(); datanodes], fastrand::Rng::with_seed(1));
    synthetic::format(&dir.path().join("data"), address.clone(), files, |block| {
        let (first, step) = (random.usize(..datanodes), random.usize(1..datanodes.div_ceil(2)));
        (0..3).for_each(|copy| held[(first + copy * step) % datanodes].push(block));
    })?;
    let connect = |role| Namenodes::new(network.client("host", role), [address.clone()]);
    let (admin, mut nodes) = (connect(Role::Admin), JoinSet::new());
    // Each endpoint is one connection, which carries only so many calls at once.
    let links: Vec<_> = (0..datanodes.div_ceil(50)).map(|_| connect(Role::Datanode)).collect();
    let process = Process::start(dir.path(), &address)?;
    for (number, blocks) in held.into_iter().enumerate() {
        nodes.spawn(simulate_datanode(links[number / 50].clone(), number, blocks));
    }
    wait_for_reports(&admin, files, datanodes).await;

    let probe = Probe::start(connect(Role::Admin), files);
    namenode::fetch_backup(&admin, &ReadBackup { fresh: true, unless: None }, dir.path(), None).await?;
    // Long enough for the first checkpoint, which writes every page, and for one after it.
    tokio::time::sleep(2 * CHECKPOINT_EVERY + Duration::from_micros(files)).await;
    let (storing, resident) = (probe.longest(), process.resident()?);

    drop(process);
    let killed = Instant::now();
    let process = Process::start(dir.path(), &address)?;
    while admin.call(&GetCluster).await.is_err() {}
    let (answered, probe) = (killed.elapsed(), Probe::start(admin.clone(), files));
    wait_for_reports(&admin, files, datanodes).await;
    let resident = process.resident()?.max(resident);
    Ok(Measured { resident, answered, restarted: killed.elapsed(), stalls: [probe.longest(), storing] })
}

async fn wait_for_reports(admin: &Namenodes, files: u64, datanodes: usize) {
    while !admin.call(&GetCluster).await.is_ok_and(|report| {
        let live = report.datanodes.iter().filter(|node| node.liveness == Liveness::Live);
        live.clone().count() == datanodes && live.map(|node| node.replicas).sum::<u64>() == 3 * files
    }) {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// A caller that reads and changes the namespace a hundred times a second.
struct Probe {
    longest_micros: Arc<AtomicU64>,
    _task: JoinSet<()>,
}

impl Probe {
    fn start(admin: Namenodes, files: u64) -> Self {
        let (longest_micros, mut task, client) = (Arc::new(AtomicU64::new(0)), JoinSet::new(), ClientId::random());
        let longest = longest_micros.clone();
        task.spawn(async move {
            for number in 0.. {
                let path = synthetic::path(fastrand::u64(..=files)).parse().expect("a valid path");
                let began = Instant::now();
                if number % 2 == 0 {
                    admin.call(&GetStatus { path }).await.ok();
                } else {
                    let path = format!("/probe/{client}-{number}").parse().expect("a valid path");
                    let (id, mutation) = (
                        RequestId { client, number, oldest_pending: number },
                        MakeDirectory { path, parents: true, mode: 0o755 },
                    );
                    admin.call(&Change { id, fence: None, mutation }).await.expect("the namenode takes changes");
                }
                longest.fetch_max(began.elapsed().as_micros() as u64, Ordering::Relaxed);
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        });
        Self { longest_micros, _task: task }
    }

    fn longest(self) -> Duration {
        Duration::from_micros(self.longest_micros.load(Ordering::Relaxed))
    }
}

async fn simulate_datanode(namenodes: Namenodes, number: usize, blocks: Vec<Block>) {
    let address = format!("host-{number}:1").parse().expect("a valid address");
    let node = NodeLocation { id: NodeId(number as u64), address, rack: format!("/rack-{number}"), web: None };
    loop {
        session(&namenodes, node.clone(), &blocks).await.ok();
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn session(namenodes: &Namenodes, node: NodeLocation, blocks: &[Block]) -> wire::Result<()> {
    let id = node.id;
    let registration = namenodes.call(&Register { node, cluster: None }).await?;
    let usage = Usage { capacity: 1 << 44, used: 1 << 43, available: 1 << 43, failed_directories: 0 };
    for sequence in 0.. {
        let first = sequence * REPORT_PAGE;
        let page = (first == 0 || first < blocks.len()).then(|| {
            let start = if first == 0 { BlockId(0) } else { blocks[first].id };
            let end = blocks.get(first + REPORT_PAGE).map_or(u64::MAX, |next| next.id.0 - 1);
            let replicas = blocks[first..].iter().take(REPORT_PAGE).map(|&block| Replica { block, damaged: false });
            ReportPage { range: start..=BlockId(end), replicas: replicas.collect() }
        });
        if page.is_none() {
            tokio::time::sleep(registration.heartbeat_every).await;
        }
        let report = Report { page, ..Report::default() };
        namenodes
            .call(&Heartbeat { node: id, session: registration.session, sequence: sequence as u64, usage, report })
            .await?;
    }
    Ok(())
}
