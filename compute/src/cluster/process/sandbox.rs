//! Confines a worker with Landlock.
//!
//! A task may read and run whatever its node's user may, except what is hidden, so interpreters work wherever they are
//! installed. It writes only where it is let, holds no capabilities, and cannot signal or trace outside its sandbox.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr,
    RulesetError, RulesetStatus, Scope, path_beneath_rules,
};
use rustix::thread::{CapabilitySet, CapabilitySets, set_capabilities};
use serde::{Deserialize, Serialize};

use super::private_tmp::{self, PrivateTmp};

/// The first version that covers signals and abstract sockets. Anything less counts as no confinement.
const REQUIRED: ABI = ABI::V6;
/// Also covers named sockets, where the kernel has it.
const WANTED: ABI = ABI::V9;
/// The rest of `/dev` is hidden, since a disk's device would show every file on it.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// Sockets that start programs for whoever may write to them.
const LAUNCHERS: [&str; 4] =
    ["/run/systemd/private", "/run/docker.sock", "/run/containerd/containerd.sock", "/run/podman/podman.sock"];

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Sandbox {
    pub hidden: Vec<PathBuf>,
    /// These two hold even beneath a hidden path.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

impl Sandbox {
    /// Fails, saying why, unless this kernel can enforce all that is required.
    pub fn check_kernel() -> Result<(), RulesetError> {
        empty_ruleset().map(drop)
    }

    /// Names a service through which a task could run programs outside its sandbox, if the kernel cannot bar it.
    pub fn way_out() -> Option<String> {
        let bars_sockets = Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(WANTED));
        let session = format!("/run/user/{}/systemd/private", rustix::process::geteuid().as_raw());
        let mut sockets = LAUNCHERS.into_iter().chain([session.as_str()]).filter(|_| bars_sockets.is_err());
        let open = sockets.find(|socket| rustix::fs::access(*socket, rustix::fs::Access::WRITE_OK).is_ok())?;
        Some(format!("tasks could connect to {open}; run the datanode as a user of its own"))
    }

    /// Makes the command run confined or not at all. The calling process must have only one thread.
    ///
    /// The directory `own_tmp` becomes the command's `/tmp`.
    pub fn confine(&self, command: &mut Command, own_tmp: Option<&Path>) -> anyhow::Result<()> {
        let mut hidden: Vec<PathBuf> = self.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        hidden.push("/dev".into());
        let mut readable = self.readable.clone();
        add_visible(Path::new("/"), &hidden, &mut readable);
        let own_shm = own_tmp.map(private_tmp::shared_memory_of);
        if let Some(directory) = own_tmp
            && let Some(tmp) = PrivateTmp::plan(directory, &readable, &self.writable)?
        {
            // SAFETY: the parent has one thread, so no lock can be held across the fork.
            unsafe { command.pre_exec(move || tmp.enter()) };
        }
        let writable = self.writable.iter().map(PathBuf::as_path).chain(DEVICES.map(Path::new));
        let ruleset = empty_ruleset()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(WANTED)))?
            // Not `WANTED`, which would open the sockets of whatever is mounted in it.
            .add_rules(path_beneath_rules(own_tmp.into_iter().chain(own_shm.as_deref()), AccessFs::from_all(REQUIRED)))?
            .add_rules(path_beneath_rules(writable, AccessFs::from_all(WANTED)))?;
        let mut ruleset = Some(ruleset);
        // SAFETY: the parent has one thread, so no lock can be held across the fork.
        unsafe { command.pre_exec(move || ruleset.take().map_or(Err(io::ErrorKind::Unsupported.into()), enter)) };
        Ok(())
    }
}

fn empty_ruleset() -> Result<RulesetCreated, RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(REQUIRED))?
        .scope(Scope::from_all(REQUIRED))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(WANTED))?
        .create()
}

fn enter(ruleset: RulesetCreated) -> io::Result<()> {
    let none = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?;
    let status = ruleset.restrict_self().map_err(io::Error::other)?;
    // Without `no_new_privs`, root would get its capabilities back at the next exec.
    let enforced = status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs;
    if enforced { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
}

/// Landlock can only allow, so a path is hidden by allowing everything beside the way to it.
fn add_visible(directory: &Path, hidden: &[PathBuf], visible: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let path = entry.path();
        // A rule on a link would apply to its target.
        if hidden.contains(&path) || entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
            continue;
        }
        if hidden.iter().any(|secret| secret.starts_with(&path)) {
            add_visible(&path, hidden, visible);
        } else {
            visible.push(path);
        }
    }
}
