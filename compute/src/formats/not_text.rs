//! Recognises files that would give nonsense if they were read as lines.

use anyhow::{Result, bail};

/// How much of a file's start has to alternate with NULs for it to be taken as UTF-16 with no byte order mark.
const UNMARKED_UTF16: usize = 16;

/// Fails with the next step unless `start`, the first bytes of a file's text, could be lines.
pub(super) fn refuse_unless_text(path: &str, start: &[u8]) -> Result<()> {
    let unmarked = |nul_at| {
        let alternates = |(at, byte): (usize, &u8)| (*byte == 0) == (at % 2 == nul_at);
        start.get(..UNMARKED_UTF16).is_some_and(|start| start.iter().enumerate().all(alternates))
    };
    // A mark alone could be two letters of Latin-1.
    let has_line_ending =
        |encode: fn(u16) -> [u8; 2]| start.chunks(2).any(|unit| unit == encode(0x0a) || unit == encode(0x0d));
    let encoding = match start {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => "UTF-32",
        [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, _, ..] => "UTF-16",
        [0xff, 0xfe, ..] if has_line_ending(u16::to_le_bytes) => "UTF-16",
        [0xfe, 0xff, ..] if has_line_ending(u16::to_be_bytes) => "UTF-16",
        _ if unmarked(1) => "UTF-16LE",
        _ if unmarked(0) => "UTF-16BE",
        _ => return refuse_containers(path, start),
    };
    bail!("{path} is {encoding} text; convert it with iconv -f {encoding} -t UTF-8")
}

fn refuse_containers(path: &str, start: &[u8]) -> Result<()> {
    let (format, advice) = match start {
        [0x1f, 0x8b, 8, ..] => ("gzip", "end its name in .gz, or unpack it if it is an archive"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => ("bzip2", "end its name in .bz2"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => ("zstd", "end its name in .zst"),
        [b'P', b'K', 3, 4, ..] => ("zip", "unpack it first"),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => ("xz", "unpack it first"),
        [b'S', b'E', b'Q', 6, ..] => {
            ("a SequenceFile", "read it with -inputformat SequenceFileInputFormat or SequenceInput")
        }
        _ if matches!(start.get(257..263), Some(b"ustar\0" | b"ustar ")) && start[..100].contains(&0) => {
            ("tar", "unpack it first")
        }
        _ => return Ok(()),
    };
    bail!("{path} is {format} and not text; {advice}")
}
