//! `RegexMapper`'s pattern, in Java's dialect as far as the `regex` crate reaches.

use anyhow::{Context, Result, ensure};
use regex::bytes::Regex;

use crate::runtime::Config;

const PATTERN: &str = "mapreduce.mapper.regex";
const GROUP: &str = "mapreduce.mapper.regexmapper..group";

/// Java's classes hold only ASCII, where the crate's hold all of Unicode. Each is a letter, then its contents.
const CLASSES: [(&str, &str); 14] = [
    ("d", "digit"),
    ("s", "space"),
    ("w", "word"),
    ("p{Alnum}", "alnum"),
    ("p{Alpha}", "alpha"),
    ("p{Blank}", "blank"),
    ("p{Cntrl}", "cntrl"),
    ("p{Digit}", "digit"),
    ("p{Graph}", "graph"),
    ("p{Lower}", "lower"),
    ("p{Print}", "print"),
    ("p{Punct}", "punct"),
    ("p{Space}", "space"),
    ("p{Upper}", "upper"),
];

pub struct Pattern {
    regex: Regex,
    group: usize,
}

impl Pattern {
    pub fn new(config: &Config) -> Result<Self> {
        let pattern = config.get(PATTERN).with_context(|| format!("RegexMapper needs -D {PATTERN}=PATTERN"))?;
        let regex = Regex::new(&translate(pattern)).with_context(|| format!("cannot use {PATTERN}={pattern}"))?;
        let group = config.parse(GROUP)?.unwrap_or(0);
        ensure!(group < regex.captures_len(), "{GROUP} is {group}, but the pattern {pattern} has no such group");
        Ok(Self { regex, group })
    }

    pub fn for_each_match(&self, text: &[u8], mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.group == 0 {
            return self.regex.find_iter(text).try_for_each(|found| each(found.as_bytes()));
        }
        let mut groups = self.regex.captures_iter(text).filter_map(|captures| captures.get(self.group));
        groups.try_for_each(|found| each(found.as_bytes()))
    }
}

fn translate(java: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), java);
    while let Some((before, escape)) = rest.split_once('\\') {
        let (translated, len) = translate_escape(escape);
        pattern = pattern + before + &translated;
        rest = &escape[len..];
    }
    pattern + rest
}

/// What stands for the escape that `text` follows the backslash of, and how much of `text` that takes.
fn translate_escape(text: &str) -> (String, usize) {
    let Some(letter) = text.chars().next() else { return ("\\".into(), 0) };
    let rest = &text[letter.len_utf8()..];
    let is_named = |name: &str| name.starts_with(letter.to_ascii_lowercase()) && rest.starts_with(&name[1..]);
    if let Some((name, class)) = CLASSES.into_iter().find(|(name, _)| is_named(name)) {
        return (format!("[[:{}{class}:]]", if letter.is_uppercase() { "^" } else { "" }), name.len());
    }
    match letter {
        'Q' => rest
            .split_once("\\E")
            .map_or((regex::escape(rest), text.len()), |(quoted, _)| (regex::escape(quoted), quoted.len() + 3)),
        // The crate would take these for the edges of a word.
        '<' | '>' => (letter.into(), 1),
        _ => (format!("\\{letter}"), letter.len_utf8()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_mean_what_they_do_in_java() {
        assert_eq!(translate(r"[\w-]\D\\d\p{Alpha}\<\Qa.b\E\."), r"[[[:word:]]-][[:^digit:]]\\d[[:alpha:]]<a\.b\.");
    }
}
