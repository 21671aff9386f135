//! `du`, `count` and `df`: how much there is.

use client::{Entry, Tree};
use futures_util::{StreamExt, TryStreamExt, future};
use serde_json::json;
use wire::namenode::{Liveness, Summary};

use super::failure::Outcome;
use super::format::{self, Table};
use super::list::ROWS_ALIGNED;
use super::operands::Item;
use super::{Options, Shell};

pub async fn summarize(tree: &Tree, root: &Entry) -> wire::Result<Summary> {
    if let Tree::Cluster(client) = tree
        && root.status.is_directory
    {
        return client.summary(&root.path).await;
    }
    let add = |mut sum: Summary, Entry { status, .. }| {
        sum.directories += u64::from(status.is_directory);
        sum.files += u64::from(!status.is_directory);
        sum.length += status.length;
        sum.replicated_length += status.length * u64::from(status.replication);
        future::ok(sum)
    };
    tree.walk(root.clone()).try_fold(Summary::default(), add).await
}

fn as_json(item: &Item, summary: Summary) -> serde_json::Value {
    let mut value = json!(summary);
    value["path"] = json!(item.entry.path);
    value
}

pub async fn du(shell: &Shell, options: &Options) -> Outcome {
    disk_usage(shell, options, options.has("-s")).await
}

pub async fn dus(shell: &Shell, options: &Options) -> Outcome {
    disk_usage(shell, options, true).await
}

async fn disk_usage(shell: &Shell, options: &Options, totals_only: bool) -> Outcome {
    let mut table = Table::new(false);
    if options.has("-v") && !shell.output.is_json() {
        table.push(["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"].map(String::from));
    }
    let size = |bytes| format::size(bytes, options.has("-h"));
    let mut add_row = async |item: Item| {
        let summary = summarize(&item.origin.tree, &item.entry).await?;
        if shell.output.is_json() {
            shell.output.element(&as_json(&item, summary))?;
        } else if table.push([size(summary.length), size(summary.replicated_length), item.show()]) == ROWS_ALIGNED {
            shell.output.write(table.take().as_bytes())?;
        }
        Ok(())
    };
    let add_rows = async |item: Item| {
        if totals_only || !item.is_directory() {
            return add_row(item).await;
        }
        let mut entries = item.origin.tree.list(&item.entry.path);
        while let Some(entry) = entries.next().await {
            shell.tolerate(async { add_row(item.with(entry?)).await }.await)?;
        }
        Ok(())
    };
    shell.each(&options.operands, add_rows).await?;
    shell.output.write(table.take().as_bytes())
}

pub async fn count(shell: &Shell, options: &Options) -> Outcome {
    let print = |[quota, rest, space, space_rest]: [&str; 4], [directories, files, bytes]: [String; 3], path: &str| {
        let quotas = format!("{quota:>12} {rest:>15} {space:>15} {space_rest:>15} ");
        let counts = format!("{directories:>12} {files:>12} {bytes:>18} ");
        let quotas = if options.has("-q") || options.has("-u") { quotas.as_str() } else { "" };
        let counts = if options.has("-u") { "" } else { counts.as_str() };
        shell.output.line(format_args!("{quotas}{counts}{path}"))
    };
    if options.has("-v") && !shell.output.is_json() {
        let counts = ["DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE"].map(String::from);
        print(["QUOTA", "REM_QUOTA", "SPACE_QUOTA", "REM_SPACE_QUOTA"], counts, "PATHNAME")?;
    }
    let count_item = async |item: Item| {
        let summary = summarize(&item.origin.tree, &item.entry).await?;
        if shell.output.is_json() {
            return shell.output.element(&as_json(&item, summary));
        }
        let counts = [summary.directories, summary.files, summary.length];
        print(["none", "inf", "none", "inf"], counts.map(|count| format::size(count, options.has("-h"))), &item.show())
    };
    shell.each(&options.operands, count_item).await
}

pub async fn df(shell: &Shell, options: &Options) -> Outcome {
    let print = async |item: Item| {
        let nodes = item.client()?.cluster().await?.datanodes;
        let usages = nodes.iter().filter(|node| node.liveness != Liveness::Dead).map(|node| node.usage);
        let [size, used, available] = usages.fold([0; 3], |[size, used, free], usage| {
            [size + usage.capacity, used + usage.used, free + usage.available]
        });
        if shell.output.is_json() {
            return shell.output.element(&json!({ "size": size, "used": used, "available": available }));
        }
        let percent = format!("{:.0}%", 100.0 * used as f64 / size.max(1) as f64);
        let [size, used, available] = [size, used, available].map(|bytes| format::size(bytes, options.has("-h")));
        let mut table = Table::new(true);
        table.push(["Filesystem", "Size", "Used", "Available", "Use%"].map(String::from));
        table.push(["hdfs:///".into(), size, used, available, percent]);
        shell.output.write(table.take().as_bytes())
    };
    shell.each(&[options.operands.first().map_or("/".into(), String::clone)], print).await
}
