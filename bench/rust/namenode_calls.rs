//! Measures how many calls of each kind a namenode answers in a second, 16 at a time.
//!
//! Uses the cluster of `$SENGI_HOME`, and prints JSON. `bench/java/Session.java` does the same to HDFS.

use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use client::Client;
use futures_util::{StreamExt, TryStreamExt, stream};
use wire::FilePath;

const AT_A_TIME: usize = 16;

#[derive(Parser)]
struct Args {
    /// A new directory in the cluster to work in.
    root: String,
    /// Calls of each kind.
    count: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Args { root, count } = Args::parse();
    let (client, root) = (Client::connect()?, FilePath::root().join(&root)?);
    let [dirs, files, moved] = [root.join("dirs")?, root.join("files")?, root.join("moved")?];
    for directory in [&dirs, &files, &moved] {
        client.mkdirs(directory).await?;
    }
    let mkdir = rate(count, async |name| client.mkdirs(&dirs.join(name)?).await).await?;
    let create =
        rate(count, async |name| client.create(&files.join(name)?, &Default::default()).await?.close().await).await?;
    let stat = rate(count, async |name| client.status(&files.join(name)?).await).await?;
    let rename = rate(count, async |name| client.rename(&files.join(name)?, &moved.join(name)?).await).await?;
    let delete = rate(count, async |name| client.delete(&moved.join(name)?, false).await).await?;
    let left = client.summary(&root).await?;
    ensure!((left.directories, left.files) == (count + 4, 0), "the calls left {left:?}");
    let rates = serde_json::json!({"mkdir": mkdir, "create": create, "stat": stat, "rename": rename, "delete": delete});
    println!("{rates}");
    Ok(())
}

async fn rate<T>(count: u64, call: impl AsyncFn(&str) -> wire::Result<T>) -> Result<f64> {
    let start = Instant::now();
    let calls = stream::iter(0..count).map(async |number| call(&format!("part-{number}")).await);
    calls.buffer_unordered(AT_A_TIME).try_for_each(async |_| Ok(())).await?;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}
