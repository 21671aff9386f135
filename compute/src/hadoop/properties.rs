//! Hadoop's rules for setting properties: `name=value`, old names, and `${name}` in a value.

use std::ops::Range;

use anyhow::{Result, bail};

use super::old_names;
use crate::runtime::Config;

/// Hadoop's own limit on `${name}` references in one value. It also stops cycles and blow-ups.
const MAX_SUBSTITUTIONS: usize = 20;

/// Sets a property, under its current name, from the `name=value` that followed `option`.
pub fn assign(config: &mut Config, option: &str, assignment: &str) -> Result<()> {
    let Some((name, value)) = assignment.split_once('=').filter(|(name, _)| !name.trim().is_empty()) else {
        bail!("{option} needs name=value with no space around the \"=\", but got {assignment:?}");
    };
    config.set(old_names::current(name.trim()), value);
    Ok(())
}

/// Replaces each `${name}` that names a property. Others stay, since a task may yet define them.
pub fn expanded(config: &Config) -> Result<Config> {
    config.iter().map(|(name, value)| Ok((name, expand(config, name, value)?))).collect()
}

fn expand(config: &Config, name: &str, value: &str) -> Result<String> {
    let mut value = value.to_owned();
    for _ in 0..=MAX_SUBSTITUTIONS {
        let Some((range, replacement)) = first_reference(config, name, &value) else { return Ok(value) };
        value.replace_range(range, replacement);
    }
    bail!("{name} needs more than {MAX_SUBSTITUTIONS} ${{...}} substitutions; check it for a cycle")
}

fn first_reference<'a>(config: &'a Config, own_name: &str, value: &str) -> Option<(Range<usize>, &'a str)> {
    value.match_indices("${").find_map(|(start, _)| {
        let rest = &value[start + 2..];
        let name = &rest[..rest.find(['}', '$', ' '])?];
        let closed = rest[name.len()..].starts_with('}');
        let replacement = config.get(old_names::current(name)).filter(|_| closed && name != own_name)?;
        Some((start..start + name.len() + 3, replacement))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_wins_under_either_name() {
        let mut config = Config::default();
        assign(&mut config, "-D", "mapreduce.job.reduces=2").unwrap();
        assign(&mut config, "-D", "mapred.reduce.tasks=3").unwrap();
        assert_eq!(config, Config::from_iter([("mapreduce.job.reduces", "3")]));
    }

    #[test]
    fn references_expand_and_unknown_ones_stay() {
        let config = Config::from_iter([("a", "${b}-${nope}-${${c}}"), ("b", "x"), ("c", "b")]);
        assert_eq!(expanded(&config).unwrap().get("a"), Some("x-${nope}-x"));
    }

    #[test]
    fn a_cycle_of_references_is_refused() {
        let config = Config::from_iter([("a", "${b}"), ("b", "${c}${c}"), ("c", "${b}")]);
        assert!(expanded(&config).unwrap_err().to_string().contains("cycle"));
    }
}
