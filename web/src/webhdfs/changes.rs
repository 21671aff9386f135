//! The operations that rearrange files or set their attributes.
//!
//! Where Hadoop answers `false` in place of an error, so does this: its clients rely on it.

use axum::response::IntoResponse;
use serde_json::json;
use wire::namenode::{Attributes, DEFAULT_DIRECTORY_MODE, DEFAULT_FILE_MODE, MakeDirectory, Rename};
use wire::{Error, FilePath, Result, Timestamp};

use super::Call;
use super::json::reply;
use crate::failure::Reply;
use crate::params::missing;

fn boolean(value: bool) -> Reply {
    reply(json!({"boolean": value}))
}

fn false_if_missing(outcome: Result<()>) -> Reply {
    match outcome {
        Err(Error::NotFound(_) | Error::NotADirectory(_)) => boolean(false),
        other => boolean(other.map(|()| true)?),
    }
}

impl Call {
    pub(super) async fn mkdirs(&self) -> Reply {
        let mode = self.mode()?.unwrap_or(DEFAULT_DIRECTORY_MODE);
        self.client.change(MakeDirectory { path: self.path.clone(), parents: true, mode }).await?;
        boolean(true)
    }

    pub(super) async fn delete(&self) -> Reply {
        false_if_missing(self.client.delete(&self.path, self.params.flag("recursive")?.unwrap_or(false)).await)
    }

    pub(super) async fn rename(&self) -> Reply {
        let to = self.params.path("destination")?;
        let Some(options) = self.params.get("renameoptions") else { return self.move_to(to).await };
        let overwrite = options.split(',').any(|option| option.eq_ignore_ascii_case("overwrite"));
        self.client.change(Rename { from: self.path.clone(), to, overwrite, record: None, on_behalf_of: None }).await?;
        boolean(true)
    }

    /// The older rename, which moves into a directory and never replaces.
    async fn move_to(&self, mut to: FilePath) -> Reply {
        if self.client.try_status(&to).await?.is_some_and(|status| status.is_directory) {
            to = to.join(self.path.name())?;
        }
        match self.client.rename(&self.path, &to).await {
            Err(Error::AlreadyExists(_)) => boolean(to == self.path),
            Err(Error::Invalid(_)) if to.starts_with(&self.path) => boolean(false),
            other => false_if_missing(other),
        }
    }

    pub(super) async fn concat(&self) -> Reply {
        let sources = self.params.require("sources")?.split(',').map(str::parse).collect::<Result<_>>()?;
        self.client.concat(&self.path, sources).await?;
        Ok(().into_response())
    }

    pub(super) async fn truncate(&self) -> Reply {
        let length = self.params.number("newlength")?.ok_or_else(|| missing("newlength"))?;
        self.client.truncate(&self.path, length).await?;
        boolean(true)
    }

    pub(super) async fn set_replication(&self) -> Reply {
        let replication = self.replication()?.or(Some(self.client.settings().replication));
        if self.client.try_status(&self.path).await?.is_none_or(|status| status.is_directory) {
            return boolean(false);
        }
        false_if_missing(
            self.client.set_attributes(&self.path, Attributes { replication, ..Attributes::default() }).await,
        )
    }

    pub(super) async fn set_permission(&self) -> Reply {
        let mode = match self.mode()? {
            Some(mode) => mode,
            None if self.file_status().await?.is_directory => DEFAULT_DIRECTORY_MODE,
            None => DEFAULT_FILE_MODE,
        };
        self.set(Attributes { mode: Some(mode), ..Attributes::default() }).await
    }

    pub(super) async fn set_owner(&self) -> Reply {
        let [owner, group] = ["owner", "group"].map(|name| self.params.get(name).map(str::to_owned));
        if owner.is_none() && group.is_none() {
            return Err(missing("owner or group").into());
        }
        self.set(Attributes { owner, group, ..Attributes::default() }).await
    }

    pub(super) async fn set_times(&self) -> Reply {
        // A time of -1 is one to leave as it is.
        let time = |name| self.params.number::<i64>(name).map(|time| time?.try_into().ok().map(Timestamp));
        let (modified, accessed) = (time("modificationtime")?, time("accesstime")?);
        self.set(Attributes { modified, accessed, ..Attributes::default() }).await
    }

    async fn set(&self, attributes: Attributes) -> Reply {
        self.client.set_attributes(&self.path, attributes).await?;
        Ok(().into_response())
    }
}
