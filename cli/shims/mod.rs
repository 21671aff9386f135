//! `sengi shims DIR`: programs named `hadoop`, `hdfs` and `mapred` that pass their arguments on to this binary.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

const SCRIPT: &str = include_str!("shim.sh");
/// Tells an earlier shim from a real Hadoop's program.
const MARK: &str = "Written by `sengi shims`";
const PROGRAMS: [&str; 3] = ["hadoop", "hdfs", "mapred"];

#[derive(clap::Args)]
pub struct Args {
    /// Where to put them. It is made if need be
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let dir = std::path::absolute(args.dir)?;
    for path in PROGRAMS.map(|program| dir.join(program)) {
        ensure!(is_replaceable(&path), "{} exists and is not a shim; choose another directory", path.display());
    }
    install(&dir).with_context(|| format!("cannot write the shims in {}", dir.display()))?;
    let dir = quote(&dir.to_string_lossy());
    writeln!(io::stderr(), "Wrote hadoop, hdfs and mapred. To use them: export PATH={dir}:\"$PATH\"")?;
    Ok(ExitCode::SUCCESS)
}

fn is_replaceable(path: &Path) -> bool {
    let mut start = String::new();
    let read = File::open(path).and_then(|file| file.take(200).read_to_string(&mut start));
    !path.exists() || read.is_ok() && start.contains(MARK)
}

pub fn install(dir: &Path) -> Result<()> {
    let binary = std::env::current_exe()?;
    let binary = quote(binary.to_str().context("the path of sengi is not UTF-8")?);
    fs::create_dir_all(dir)?;
    for program in PROGRAMS {
        // Renamed into place, since a shell may be reading the old one.
        let mut shim = tempfile::Builder::new().permissions(Permissions::from_mode(0o777)).tempfile_in(dir)?;
        shim.write_all(SCRIPT.replacen("@PROGRAM@", program, 1).replacen("'@SENGI@'", &binary, 1).as_bytes())?;
        shim.persist(dir.join(program))?;
    }
    // Tools such as mrjob look near `hadoop` for a jar of this name, only to pass it back. It is never read.
    File::options().append(true).create(true).open(dir.join("hadoop-streaming.jar"))?;
    Ok(())
}

fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}
