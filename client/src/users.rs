//! The user that a client acts as: their name, home directory and tokens.

use std::time::Duration;

use wire::namenode::{Grant, ListTokens, RevokeTokens, User, WhoAmI};
use wire::{FilePath, Result, Timestamp, Token};

use crate::Client;

/// The directory that holds everyone's home directory.
pub(crate) fn homes() -> Result<FilePath> {
    "/user".parse()
}

impl Client {
    pub async fn user(&self) -> Result<&User> {
        self.caller.user.get_or_try_init(|| self.call(&WhoAmI)).await
    }

    /// `/user/NAME`, which is made if it is missing.
    pub async fn home(&self) -> Result<&FilePath> {
        let find_or_make = || async {
            let home = homes()?.join(&self.user().await?.name)?;
            if self.try_status(&home).await?.is_none() {
                self.mkdirs(&home).await?;
            }
            Ok(home)
        };
        self.caller.home.get_or_try_init(find_or_make).await
    }

    /// A new token that speaks for `user`. Only an admin may name someone else.
    pub async fn issue_token(&self, user: User, lifetime: Duration, label: &str) -> Result<Token> {
        let token = Token::random();
        let expires = Timestamp::now() + lifetime;
        self.change(Grant { fingerprint: token.fingerprint(), user, expires, label: label.to_owned() }).await?;
        Ok(token)
    }

    /// Returns how many tokens were ended.
    pub async fn revoke_tokens(&self, which: RevokeTokens) -> Result<u64> {
        self.change(which).await
    }

    pub async fn tokens(&self) -> Result<Vec<Grant>> {
        self.call(&ListTokens).await
    }
}
