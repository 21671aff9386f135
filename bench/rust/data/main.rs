//! Makes the benchmark's inputs and digests its outputs.
//!
//! Shares no code with sengi, so that it is an independent check on every contestant.

mod digest;
mod shapes;

use std::io::{self, BufReader, BufWriter, Write};

use clap::Parser;

const BUFFER_BYTES: usize = 1 << 20;

#[derive(Parser)]
enum Command {
    /// Write at most BYTES of whole lines to stdout. The same arguments give the same bytes.
    Make { shape: shapes::Shape, bytes: u64 },
    /// Print a digest of stdin.
    Digest { kind: digest::Kind },
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Make { shape, bytes } => {
            let mut output = BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock());
            shapes::write(shape, bytes, &mut output)?;
            output.flush()?;
        }
        Command::Digest { kind } => {
            let input = BufReader::with_capacity(BUFFER_BYTES, io::stdin().lock());
            println!("{}", digest::of(kind, input)?);
        }
    }
    Ok(())
}
