//! Appends its arguments to a file in the cluster, one durable line each, and prints the end of the file.

use client::{Client, CreateOptions};
use tokio::io::AsyncReadExt;
use wire::Error;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let client = Client::connect()?;
    let path = "/journal.txt".parse()?;

    let mut writer = match client.append(&path).await {
        Err(Error::NotFound(_)) => client.create(&path, &CreateOptions::default()).await?,
        writer => writer?,
    };
    for line in std::env::args().skip(1) {
        writer.put(format!("{line}\n").as_bytes()).await?;
        writer.sync().await?;
    }
    writer.close().await?;

    let (mut reader, mut tail) = (client.open(&path).await?, Vec::new());
    reader.seek_to(reader.length().saturating_sub(1024));
    reader.read_to_end(&mut tail).await?;
    print!("{}", String::from_utf8_lossy(&tail));
    Ok(())
}
