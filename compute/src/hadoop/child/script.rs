//! Reads a script however it was saved, and copies it in the form that interpreters expect.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const HEAD_BYTES: usize = 1024;

/// The first bytes of a file.
pub struct Head(pub Vec<u8>);

impl Head {
    pub fn of(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = File::open(path).and_then(|file| file.take(HEAD_BYTES as u64).read_to_end(&mut bytes));
        read.map(|_| Self(bytes)).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn require_utf8(&self, name: &str) -> Result<()> {
        ensure!(!matches!(self.0[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]), "{name} is UTF-16 text; save it as UTF-8");
        Ok(())
    }

    fn text(&self) -> &[u8] {
        self.0.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&self.0)
    }

    pub fn shebang(&self) -> Option<String> {
        let line = self.text().strip_prefix(b"#!")?.split(|byte| b"\r\n".contains(byte)).next()?;
        Some(String::from_utf8_lossy(line).trim().to_owned())
    }

    /// A CR in the middle of a script's only line may be meant, as in `tr -d`.
    fn ends_lines_at_cr(&self) -> bool {
        let text = self.text();
        let has_lines = text.starts_with(b"#") || text.ends_with(b"\r") || self.0.len() == HEAD_BYTES;
        has_lines && text.contains(&b'\r') && !text.contains(&b'\n')
    }

    fn ends_lines_at_crlf(&self) -> bool {
        self.0.split_inclusive(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r\n"))
    }
}

/// A copy in `directory` with LF line endings and no byte order mark, unless the script is like that already.
pub fn plain_copy(script: &Path, directory: &Path) -> Result<Option<PathBuf>> {
    let (head, name) = (Head::of(script)?, script.file_name().unwrap_or_default());
    head.require_utf8(&name.to_string_lossy())?;
    let ending = if head.ends_lines_at_cr() { b'\r' } else { b'\n' };
    if ending == b'\n' && !head.ends_lines_at_crlf() && !head.0.starts_with(BYTE_ORDER_MARK) {
        return Ok(None);
    }
    let (text, copy) = (fs::read(script)?, directory.join(name));
    let lines = text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&text).split(|&byte| byte == ending);
    fs::write(&copy, lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect::<Vec<_>>().join(&b'\n'))?;
    Ok(Some(copy))
}
