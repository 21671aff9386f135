//! Commands that set a file's mode, owner, times or replication.

use std::time::Duration;

use client::Tree;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use wire::Timestamp;
use wire::namenode::{Attributes, FileStatus, Liveness, Service};

use super::failure::{Failure, Outcome, failed, usage};
use super::mode::ModeChange;
use super::operands::{Item, Side};
use super::overlap::Reach;
use super::transfer::{Source, Writing};
use super::{Options, Shell, local_file};

pub async fn set_attributes(tree: &Tree, path: &wire::FilePath, attributes: Attributes) -> Outcome {
    match tree {
        Tree::Cluster(client) => Ok(client.set_attributes(path, attributes).await?),
        Tree::Local => Ok(local_file::set_attributes(path, attributes)?),
    }
}

/// Changes the operands after the first, and with `-R` all that is beneath them.
async fn change_each(shell: &Shell, options: &Options, change: impl Fn(&FileStatus) -> Attributes) -> Outcome {
    let set = async |item: Item| {
        set_attributes(&item.origin.tree, &item.entry.path, change(&item.entry.status)).await.map(|()| None)
    };
    let reach = if options.has("-R") { Reach::Subtrees } else { Reach::Matches };
    shell.overlap_each(options.first_and_rest().1, reach, shell.changes(set)).await
}

pub async fn chmod(shell: &Shell, options: &Options) -> Outcome {
    let text = options.first_and_rest().0;
    let change: ModeChange =
        text.parse().map_err(|()| usage!("{text:?} is not a mode; give one like 640 or u+x,go-w"))?;
    let mode = |status: &FileStatus| Some(change.apply(status.mode, status.is_directory));
    change_each(shell, options, |status| Attributes { mode: mode(status), ..Attributes::default() }).await
}

pub async fn chown(shell: &Shell, options: &Options) -> Outcome {
    let text = options.first_and_rest().0;
    let (owner, group) = text.split_once(':').unwrap_or((text, ""));
    change_ownership(shell, options, owner, group).await
}

pub async fn chgrp(shell: &Shell, options: &Options) -> Outcome {
    change_ownership(shell, options, "", options.first_and_rest().0).await
}

async fn change_ownership(shell: &Shell, options: &Options, owner: &str, group: &str) -> Outcome {
    if owner.is_empty() && group.is_empty() {
        return Err(usage!("name an owner or a group"));
    }
    let [owner, group] = [owner, group].map(|name| Some(name.to_owned()).filter(|name| !name.is_empty()));
    change_each(shell, options, |_| Attributes { owner: owner.clone(), group: group.clone(), ..Attributes::default() })
        .await
}

pub async fn setrep(shell: &Shell, options: &Options) -> Outcome {
    let (count, paths) = options.first_and_rest();
    let count = client::parse_replication(count).map_err(|error| usage!("{error}"))?;
    let set = async |file: Item| {
        if file.is_directory() {
            return Ok(None);
        }
        let attributes = Attributes { replication: Some(count), ..Attributes::default() };
        file.client()?.set_attributes(&file.entry.path, attributes).await?;
        Ok(Some(format!("Replication {count} set: {}", file.show())))
    };
    shell.overlap_each(paths, Reach::Subtrees, shell.changes(set)).await?;
    if options.has("-w") && !shell.has_failed() {
        let wait = async |file: Item| if file.is_directory() { Ok(()) } else { await_replicas(shell, &file).await };
        shell.each(paths, async |root| shell.each_beneath(root, wait).await).await?;
    }
    Ok(())
}

/// Waits only as long as the replicas can still come.
async fn await_replicas(shell: &Shell, file: &Item) -> Outcome {
    let client = file.client()?;
    loop {
        let located = client.locate(&file.entry.path, 0, u64::MAX).await?;
        let wanted = usize::from(located.status.replication);
        match located.blocks.iter().map(|block| block.nodes.len()).filter(|&replicas| replicas != wanted).min() {
            None => break,
            Some(0) => return Err(failed!("`{}' has a block with no replica; run `sengi fsck`", file.show())),
            Some(_) => {}
        }
        let nodes = client.cluster().await?.datanodes;
        let usable =
            nodes.iter().filter(|node| node.liveness != Liveness::Dead && node.service == Service::Active).count();
        if usable < wanted {
            return Err(Failure::Fatal(format!(
                "{wanted} replicas need {wanted} datanodes, found {usable}; start more"
            )));
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    shell.output.announce(format_args!("Waiting for {} ... done", file.show()));
    Ok(())
}

pub async fn touchz(shell: &Shell, options: &Options) -> Outcome {
    let now = Some(Timestamp::now());
    let require_empty = |item: &Item| match item.entry.status.length {
        0 => item.require_file(),
        _ => Err(failed!("`{}': Not a zero-length file; use touch to set its time", item.show())),
    };
    touch_each(shell, options, Attributes { modified: now, accessed: now, ..Attributes::default() }, require_empty)
        .await
}

pub async fn touch(shell: &Shell, options: &Options) -> Outcome {
    let time = options.value("-t").map_or(Ok(Timestamp::now()), parse_time)?;
    let chosen = |own, other| (options.has(own) || !options.has(other)).then_some(time);
    let times = Attributes { modified: chosen("-m", "-a"), accessed: chosen("-a", "-m"), ..Attributes::default() };
    touch_each(shell, options, times, |_| Ok(())).await
}

fn parse_time(text: &str) -> Outcome<Timestamp> {
    let time = DateTime::strptime("%Y%m%d:%H%M%S", text).and_then(|time| TimeZone::system().to_timestamp(time));
    let time = time.ok().and_then(|time| time.as_millisecond().try_into().ok());
    time.map(Timestamp).ok_or_else(|| usage!("{text:?} is not a time since 1970; write yyyyMMdd:HHmmss"))
}

async fn touch_each(shell: &Shell, options: &Options, times: Attributes, check: impl Fn(&Item) -> Outcome) -> Outcome {
    let update = async |item: Item| {
        check(&item)?;
        set_attributes(&item.origin.tree, &item.entry.path, times.clone()).await
    };
    let touch_one = async |typed: &str| {
        if shell.each_match(typed, Side::Default, &update).await? || options.has("-c") {
            return Ok(());
        }
        let target = shell.literal(typed, Side::Default).await?;
        target.require_parent().await?;
        Source::empty()?.copy_to(&target.origin.tree, &target.path, Writing::default(), &shell.bar).await?;
        if options.has("-t") { set_attributes(&target.origin.tree, &target.path, times.clone()).await } else { Ok(()) }
    };
    for typed in &options.operands {
        shell.tolerate(touch_one(typed).await)?;
    }
    Ok(())
}
