//! `sengi streaming` and `sengi pipes`, with Hadoop's command lines and exit statuses.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use compute::hadoop::{self, Submission, Tool};
use compute::printable;
use compute::runtime::{Counters, JobState, Programs, Refused};

/// The status for a job whose input is missing or whose output exists.
const REFUSED: u8 = 5;

const GENERIC_HELP: &str = "
Generic options, anywhere on the line:
  -D NAME=VALUE             Set a property; -jobconf does the same
  -conf FILE                Read properties from an XML file
  -fs local                 Run on this machine's files, with no cluster
  -files PATH[#NAME],...    Ship files or directories to every task
  -archives PATH[#NAME],... Ship .zip, .jar, .tar, .tgz or .tar.gz files, unpacked
  -libjars PATH,...         Ship jars and put them on the task's CLASSPATH
  -verbose                  Print the job's properties first
";

const STREAMING_HELP: &str = "\
Run a job whose mapper and reducer read stdin and print to stdout

Usage: sengi streaming -input PATH... -output DIR -mapper COMMAND [OPTIONS]

  -input PATH...            Files, directories or globs to read
  -output DIR               The directory to create
  -mapper COMMAND           No shell runs it: write bash -c \"a | b\" for a pipeline
  -combiner COMMAND         Runs over each map's sorted output
  -reducer COMMAND          Also NONE or aggregate [default: write the sorted records]
  -numReduceTasks N         0 makes the job map-only [default: 1]
  -file PATH...             Ship local files, such as the scripts, to every task
  -cacheFile, -cacheArchive Like -files and -archives, for paths in the cluster
  -cmdenv NAME=VALUE        Set a variable for the commands
  -inputformat CLASS        Such as KeyValueTextInputFormat or SequenceFileAsTextInputFormat
  -inputreader SPEC         StreamXmlRecordReader,begin=MARK,end=MARK
  -outputformat CLASS       TextOutputFormat or SequenceFileOutputFormat
  -partitioner CLASS        org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner
  -io FRAMING               text, keyonlytext, rawbytes or typedbytes
  -lazyOutput               Leave out empty part files
  -mapdebug, -reducedebug   A script to run where a task has failed
";

const PIPES_HELP: &str = "\
Run a job whose mapper and reducer are a C++ program

Usage: sengi pipes -input PATH... -output DIR -program PATH [OPTIONS]
       sengi pipes --sdk DIR

  --sdk DIR                 Write the C++ library's include/ and lib/ to DIR
  -input PATH...            Files, directories or globs to read
  -output DIR               The directory to create
  -program PATH             The program, in the cluster or as file:///PATH
  -reduces N                0 makes the job map-only [default: 1]
  -inputformat CLASS        Read the input for the program, such as with TextInputFormat
  -writer CLASS             Write the output for the program, such as with TextOutputFormat
  -map, -reduce CLASS       Use one of Hadoop's stock classes on that side
  -partitioner CLASS        For a program with no partitioner of its own
  -lazyOutput true|false    Leave out empty part files
";

/// Hadoop's one-dash options are not clap's, so the words are passed on as they are.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

pub fn streaming(args: Args) -> Result<ExitCode> {
    run(Tool::Streaming, STREAMING_HELP, &args.words)
}

pub fn pipes(args: Args) -> Result<ExitCode> {
    match &args.words[..] {
        [option, dir] if option == "--sdk" => hadoop::write_sdk(Path::new(dir)).map(|()| ExitCode::SUCCESS),
        [option, ..] if option == "--sdk" => bail!("--sdk needs one directory after it, and nothing else"),
        words => run(Tool::Pipes, PIPES_HELP, words),
    }
}

fn run(tool: Tool, help: &str, words: &[String]) -> Result<ExitCode> {
    let Some(Submission { spec, file_system, verbose, warnings }) = Submission::parse(tool, words)? else {
        write!(io::stdout(), "{help}{GENERIC_HELP}")?;
        return Ok(if words.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS });
    };
    for warning in warnings {
        writeln!(io::stderr(), "sengi: warning: {warning}")?;
    }
    for (name, value) in spec.config.iter().filter(|_| verbose) {
        writeln!(io::stderr(), "{name}={value}")?;
    }
    let output = spec.output.clone();
    match compute::launch(&hadoop::programs(Programs::default()), spec, file_system, false) {
        Ok(outcome) if outcome.state == JobState::Succeeded => {
            report_success(&outcome.counters, &output)?;
            Ok(ExitCode::SUCCESS)
        }
        Ok(_) => Ok(ExitCode::FAILURE),
        Err(error) if error.is::<Refused>() => {
            writeln!(io::stderr(), "sengi: {error:#}")?;
            Ok(ExitCode::from(REFUSED))
        }
        Err(error) => Err(error),
    }
}

/// In the form of Hadoop's log, from which scripts and tools such as mrjob take a job's counters.
fn report_success(counters: &Counters, output: &str) -> io::Result<()> {
    let now =
        jiff::tz::TimeZone::system().to_datetime(jiff::Timestamp::now()).strftime("%Y-%m-%d %H:%M:%S").to_string();
    let mut report = format!("{now} INFO mapreduce.Job: Counters: {}\n", counters.iter().count());
    let mut last_group = None;
    for ((group, name), amount) in counters.iter() {
        if last_group.replace(group) != Some(group) {
            report += &format!("\t{}\n", group.replace('\n', " "));
        }
        report += &format!("\t\t{}={amount}\n", name.replace('\n', " "));
    }
    report += &format!("{now} INFO streaming.StreamJob: Output directory: {output}\n");
    io::stderr().write_all(printable(&report).as_bytes())
}
