//! The modes that `chmod` takes: octal, or clauses such as `u+x,go-w`.

use std::str::FromStr;

const STICKY: u16 = 0o1000;

pub struct ModeChange(Vec<Clause>);

struct Clause {
    /// The bits that belong to the users named.
    scope: u16,
    operator: char,
    bits: u16,
    /// `X`: execute, for directories and files that someone may execute already.
    search: bool,
}

impl FromStr for ModeChange {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        if (3..=4).contains(&text.len())
            && let Ok(bits @ ..=0o1777) = u16::from_str_radix(text, 8)
        {
            return Ok(Self(vec![Clause { scope: 0o1777, operator: '=', bits, search: false }]));
        }
        text.split(',').map(Clause::parse).collect::<Option<_>>().map(Self).ok_or(())
    }
}

impl Clause {
    fn parse(text: &str) -> Option<Self> {
        let (users, rest) = text.split_at(text.find(['+', '-', '='])?);
        let (operator, letters) = (rest.chars().next()?, &rest[1..]);
        let users = if users.is_empty() { "a" } else { users };
        let scope = union(users, &[('u', 0o700), ('g', 0o070), ('o', 0o1007), ('a', 0o1777)])?;
        let bits = union(letters, &[('r', 0o444), ('w', 0o222), ('x', 0o111), ('X', 0), ('t', STICKY)])?;
        (operator == '=' || !letters.is_empty()).then_some(Self {
            scope,
            operator,
            bits,
            search: letters.contains('X'),
        })
    }
}

fn union(letters: &str, meanings: &[(char, u16)]) -> Option<u16> {
    letters.chars().try_fold(0, |bits, letter| Some(bits | meanings.iter().find(|known| known.0 == letter)?.1))
}

impl ModeChange {
    pub fn apply(&self, mode: u16, is_directory: bool) -> u16 {
        let searchable = is_directory || mode & 0o111 != 0;
        self.0.iter().fold(mode, |mode, clause| {
            let bits = clause.scope & (clause.bits | if clause.search && searchable { 0o111 } else { 0 });
            match clause.operator {
                '+' => mode | bits,
                '-' => mode & !bits,
                _ => mode & !clause.scope | bits,
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modes_are_octal_or_symbolic() {
        let changed = |text: &str, is_directory| text.parse::<ModeChange>().unwrap().apply(0o640, is_directory);
        let texts = ["755", "1777", "u+x,g+w", "-r", "go=", "a+X", "+t"];
        assert_eq!(texts.map(|text| changed(text, false)), [0o755, 0o1777, 0o760, 0o200, 0o600, 0o640, 0o1640]);
        assert_eq!(changed("a+X", true), 0o751);
        for text in ["", "999", "75", "4755", "u+", "z+r", "u+r,", "rwx"] {
            assert!(text.parse::<ModeChange>().is_err(), "{text}");
        }
    }
}
