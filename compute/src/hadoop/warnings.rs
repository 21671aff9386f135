//! Things that Hadoop accepts, and sengi with it, but that are seldom what was meant.

use super::child::words;
use super::stages::{COMBINE_COMMAND, MAP_COMMAND, REDUCE_COMMAND};
use crate::runtime::JobSpec;

pub fn about(spec: &JobSpec) -> Vec<String> {
    let config = &spec.config;
    let commands = [MAP_COMMAND, COMBINE_COMMAND, REDUCE_COMMAND].into_iter().filter_map(|name| config.get(name));
    let mut warnings: Vec<String> = commands.filter_map(words::shell_advice).collect();
    for (name, _) in config.iter().filter(|(name, value)| name.ends_with("separator") && *value == "\\t") {
        warnings.push(format!("{name} is a backslash and a t; leave it out to get a tab"));
    }
    warnings
}
