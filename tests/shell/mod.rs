//! The file shell, `fsck`, the shims and the demo, driven as a user's script would drive them.

mod commands;
mod copies;
mod demo;
mod errors;
mod trash;
mod users;

use std::ffi::OsString;
use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{Cluster, SENGI};

/// For tests that hurt no node and keep to a directory of their own.
pub static SHARED: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start();
    cluster.run(["shims", "shims"]);
    cluster
});

/// A program for which `hadoop`, `hdfs` and `mapred` lead to the shared cluster.
pub fn with_shims(program: &str) -> Command {
    let mut path = OsString::from(SHARED.path("shims"));
    path.extend([":".into(), std::env::var_os("PATH").unwrap_or_default()]);
    let mut command = SHARED.command(program);
    command.env("PATH", path).env("LC_ALL", "C.UTF-8");
    command
}

/// Runs the lines of `transcript` that start with `$ ` in one bash, and checks that they print the other lines.
///
/// Stderr counts as output, and a failure adds `[exit N]`. In the expected lines `…` stands for any text. `$D` is a
/// new directory in the shared cluster and `$PWD` a new local one. They print as `D` and `PWD`.
#[track_caller]
fn check(transcript: &str) {
    let name = format!("case-{:016x}", fastrand::u64(..));
    let (local, remote) = (SHARED.path(&name), format!("/{name}"));
    std::fs::create_dir(&local).unwrap();
    SHARED.run(["fs", "mkdir", &remote]);
    let expected: Vec<_> = transcript.trim().lines().map(str::trim).collect();
    let mut script =
        String::from("exec 2>&1; set -o pipefail; sengi() { \"$SENGI\" \"$@\"; }; fs() { sengi fs \"$@\"; }\n");
    for command in expected.iter().filter_map(|line| line.strip_prefix("$ ")) {
        script += &format!("cat <<'END'\n$ {command}\nEND\n{{ {command}\n}} || echo \"[exit $?]\"\n");
    }
    let mut bash = with_shims("bash");
    let output = bash.args(["-c", &script]).env("SENGI", SENGI).env("D", &remote).current_dir(&local).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).replace(local.to_str().unwrap(), "PWD").replace(&remote, "D");
    let lines: Vec<_> = printed.lines().map(str::trim).collect();
    let mismatch = expected.iter().zip(&lines).find(|(expected, line)| !fits(expected, line));
    assert!(mismatch.is_none() && lines.len() == expected.len(), "{mismatch:#?} in\n{printed}");
}

fn fits(pattern: &str, line: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('…') else { return pattern == line };
    line.strip_prefix(start)
        .is_some_and(|line| (0..=line.len()).any(|cut| line.get(cut..).is_some_and(|end| fits(rest, end))))
}
