//! Jobs' files in the cluster, under `/.sengi`.
//!
//! `jobs/JOB` belongs to the submitter. Each attempt writes in a directory of its own there, the winners' files move to
//! `jobs/JOB/output`, and one rename makes that the job's output. `shelves/USER` holds a user's large shipped files.

use std::time::Duration;

use client::{Client, CreateOptions, Entry};
use futures_util::{FutureExt, TryStreamExt};
use wire::namenode::{Attributes, MakeDirectory, Rename, RevokeTokens};
use wire::{Error, FilePath, Result, Timestamp, Token};

use super::store::StoredJob;
use crate::cluster::{AttemptId, JobId};

/// A token ends with its job. This only bounds one whose scheduler never returned.
const TOKEN_LIFETIME: Duration = Duration::from_hours(30 * 24);
const SHELF_LIFE: Duration = Duration::from_hours(24);
const RENAMES_AT_ONCE: usize = 32;

fn system_path(relative: &str) -> FilePath {
    FilePath::system().join(relative).expect("ids make short names")
}

pub fn attempt_directory(id: AttemptId) -> FilePath {
    system_path(&format!("jobs/{}/{id}", id.job))
}

fn job_directory(job: JobId) -> FilePath {
    system_path(&format!("jobs/{job}"))
}

fn staging_directory(job: JobId) -> FilePath {
    system_path(&format!("jobs/{job}/output"))
}

/// Ends whatever earlier schedulers began, so that none of their attempts can write any more.
pub async fn reset(admin: &Client) -> Result<()> {
    for path in [FilePath::system(), system_path("jobs"), system_path("shelves")] {
        admin.change(MakeDirectory { path, parents: true, mode: 0o711 }).await?;
    }
    let mut jobs = admin.list(&system_path("jobs"));
    while let Some(Entry { path, status }) = jobs.try_next().await? {
        admin.revoke_tokens(RevokeTokens::Label(status.name)).await?;
        admin.delete(&path, true).await?;
    }
    Ok(())
}

async fn make_private(admin: &Client, path: &FilePath, user: &str, group: Option<String>) -> Result<()> {
    admin.change(MakeDirectory { path: path.clone(), parents: true, mode: 0o700 }).await?;
    admin.set_attributes(path, Attributes { owner: Some(user.to_owned()), group, ..Attributes::default() }).await
}

/// The group that a file made at `path` would have. Tasks' files take it from the job's directory.
async fn inherited_group(admin: &Client, mut path: FilePath) -> Result<Option<String>> {
    while let Some(parent) = path.parent() {
        match admin.try_status(&parent).await? {
            Some(status) => return Ok(Some(status.group)),
            None => path = parent,
        }
    }
    Ok(None)
}

/// Makes the job's directory, and a token that acts as its submitter.
pub async fn open(admin: &Client, job: &StoredJob) -> Result<Token> {
    let (user, label) = (job.user(), job.id().to_string());
    if job.is_disowned(admin) {
        return Err(Error::Unauthenticated(format!("{} has been revoked since submitting the job", user.name)));
    }
    let directory = async {
        let group = inherited_group(admin, job.status.output.parse()?).await?;
        make_private(admin, &job_directory(job.id()), &user.name, group).await
    };
    let token = admin.issue_token(user.clone(), TOKEN_LIFETIME, &label);
    Ok(tokio::try_join!(directory, token)?.1)
}

pub async fn revoke(admin: &Client, job: JobId) -> Result<()> {
    admin.revoke_tokens(RevokeTokens::Label(job.to_string())).await.map(drop)
}

pub async fn remove(admin: &Client, job: JobId) -> Result<()> {
    match admin.delete(&job_directory(job), true).await {
        Err(Error::NotFound(_)) => Ok(()),
        result => result,
    }
}

/// Makes the directory that will become the job's output.
pub async fn begin_staging(owner: &Client, job: JobId, mark_success: bool) -> Result<()> {
    let staging = staging_directory(job);
    if !mark_success {
        return owner.mkdir(&staging).await;
    }
    owner.create(&staging.join("_SUCCESS")?, &CreateOptions::default()).await?.close().await
}

/// Gathers the files of the winners, which are in order, as the submitter.
pub async fn stage(owner: &Client, job: JobId, winners: &[AttemptId]) -> Result<()> {
    let won = |entry: &Entry| {
        std::future::ready(entry.status.name.parse().is_ok_and(|id| winners.binary_search(&id).is_ok()))
    };
    let gather = |entry: Entry| move_contents(owner, entry.path, staging_directory(job));
    owner.list(&job_directory(job)).try_filter(won).try_for_each_concurrent(RENAMES_AT_ONCE, gather).boxed().await
}

/// Directories of the same name are merged, and files of the same name are an error.
async fn move_contents(owner: &Client, from: FilePath, to: FilePath) -> Result<()> {
    let mut directories = vec![(from, to)];
    while let Some((from, to)) = directories.pop() {
        let mut entries = owner.list(&from);
        while let Some(Entry { path, status }) = entries.try_next().await? {
            let target = to.join(&status.name)?;
            match owner.rename(&path, &target).await {
                Err(Error::AlreadyExists(_)) if status.is_directory => directories.push((path, target)),
                Err(Error::AlreadyExists(_)) => {
                    return Err(Error::Invalid(format!(
                        "two tasks wrote a file named {}; give each its own name",
                        status.name
                    )));
                }
                result => result?,
            }
        }
    }
    Ok(())
}

/// Makes the staged files the job's output and stores its outcome, both or neither.
pub async fn publish(admin: &Client, owner: &Client, job: &StoredJob) -> Result<()> {
    let (from, to) = (staging_directory(job.id()), job.status.output.parse::<FilePath>()?);
    let parent = to.parent().unwrap_or_else(FilePath::root);
    let rename = Rename { from, to, overwrite: false, record: Some(job.record()), on_behalf_of: Some(job.user()) };
    match admin.change(rename.clone()).await {
        Err(Error::NotFound(_)) => owner.mkdirs(&parent).await?,
        result => return result,
    }
    admin.change(rename).await
}

pub async fn open_shelf(admin: &Client, user: &str) -> Result<FilePath> {
    let shelf = system_path("shelves").join(user)?;
    if admin.try_status(&shelf).await?.is_none_or(|status| status.owner != user) {
        make_private(admin, &shelf, user, None).await?;
    }
    Ok(shelf)
}

/// Removes the shipped files that nothing has used for a while. Submitters touch those that they use again.
pub async fn sweep_shelves(admin: &Client, oldest_job: Option<Timestamp>) -> Result<()> {
    let horizon = oldest_job.unwrap_or_else(Timestamp::now);
    let files: Vec<Entry> = admin.walk(&system_path("shelves")).try_collect().await?;
    for Entry { path, status } in files {
        if !status.is_directory && horizon.since(status.modified) > SHELF_LIFE {
            admin.delete(&path, false).await?;
        }
    }
    Ok(())
}
