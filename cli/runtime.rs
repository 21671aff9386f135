//! Runs a command's future on a tokio runtime of the size that it needs.
//!
//! Network work costs about half as much on one thread as when it moves between two, so fewer threads are often faster.

use std::num::NonZeroUsize;

use anyhow::Result;
use tokio::runtime::Builder;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// On this thread alone.
pub fn single<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    run(Builder::new_current_thread(), future)
}

/// With a thread for each core, for a future that blocks its own.
pub fn multi<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    run(Builder::new_multi_thread(), future)
}

/// For one of this many `processes` that move data. They share half the cores, and leave the rest to disks and tasks.
pub fn shared_by<T>(processes: usize, future: impl Future<Output = Result<T>>) -> Result<T> {
    wire::process::keep_freed_memory();
    let threads = cores() / 2 / processes.max(1);
    if threads <= 1 {
        return single(future);
    }
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(threads);
    run(builder, future)
}

fn run<T>(mut builder: Builder, future: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = builder.enable_all().build()?;
    let outcome = runtime.block_on(async {
        let outcome = future.await;
        // Lets the dropped connections say goodbye, so that nodes need not wait for them to time out.
        for _ in 0..3 {
            tokio::task::yield_now().await;
        }
        outcome
    });
    // A thread may be blocked for good on stdin.
    runtime.shutdown_background();
    outcome
}
