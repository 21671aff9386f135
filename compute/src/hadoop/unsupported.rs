//! Properties that would change a job's result on Hadoop and that sengi does not implement.
//!
//! Any other property is accepted, since it is either the user's own or only tunes the JVM or YARN.

use anyhow::{Result, bail};

use crate::runtime::Config;

const NEW_API: &str = "name one of Hadoop's stock classes with the command's own options";
const FRAMING: &str = "choose text, keyonlytext, rawbytes or typedbytes with -io";
const WHOLE_OUTPUT: &str = "a job's output always covers all of its input, so handle bad records in the command";
const GROUPING: &str = "partition by the leading key fields, and find the groups in the reducer";

/// Each property with what to do instead.
const REFUSED: &[(&str, &str)] = &[
    ("aggregate.max.num.unique.values", "UniqValueCount is exact in bounded memory, so leave it out"),
    ("aggregator.descriptor.num", "have the mapper print Function:key lines"),
    ("mapred.map.runner.class", NEW_API),
    ("mapred.output.committer.class", "output is published whole when the job succeeds, so leave it out"),
    ("mapreduce.input.linerecordreader.line.maxlength", "skip long lines in the mapper"),
    ("mapreduce.input.pathFilter.class", "choose the files with a glob in -input"),
    ("mapreduce.job.combine.class", NEW_API),
    ("mapreduce.job.combiner.group.comparator.class", GROUPING),
    ("mapreduce.job.inputformat.class", NEW_API),
    ("mapreduce.job.map.class", NEW_API),
    ("mapreduce.job.output.group.comparator.class", GROUPING),
    ("mapreduce.job.outputformat.class", NEW_API),
    ("mapreduce.job.partitioner.class", NEW_API),
    ("mapreduce.job.reduce.class", NEW_API),
    ("mapreduce.map.failures.maxpercent", WHOLE_OUTPUT),
    ("mapreduce.map.skip.maxrecords", WHOLE_OUTPUT),
    ("mapreduce.reduce.failures.maxpercent", WHOLE_OUTPUT),
    ("mapreduce.reduce.skip.maxgroups", WHOLE_OUTPUT),
    ("stream.io.identifier.resolver.class", FRAMING),
    ("stream.map.input.writer.class", FRAMING),
    ("stream.map.output.reader.class", FRAMING),
    ("stream.recordreader.slowmatch", "leave it out to match the marks literally"),
    ("stream.reduce.input.writer.class", FRAMING),
    ("stream.reduce.output.reader.class", FRAMING),
];

/// Fails if `config` turns one of them on.
pub fn check(config: &Config) -> Result<()> {
    for (name, instead) in REFUSED {
        if config.get(name).is_some_and(|value| !matches!(value.trim(), "" | "0" | "false")) {
            bail!("{name} is not supported; {instead}");
        }
    }
    Ok(())
}
