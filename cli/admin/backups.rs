//! Takes a backup of the namespace on request, and lists those that were taken on schedule.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use wire::Home;
use wire::namenode::ReadBackup;

use crate::node::NodeDir;

pub async fn take(home: &Home, target: &Path) -> Result<()> {
    let target = std::path::absolute(target)?;
    let (dir, name) = match target.parent().zip(target.file_name()) {
        Some((dir, name)) if !target.is_dir() => (dir, Some(name)),
        _ => (&*target, None),
    };
    ensure!(name.is_none() || !target.try_exists()?, "{} exists; choose another name", target.display());
    let request = ReadBackup { fresh: true, unless: None };
    let path =
        namenode::fetch_backup(&home.connect()?, &request, dir, name).await?.context("the namenode sent nothing")?;
    Ok(writeln!(io::stdout(), "{}", path.display())?)
}

pub fn list(home: &Home) -> Result<()> {
    let mut found = Vec::new();
    for node in NodeDir::all(home)? {
        found.extend(namenode::backups_in(&node.backups())?);
    }
    found.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
    for path in found {
        let state = match namenode::verify_backup(&path) {
            Ok(taken) => format!("{:.0}", jiff::Timestamp::try_from(std::time::SystemTime::from(taken))?),
            Err(_) => "damaged".to_owned(),
        };
        writeln!(io::stdout(), "{state:20}  {}", path.display())?;
    }
    Ok(())
}
