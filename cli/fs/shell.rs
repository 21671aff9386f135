//! What every command runs with: the client, the output, and the record of whether anything has failed.

use std::cell::{Cell, OnceCell};
use std::process::ExitCode;

use client::{Client, Location, parse_block_size, parse_replication};
use compute::hadoop::GenericOptions;
use indicatif::ProgressBar;

use super::commands::Command;
use super::failure::{Failure, Outcome, usage};
use super::output::Output;
use super::{Options, complain};

pub struct Shell {
    pub output: Output,
    /// Counts bytes copied. It is hidden unless a copy takes a while.
    pub bar: ProgressBar,
    /// Whether paths without a scheme are on this machine, as after `-fs local`.
    pub is_local: bool,
    name: &'static str,
    overrides: Overrides,
    /// Made when first needed, so that help and local paths need no cluster.
    client: OnceCell<Client>,
    failed: Cell<bool>,
}

/// What the generic options say.
struct Overrides {
    file_system: Option<String>,
    replication: Option<u8>,
    block_size: Option<u64>,
    trash_minutes: Option<u64>,
    short_circuit: bool,
}

impl Overrides {
    fn read(generic: &GenericOptions) -> Outcome<Self> {
        let properties = &generic.config;
        let misused = |error| usage!("{error}");
        Ok(Self {
            file_system: generic.file_system.clone().filter(|_| !generic.is_local()),
            replication: properties.get("dfs.replication").map(parse_replication).transpose().map_err(misused)?,
            block_size: properties.get("dfs.blocksize").map(parse_block_size).transpose().map_err(misused)?,
            trash_minutes: properties.parse("fs.trash.interval").map_err(|error| usage!("{error:#}"))?,
            short_circuit: properties
                .flag_or("dfs.client.read.shortcircuit", true)
                .map_err(|error| usage!("{error:#}"))?,
        })
    }

    fn apply(&self, client: Client) -> wire::Result<Client> {
        if let Some(uri) = &self.file_system
            && let Location::Cluster { name, .. } | Location::Plain(name) = Location::parse(uri)?
        {
            client.check_name(name)?;
        }
        let mut settings = client.settings().clone();
        settings.replication = self.replication.unwrap_or(settings.replication);
        settings.block_size = self.block_size.unwrap_or(settings.block_size);
        settings.trash_ms = self.trash_minutes.map_or(settings.trash_ms, |minutes| minutes.saturating_mul(60_000));
        // Whoever may not look into the nodes' directories reads as from any other host.
        let local = self.short_circuit.then(|| crate::node::with_local_datanodes(&client).ok()).flatten();
        Ok(local.unwrap_or(client).with_settings(settings))
    }
}

impl Shell {
    pub fn new(command: &Command, generic: &GenericOptions, options: &Options) -> Outcome<Self> {
        Ok(Self {
            output: Output::new(options.has("--json"))?,
            bar: ProgressBar::hidden(),
            is_local: generic.is_local(),
            name: command.name(),
            overrides: Overrides::read(generic)?,
            client: OnceCell::new(),
            failed: Cell::new(false),
        })
    }

    pub fn client(&self) -> Outcome<&Client> {
        if let Some(client) = self.client.get() {
            return Ok(client);
        }
        let client = Client::connect().and_then(|client| self.overrides.apply(client));
        let client = client.map_err(|error| Failure::Fatal(error.to_string()))?;
        Ok(self.client.get_or_init(|| client))
    }

    /// Reports the failure of one operand, so that the command can go on to the next. Passes on any other.
    pub fn tolerate<T>(&self, outcome: Result<T, impl Into<Failure>>) -> Outcome<Option<T>> {
        match outcome.map_err(Into::into) {
            Ok(value) => Ok(Some(value)),
            Err(Failure::Failed(message)) => {
                self.fail_quietly();
                self.note(&message);
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
    }

    /// A line on standard error, in its place among the output.
    pub fn note(&self, message: &str) {
        let _ = self.output.flush();
        self.bar.suspend(|| complain(self.name, message));
    }

    pub fn fail_quietly(&self) {
        self.failed.set(true);
    }

    pub fn has_failed(&self) -> bool {
        self.failed.get()
    }

    pub fn finish(self, outcome: Outcome) -> Outcome<ExitCode> {
        self.bar.finish_and_clear();
        // A command that stopped part-way leaves its JSON unclosed, so that it cannot pass for the whole answer.
        match outcome.and_then(|()| self.output.finish()) {
            Ok(()) | Err(Failure::ClosedPipe) => Ok(ExitCode::from(u8::from(self.failed.get()))),
            Err(failure) => Err(failure),
        }
    }
}
