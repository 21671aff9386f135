//! Cuts links, drops packets and kills the leader while clients change the namespace, store files and run jobs.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use client::Client;
use porcupine_rs::Operation;

use crate::guide::{self, HOSTS};
use crate::harness::wait_until;
use crate::history::{self, Directories};
use crate::lan::{Host, Lan};

const FILE_BYTES: usize = 300_000;
const WORDS: usize = 1000;
const REPEATS: usize = 100;

/// What the user's clients have finished, and whether they should stop.
#[derive(Default)]
struct Load {
    stop: AtomicBool,
    operations: AtomicUsize,
    files: AtomicUsize,
    jobs: AtomicUsize,
}

impl Load {
    /// Returns once each kind of work has been begun and finished from now on.
    fn makes_progress(&self, situation: &str) {
        let began = Instant::now();
        let goals = [(&self.operations, 100), (&self.files, 2), (&self.jobs, 2)];
        let goals = goals.map(|(count, more)| (count, count.load(Relaxed) + more));
        wait_until(situation, || goals.iter().all(|(count, goal)| count.load(Relaxed) >= *goal));
        println!("{situation}: work went on within {:.1?}", began.elapsed());
    }

    fn rounds(&self) -> impl Iterator<Item = usize> {
        (0..).take_while(|_| !self.stop.load(Relaxed))
    }

    fn use_namespace(&self, host: &Host, only_looks: bool, began: Instant) -> Vec<Operation<Directories>> {
        host.enter();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = Client::new(host.home.connect());
        let one = |_| {
            let operation = runtime.block_on(async {
                tokio::time::sleep(Duration::from_millis(10)).await;
                history::record(&client, only_looks, began).await
            });
            self.operations.fetch_add(usize::from(!only_looks), Relaxed);
            operation
        };
        self.rounds().map(one).collect()
    }

    /// Returns the files that were acknowledged.
    fn store_files(&self, desk: &Host) -> Vec<usize> {
        let stored = |&number: &usize| {
            desk.home.write("next", contents(number));
            succeeds(desk, &format!("sengi fs -D dfs.blocksize=128k put next file-{number}"), &self.files)
        };
        self.rounds().filter(stored).collect()
    }

    /// Returns how many jobs it ran, every one of which must succeed.
    fn run_jobs(&self, desk: &Host) -> usize {
        let run = |number| succeeds(desk, &format!("sengi run wordcount words out-{number} --reducers 2"), &self.jobs);
        self.rounds().inspect(|&number| assert!(run(number), "job {number} failed")).count()
    }
}

/// Stops the load on a panic too, since its threads must be joined.
struct StopOnDrop<'a>(&'a Load);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.stop.store(true, Relaxed);
    }
}

fn succeeds(host: &Host, script: &str, count: &AtomicUsize) -> bool {
    let output = host.shell(script).output().unwrap();
    if output.status.success() {
        count.fetch_add(1, Relaxed);
    } else {
        println!("{script}: {}", String::from_utf8_lossy(&output.stderr));
    }
    output.status.success()
}

fn contents(number: usize) -> Vec<u8> {
    let mut bytes = vec![0; FILE_BYTES];
    fastrand::Rng::with_seed(number as u64).fill(&mut bytes);
    bytes
}

fn inflict_faults(lan: &Lan, load: &Load) {
    let isolate = |host: &Host| {
        host.drop_arriving("");
        lan.mute(host);
    };
    let cut_leader_from_followers = |leader: &Host| {
        let from_leader = format!("ip saddr {}", lan.address_of(leader));
        lan.hosts.iter().filter(|host| host.name.starts_with("nn")).for_each(|host| host.drop_arriving(&from_leader));
    };
    type Fault<'a> = &'a dyn Fn(&Host);
    let faults: [(&str, Fault); 7] = [
        ("the leader is cut off", &isolate),
        ("the leader hears nothing", &|leader| leader.drop_arriving("")),
        ("nobody hears the leader", &|leader| lan.mute(leader)),
        ("only clients hear the leader", &cut_leader_from_followers),
        ("a datanode is cut off", &|_| isolate(lan.host("dn1"))),
        ("every link loses 5%", &|_| lan.hosts.iter().for_each(|host| host.lose(5))),
        ("the leader is killed", &|leader| guide::node_on(leader).kill()),
    ];
    for (situation, inflict) in faults {
        let leader = guide::leader(lan);
        inflict(leader);
        load.makes_progress(situation);
        lan.heal();
        leader.run("sengi cluster up");
        load.makes_progress("healed");
    }
}

#[test]
fn nothing_acknowledged_is_lost_jobs_are_exact_and_the_namespace_is_linearizable() {
    let lan = Lan::new(&HOSTS, 1500);
    guide::follow(&lan, "Set up a cluster", &[]);
    let desk = lan.host("desk");
    desk.home.write("words", (0..WORDS * REPEATS).map(|n| format!("w{:04}\n", n % WORDS)).collect::<String>());
    desk.run("sengi fs -D dfs.blocksize=128k put words");

    let (load, began) = (&Load::default(), Instant::now());
    let (history, files, jobs) = std::thread::scope(|scope| {
        let stop = StopOnDrop(load);
        // A client on a namenode's host can still reach it when it is cut off, and would see any stale answer.
        let clients = [("desk", false), ("desk", false), ("desk", false), ("nn1", true), ("nn2", true), ("nn3", true)];
        let clients = clients.map(|(name, only_looks)| (lan.host(name), only_looks));
        let clients =
            clients.map(|(host, only_looks)| scope.spawn(move || load.use_namespace(host, only_looks, began)));
        let (files, jobs) = (scope.spawn(|| load.store_files(desk)), scope.spawn(|| load.run_jobs(desk)));
        inflict_faults(&lan, load);
        drop(stop);
        let history: Vec<_> = clients.into_iter().flat_map(|client| client.join().unwrap()).collect();
        (history, files.join().unwrap(), jobs.join().unwrap())
    });
    println!("checking {} operations, {} files and {jobs} jobs", history.len(), files.len());

    assert!(history::is_linearizable(&history));
    for number in files {
        let read = desk.shell(&format!("sengi fs cat file-{number}")).output().unwrap();
        assert!(read.stdout == contents(number), "file-{number}: {}", String::from_utf8_lossy(&read.stderr));
    }
    let counts: String = (0..WORDS).map(|word| format!("w{word:04}\t{REPEATS}\n")).collect();
    for number in 0..jobs {
        assert!(desk.run(&format!("sengi fs cat 'out-{number}/part-*' | sort")) == counts, "job {number}");
    }
    wait_until("every block to have its replicas", || desk.shell("sengi fsck").output().unwrap().status.success());
}
