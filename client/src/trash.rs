//! Keeps deleted files for a while, laid out as Hadoop does.
//!
//! A deleted path moves to `~/.Trash/Current/PATH`. From time to time `Current` is renamed after the time, and
//! such a checkpoint is deleted once it is old enough. So nothing goes sooner than promised, and nothing is
//! deleted from a trash but checkpoints.

use std::time::Duration;

use futures_util::TryStreamExt;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use wire::namenode::MakeDirectory;
use wire::{Error, FilePath, Result, Timestamp};

use crate::Client;
use crate::files::unless_missing;
use crate::users::homes;

const CURRENT: &str = "Current";
const CHECKPOINT_FORMAT: &str = "%y%m%d%H%M%S";
/// An hourly checkpoint, when files are kept for a day.
const CHECKPOINTS_KEPT: u32 = 24;
const MOVE_ATTEMPTS: usize = 8;

/// One user's trash.
pub struct Trash {
    client: Client,
    root: FilePath,
}

impl Client {
    pub async fn trash(&self) -> Result<Trash> {
        Trash::in_home(self, self.home().await?)
    }

    /// Ages every user's trash, for as long as it is polled. Run it as an admin, in one place.
    pub async fn expire_trash(&self) {
        let period = (self.trash_lifetime() / CHECKPOINTS_KEPT).max(Duration::from_secs(1));
        loop {
            if let Err(error) = self.age_every_trash(period).await {
                tracing::warn!(%error, "could not look for trash to expire");
            }
            tokio::time::sleep(period).await;
        }
    }

    async fn age_every_trash(&self, period: Duration) -> Result<()> {
        let mut homes = self.list(&homes()?);
        while let Some(home) = unless_missing(homes.try_next().await)?.flatten() {
            if let Err(error) = async { Trash::in_home(self, &home.path)?.age(period).await }.await {
                tracing::warn!(home = ?home.path, %error, "could not expire a trash");
            }
        }
        Ok(())
    }

    fn trash_lifetime(&self) -> Duration {
        Duration::from_millis(self.settings().trash_ms)
    }
}

impl Trash {
    fn in_home(client: &Client, home: &FilePath) -> Result<Self> {
        Ok(Self { client: client.clone(), root: home.join(FilePath::TRASH_NAME)? })
    }

    /// Deletes `path`, and says where it is kept. What is in the trash already goes for good.
    pub async fn discard(&self, path: &FilePath) -> Result<Option<FilePath>> {
        // The trash itself is not "in the trash": a `*` in a home matches it.
        if (path.starts_with(&self.root) && *path != self.root) || self.client.trash_lifetime().is_zero() {
            return self.client.delete(path, true).await.map(|()| None);
        }
        if self.root.starts_with(path) {
            return Err(Error::Invalid(format!("{path} holds the trash; to delete it for good, add -skipTrash")));
        }
        let too_long = |_| Error::Invalid(format!("{path} is too long for the trash; delete it with -skipTrash"));
        let mut kept = self.root.join(&format!("{CURRENT}{path}")).map_err(too_long)?;
        let mut attempts = 1..MOVE_ATTEMPTS;
        loop {
            match self.move_to(path, &kept).await {
                Ok(()) => return Ok(Some(kept)),
                Err(error) if attempts.next().is_none() => return Err(error),
                Err(Error::AlreadyExists(_) | Error::NotADirectory(_)) => kept = self.make_way(&kept).await?,
                // `Current` became a checkpoint between the two steps.
                Err(Error::NotFound(missing)) if missing.starts_with(&self.root) => {}
                Err(error) => return Err(error),
            }
        }
    }

    async fn move_to(&self, path: &FilePath, kept: &FilePath) -> Result<()> {
        let private = |path: FilePath| self.client.change(MakeDirectory { path, parents: true, mode: 0o700 });
        let parent = kept.join("..")?;
        if !self.client.try_status(&parent).await?.is_some_and(|status| status.is_directory) {
            private(self.root.clone()).await?;
            private(parent).await?;
        }
        self.client.rename(path, kept).await
    }

    /// `wanted`, with the time added to the name that an earlier deletion has taken.
    async fn make_way(&self, wanted: &FilePath) -> Result<FilePath> {
        let mut taken = wanted.clone();
        while self.client.try_status(&taken).await?.is_none() && taken != self.root {
            taken = taken.join("..")?;
        }
        let stamp = Timestamp::now().0.to_string();
        let name = taken.name();
        let stem = &name[..name.floor_char_boundary(FilePath::MAX_NAME_BYTES - stamp.len())];
        if taken == self.root {
            return Err(Error::Invalid(format!("{taken} is not a directory; move it away, or add -skipTrash")));
        }
        taken.join(&format!("../{stem}{stamp}{}", &wanted.as_str()[taken.as_str().len()..]))
    }

    /// Deletes the checkpoints that have been kept long enough, and makes one of `Current`.
    pub async fn expunge(&self) -> Result<()> {
        self.age(Duration::ZERO).await
    }

    /// Deletes everything in the trash for good.
    pub async fn empty(&self) -> Result<()> {
        unless_missing(self.client.delete(&self.root, true).await).map(drop)
    }

    /// Leaves `Current` alone until it is `period` old, so that what was just deleted is where it was said to be.
    async fn age(&self, period: Duration) -> Result<()> {
        let mut entries = self.client.list(&self.root);
        while let Some(entry) = unless_missing(entries.try_next().await)?.flatten() {
            let now = Timestamp::now();
            if entry.status.name == CURRENT && now.since(entry.status.accessed) >= period {
                unless_missing(self.checkpoint(&entry.path, now).await)?;
            } else if checkpoint_time(&entry.status.name).is_some_and(|at| now.since(at) > self.client.trash_lifetime())
            {
                unless_missing(self.client.delete(&entry.path, true).await)?;
            }
        }
        Ok(())
    }

    async fn checkpoint(&self, current: &FilePath, now: Timestamp) -> Result<()> {
        // Names are in whole seconds. Rounding up keeps files for their full time.
        let mut second = now.0.div_ceil(1000) as i64;
        loop {
            let name = jiff::Timestamp::from_second(second).unwrap_or_default().strftime(CHECKPOINT_FORMAT);
            match self.client.rename(current, &self.root.join(&name.to_string())?).await {
                Err(Error::AlreadyExists(_)) => second += 1,
                other => return other,
            }
        }
    }
}

fn checkpoint_time(name: &str) -> Option<Timestamp> {
    let time = DateTime::strptime(CHECKPOINT_FORMAT, name).ok().filter(|_| name.len() == 12)?;
    Some(Timestamp(TimeZone::UTC.to_timestamp(time).ok()?.as_millisecond().try_into().ok()?))
}
