//! Finds the program that a command names, and a way to start it.
//!
//! Scripts are handed to their interpreter here and not by the kernel, so they run as people save them: with no run
//! bit, with CRLF or CR line endings, or after a byte order mark.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, bail, ensure};
use rustix::fs::{Access, access};

use super::environment::Variables;
use super::script::{Head, plain_copy};
use crate::hadoop::shipment::base_name;

const SHELLS: &[&str] = &["sh", "bash", "dash", "ksh", "zsh"];
const SCRIPT_SUFFIXES: &[&str] = &[".py", ".sh", ".pl", ".rb", ".awk", ".R", ".r", ".js", ".php", ".lua", ".jar"];
const SHIP_IT: &str = "ship it with -file and call it by its base name";

pub struct Executable {
    pub launcher: Command,
    lacks_shebang: bool,
}

impl Executable {
    /// Looks in the task's directory, then on the `PATH` that the program will have.
    pub fn find(words: &[String], variables: Variables, work_dir: &Path, temporary: &Path) -> Result<Self> {
        let path = locate(&words[0], &variables, work_dir)?;
        // A file that cannot be read is left to the kernel, which may yet run it.
        let head = Head::of(&path).ok();
        head.iter().try_for_each(|head| head.require_utf8(&words[0]))?;
        let text = head.filter(|head| head.shebang().is_some() || !head.0.contains(&0));
        let mut launcher = match &text {
            None => binary(&path, &words[0])?,
            Some(head) => script(head.shebang().as_deref().unwrap_or("/bin/sh"), path, temporary)?,
        };
        launcher.args(arguments(words, work_dir, temporary)?).envs(variables).current_dir(work_dir);
        Ok(Self { launcher, lacks_shebang: text.is_some_and(|head| head.shebang().is_none()) })
    }

    /// Likely causes, for when the program has failed.
    pub fn advice(&self, words: &[String], work_dir: &Path) -> Vec<String> {
        let mut advice = Vec::new();
        if self.lacks_shebang {
            advice.push(format!(
                "{} has no #! line, so sh ran it; start it with one like #!/usr/bin/env python3",
                words[0]
            ));
        }
        let arguments = words[1..].iter().flat_map(|word| word.split(' '));
        for script in arguments.filter(|word| SCRIPT_SUFFIXES.iter().any(|suffix| word.ends_with(suffix))) {
            let is_converted = shell_script(words).is_some_and(|at| words[at] == script);
            match Head::of(&work_dir.join(script)) {
                Err(_) => advice.push(format!("the task cannot see {script}; {SHIP_IT}")),
                Ok(head) if script.ends_with(".sh") && !is_converted && head.0.contains(&b'\r') => {
                    advice.push(format!("{script} has CRLF line endings, which a shell cannot read; save it with LF"));
                }
                Ok(_) => {}
            }
        }
        advice
    }
}

fn locate(program: &str, variables: &Variables, work_dir: &Path) -> Result<PathBuf> {
    let own = work_dir.join(program);
    if own.is_file() {
        return Ok(own);
    }
    ensure!(!program.contains('/'), "the task cannot see {program}; {SHIP_IT}");
    let search = variables.get("PATH").cloned().or_else(|| std::env::var_os("PATH")).unwrap_or_default();
    let mut candidates = std::env::split_paths(&search).map(|dir| work_dir.join(dir).join(program));
    match candidates.find(|path| path.is_file() && access(path, Access::EXEC_OK).is_ok()) {
        Some(path) => Ok(path),
        None if program.contains('=') => {
            bail!("no shell runs the command, so it cannot start with {program}; use -cmdenv")
        }
        None => bail!("{program} is neither in the task's directory nor on the node's PATH; if it is yours, {SHIP_IT}"),
    }
}

/// The words after the program's name. A shell's script is treated as if it had been run directly.
fn arguments(words: &[String], work_dir: &Path, temporary: &Path) -> Result<Vec<PathBuf>> {
    let mut arguments: Vec<PathBuf> = words.iter().map(PathBuf::from).collect();
    if let Some(at) = shell_script(words).filter(|at| work_dir.join(&words[*at]).is_file())
        && let Some(copy) = plain_copy(&work_dir.join(&words[at]), temporary)?
    {
        arguments[at] = copy;
    }
    Ok(arguments.split_off(1))
}

/// Which word names the script, if the program is a shell that reads one from a file.
fn shell_script(words: &[String]) -> Option<usize> {
    let mut at = SHELLS.contains(&base_name(&words[0])).then_some(1)?;
    while let Some(options) = words.get(at)?.strip_prefix(['-', '+']) {
        let letters = if options.starts_with('-') { "" } else { options };
        if letters.contains(['c', 's']) {
            return None;
        }
        at += 1 + letters.matches(['o', 'O']).count();
    }
    Some(at)
}

fn binary(path: &Path, name: &str) -> Result<Command> {
    ensure!(access(path, Access::EXEC_OK).is_ok(), "{name} is not executable; set its run bit before packing it");
    Ok(Command::new(path))
}

/// `shebang` is an interpreter and at most one argument, as for the kernel.
fn script(shebang: &str, path: PathBuf, temporary: &Path) -> Result<Command> {
    let (interpreter, argument) = shebang.split_once([' ', '\t']).map_or((shebang, None), |(a, b)| (a, Some(b.trim())));
    let name = base_name(&path.to_string_lossy()).to_owned();
    ensure!(
        Path::new(interpreter).is_file(),
        "the #! line of {name} names {interpreter:?}, which the node lacks; try one like #!/usr/bin/env python3"
    );
    // Python reads such files as they are, and finds its imports by where the script is.
    let path = if shebang.contains("python") { path } else { plain_copy(&path, temporary)?.unwrap_or(path) };
    let mut launcher = Command::new(interpreter);
    launcher.args(argument).arg(path);
    Ok(launcher)
}
