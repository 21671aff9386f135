//! The table of commands. A command's synopsis is both its help and the declaration of its flags.

use std::fmt::Write;
use std::ops::RangeInclusive;

use futures_util::future::LocalBoxFuture;

use super::failure::{Outcome, usage};
use super::{Options, Shell, attributes, contents, copy, inspect, list, rearrange, sizes};

type Run = for<'a> fn(&'a Shell, &'a Options) -> LocalBoxFuture<'a, Outcome>;

pub struct Command {
    /// Its name, then any others that it goes by.
    names: &'static str,
    pub synopsis: &'static str,
    pub operands: RangeInclusive<usize>,
    /// One sentence, then a line for each thing that the synopsis leaves unclear.
    help: &'static str,
    pub run: Run,
    /// On a large machine it is worth more than one thread.
    pub moves_data: bool,
    /// Whether it blocks its thread, and so needs others for the network.
    pub blocks: bool,
    /// A word that starts with `-` and is not a flag is an operand.
    pub dashed_operands: bool,
}

macro_rules! command {
    ($names:literal, $synopsis:expr, $operands:expr, $run:path, $help:expr $(, $trait:ident)?) => {
        Command {
            $($trait: true,)?
            ..Command {
                names: $names,
                synopsis: $synopsis,
                operands: $operands,
                help: $help,
                run: |shell, options| Box::pin($run(shell, options)),
                moves_data: false,
                blocks: false,
                dashed_operands: false,
            }
        }
    };
}

/// A command's help, followed by that of the flags that every copy has.
macro_rules! copying {
    ($help:literal) => {
        concat!(
            $help,
            "\n-f replaces files that exist; -p keeps times and modes; -t sets how many files are in flight",
            "\nHadoop's -d, -l, -q, -crc and -ignoreCrc change nothing: a copy is always verified and appears whole"
        )
    };
}

const ANY: usize = usize::MAX;

#[rustfmt::skip]
static COMMANDS: &[Command] = &[
    command!("ls", "[-C] [-d] [-h] [-l] [-q] [-R] [-t] [-S] [-r] [-u] [--json] [PATH...]", 0..=ANY, list::ls,
        "Lists files and directories\n\
         -C paths only; -d a directory itself; -h rounded sizes; -q ? for control characters; -R whole trees\n\
         -t newest first; -S largest first; -r in reverse; -u by time of access"),
    command!("lsr", "[-h] [PATH...]", 0..=ANY, list::lsr, "The old name of ls -R"),
    command!("find", "[--json] [PATH...] [-name PATTERN] [-iname PATTERN] [-print|-print0]", 0..=ANY, inspect::find,
        "Prints the paths in a tree whose names match every pattern", dashed_operands),
    command!("stat", "[FORMAT] PATH...", 1..=ANY, inspect::stat,
        "Prints facts about each path\n\
         %n name, %F type, %b bytes, %r replication, %o block size, %u owner, %g group, %a and %A mode\n\
         %y and %x times of change and access in UTC, %Y and %X the same in milliseconds"),
    command!("test", "[-e|-d|-f|-s|-z|-r|-w] PATH", 1..=1, inspect::test,
        "Exits 0 if the path passes a test\n\
         -e exists; -d directory; -f file; -s not empty; -z empty; -r readable; -w writable"),
    command!("du", "[-s] [-h] [-v] [-x] [--json] [PATH...]", 0..=ANY, sizes::du,
        "Prints the size of each entry, without and with its replicas\n-s one total; -h rounded sizes; -v a header"),
    command!("dus", "[-h] [PATH...]", 0..=ANY, sizes::dus, "The old name of du -s"),
    command!("count", "[-q] [-u] [-h] [-v] [-x] [--json] PATH...", 1..=ANY, sizes::count,
        "Counts directories, files and bytes\n-h rounded; -v a header; -q and -u quota columns, which show no limit"),
    command!("df", "[-h] [--json] [PATH]", 0..=1, sizes::df, "Prints the cluster's capacity and free space"),

    command!("put copyFromLocal", "[-f] [-p] [-d] [-l] [-t N] [-q N] LOCAL... [PATH]", 1..=ANY, copy::put,
        copying!("Copies local files and trees, or standard input (-), into the cluster"), moves_data),
    command!("moveFromLocal", "[-f] [-p] [-d] [-l] [-t N] LOCAL... PATH", 1..=ANY, copy::move_from_local,
        "As put, and removes each local file once its copy is durable", moves_data),
    command!("get copyToLocal", "[-f] [-p] [-crc] [-ignoreCrc|-ignorecrc] [-t N] [-q N] PATH... [LOCAL]", 1..=ANY,
        copy::get, copying!("Copies files and trees out of the cluster"), moves_data),
    command!("cp", "[-f] [-p] [-d] [-t N] [-q N] PATH... PATH", 2..=ANY, copy::cp,
        copying!("Copies files and trees"), moves_data),
    command!("getmerge", "[-nl] [-skip-empty-file] PATH... LOCAL", 2..=ANY, contents::getmerge,
        "Joins files, or the files of a directory, into one local file\n\
         -nl adds a newline after each, or with -skip-empty-file after each that is not empty", moves_data),
    command!("appendToFile", "[-n] LOCAL... PATH", 2..=ANY, contents::append_to_file,
        "Adds local files, or standard input (-), to the end of a file, which is made if need be", moves_data),

    command!("cat", "[-ignoreCrc] PATH...", 1..=ANY, contents::cat, "Prints files", moves_data),
    command!("text", "[-ignoreCrc] PATH...", 1..=ANY, contents::text,
        "Prints files, decoding compressed ones and SequenceFiles", blocks),
    command!("head", "PATH", 1..=1, contents::head, "Prints the first 1,024 bytes of a file"),
    command!("tail", "[-f] [-s MILLISECONDS] PATH", 1..=1, contents::tail,
        "Prints the last 1,024 bytes of a file\n-f goes on to print what is appended, looking every -s milliseconds"),
    command!("checksum", "[-v] PATH...", 1..=ANY, contents::checksum,
        "Prints the BLAKE3 hash of each file's bytes, as b3sum would\n-v adds the block size", moves_data),

    command!("mkdir", "[-p] PATH...", 1..=ANY, rearrange::mkdir,
        "Makes directories\n-p makes missing parents, and accepts a directory that exists"),
    command!("mv", "PATH... PATH", 2..=ANY, rearrange::mv, "Renames a path, or moves paths into a directory"),
    command!("rm", "[-f] [-r|-R] [-skipTrash] [-safely] PATH...", 1..=ANY, rearrange::rm,
        "Moves files to the trash, which keeps them for a day\n\
         -r whole trees; -f is quiet about missing paths; -skipTrash deletes for good"),
    command!("rmr", "[-f] [-skipTrash] PATH...", 1..=ANY, rearrange::rmr, "The old name of rm -r"),
    command!("rmdir", "[--ignore-fail-on-non-empty] PATH...", 1..=ANY, rearrange::rmdir, "Removes empty directories"),
    command!("expunge", "[-immediate]", 0..=0, rearrange::expunge,
        "Deletes what has been in the trash long enough\n-immediate empties the trash"),
    command!("truncate", "[-w] LENGTH PATH...", 2..=ANY, rearrange::truncate, "Shortens files to LENGTH bytes"),
    command!("concat", "PATH PATH...", 2..=ANY, rearrange::concat,
        "Moves the bytes of the other files to the end of the first, without copying them"),

    command!("touchz", "PATH...", 1..=ANY, attributes::touchz, "Makes empty files, and refuses a file that has data"),
    command!("touch", "[-a] [-m] [-c] [-t yyyyMMdd:HHmmss] PATH...", 1..=ANY, attributes::touch,
        "Sets the times of files, making those that are missing\n\
         -a only the time of access; -m only the time of change; -c makes nothing; -t a local time in place of now"),
    command!("chmod", "[-R] MODE PATH...", 2..=ANY, attributes::chmod,
        "Sets permissions, from a mode such as 640 or u+x,go-w", dashed_operands),
    command!("chown", "[-R] [OWNER][:GROUP] PATH...", 2..=ANY, attributes::chown, "Sets the owner or group"),
    command!("chgrp", "[-R] GROUP PATH...", 2..=ANY, attributes::chgrp, "Sets the group"),
    command!("setrep", "[-R] [-w] REPLICATION PATH...", 2..=ANY, attributes::setrep,
        "Sets how many replicas each file in a tree has\n-w waits until it has them"),

    command!("help h", "[COMMAND...]", 0..=ANY, help, "Describes commands", dashed_operands),
    command!("usage", "[COMMAND...]", 0..=ANY, print_usage, "Prints the arguments of commands", dashed_operands),
];

/// Commands of `hadoop fs` for features that sengi does not have.
const ABSENT: [(&str, &str); 4] = [
    ("getfacl setfacl", "sengi has no ACLs; use chmod, chown and groups"),
    ("getfattr setfattr", "sengi has no extended attributes"),
    ("createSnapshot deleteSnapshot renameSnapshot", "sengi has no snapshots; use cp"),
    ("moveToLocal", "use get, then rm"),
];

impl Command {
    pub fn name(&self) -> &'static str {
        self.names.split(' ').next().unwrap_or_default()
    }

    pub fn usage(&self) -> String {
        format!("sengi fs {} {}", self.name(), self.synopsis)
    }
}

/// The command with this name, with or without a dash.
pub fn find(word: &str) -> Outcome<&'static Command> {
    let is_named = |names: &str| names.split(' ').any(|name| name == word.trim_start_matches('-'));
    COMMANDS.iter().find(|command| is_named(command.names)).ok_or_else(|| {
        let advice = ABSENT.iter().find(|(names, _)| is_named(names)).map(|(_, advice)| *advice);
        usage!("{word}: Unknown command; {}", advice.unwrap_or("`sengi fs help` lists the commands"))
    })
}

pub fn overview() -> String {
    let mut text = String::from("Usage: sengi fs [-D name=value] [-conf FILE] [-fs URI] COMMAND [ARGUMENTS]\n\n");
    for command in COMMANDS {
        let _ = writeln!(text, "  {:14} {}", command.name(), command.help.lines().next().unwrap_or_default());
    }
    text + "\nA command may have a dash, as in `hadoop fs -ls`. `sengi fs help COMMAND` gives its flags.\n"
}

async fn help(shell: &Shell, options: &Options) -> Outcome {
    if options.operands.is_empty() {
        return shell.output.write(overview().as_bytes());
    }
    options.operands.iter().try_for_each(|name| {
        let command = find(name)?;
        shell.output.line(format_args!("{}\n  {}", command.usage(), command.help.replace('\n', "\n  ")))
    })
}

async fn print_usage(shell: &Shell, options: &Options) -> Outcome {
    let print = |command: &Command| shell.output.line(format_args!("Usage: {}", command.usage()));
    match options.operands.as_slice() {
        [] => COMMANDS.iter().try_for_each(print),
        names => names.iter().try_for_each(|name| print(find(name)?)),
    }
}
