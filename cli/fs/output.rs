//! Standard output and error. File names never reach a terminal with their control characters.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;

use super::failure::{Failure, Outcome};

/// `text` with a `?` for each character that a terminal would act on.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) { text.replace(char::is_control, "?").into() } else { text.into() }
}

/// One line on standard error.
pub fn complain(command: &str, message: &str) {
    let _ = io::stderr().write_all(format!("{command}: {}\n", printable(message)).as_bytes());
}

pub struct Output {
    /// Not `Stdout`, which would search every byte of a file for newlines.
    stdout: RefCell<BufWriter<File>>,
    pub is_terminal: bool,
    /// With `--json`, the output is one array. This counts its elements.
    elements: Option<Cell<u64>>,
}

impl Output {
    pub fn new(json: bool) -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let is_terminal = stdout.is_terminal();
        Ok(Self {
            stdout: BufWriter::with_capacity(32 << 10, stdout).into(),
            is_terminal,
            elements: json.then(Cell::default),
        })
    }

    pub fn is_json(&self) -> bool {
        self.elements.is_some()
    }

    pub fn write(&self, bytes: &[u8]) -> Outcome {
        self.stdout.borrow_mut().write_all(bytes).map_err(unwritable)
    }

    pub fn line(&self, text: fmt::Arguments) -> Outcome {
        writeln!(self.stdout.borrow_mut(), "{text}").map_err(unwritable)?;
        if self.is_terminal { self.flush() } else { Ok(()) }
    }

    /// Reports a change that has been made. A closed pipe is no reason to leave the other changes undone.
    pub fn announce(&self, text: fmt::Arguments) {
        let _ = self.line(text).and_then(|()| self.flush());
    }

    pub fn element(&self, value: &impl serde::Serialize) -> Outcome {
        let earlier = self.elements.as_ref().map_or(0, |count| count.replace(count.get() + 1));
        self.write(if earlier == 0 { b"[\n" } else { b",\n" })?;
        serde_json::to_writer(&mut *self.stdout.borrow_mut(), value).map_err(|error| unwritable(error.into()))
    }

    pub fn flush(&self) -> Outcome {
        self.stdout.borrow_mut().flush().map_err(unwritable)
    }

    pub fn finish(&self) -> Outcome {
        if let Some(count) = &self.elements {
            self.write(if count.get() == 0 { b"[]\n" } else { b"\n]\n" })?;
        }
        self.flush()
    }
}

pub fn unwritable(error: io::Error) -> Failure {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        _ => Failure::Fatal(format!("cannot write to standard output: {error}")),
    }
}
