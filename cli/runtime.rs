//! Runs a command's future on a tokio runtime of the size that it needs.

use anyhow::Result;
use tokio::runtime::Builder;

/// On this thread alone, which starts sooner and costs less for each call.
pub fn single<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    run(Builder::new_current_thread(), future)
}

/// With a thread for each core, for commands that move data.
pub fn multi<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    run(Builder::new_multi_thread(), future)
}

/// With this many threads. Work that fits one thread costs about half as much there as when it moves between two.
pub fn on_threads<T>(threads: usize, future: impl Future<Output = Result<T>>) -> Result<T> {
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
