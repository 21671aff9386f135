//! The command lines of `streaming` and `pipes`, read into a job description.
//!
//! Nearly every option is another spelling of a property, so the description is all that tasks need.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::child::{COMMAND_VARIABLE, MAP_DEBUG_SCRIPT, REDUCE_DEBUG_SCRIPT, words};
use super::classes::{self, AGGREGATE_REDUCER};
use super::generic::{GenericParser, option_name};
use super::shipment::Shipping;
use super::stages::{COMBINE_COMMAND, MAP_COMMAND, REDUCE_COMMAND};
use super::{Tool, pipes, properties, warnings};
use crate::runtime::{JobSpec, Shipped, setting};
use crate::{FileSystem, cluster};

/// How many words follow an option, and whether it may repeat.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    One,
    OneEachTime,
    Several,
}

const STREAMING: &[(&str, Takes)] = &[
    ("cacheArchive", Takes::Several),
    ("cacheFile", Takes::Several),
    ("cmdenv", Takes::OneEachTime),
    ("combiner", Takes::One),
    ("file", Takes::Several),
    ("help", Takes::Nothing),
    ("info", Takes::Nothing),
    ("input", Takes::Several),
    ("inputformat", Takes::One),
    ("inputreader", Takes::One),
    ("io", Takes::One),
    ("jobconf", Takes::OneEachTime),
    ("lazyOutput", Takes::Nothing),
    ("mapdebug", Takes::One),
    ("mapper", Takes::One),
    ("numReduceTasks", Takes::One),
    ("output", Takes::One),
    ("outputformat", Takes::One),
    ("partitioner", Takes::One),
    ("reducedebug", Takes::One),
    ("reducer", Takes::One),
    ("verbose", Takes::Nothing),
];

const PIPES: &[(&str, Takes)] = &[
    ("help", Takes::Nothing),
    ("input", Takes::Several),
    ("inputformat", Takes::One),
    ("jobconf", Takes::OneEachTime),
    ("lazyOutput", Takes::One),
    ("map", Takes::One),
    ("output", Takes::One),
    ("partitioner", Takes::One),
    ("program", Takes::One),
    ("reduce", Takes::One),
    ("reduces", Takes::One),
    ("verbose", Takes::Nothing),
    ("writer", Takes::One),
];

/// Options that only set a property to their value.
const PROPERTIES: &[(&str, &str)] = &[
    ("inputformat", classes::INPUT_FORMATS.property),
    ("io", "stream.map.input"),
    ("io", "stream.map.output"),
    ("io", "stream.reduce.input"),
    ("io", "stream.reduce.output"),
    ("lazyOutput", setting::LAZY_OUTPUT),
    ("map", classes::MAPPERS.property),
    ("outputformat", classes::OUTPUT_FORMATS.property),
    ("partitioner", classes::PARTITIONERS.property),
    ("program", pipes::EXECUTABLE),
    ("reduce", classes::REDUCERS.property),
    ("writer", classes::OUTPUT_FORMATS.property),
];

/// A job as a command line asks for it.
#[derive(Debug)]
pub struct Submission {
    pub spec: JobSpec,
    pub file_system: FileSystem,
    pub verbose: bool,
    /// About what is allowed, but seldom meant.
    pub warnings: Vec<String>,
}

impl Submission {
    /// Nothing, if the line asks for help. Generic options may stand anywhere in it.
    pub fn parse(tool: Tool, args: &[String]) -> Result<Option<Self>> {
        let mut generic = GenericParser::default();
        let options = Options::read(tool, args, &mut generic)?;
        if args.is_empty() || options.has("help") || options.has("info") {
            return Ok(None);
        }
        for assignments in options.all("jobconf") {
            // Only Pipes takes a list here.
            let mut assignments = assignments.split(|character| tool == Tool::Pipes && character == ',');
            assignments.try_for_each(|assignment| properties::assign(&mut generic.defined, "-jobconf", assignment))?;
        }
        let generic = generic.finish()?;
        let mut spec = JobSpec { reducers: 1, ..JobSpec::new(tool.name(), Vec::new(), "") };
        let file_system = FileSystem::of(&generic);
        spec.config.set(cluster::setting::PRIVATE_TMP, true);
        generic.apply(&mut spec)?;
        options.apply_common(&mut spec)?;
        match tool {
            Tool::Streaming => options.apply_streaming(&mut spec)?,
            Tool::Pipes => options.apply_pipes(&mut spec)?,
        }
        Ok(Some(Self { warnings: warnings::about(&spec), spec, file_system, verbose: options.has("verbose") }))
    }
}

/// The values of a tool's own options. One that takes none has the value `true`.
struct Options<'a>(BTreeMap<&'static str, Vec<&'a str>>);

impl<'a> Options<'a> {
    fn read(tool: Tool, args: &'a [String], generic: &mut GenericParser) -> Result<Self> {
        let known = if tool == Tool::Streaming { STREAMING } else { PIPES };
        let mut options = BTreeMap::<_, Vec<&str>>::new();
        let mut args = args.iter().peekable();
        while let Some(arg) = args.next() {
            if generic.accept(arg, &mut args)? {
                continue;
            }
            let &(name, takes) = find_option(known, arg).with_context(|| unknown_word(tool, known, arg))?;
            let value = match takes {
                Takes::Nothing => "true",
                _ => args
                    .next_if(|value| find_option(known, value).is_none())
                    .with_context(|| format!("{arg} needs a value after it"))?,
            };
            let values = options.entry(name).or_default();
            if let Some(first) = values.first().filter(|&&first| takes == Takes::One && first != value) {
                bail!("{arg} is given twice, as {first:?} and as {value:?}; keep one");
            }
            values.push(value);
            while let Some(value) = args.next_if(|value| takes == Takes::Several && !value.starts_with(['-', '–'])) {
                values.push(value);
            }
        }
        Ok(Self(options))
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.0.get(name).into_iter().flatten().copied()
    }

    fn one(&self, name: &str) -> Option<&'a str> {
        self.all(name).next()
    }

    fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    fn apply_common(&self, spec: &mut JobSpec) -> Result<()> {
        let property = |name| spec.config.get(name);
        let inputs = property("mapreduce.input.fileinputformat.inputdir").filter(|_| !self.has("input"));
        spec.inputs = self.all("input").chain(inputs).map(String::from).collect();
        ensure!(!spec.inputs.is_empty(), "-input is missing; name the files or directories to read");
        let output = self.one("output").or(property("mapreduce.output.fileoutputformat.outputdir"));
        spec.output = output.context("-output is missing; name a directory that does not exist yet")?.into();
        ensure!(
            !spec.output.ends_with('\r'),
            "-output ends in a carriage return; save the script with LF line endings"
        );
        if let Some(count) = self.one("numReduceTasks").or(self.one("reduces")) {
            spec.reducers =
                count.trim().parse().ok().with_context(|| format!("{count:?} is not a number of reducers"))?;
        }
        for (option, property) in PROPERTIES {
            self.all(option).for_each(|value| spec.config.set(*property, value));
        }
        Ok(())
    }

    fn apply_streaming(&self, spec: &mut JobSpec) -> Result<()> {
        let lists = [
            ("file", Shipping::FILES),
            ("cacheFile", Shipping::CACHE_FILES),
            ("cacheArchive", Shipping::CACHE_ARCHIVES),
        ];
        for (option, shipping) in lists {
            for entries in self.all(option) {
                spec.shipped.extend(shipping.list(entries)?);
            }
        }
        for assignment in self.all("cmdenv") {
            let variable = assignment.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) =
                variable.with_context(|| format!("-cmdenv needs NAME=value, but got {assignment:?}"))?;
            spec.config.set(format!("{COMMAND_VARIABLE}{name}"), value);
        }
        if let Some(reader) = self.one("inputreader") {
            set_reader(spec, reader)?;
        }
        for (option, property) in [("mapdebug", MAP_DEBUG_SCRIPT), ("reducedebug", REDUCE_DEBUG_SCRIPT)] {
            if let Some(script) = self.one(option) {
                spec.config.set(property, with_shipped_name(script, &spec.shipped)?);
            }
        }
        set_stage(spec, self.one("mapper"), MAP_COMMAND, classes::MAPPERS.property)?;
        set_stage(spec, self.one("combiner"), COMBINE_COMMAND, classes::COMBINERS.property)?;
        let reducer = self
            .one("reducer")
            .map(|text| if text.eq_ignore_ascii_case("aggregate") { AGGREGATE_REDUCER } else { text });
        if reducer == Some("NONE") {
            spec.reducers = 0;
        }
        set_stage(spec, reducer.filter(|_| spec.reducers > 0), REDUCE_COMMAND, classes::REDUCERS.property)
    }

    fn apply_pipes(&self, spec: &mut JobSpec) -> Result<()> {
        for (option, property) in [("inputformat", pipes::TASK_READS), ("writer", pipes::TASK_WRITES)] {
            self.all(option).for_each(|_| spec.config.set(property, true));
        }
        let program = spec.config.get(pipes::EXECUTABLE).map(|path| Shipping::CACHE_FILES.entry(path));
        spec.shipped.extend(program.transpose()?);
        Ok(())
    }
}

fn find_option<'a>(known: &'a [(&'static str, Takes)], arg: &str) -> Option<&'a (&'static str, Takes)> {
    known.iter().find(|(name, _)| option_name(arg) == Some(name))
}

fn unknown_word(tool: Tool, known: &[(&str, Takes)], arg: &str) -> String {
    // Pages that are copied from turn dashes into longer ones.
    let bare = arg.trim_start_matches(['-', '–', '—']).split('=').next().unwrap_or_default().trim();
    let mut names = known.iter().map(|(name, _)| *name).chain(["D", "archives", "conf", "files", "fs", "libjars"]);
    match names.find(|name| name.eq_ignore_ascii_case(bare)) {
        Some(name) => format!("{arg:?} is not an option; write -{name}, with a plain dash before it and a space after"),
        None if arg.trim().is_empty() => format!("{arg:?} is not an option; check for a space or CR after a backslash"),
        None => format!(
            "{arg:?} is not an option; put quotes around a command of several words, or see sengi {} -help",
            tool.name()
        ),
    }
}

/// Sets whichever of two properties fits `text`, which is a class or a command.
fn set_stage(spec: &mut JobSpec, text: Option<&str>, as_command: &str, as_class: &str) -> Result<()> {
    let Some(text) = text else { return Ok(()) };
    if classes::is_class_name(text) && !spec.shipped.iter().any(|file| file.link == text) {
        spec.config.remove(as_command);
        spec.config.set(as_class, text);
    } else {
        spec.config.set(as_command, with_shipped_name(text, &spec.shipped)?);
    }
    Ok(())
}

/// If a command's program is a file that the job ships, tasks know it by its shipped name.
fn with_shipped_name(command: &str, shipped: &[Shipped]) -> Result<String> {
    let program = &words::split(command)?[0];
    let file_at = |path: &str| Path::new(path).canonicalize().ok();
    let Some(local) = file_at(program) else { return Ok(command.into()) };
    let mut files = shipped.iter().filter(|file| !file.in_cluster && !file.unpack);
    let file = files.find(|file| file_at(&file.source).as_ref() == Some(&local));
    Ok(file.map_or(command.into(), |file| command.replacen(program, &file.link, 1)))
}

/// Reads `Class,name=value,...`.
fn set_reader(spec: &mut JobSpec, reader: &str) -> Result<()> {
    let mut parts = reader.split(',');
    spec.config.set(classes::RECORD_READERS.property, parts.next().unwrap_or_default());
    for part in parts {
        let (name, value) =
            part.split_once('=').with_context(|| format!("-inputreader needs name=value, but got {part:?}"))?;
        spec.config.set(format!("stream.recordreader.{}", name.trim()), value);
    }
    Ok(())
}
