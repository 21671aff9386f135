//! The `-k` options of the key-field partitioner and comparator, and the bytes of a key that each one selects.

use anyhow::{Result, anyhow};

use crate::hadoop::separator::Separator;
use crate::runtime::Config;

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub struct Flags {
    pub numeric: bool,
    pub reverse: bool,
}

/// A field and a byte in it, both counted from 1. At the end of a range, byte 0 is the field's last.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
struct Position {
    field: usize,
    byte: usize,
}

/// One `-kF[.C][nr][,F[.C][nr]]`.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct KeySpec {
    start: Position,
    end: Option<Position>,
    pub flags: Flags,
}

/// The ranges named by one options property, in order.
#[derive(Clone, Debug)]
pub struct KeyFields {
    specs: Vec<KeySpec>,
    separator: Separator,
}

impl KeyFields {
    pub fn parse(options: &str, config: &Config) -> Result<Self> {
        let specs = parse_options(options).ok_or_else(|| {
            anyhow!("cannot read the key options {options:?}; write -n, -r or -kF[.C][nr][,F[.C][nr]], counting from 1")
        })?;
        Ok(Self { specs, separator: Separator::from_property(config, "mapreduce.map.output.key.field.separator")? })
    }

    /// Each range's flags and bytes. A range that starts past the key has none.
    pub fn of<'a>(&'a self, key: &'a [u8]) -> impl Iterator<Item = (Flags, Option<&'a [u8]>)> {
        self.specs.iter().map(move |spec| (spec.flags, self.select(spec, key)))
    }

    fn select<'a>(&self, spec: &KeySpec, key: &'a [u8]) -> Option<&'a [u8]> {
        let first_field = self.separator.skip(key, 0, spec.start.field - 1)?;
        let start = Some(first_field + spec.start.byte - 1).filter(|&start| start < key.len())?;
        let end = spec.end.and_then(|end| {
            let field = match end.field.checked_sub(spec.start.field) {
                Some(further) => self.separator.skip(key, first_field, further)?,
                None => self.separator.skip(key, 0, end.field - 1)?,
            };
            Some(field + if end.byte == 0 { self.separator.find(&key[field..])? } else { end.byte })
        });
        Some(&key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }
}

fn parse_options(options: &str) -> Option<Vec<KeySpec>> {
    let mut specs = Vec::new();
    let mut global = Flags::default();
    // Quotes reach here when a script quotes twice; they can mean nothing else.
    let mut words = options.trim().trim_matches(['"', '\'']).split_ascii_whitespace();
    while let Some(word) = words.next() {
        let option = word.strip_prefix('-')?;
        match take_flags(option, &mut global) {
            "" => {}
            "k" => specs.push(parse_spec(words.next()?)?),
            rest => specs.push(parse_spec(rest.strip_prefix('k')?)?),
        }
    }
    if specs.is_empty() {
        specs.push(parse_spec("1")?);
    }
    specs.iter_mut().filter(|spec| spec.flags == Flags::default()).for_each(|spec| spec.flags = global);
    Some(specs)
}

fn parse_spec(text: &str) -> Option<KeySpec> {
    let mut flags = Flags::default();
    let (start, end) = text.split_once(',').map_or((text, None), |(start, end)| (start, Some(end)));
    let start = parse_position(start, 1, &mut flags).filter(|start| start.byte > 0)?;
    let end = match end {
        Some(end) => Some(parse_position(end, 0, &mut flags)?),
        None => None,
    };
    Some(KeySpec { start, end, flags })
}

fn parse_position(text: &str, default_byte: usize, flags: &mut Flags) -> Option<Position> {
    let numbers = text.trim_end_matches(['n', 'r']);
    take_flags(&text[numbers.len()..], flags);
    let number = |digits: &str| digits.parse::<u32>().ok().map(|number| number as usize);
    let (field, byte) = match numbers.split_once('.') {
        Some((field, byte)) => (number(field)?, number(byte)?),
        None => (number(numbers)?, default_byte),
    };
    (field > 0).then_some(Position { field, byte })
}

/// Sets the flags that `text` starts with and returns what follows them.
fn take_flags<'a>(text: &'a str, flags: &mut Flags) -> &'a str {
    let rest = text.trim_start_matches(['n', 'r']);
    let letters = &text[..text.len() - rest.len()];
    flags.numeric |= letters.contains('n');
    flags.reverse |= letters.contains('r');
    rest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(options: &str, separator: &str, key: &str) -> Vec<Option<String>> {
        let config = Config::from_iter([("mapreduce.map.output.key.field.separator", separator)]);
        let fields = KeyFields::parse(options, &config).unwrap();
        fields.of(key.as_bytes()).map(|(_, bytes)| bytes.map(|bytes| String::from_utf8_lossy(bytes).into())).collect()
    }

    #[test]
    fn ranges_select_fields_and_bytes() {
        let ranges = select("-k1,2 -k 2 -k1.2,1.4 -k3,9 -k4 -k2,1", ".", "ab.cd.ef");
        let expected = [Some("ab.cd"), Some("cd.ef"), Some("b.c"), Some("ef"), None, Some("")];
        assert_eq!(ranges, expected.map(|range| range.map(String::from)));
    }

    #[test]
    fn a_long_separator_finds_every_field() {
        assert_eq!(select("-k3,3", "::", "a::b::c::d"), [Some("c".into())]);
    }

    #[test]
    fn global_flags_in_any_order_reach_keys_without_their_own() {
        let flags: Vec<_> = parse_options("-rn -k1,1 -k2n,2").unwrap().iter().map(|spec| spec.flags).collect();
        assert_eq!(flags, [Flags { numeric: true, reverse: true }, Flags { numeric: true, reverse: false }]);
    }

    #[test]
    fn unknown_options_are_refused() {
        for options in ["-k0", "-k1.0", "-k", "-k1,1g", "-t,", "k1", "-k1,", "-k99999999999"] {
            assert_eq!(parse_options(options), None, "{options}");
        }
    }
}
