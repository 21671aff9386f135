//! Moves the bytes of one file between any two trees. The copy appears whole or not at all.

use std::fs::File;
use std::io::SeekFrom;
use std::ops::Range;

use client::{Client, CreateOptions, Tree};
use indicatif::ProgressBar;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt, BufReader};
use wire::namenode::DEFAULT_FILE_MODE;
use wire::{FilePath, Result};

use super::local_file::{self, NewFile};

pub type Reader = Box<dyn AsyncBufRead + Send + Unpin>;

pub enum Source<'a> {
    Local(File),
    Cluster(&'a Client, &'a FilePath),
}

#[derive(Clone, Copy, Default)]
pub struct Writing {
    pub overwrite: bool,
    /// In place of the tree's usual mode.
    pub mode: Option<u16>,
}

impl<'a> Source<'a> {
    pub async fn open(tree: &'a Tree, path: &'a FilePath) -> Result<Self> {
        Ok(match tree {
            Tree::Cluster(client) => Self::Cluster(client, path),
            Tree::Local => Self::Local(local_file::open(path).await?),
        })
    }

    pub fn empty() -> Result<Self> {
        Ok(Self::Local(File::open("/dev/null")?))
    }

    /// Reads `range`, or else everything.
    pub async fn reader(self, range: Option<Range<u64>>) -> Result<Reader> {
        match self {
            Self::Cluster(client, path) => {
                let mut reader = client.open(path).await?;
                reader.set_range(range.unwrap_or(0..reader.length()));
                Ok(Box::new(reader))
            }
            Self::Local(file) => {
                let (mut file, range) = (tokio::fs::File::from_std(file), range.unwrap_or(0..u64::MAX));
                if range.start > 0 {
                    file.seek(SeekFrom::Start(range.start)).await?;
                }
                Ok(Box::new(BufReader::with_capacity(256 << 10, file.take(range.end - range.start))))
            }
        }
    }

    pub async fn copy_to(self, tree: &Tree, path: &FilePath, mut writing: Writing, bar: &ProgressBar) -> Result<()> {
        if writing.overwrite && writing.mode.is_none() {
            // Replacing a private file must not publish it.
            writing.mode = tree.try_entry(path).await?.map(|replaced| replaced.status.mode);
        }
        match tree {
            Tree::Cluster(client) => self.copy_to_cluster(client, path, writing, bar).await,
            Tree::Local => self.copy_to_disk(path, writing, bar).await,
        }
    }

    async fn copy_to_cluster(
        self,
        client: &Client,
        path: &FilePath,
        writing: Writing,
        bar: &ProgressBar,
    ) -> Result<()> {
        let mode = writing.mode.unwrap_or(DEFAULT_FILE_MODE);
        let options = CreateOptions {
            overwrite: writing.overwrite,
            hidden: true,
            parents: false,
            mode,
            ..CreateOptions::default()
        };
        if let Self::Local(file) = self {
            return client.upload(file, path, &options, advance(bar)).await;
        }
        let reader = self.reader(None).await?;
        let mut writer = client.create(path, &options).await?;
        let written = pump(reader, &mut writer, bar).await;
        writer.finish(written).await
    }

    async fn copy_to_disk(self, path: &FilePath, writing: Writing, bar: &ProgressBar) -> Result<()> {
        let (new, file) = NewFile::create(path, writing.overwrite, writing.mode.unwrap_or(0o666)).await?;
        match self {
            Self::Cluster(client, source) if new.is_seekable() => client.download(source, &file, advance(bar)).await?,
            _ => {
                let mut file = tokio::fs::File::from_std(file);
                pump(self.reader(None).await?, &mut file, bar).await?;
                file.flush().await?;
            }
        }
        new.finish()
    }
}

fn advance(bar: &ProgressBar) -> impl Fn(u64) {
    |bytes| bar.inc(bytes)
}

pub async fn pump(mut reader: Reader, writer: &mut (impl AsyncWrite + Unpin), bar: &ProgressBar) -> Result<()> {
    while let chunk @ [_, ..] = reader.fill_buf().await? {
        let length = chunk.len();
        writer.write_all(chunk).await?;
        reader.consume(length);
        bar.inc(length as u64);
    }
    Ok(())
}
