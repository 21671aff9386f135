//! A caller that reads and changes the namespace a hundred times a second.
//!
//! It has a thread of its own, so that it waits for the namenode and not for the simulated datanodes.

use std::sync::mpsc::{self, TryRecvError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use client::Client;
use namenode::synthetic;
use wire::{Address, Credentials, Endpoint, Namenodes};

const PAUSE: Duration = Duration::from_millis(10);

pub struct Probe {
    stop: mpsc::Sender<()>,
    thread: JoinHandle<Result<Duration>>,
}

impl Probe {
    pub fn start(credentials: Credentials, namenode: Address, files: u64) -> Result<Self> {
        let (runtime, (stop, stopped)) =
            (tokio::runtime::Builder::new_current_thread().enable_all().build()?, mpsc::channel());
        let probe = async move {
            let client = Client::new(Namenodes::new(Endpoint::client(&credentials)?, [namenode]));
            // A new connection takes its turn behind those of the datanodes, which counts towards the restart.
            client.user().await?;
            let mut longest = Duration::ZERO;
            while stopped.try_recv() == Err(TryRecvError::Empty) {
                let began = Instant::now();
                if fastrand::bool() {
                    client.status(&synthetic::path(fastrand::u64(..files)).parse()?).await?;
                } else {
                    client.mkdirs(&format!("/probe/{}", fastrand::u64(..)).parse()?).await?;
                }
                longest = longest.max(began.elapsed());
                tokio::time::sleep(PAUSE).await;
            }
            Ok(longest)
        };
        Ok(Self { stop, thread: std::thread::spawn(move || runtime.block_on(probe)) })
    }

    pub fn longest_wait(self) -> Result<Duration> {
        drop(self.stop);
        self.thread.join().expect("the probe does not panic")
    }
}
