//! What a program is told about its job and task, as properties and as environment variables.
//!
//! Variables made from properties are cut to fit, so that no setting can keep a program from starting.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;

use crate::hadoop::generic::CLASSPATH;
use crate::hadoop::{old_names, properties};
use crate::runtime::{Config, Phase, Split, Task, setting};

/// Followed by a variable's name, the property that holds a `-cmdenv` value.
pub const COMMAND_VARIABLE: &str = "sengi.task.env.";

/// Linux refuses a variable of 128 KiB, and by default arguments and variables of 2 MiB in all.
const MAX_VARIABLE_BYTES: usize = 100_000;
const MAX_EXPORTED_BYTES: usize = 1 << 20;

pub type Variables = BTreeMap<String, OsString>;

/// The job's properties and the task's own, under both their current and their old names.
pub fn task_properties(task: &Task, split: Option<&Split>) -> Result<Config> {
    let (spec, uri) = (&task.spec, |path| task.storage.uri(path));
    let mut config = spec.config.clone();
    config.set(setting::JOB_NAME, &spec.name);
    config.set(setting::REDUCES, spec.reducers);
    config.set("mapreduce.input.fileinputformat.inputdir", spec.inputs.join(","));
    config.set("mapreduce.output.fileoutputformat.outputdir", uri(&spec.output));
    config.set("mapreduce.job.id", &task.job_id);
    config.set("mapreduce.task.id", task.task_id());
    config.set("mapreduce.task.attempt.id", task.attempt_id());
    config.set("mapreduce.task.partition", task.index);
    config.set("mapreduce.task.ismap", task.phase == Phase::Map);
    config.set("mapreduce.task.output.dir", uri(&task.output_dir));
    if let Some(split) = split {
        config.set("mapreduce.map.input.file", uri(&split.path));
        config.set("mapreduce.map.input.start", split.start);
        config.set("mapreduce.map.input.length", split.len);
    }
    let config = properties::expanded(&config)?;
    let former = config.iter().filter_map(|(name, value)| Some((old_names::former(name)?, value)));
    Ok(former.chain(config.iter()).collect())
}

/// What to add to the worker's own environment.
pub fn variables(task: &Task, properties: &Config, temporary: &Path) -> Result<Variables> {
    let mut variables = exported(properties)?;
    if let Some(jars) = properties.get(CLASSPATH) {
        let jars = jars.split(':').map(|jar| task.work_dir.join(jar));
        variables.insert("CLASSPATH".into(), std::env::join_paths(jars.chain([task.work_dir.clone()]))?);
    }
    let of_phase = if task.phase == Phase::Map { "mapreduce.map.env" } else { "mapreduce.reduce.env" };
    let lists = [("mapred.child.env", ','), (of_phase, ','), ("stream.addenvironment", ' ')];
    let listed = lists.into_iter().flat_map(|(list, comma)| properties.get(list).unwrap_or_default().split(comma));
    let listed = listed.filter_map(|assignment| assignment.trim().split_once('='));
    let single = properties.iter().filter_map(|(name, value)| {
        let of_phase = name.strip_prefix(of_phase).and_then(|name| name.strip_prefix('.'));
        Some((of_phase.or(name.strip_prefix(COMMAND_VARIABLE))?, value))
    });
    variables.extend(listed.chain(single).map(|(name, value)| (name.into(), value.into())));
    variables.insert("TMPDIR".into(), temporary.into());
    Ok(variables)
}

/// One variable for each property. Short ones go first, so that only long ones are ever left out.
fn exported(properties: &Config) -> Result<Variables> {
    let asked = properties.parse::<i64>("stream.jobconf.truncate.limit")?.and_then(|limit| limit.try_into().ok());
    let limit = asked.unwrap_or(usize::MAX);
    let mut pairs: Vec<(&str, &str)> = properties.iter().filter(|(name, _)| !name.starts_with("sengi.task.")).collect();
    pairs.sort_by_key(|(name, value)| name.len() + value.len());
    let mut room = MAX_EXPORTED_BYTES;
    let fit = |(name, value): (&str, &str)| {
        // Each variable also costs a pointer, an equals sign and a NUL.
        let for_value = room.min(MAX_VARIABLE_BYTES).checked_sub(name.len() + 10)?;
        let value = &value[..value.floor_char_boundary(for_value.min(limit))];
        room -= name.len() + 10 + value.len();
        Some((name.replace(|character: char| !character.is_ascii_alphanumeric(), "_"), value.into()))
    };
    Ok(pairs.into_iter().filter_map(fit).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_values_are_cut_and_never_crowd_out_short_ones() {
        let mut config: Config = (0..50).map(|n| (format!("long.{n}"), "é".repeat(200_000))).collect();
        config.set("zz.short-one", "kept");
        let variables = exported(&config).unwrap();
        assert_eq!(variables["zz_short_one"], "kept");
        assert!(variables.values().all(|value| value.len() < MAX_VARIABLE_BYTES));
        assert!(variables.values().map(|value| value.len()).sum::<usize>() < MAX_EXPORTED_BYTES);
    }
}
