//! Sizes, modes, times and tables, spelled as Hadoop spells them, since scripts cut its output into columns.

use std::fmt::Write;

use jiff::tz::TimeZone;
use wire::Timestamp;

/// `999`, `1.5 K` or, for a whole number of units, `2 M`.
pub fn human_size(bytes: u64) -> String {
    let mut units = "KMGTPE".chars().zip(1..).filter(|_| bytes >= 1024);
    let rounded = units.find_map(|(letter, power)| {
        let (bytes, unit) = (u128::from(bytes), 1_u128 << (10 * power));
        let tenths = (bytes * 10 + unit / 2) / unit;
        let fraction = if bytes.is_multiple_of(unit) { String::new() } else { format!(".{}", tenths % 10) };
        (tenths < 10_240).then(|| format!("{}{fraction} {letter}", tenths / 10))
    });
    rounded.unwrap_or_else(|| bytes.to_string())
}

pub fn size(bytes: u64, human: bool) -> String {
    if human { human_size(bytes) } else { bytes.to_string() }
}

/// `rwxr-xr-x`, ending in `t` or `T` if the sticky bit is set.
pub fn permissions(mode: u16) -> String {
    let letter = |(position, letter): (usize, char)| match (mode & (0o400 >> position) != 0, mode & 0o1000 != 0) {
        (true, true) if position == 8 => 't',
        (false, true) if position == 8 => 'T',
        (true, _) => letter,
        (false, _) => '-',
    };
    "rwxrwxrwx".chars().enumerate().map(letter).collect()
}

pub fn time(time: Timestamp, zone: &TimeZone, format: &str) -> String {
    let instant = i64::try_from(time.0).ok().and_then(|time| jiff::Timestamp::from_millisecond(time).ok());
    zone.to_datetime(instant.unwrap_or(jiff::Timestamp::MAX)).strftime(format).to_string()
}

/// Columns two spaces apart. They only ever widen, so a long table can be printed a part at a time.
pub struct Table<const COLUMNS: usize> {
    rows: Vec<[String; COLUMNS]>,
    widths: [usize; COLUMNS],
    /// All columns but the first stand to the right.
    numbers_right: bool,
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(numbers_right: bool) -> Self {
        Self { rows: Vec::new(), widths: [0; COLUMNS], numbers_right }
    }

    /// Returns how many rows wait to be printed.
    pub fn push(&mut self, row: [String; COLUMNS]) -> usize {
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = cell.chars().count().max(*width);
        }
        self.rows.push(row);
        self.rows.len()
    }

    pub fn take(&mut self) -> String {
        let mut text = String::new();
        for row in self.rows.drain(..) {
            for (column, (cell, width)) in row.iter().zip(self.widths).enumerate() {
                let _ = match column {
                    0 => write!(text, "{cell:width$}"),
                    _ if self.numbers_right => write!(text, "  {cell:>width$}"),
                    _ if column + 1 == COLUMNS => write!(text, "  {cell}"),
                    _ => write!(text, "  {cell:width$}"),
                };
            }
            text.push('\n');
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_round_as_in_hadoop() {
        let sizes = [0, 1023, 1024, 1280, 2063, (1 << 20) - 1, 3 << 30, u64::MAX];
        assert_eq!(sizes.map(human_size), ["0", "1023", "1 K", "1.3 K", "2.0 K", "1.0 M", "3 G", "16.0 E"]);
    }

    #[test]
    fn the_sticky_bit_shows_in_the_last_place() {
        assert_eq!([0o640, 0o1777, 0o1770].map(permissions), ["rw-r-----", "rwxrwxrwt", "rwxrwx--T"]);
    }
}
