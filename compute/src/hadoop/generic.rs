//! Hadoop's generic options: `-D`, `-conf`, `-fs`, `-jt`, `-files`, `-archives` and `-libjars`.
//!
//! `-D` wins over `-conf` wherever it stands, and repeated lists add up.

use super::conf_file::ConfFiles;
use super::{Invalid, Properties, Shipment};

#[derive(Clone, Debug, Default)]
pub struct GenericOptions {
    /// With `${name}` references expanded.
    pub properties: Properties,
    /// `local`, `file:///` or an `hdfs://` address, from `-fs` or `fs.defaultFS`.
    pub file_system: Option<String>,
    pub files: Vec<Shipment>,
    pub archives: Vec<Shipment>,
    pub libjars: Vec<Shipment>,
}

impl GenericOptions {
    /// Takes the generic options out of `args`, wherever they stand, and returns the other words in order.
    /// Every word after `--` is another word.
    pub fn parse(args: &[String]) -> Result<(Self, Vec<String>), Invalid> {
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

    /// Whether the job is to run on this machine's files, with no cluster.
    pub fn is_local(&self) -> bool {
        self.file_system.as_deref().is_some_and(|name| name == "local" || name.starts_with("file:"))
    }
}

/// Collects generic options one at a time, so that a tool can read its own options between them.
#[derive(Default)]
pub struct GenericParser {
    options: GenericOptions,
    conf_files: ConfFiles,
    pub defined: Properties,
}

impl GenericParser {
    /// Takes `arg` and its value if it is a generic option, and says whether it was.
    pub fn accept<'a>(&mut self, arg: &str, args: &mut impl Iterator<Item = &'a String>) -> Result<bool, Invalid> {
        let mut value = || args.next().ok_or_else(|| invalid!("{arg} needs a value after it"));
        match option_name(arg) {
            Some("D") => self.defined.assign("-D", value()?)?,
            Some("conf") => self.conf_files.read(value()?)?,
            Some("fs") => self.defined.set("fs.defaultFS", value()?),
            // The scheduler lives with the file system, so there is no tracker to choose.
            Some("jt") => drop(value()?),
            Some("files") => self.options.files.extend(Shipment::list(value()?, Shipment::local)?),
            Some("archives") => self.options.archives.extend(Shipment::list(value()?, Shipment::local)?),
            Some("libjars") => self.options.libjars.extend(Shipment::list(value()?, Shipment::local)?),
            Some(name) if name.starts_with('D') && name.contains('=') => self.defined.assign("-D", &name[1..])?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn finish(self) -> Result<GenericOptions, Invalid> {
        let Self { mut options, conf_files, defined } = self;
        let mut properties = conf_files.properties;
        properties.extend(defined.iter());
        options.properties = properties.expanded()?;
        let cached = |name| Shipment::list(options.properties.get(name).unwrap_or_default(), Shipment::in_cluster);
        options.files.extend(cached("mapreduce.job.cache.files")?);
        options.archives.extend(cached("mapreduce.job.cache.archives")?);
        options.file_system = options.properties.get("fs.defaultFS").map(str::to_owned);
        Ok(options)
    }
}

/// The name in `-name` or `--name`.
pub fn option_name(arg: &str) -> Option<&str> {
    arg.strip_prefix("--").or_else(|| arg.strip_prefix('-'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<(GenericOptions, Vec<String>), Invalid> {
        GenericOptions::parse(&line.split(' ').map(String::from).collect::<Vec<_>>())
    }

    #[test]
    fn generic_options_are_found_among_other_words() {
        let (options, rest) = parse("-D a=1 in -Db=x=${a} -fs local -files f -files g -x -- -D").unwrap();
        assert_eq!(options.properties.get("b"), Some("x=1"));
        assert!(options.is_local());
        assert_eq!(options.files.len(), 2);
        assert_eq!(rest, ["in", "-x", "-D"]);
    }

    #[test]
    fn a_definition_needs_a_name_and_a_value() {
        for line in ["-D", "-D a", "-D =1", "-D a = 1"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
