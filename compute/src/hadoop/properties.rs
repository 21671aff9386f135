//! A job's properties, as `-D` and `-conf` set them.
//!
//! Old and current names are the same property. A value that cannot be read as its type is an
//! error, where Hadoop would often fall back to the default.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Invalid, old_names};

/// Hadoop's own limit on `${name}` references in one value. It also stops cycles and blow-ups.
const MAX_SUBSTITUTIONS: usize = 20;

/// Property values by their current names.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Properties(BTreeMap<String, String>);

impl Properties {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(old_names::current(name)).map(String::as_str)
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.0.insert(old_names::current(name).to_owned(), value.to_string());
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Every property under its current name and, if it had one, under its old name too.
    pub fn under_both_names(&self) -> impl Iterator<Item = (&str, &str)> {
        let former = self.iter().filter_map(|(name, value)| Some((old_names::former(name)?, value)));
        former.chain(self.iter())
    }

    /// Sets a property from the `name=value` that followed `option`.
    pub(super) fn assign(&mut self, option: &str, assignment: &str) -> Result<(), Invalid> {
        match assignment.split_once('=') {
            Some((name, value)) if !name.trim().is_empty() => {
                self.set(name.trim(), value);
                Ok(())
            }
            _ => Err(invalid!("{option} needs name=value with no space around the \"=\", but got {assignment:?}")),
        }
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>, Invalid> {
        let parse = |value: &str| {
            value.trim().parse().map_err(|_| invalid!("{name} is {value:?}; set it to a whole number within its range"))
        };
        self.get(name).map(parse).transpose()
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>, Invalid> {
        let parse = |value: &str| {
            value.trim().to_lowercase().parse().map_err(|_| invalid!("{name} is {value:?}; set it to true or false"))
        };
        self.get(name).map(parse).transpose()
    }

    /// Replaces each `${name}` that names a property. Others stay, since a task may yet define them.
    pub fn expanded(&self) -> Result<Self, Invalid> {
        let expand = |(name, value): (&str, &str)| Ok((name.to_owned(), self.expand(name, value)?));
        self.iter().map(expand).collect::<Result<_, _>>().map(Self)
    }

    fn expand(&self, name: &str, value: &str) -> Result<String, Invalid> {
        let mut value = value.to_owned();
        for _ in 0..=MAX_SUBSTITUTIONS {
            let Some((range, replacement)) = self.first_reference(name, &value) else { return Ok(value) };
            value.replace_range(range, replacement);
        }
        Err(invalid!("{name} needs more than {MAX_SUBSTITUTIONS} ${{...}} substitutions; check it for a cycle"))
    }

    fn first_reference(&self, own_name: &str, value: &str) -> Option<(std::ops::Range<usize>, &str)> {
        value.match_indices("${").find_map(|(start, _)| {
            let rest = &value[start + 2..];
            let name = &rest[..rest.find(['}', '$', ' '])?];
            let closed = rest[name.len()..].starts_with('}');
            let replacement = self.get(name).filter(|_| closed && name != own_name)?;
            Some((start..start + name.len() + 3, replacement))
        })
    }
}

impl<N: AsRef<str>, V: ToString> FromIterator<(N, V)> for Properties {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        let mut properties = Self::default();
        properties.extend(pairs);
        properties
    }
}

impl<N: AsRef<str>, V: ToString> Extend<(N, V)> for Properties {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, pairs: I) {
        pairs.into_iter().for_each(|(name, value)| self.set(name.as_ref(), value));
    }
}

impl From<Properties> for BTreeMap<String, String> {
    fn from(properties: Properties) -> Self {
        properties.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_setting_wins_under_either_name() {
        let properties = Properties::from_iter([("mapreduce.job.reduces", "2"), ("mapred.reduce.tasks", "3")]);
        assert_eq!(properties.number("mapreduce.job.reduces"), Ok(Some(3)));
        assert_eq!(properties.iter().count(), 1);
    }

    #[test]
    fn references_expand_and_unknown_ones_stay() {
        let properties = Properties::from_iter([("a", "${b}-${nope}-${${c}}"), ("b", "x"), ("c", "b")]);
        assert_eq!(properties.expanded().unwrap().get("a"), Some("x-${nope}-x"));
    }

    #[test]
    fn a_cycle_of_references_is_refused() {
        let properties = Properties::from_iter([("a", "${b}"), ("b", "${c}${c}"), ("c", "${b}")]);
        assert!(properties.expanded().unwrap_err().to_string().contains("cycle"));
    }

    #[test]
    fn a_mistyped_value_is_refused_not_defaulted() {
        let properties = Properties::from_iter([("flag", "yes"), ("count", "1.5")]);
        assert!(properties.flag("flag").is_err());
        assert!(properties.number::<u32>("count").is_err());
    }
}
