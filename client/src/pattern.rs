//! Hadoop's glob syntax: `*`, `?`, `[a-c]`, `[^a]` or `[!a]`, `{a,b}` and `\` to quote one character.
//!
//! Parsing only: [`crate::glob`] walks a tree with the result. Matching takes time linear in the name, and
//! the number of paths that one pattern can stand for is capped.

use regex::{Regex, RegexBuilder};
use wire::{Error, Result};

/// Braces that hold a `/` multiply, so a short pattern could otherwise stand for billions of paths.
const MAX_ALTERNATIVES: usize = 10_000;

/// A pattern for one file name.
#[derive(Clone, Debug)]
pub enum NamePattern {
    /// Has no wildcard, so it can be looked up without listing the directory.
    Literal(String),
    Wildcard(Regex),
}

impl NamePattern {
    pub fn parse(pattern: &str) -> Result<Self> {
        if tokens(pattern).any(|token| !token.quoted && "*?[{".contains(token.char)) {
            Self::compile(pattern, false)
        } else {
            Ok(Self::Literal(tokens(pattern).map(|token| token.char).collect()))
        }
    }

    pub fn parse_ignoring_case(pattern: &str) -> Result<Self> {
        Self::compile(pattern, true)
    }

    fn compile(pattern: &str, ignore_case: bool) -> Result<Self> {
        RegexBuilder::new(&translate(pattern)?)
            .case_insensitive(ignore_case)
            .dot_matches_new_line(true)
            .build()
            .map(Self::Wildcard)
            .map_err(|_| malformed(pattern, "has an empty or backward [] range, or is too large"))
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == name,
            Self::Wildcard(regex) => regex.is_match(name),
        }
    }
}

/// Quotes `path` so that, read as a pattern, it matches only itself.
pub fn escape(path: &str) -> String {
    let mut escaped = String::with_capacity(path.len());
    for char in path.chars() {
        if "*?[]{}\\".contains(char) {
            escaped.push('\\');
        }
        escaped.push(char);
    }
    escaped
}

/// Rewrites `pattern` as patterns with no `/` between braces, which can be matched a name at a time.
pub fn flatten(pattern: &str) -> Result<Vec<String>> {
    let (mut pending, mut flat) = (vec![pattern.to_owned()], Vec::new());
    while let Some(next) = pending.pop() {
        match cuts_of_group_with_slash(&next) {
            None => flat.push(next),
            Some(cuts) => {
                let (before, after) = (&next[..cuts[0]], &next[cuts[cuts.len() - 1] + 1..]);
                let choices = cuts.windows(2).rev().map(|cut| &next[cut[0] + 1..cut[1]]);
                pending.extend(choices.map(|choice| format!("{before}{choice}{after}")));
            }
        }
        if pending.len() + flat.len() > MAX_ALTERNATIVES {
            return Err(malformed(pattern, &format!("stands for more than {MAX_ALTERNATIVES} paths")));
        }
    }
    Ok(flat)
}

/// The offsets of the `{`, commas and `}` of the first outermost group that holds a `/`.
fn cuts_of_group_with_slash(pattern: &str) -> Option<Vec<usize>> {
    let (mut cuts, mut depth, mut has_slash) = (Vec::new(), 0_usize, false);
    for Token { offset, char, .. } in tokens(pattern).filter(|token| !token.quoted) {
        match (char, depth) {
            ('{', 0) => (cuts, depth, has_slash) = (vec![offset], 1, false),
            ('{', _) => depth += 1,
            (',', 1) => cuts.push(offset),
            ('/', 1..) => has_slash = true,
            ('}', 1) if has_slash => {
                cuts.push(offset);
                return Some(cuts);
            }
            ('}', 1..) => depth -= 1,
            _ => {}
        }
    }
    None
}

struct Token {
    offset: usize,
    char: char,
    quoted: bool,
}

fn tokens(pattern: &str) -> impl Iterator<Item = Token> {
    let mut chars = pattern.char_indices();
    std::iter::from_fn(move || {
        let (offset, char) = chars.next()?;
        Some(match char {
            '\\' => Token { offset, char: chars.next().map_or('\\', |(_, quoted)| quoted), quoted: true },
            _ => Token { offset, char, quoted: false },
        })
    })
}

fn translate(pattern: &str) -> Result<String> {
    let mut regex = String::from("^(?:");
    let (mut open_braces, mut in_set) = (0_usize, false);
    let mut tokens = tokens(pattern).peekable();
    while let Some(token) = tokens.next() {
        match (token.char, token.quoted, in_set) {
            ('[', false, false) => {
                let negated = tokens.next_if(|next| !next.quoted && "^!".contains(next.char)).is_some();
                regex.push_str(if negated { "[^" } else { "[" });
                in_set = true;
            }
            (']', false, true) => {
                regex.push(']');
                in_set = false;
            }
            ('-', false, true) => regex.push('-'),
            ('*', false, false) => regex.push_str(".*"),
            ('?', false, false) => regex.push('.'),
            ('{', false, false) => {
                regex.push_str("(?:");
                open_braces += 1;
            }
            (',', false, false) if open_braces > 0 => regex.push('|'),
            ('}', false, false) if open_braces > 0 => {
                regex.push(')');
                open_braces -= 1;
            }
            (char, ..) => regex.push_str(&regex::escape(char.encode_utf8(&mut [0; 4]))),
        }
    }
    if in_set || open_braces > 0 {
        return Err(malformed(pattern, "has an unclosed [ or {; put \\ before one that is part of the name"));
    }
    Ok(regex + ")$")
}

fn malformed(pattern: &str, problem: &str) -> Error {
    Error::Invalid(format!("the pattern `{pattern}' {problem}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matching<'a>(pattern: &str, names: &[&'a str]) -> Vec<&'a str> {
        let pattern = NamePattern::parse(pattern).unwrap();
        names.iter().copied().filter(|name| pattern.matches(name)).collect()
    }

    #[test]
    fn each_wildcard_matches_as_in_hadoop() {
        let names = [".a", "a1", "a10", "b1", "c,d", "é1", "a*", "x\ny"];
        assert_eq!(matching("*", &names), names);
        assert_eq!(matching("?1", &names), ["a1", "b1", "é1"]);
        assert_eq!(matching("[a-b]1", &names), ["a1", "b1"]);
        assert_eq!(matching("[^a]1", &names), ["b1", "é1"]);
        assert_eq!(matching("[!a]1", &names), ["b1", "é1"]);
        assert_eq!(matching("{b1,a{1,10}}", &names), ["a1", "a10", "b1"]);
        assert_eq!(matching("c,?", &names), ["c,d"]);
        assert_eq!(matching("a\\*", &names), ["a*"]);
    }

    #[test]
    fn malformed_patterns_are_refused() {
        for pattern in ["a[", "{a,b", "[z-a]", "[]"] {
            assert!(NamePattern::parse(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn only_braces_that_hold_a_slash_are_expanded() {
        assert_eq!(flatten("/{a,b}/{c,d/{e,f/g}}").unwrap(), ["/{a,b}/c", "/{a,b}/d/e", "/{a,b}/d/f/g"]);
        assert!(flatten(&"{a/,b/}".repeat(40)).is_err());
    }

    proptest! {
        #[test]
        fn an_escaped_name_is_a_literal(name in r"[a*?\[\]{},\\^!-]{1,12}") {
            let escaped = escape(&name);
            prop_assert_eq!(flatten(&escaped).unwrap(), [escaped.as_str()]);
            prop_assert!(matches!(NamePattern::parse(&escaped), Ok(NamePattern::Literal(literal)) if literal == name));
        }
    }
}
