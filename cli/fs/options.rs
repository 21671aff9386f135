//! Reads a command's flags as Hadoop does: they come first, and `--` ends them.
//!
//! Beyond Hadoop, one-letter flags may be joined (`-rf`), and `--json` may stand anywhere.

use std::str::FromStr;

use super::commands::Command;
use super::failure::{Outcome, usage};

pub struct Options {
    flags: Vec<(String, Option<String>)>,
    pub operands: Vec<String>,
}

/// The flags in a synopsis such as `[-f] [-r|-R] [-t N] PATH...`, and whether each takes a value.
fn declared(synopsis: &str) -> impl Iterator<Item = (&str, bool)> {
    let groups = synopsis.split("] ").map_while(|group| group.strip_prefix('[').filter(|flag| flag.starts_with('-')));
    groups.flat_map(|group| {
        let (names, value) = group.trim_end_matches(']').split_once(' ').unwrap_or((group.trim_end_matches(']'), ""));
        names.split('|').map(move |name| (name, !value.is_empty()))
    })
}

impl Options {
    pub fn parse(command: &Command, words: Vec<String>) -> Outcome<Self> {
        let misused = |problem: String| usage!("{problem}; usage: {}", command.usage());
        let takes_value = |flag: &str| declared(command.synopsis).find(|known| known.0 == flag).map(|known| known.1);
        let mut options = Self { flags: Vec::new(), operands: Vec::new() };
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let is_flag = word.len() > 1 && word.starts_with('-') && (options.operands.is_empty() || word == "--json");
            let letters: Vec<_> = word.chars().skip(1).map(|letter| format!("-{letter}")).collect();
            match takes_value(&word) {
                _ if !is_flag => options.operands.push(word),
                _ if word == "--" => options.operands.extend(words.by_ref()),
                Some(false) => options.flags.push((word, None)),
                Some(true) => {
                    let value = words.next().ok_or_else(|| misused(format!("{word} needs a value")))?;
                    options.flags.push((word, Some(value)));
                }
                None if command.dashed_operands => options.operands.push(word),
                None if letters.iter().all(|flag| takes_value(flag) == Some(false)) => {
                    options.flags.extend(letters.into_iter().map(|flag| (flag, None)));
                }
                None if word.starts_with("-D") => return Err(usage!("-D goes before the command's name")),
                None => return Err(misused(format!("Illegal option {word}"))),
            }
        }
        match options.operands.len() {
            count if count < *command.operands.start() => Err(misused("Not enough arguments".into())),
            count if count > *command.operands.end() => Err(misused("Too many arguments".into())),
            _ => Ok(options),
        }
    }

    pub fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|(name, _)| name == flag)
    }

    pub fn value(&self, flag: &str) -> Option<&str> {
        self.flags.iter().rev().find(|(name, _)| name == flag)?.1.as_deref()
    }

    pub fn number<T: FromStr>(&self, flag: &str) -> Outcome<Option<T>> {
        let parse = |text: &str| text.parse().map_err(|_| usage!("{flag} needs a positive number, not {text:?}"));
        self.value(flag).map(parse).transpose()
    }

    /// The first operand and the rest, for a command that needs at least one.
    pub fn first_and_rest(&self) -> (&str, &[String]) {
        (&self.operands[0], &self.operands[1..])
    }

    /// The sources and the target of a copy or move. One operand alone goes to the working directory.
    pub fn sources_and_target(&self) -> (&[String], &str) {
        match self.operands.split_last() {
            Some((target, sources)) if !sources.is_empty() => (sources, target),
            _ => (&self.operands, "."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fs::commands::find;

    fn parse(command: &str, line: &str) -> Outcome<Options> {
        Options::parse(find(command)?, line.split(' ').map(String::from).collect())
    }

    #[test]
    fn flags_come_first_and_may_be_joined() {
        let options = parse("rm", "-rf a -skipTrash").unwrap();
        assert!(options.has("-r") && options.has("-f") && !options.has("-skipTrash"));
        assert_eq!(options.operands, ["a", "-skipTrash"]);
        assert_eq!(parse("rm", "-- -r").unwrap().operands, ["-r"]);
        assert!(parse("ls", "a --json").unwrap().has("--json"));
        assert_eq!(parse("put", "-t 4 - b").unwrap().value("-t"), Some("4"));
        assert!(parse("put", "-t").is_err() && parse("put", "-z a").is_err());
    }
}
