//! `$SENGI_HOME`: the directory with one cluster's settings, a user's credentials and the nodes that run on this host.

use std::path::{Path, PathBuf};

use crate::enrolment::Roster;
use crate::{Address, Credentials, Endpoint, Error, Namenodes, Result, Settings, private_file};

#[derive(Clone, Debug)]
pub struct Home(PathBuf);

impl Home {
    /// The variable that names the home.
    pub const VARIABLE: &str = "SENGI_HOME";

    /// `$SENGI_HOME`, or else `sengi` in the platform's data directory.
    pub fn locate() -> Result<Self> {
        let named = std::env::var_os(Self::VARIABLE).filter(|dir| !dir.is_empty()).map(PathBuf::from);
        let dir = named.or_else(|| Some(dirs::data_dir()?.join("sengi")));
        let dir = dir.ok_or_else(|| Error::Invalid("this user has no home directory; set SENGI_HOME".into()))?;
        Ok(Self(std::path::absolute(dir)?))
    }

    pub fn at(dir: impl Into<PathBuf>) -> Self {
        Self(dir.into())
    }

    pub fn dir(&self) -> &Path {
        &self.0
    }

    pub fn settings_file(&self) -> PathBuf {
        self.0.join("sengi.toml")
    }

    pub fn credentials_file(&self) -> PathBuf {
        self.0.join("user.pem")
    }

    /// If it exists, as in a task's home, commands act as the user for whom its token speaks.
    pub fn token_file(&self) -> PathBuf {
        self.0.join("token")
    }

    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::load(&self.settings_file())?;
        let learned: Vec<_> = self.roster()?.namenodes.iter().map(Address::to_string).collect();
        settings.set_default("cluster", "namenodes", learned);
        Ok(settings)
    }

    /// What this host last learned from the cluster.
    pub fn roster(&self) -> Result<Roster> {
        Ok(private_file::load(&self.roster_file())?.unwrap_or_default())
    }

    pub fn roster_file(&self) -> PathBuf {
        self.0.join("roster.toml")
    }

    pub fn save_roster(&self, roster: &Roster) -> Result<()> {
        private_file::store(&self.roster_file(), roster)
    }

    /// The credentials with which commands run.
    pub fn credentials(&self) -> Result<Credentials> {
        if matches!(self.credentials_file().try_exists(), Ok(false)) {
            let home = self.0.display();
            return Err(Error::Invalid(match self.roster_file().exists() {
                true => format!(
                    "{home} has nodes but no user; run this on a user's host, or `sengi cluster join` with an \
                     invitation from `sengi cluster invite user NAME`"
                ),
                false => format!(
                    "there is no cluster in {home}; start one with `sengi cluster up`, or join one with `sengi cluster join`"
                ),
            }));
        }
        Credentials::load(&self.credentials_file())
    }

    /// The cluster's namenodes, called as this home's user. Nothing is sent until the first call.
    pub fn connect(&self) -> Result<Namenodes> {
        let namenodes = Namenodes::new(Endpoint::client(&self.credentials()?)?, self.settings()?.cluster()?.namenodes);
        namenodes.endpoint().revoke(self.roster()?.revoked);
        Ok(match private_file::read(&self.token_file())? {
            Some(token) => namenodes.with_token(token.into()),
            None => namenodes,
        })
    }
}
