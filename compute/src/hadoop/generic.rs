//! Hadoop's generic options: `-D`, `-conf`, `-fs`, `-jt`, `-files`, `-archives` and `-libjars`.
//!
//! `-D` wins over `-conf` wherever it stands, and repeated lists add up.

use anyhow::{Context, Result};

use super::conf_file::ConfFiles;
use super::properties;
use super::shipment::Shipping;
use crate::runtime::{Config, JobSpec, Shipped, setting};

/// The names, parted by colons, of the jars that `-libjars` shipped.
pub const CLASSPATH: &str = "sengi.task.classpath";
/// What `-fs` sets.
pub const FILE_SYSTEM: &str = "fs.defaultFS";

/// What the generic options of a command line say.
#[derive(Clone, Debug, Default)]
pub struct GenericOptions {
    /// By current names, with `${name}` references expanded.
    pub config: Config,
    pub shipped: Vec<Shipped>,
    /// `local`, `file:///` or an `hdfs://` address, from `-fs` or `fs.defaultFS`.
    pub file_system: Option<String>,
}

impl GenericOptions {
    /// Takes the generic options out of `args`, wherever they stand, and returns the other words in order.
    /// Every word after `--` is another word.
    pub fn parse(args: &[String]) -> Result<(Self, Vec<String>)> {
        let mut parser = GenericParser::default();
        let mut rest = Vec::new();
        let mut args = args.iter();
        while let Some(arg) = args.next() {
            if arg == "--" {
                rest.extend(args.by_ref().cloned());
            } else if !parser.accept(arg, &mut args)? {
                rest.push(arg.clone());
            }
        }
        Ok((parser.finish()?, rest))
    }

    /// Gives a job these settings and files, over any that it has, and the name and reducers that they ask for.
    pub fn apply(self, spec: &mut JobSpec) -> Result<()> {
        self.config.iter().for_each(|(name, value)| spec.config.set(name, value));
        spec.shipped.extend(self.shipped);
        spec.reducers = self.config.parse(setting::REDUCES)?.unwrap_or(spec.reducers);
        if let Some(name) = self.config.get(setting::JOB_NAME) {
            name.clone_into(&mut spec.name);
        }
        Ok(())
    }

    /// Whether the job is to run on this machine's files, with no cluster.
    pub fn is_local(&self) -> bool {
        self.file_system.as_deref().is_some_and(|name| name == "local" || name.starts_with("file:"))
    }
}

/// Collects generic options one at a time, so that a tool can read its own options between them.
#[derive(Default)]
pub struct GenericParser {
    pub defined: Config,
    pub shipped: Vec<Shipped>,
    conf_files: ConfFiles,
    jars: Vec<Shipped>,
}

impl GenericParser {
    /// Takes `arg` and its value if it is a generic option, and says whether it was.
    pub fn accept<'a>(&mut self, arg: &str, args: &mut impl Iterator<Item = &'a String>) -> Result<bool> {
        let mut value = || args.next().with_context(|| format!("{arg} needs a value after it"));
        match option_name(arg) {
            Some("D") => properties::assign(&mut self.defined, "-D", value()?)?,
            Some("conf") => self.conf_files.read(value()?)?,
            Some("fs") => self.defined.set(FILE_SYSTEM, value()?),
            // The scheduler lives with the file system, so there is no tracker to choose.
            Some("jt") => _ = value()?,
            Some("files") => self.shipped.extend(Shipping::FILES.list(value()?)?),
            Some("archives") => self.shipped.extend(Shipping::ARCHIVES.list(value()?)?),
            Some("libjars") => self.jars.extend(Shipping::FILES.list(value()?)?),
            Some(name) if name.starts_with('D') => properties::assign(&mut self.defined, "-D", &name[1..])?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn finish(self) -> Result<GenericOptions> {
        let Self { defined, mut shipped, conf_files, jars } = self;
        let mut config = properties::expanded(&conf_files.config.iter().chain(defined.iter()).collect())?;
        if !jars.is_empty() {
            config.set(CLASSPATH, jars.iter().map(|jar| jar.link.as_str()).collect::<Vec<_>>().join(":"));
        }
        shipped.extend(jars);
        shipped.extend(Shipping::CACHE_FILES.list(config.get("mapreduce.job.cache.files").unwrap_or_default())?);
        shipped.extend(Shipping::CACHE_ARCHIVES.list(config.get("mapreduce.job.cache.archives").unwrap_or_default())?);
        let file_system = config.get(FILE_SYSTEM).map(str::to_owned);
        Ok(GenericOptions { config, shipped, file_system })
    }
}

/// The name in `-name` or `--name`.
pub fn option_name(arg: &str) -> Option<&str> {
    arg.strip_prefix("--").or_else(|| arg.strip_prefix('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<(GenericOptions, Vec<String>)> {
        GenericOptions::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn generic_options_are_found_among_other_words() {
        let (options, rest) = parse("-D a=1 in -Db=x=${a} -fs local -files f -files g -x -- -D").unwrap();
        assert_eq!(options.config.get("b"), Some("x=1"));
        assert!(options.is_local());
        assert_eq!(options.shipped.len(), 2);
        assert_eq!(rest, ["in", "-x", "-D"]);
    }

    #[test]
    fn a_definition_needs_a_name_and_a_value() {
        for line in ["-D", "-D a", "-Da", "-D =1", "-D a = 1"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
