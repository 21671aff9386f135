//! Writes out the C++ library that Pipes programs build against.
//!
//! Its sources are part of the binary, and are compiled by the same compiler that will link them.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

macro_rules! embedded {
    ($($path:literal),*) => { [$(($path, include_str!(concat!("../../../pipes/", $path)))),*] };
}

const FILES: [(&str, &str); 9] = embedded![
    "include/hadoop/Pipes.hh",
    "include/hadoop/SerialUtils.hh",
    "include/hadoop/StringUtils.hh",
    "include/hadoop/TemplateFactory.hh",
    "src/connection.hh",
    "src/digest.hh",
    "src/pipes.cc",
    "src/table.hh",
    "src/utils.cc"
];

/// Fills `dir` with `include/`, `src/` and, by way of `$CXX` or `c++`, `lib/`.
pub fn write_sdk(dir: &Path) -> Result<()> {
    for folder in ["include/hadoop", "src", "lib"].map(|folder| dir.join(folder)) {
        fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    }
    for (path, text) in FILES.map(|(path, text)| (dir.join(path), text)) {
        fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
    }
    for name in ["pipes", "utils"] {
        let compile = format!("${{CXX:-c++}} -std=c++11 -O2 -fPIC -Iinclude -c src/{name}.cc -o lib/{name}.o");
        let script = format!("{compile} && ${{AR:-ar}} rcs lib/libhadoop{name}.a lib/{name}.o && rm lib/{name}.o");
        // Through a shell, as make does it, since CXX may hold flags.
        let status = Command::new("/bin/sh").args(["-c", &script]).current_dir(dir).status()?;
        ensure!(status.success(), "cannot build the C++ library; install a C++ compiler, or name one in CXX");
    }
    Ok(())
}
