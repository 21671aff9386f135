//! The aggregate functions, and the partial results that maps send for them.

use std::cmp::Ordering;

use anyhow::{Context, Result, bail};

use super::exact_sum::ExactSum;
use super::excerpt;
use crate::formats::{read_vint, show_float, write_vint};
use crate::hadoop::java;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    DoubleSum,
    LongSum,
    LongMax,
    LongMin,
    StringMax,
    StringMin,
    UniqCount,
    Histogram,
}

const NAMES: [(&str, Function); 8] = [
    ("LongValueSum", Function::LongSum),
    ("DoubleValueSum", Function::DoubleSum),
    ("LongValueMax", Function::LongMax),
    ("LongValueMin", Function::LongMin),
    ("StringValueMax", Function::StringMax),
    ("StringValueMin", Function::StringMin),
    ("UniqValueCount", Function::UniqCount),
    ("ValueHistogram", Function::Histogram),
];

impl Function {
    /// Cuts `Function:name` in two.
    pub fn of_key(key: &[u8]) -> Result<(Self, &[u8])> {
        let found = NAMES.iter().find_map(|&(name, function)| {
            let (spelled, rest) = key.split_at_checked(name.len())?;
            Some((function, rest.strip_prefix(b":").filter(|_| spelled.eq_ignore_ascii_case(name.as_bytes()))?))
        });
        found.with_context(|| {
            let names = NAMES.map(|(name, _)| name).join(", ");
            format!("cannot aggregate {}: a key must be Function:name, with one of {names}", excerpt(key))
        })
    }

    /// A mapper's value as the item that it counts, if the function has items, and a partial result.
    #[inline]
    pub fn read(self, value: &[u8]) -> Result<(&[u8], Partial)> {
        let long = |text| java::parse_long(text).with_context(|| format!("{} is not a 64-bit integer", excerpt(text)));
        let partial = match self {
            Self::LongSum => Partial::Sum(long(value)?.into()),
            Self::LongMax | Self::LongMin => Partial::Long(self.kept(), long(value)?),
            Self::StringMax | Self::StringMin => Partial::Text(self.kept(), value.into()),
            Self::DoubleSum => {
                let number =
                    java::parse_double(value).with_context(|| format!("{} is not a number", excerpt(value)))?;
                Partial::Double(number.into())
            }
            Self::UniqCount => return Ok((value, Partial::Sum(0))),
            Self::Histogram => {
                let Some(tab) = memchr::memrchr(b'\t', value) else { return Ok((value, Partial::Sum(1))) };
                return Ok((&value[..tab], Partial::Sum(long(&value[tab + 1..])?.into())));
            }
        };
        Ok((&[], partial))
    }

    /// Undoes [`Partial::encode`].
    pub fn decode(self, mut bytes: &[u8]) -> Result<Partial> {
        Ok(match self {
            Self::LongMax | Self::LongMin => Partial::Long(self.kept(), read_vint(&mut bytes)?),
            Self::StringMax | Self::StringMin => Partial::Text(self.kept(), bytes.into()),
            Self::DoubleSum => Partial::Double(ExactSum::decode(bytes)),
            Self::LongSum | Self::UniqCount | Self::Histogram => match bytes.try_into() {
                Ok(wide) => Partial::Sum(i128::from_be_bytes(wide)),
                Err(_) => Partial::Sum(read_vint(&mut bytes)?.into()),
            },
        })
    }

    fn kept(self) -> Ordering {
        if matches!(self, Self::LongMax | Self::StringMax) { Ordering::Greater } else { Ordering::Less }
    }
}

/// The fold of some of a key's values. An `Ordering` says whether the greater or the lesser is kept.
pub enum Partial {
    /// Wide enough that no job can add up enough 64-bit values to overflow it.
    Sum(i128),
    Double(ExactSum),
    Long(Ordering, i64),
    Text(Ordering, Box<[u8]>),
}

impl Partial {
    #[inline]
    pub fn fold(&mut self, other: Self) -> Result<()> {
        match (self, other) {
            (Self::Sum(sum), Self::Sum(other)) => *sum += other,
            (Self::Double(sum), Self::Double(other)) => sum.merge(&other),
            (Self::Long(kept, best), Self::Long(_, other)) => {
                *best = if other.cmp(best) == *kept { other } else { *best }
            }
            (Self::Text(kept, best), Self::Text(_, other)) => {
                if java::compare_strings(&other, best) == *kept {
                    *best = other;
                }
            }
            _ => bail!("one aggregate key has two functions"),
        }
        Ok(())
    }

    pub fn encode(self, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Sum(sum) => match i64::try_from(sum) {
                Ok(sum) => write_vint(sum, out),
                Err(_) => out.extend(sum.to_be_bytes()),
            },
            Self::Double(sum) => sum.encode(out),
            Self::Long(_, best) => write_vint(best, out),
            Self::Text(_, best) => out.extend_from_slice(&best),
        }
        Ok(())
    }

    /// The most that folding this into a table can add to the heap.
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Text(_, text) => text.len(),
            Self::Double(_) => size_of::<f64>(),
            Self::Sum(_) | Self::Long(..) => 0,
        }
    }

    pub fn into_text(self) -> Vec<u8> {
        match self {
            Self::Sum(sum) => sum.to_string().into(),
            Self::Double(sum) => show_float(sum.value()).into(),
            Self::Long(_, best) => best.to_string().into(),
            Self::Text(_, best) => best.into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Folds each value after a trip through its encoding.
    fn fold(key: &str, values: &[&str]) -> String {
        let function = Function::of_key(key.as_bytes()).unwrap().0;
        let resend = |partial: Partial| {
            let mut bytes = Vec::new();
            partial.encode(&mut bytes).unwrap();
            function.decode(&bytes).unwrap()
        };
        let partials = values.iter().map(|value| function.read(value.as_bytes()).unwrap().1);
        let total = partials.reduce(|mut total, next| total.fold(resend(next)).map(|()| resend(total)).unwrap());
        String::from_utf8(total.unwrap().into_text()).unwrap()
    }

    #[test]
    fn a_sum_goes_past_64_bits_without_wrapping() {
        assert_eq!(fold("longvaluesum:k", &["9223372036854775807", "+1", "001"]), "9223372036854775809");
    }

    #[test]
    fn a_sum_of_doubles_loses_nothing_on_the_way() {
        assert_eq!(fold("DoubleValueSum:k", &["1e100", "1", "-1e100", "0.5"]), "1.5");
    }
}
