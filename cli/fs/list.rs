//! `ls`. In name order it holds one page of a directory at a time; in any other, a packed copy of the directory.

use client::{Entries, Entry, Tree};
use futures_util::{StreamExt, stream};
use jiff::tz::TimeZone;
use serde_json::json;
use wire::FilePath;
use wire::namenode::FileStatus;

use super::failure::Outcome;
use super::operands::Item;
use super::{Options, Shell, format, printable};

/// Columns line up within this many rows, and only widen after them.
pub const ROWS_ALIGNED: usize = 1000;

pub async fn ls(shell: &Shell, options: &Options) -> Outcome {
    list(shell, options, options.has("-R")).await
}

pub async fn lsr(shell: &Shell, options: &Options) -> Outcome {
    list(shell, options, true).await
}

async fn list(shell: &Shell, options: &Options, recursive: bool) -> Outcome {
    let order = Order::from(options);
    let mut printer = Printer::new(shell, options);
    let counted = !recursive && !options.has("-C") && !shell.output.is_json();
    let list_item = async |item: Item| {
        if !item.is_directory() || options.has("-d") {
            return printer.print(&item, std::slice::from_ref(&item.entry));
        }
        let tree = item.origin.tree.clone();
        let entries = match recursive {
            true => Tree::walk_with(item.entry.clone(), move |path| order.list(&tree, path)).skip(1).boxed(),
            false => order.list(&tree, &item.entry.path),
        };
        let mut pages = entries.chunks(ROWS_ALIGNED).enumerate();
        while let Some((number, page)) = pages.next().await {
            let is_whole = page.len() < ROWS_ALIGNED;
            let page = page.into_iter().filter_map(|entry| shell.tolerate(entry).transpose());
            let page = page.collect::<Outcome<Vec<_>>>()?;
            if counted && number == 0 && !page.is_empty() {
                let count = if is_whole { page.len() as u64 } else { count_entries(&item).await };
                shell.output.line(format_args!("Found {count} items"))?;
            }
            printer.print(&item, &page)?;
        }
        Ok(())
    };
    shell.each(&options.operands, list_item).await
}

async fn count_entries(directory: &Item) -> u64 {
    match directory.origin.tree {
        Tree::Cluster(_) => directory.entry.status.children,
        Tree::Local => Tree::Local.list(&directory.entry.path).count().await as u64,
    }
}

#[derive(Clone, Copy)]
struct Order {
    /// Largest first, or `None` for the order of names.
    key: Option<fn(&FileStatus) -> u64>,
    reverse: bool,
}

impl Order {
    fn from(options: &Options) -> Self {
        let key: Option<fn(&FileStatus) -> u64> = match (options.has("-t"), options.has("-u")) {
            (true, true) => Some(|status| status.accessed.0),
            (true, false) => Some(|status| status.modified.0),
            _ if options.has("-S") => Some(|status| status.length),
            _ => None,
        };
        Self { key, reverse: options.has("-r") }
    }

    fn list(self, tree: &Tree, directory: &FilePath) -> Entries {
        match self {
            Self { key: None, reverse: false } => tree.list(directory),
            _ => stream::once(self.sort(tree.list(directory), directory.clone())).flatten().boxed(),
        }
    }

    /// Encoded, an entry takes a fifth of the memory that it does as a value.
    async fn sort(self, mut entries: Entries, directory: FilePath) -> Entries {
        let (mut packed, mut index, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        while let Some(entry) = entries.next().await {
            match entry {
                Ok(Entry { status, .. }) => {
                    index.push((self.key.map_or(0, |key| !key(&status)), packed.len()));
                    packed = postcard::to_extend(&status, packed).expect("a status can be encoded");
                }
                Err(error) => errors.push(Err(error)),
            }
        }
        index.sort_unstable();
        if self.reverse {
            index.reverse();
        }
        let sorted = index.into_iter().map(move |(_, offset)| {
            let status: FileStatus = postcard::from_bytes(&packed[offset..]).expect("it was encoded above");
            Ok(Entry { path: directory.join(&status.name)?, status })
        });
        stream::iter(errors.into_iter().chain(sorted)).boxed()
    }
}

struct Printer<'a> {
    shell: &'a Shell,
    options: &'a Options,
    zone: TimeZone,
    /// Of the owner, group and size.
    widths: [usize; 3],
}

impl<'a> Printer<'a> {
    fn new(shell: &'a Shell, options: &'a Options) -> Self {
        Self { shell, options, zone: TimeZone::system(), widths: [0, 0, 10] }
    }

    fn print(&mut self, item: &Item, entries: &[Entry]) -> Outcome {
        for Entry { status, .. } in entries {
            let widths = [status.owner.len(), status.group.len(), self.size(status).len()];
            self.widths = std::array::from_fn(|column| self.widths[column].max(widths[column]));
        }
        entries.iter().try_for_each(|entry| {
            if self.shell.output.is_json() {
                return self.shell.output.element(&as_json(entry));
            }
            let path = item.origin.show(&entry.path);
            let path = if self.options.has("-q") { printable(&path) } else { path.as_str().into() };
            if self.options.has("-C") {
                self.shell.output.line(format_args!("{path}"))
            } else {
                self.row(&entry.status, &path)
            }
        })
    }

    fn size(&self, status: &FileStatus) -> String {
        format::size(status.length, self.options.has("-h"))
    }

    fn row(&self, status: &FileStatus, path: &str) -> Outcome {
        let (kind, replication) =
            if status.is_directory { ('d', "-".into()) } else { ('-', status.replication.to_string()) };
        let time = if self.options.has("-u") { status.accessed } else { status.modified };
        let [owner_width, group_width, size_width] = self.widths;
        self.shell.output.line(format_args!(
            "{kind}{} {replication:>3} {:owner_width$} {:group_width$} {:>size_width$} {} {path}",
            format::permissions(status.mode),
            printable(&status.owner),
            printable(&status.group),
            self.size(status),
            format::time(time, &self.zone, "%Y-%m-%d %H:%M"),
        ))
    }
}

pub fn as_json(Entry { path, status }: &Entry) -> serde_json::Value {
    json!({
        "path": path,
        "type": if status.is_directory { "directory" } else { "file" },
        "length": status.length,
        "replication": status.replication,
        "block_size": status.block_size,
        "owner": status.owner,
        "group": status.group,
        "mode": format!("{:03o}", status.mode),
        "modified": status.modified,
        "accessed": status.accessed,
    })
}
