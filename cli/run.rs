//! `sengi run`: the built-in jobs.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{Parser, Subcommand};
use compute::hadoop::GenericOptions;
use compute::runtime::{JobSpec, JobState, setting};
use compute::{FileSystem, builtin};

/// Hadoop's one-dash options are not clap's, so the words are parsed in two steps.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

/// Run a built-in job
#[derive(Parser)]
#[command(
    name = "sengi run",
    bin_name = "sengi run",
    no_binary_name = true,
    after_help = "INPUT is a comma-separated list of files, directories and globs. OUTPUT is a directory to create.\n\
                  -D NAME=VALUE changes a setting, -conf FILE reads settings, and -fs local runs on local files."
)]
struct Request {
    #[command(subcommand)]
    job: Job,
    /// How many reducers, and so part files [default: by the size of the input]
    #[arg(long, global = true, value_name = "N")]
    reducers: Option<u32>,
    /// Print the outcome as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Job {
    /// Count each word between ASCII white space
    Wordcount(Paths),
    /// Count each distinct match of a regular expression
    Grep {
        #[arg(allow_hyphen_values = true)]
        pattern: String,
        #[command(flatten)]
        paths: Paths,
    },
    /// Sort lines in byte order, across all parts
    Sort(Paths),
    /// Write rows of 100 bytes with random keys
    Teragen { rows: u64, output: String },
    /// Sort rows of 100 bytes by their first 10
    Terasort(Paths),
    /// Check that rows are in order, and write their count and checksum
    Teravalidate(Paths),
}

#[derive(clap::Args)]
struct Paths {
    /// Each INPUT, and then OUTPUT
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Paths {
    fn into_spec(self, job: &str) -> Result<JobSpec> {
        match &self.paths[..] {
            [inputs @ .., output] if !inputs.is_empty() => Ok(JobSpec::new(job, inputs.to_vec(), output)),
            _ => bail!("{job} needs an input and then an output directory"),
        }
    }
}

impl Job {
    fn into_spec(self) -> Result<JobSpec> {
        match self {
            Self::Wordcount(paths) => paths.into_spec("wordcount"),
            Self::Grep { pattern, paths } => Ok(JobSpec {
                config: [(builtin::GREP_PATTERN, pattern)].into_iter().collect(),
                ..paths.into_spec("grep")?
            }),
            Self::Sort(paths) => paths.into_spec("sort"),
            Self::Teragen { rows, output } => Ok(JobSpec::new("teragen", vec![rows.to_string()], &output)),
            Self::Terasort(paths) => paths.into_spec("terasort"),
            Self::Teravalidate(paths) => paths.into_spec("teravalidate"),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (mut options, words) = GenericOptions::parse(&args.words)?;
    let request = Request::parse_from(words);
    if let Some(reducers) = request.reducers {
        options.config.set(setting::REDUCES, reducers);
    }
    let (mut spec, file_system) = (request.job.into_spec()?, FileSystem::of(&options));
    options.apply(&mut spec)?;
    let outcome = compute::launch(&builtin::programs(), spec, file_system, false)?;
    if request.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&outcome)?)?;
    }
    Ok(if outcome.state == JobState::Succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
