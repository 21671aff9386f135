//! Finds the program that a command names, and a way to start it.
//!
//! Scripts are handed to their interpreter here and not by the kernel, so they run as people save them: with no run
//! bit, with CRLF line endings or after a byte order mark.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use rustix::fs::{Access, access};

use super::environment::Variables;
use crate::hadoop::shipment::base_name;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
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
        let mut head = Vec::new();
        // A file that cannot be read is left to the kernel, which may yet run it.
        let is_binary =
            File::open(&path).and_then(|file| file.take(1024).read_to_end(&mut head)).is_err() || head.contains(&0);
        let first_line = head.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
        let shebang = first_line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(first_line).strip_prefix(b"#!");
        let mut launcher = match shebang {
            None if is_binary => binary(&path, &words[0])?,
            None => script("/bin/sh", path, first_line, temporary)?,
            Some(line) => script(String::from_utf8_lossy(line).trim(), path, first_line, temporary)?,
        };
        launcher.args(&words[1..]).envs(variables).current_dir(work_dir);
        Ok(Self { launcher, lacks_shebang: shebang.is_none() && !is_binary })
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
            let mut head = Vec::new();
            match File::open(work_dir.join(script)).and_then(|file| file.take(1024).read_to_end(&mut head)) {
                Err(_) => advice.push(format!("the task cannot see {script}; {SHIP_IT}")),
                Ok(_) if script.ends_with(".sh") && head.contains(&b'\r') => {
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

fn binary(path: &Path, name: &str) -> Result<Command> {
    ensure!(access(path, Access::EXEC_OK).is_ok(), "{name} is not executable; set its run bit before packing it");
    Ok(Command::new(path))
}

/// `shebang` is an interpreter and at most one argument, as for the kernel.
fn script(shebang: &str, mut path: PathBuf, first_line: &[u8], temporary: &Path) -> Result<Command> {
    let (interpreter, argument) = shebang.split_once([' ', '\t']).map_or((shebang, None), |(a, b)| (a, Some(b.trim())));
    let name = base_name(&path.to_string_lossy()).to_owned();
    ensure!(
        Path::new(interpreter).is_file(),
        "the #! line of {name} names {interpreter:?}, which the node lacks; try one like #!/usr/bin/env python3"
    );
    // Python reads such files as they are, and finds its imports by where the script is.
    if (first_line.ends_with(b"\r\n") || first_line.starts_with(BYTE_ORDER_MARK)) && !shebang.contains("python") {
        let text = fs::read(&path).with_context(|| format!("cannot read {name}"))?;
        let lines = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text).split(|&byte| byte == b'\n');
        path = temporary.join(&name);
        fs::write(&path, lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect::<Vec<_>>().join(&b'\n'))?;
    }
    let mut launcher = Command::new(interpreter);
    launcher.args(argument).arg(path);
    Ok(launcher)
}
