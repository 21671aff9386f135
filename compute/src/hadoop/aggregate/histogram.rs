//! Statistics of how often each of a key's items occurs, without holding the items.

use std::collections::BTreeMap;

use crate::formats::show_float;

/// How many items have each count. N values have fewer than the square root of 2N distinct counts.
#[derive(Default)]
pub struct Histogram(BTreeMap<i128, u64>);

impl Histogram {
    pub fn add(&mut self, count: i128) {
        *self.0.entry(count).or_default() += 1;
    }

    /// The number of items.
    pub fn len(&self) -> u64 {
        self.0.values().sum()
    }

    /// The number of items, then the minimum, median, maximum, mean and deviation of their counts.
    pub fn report(&self) -> String {
        let ascending = || self.0.iter().flat_map(|(&count, &items)| std::iter::repeat_n(count, items as usize));
        let len = self.len();
        let [min, median, max] = [0, len / 2, len - 1].map(|rank| ascending().nth(rank as usize).unwrap_or_default());
        let mean = ascending().sum::<i128>() as f64 / len as f64;
        // Term by term and in this order, so that the last digits are Hadoop's.
        let squares = ascending().map(|count| count as f64 - mean).fold(0.0, |sum, distance| sum + distance * distance);
        let deviation = (squares / len as f64).sqrt();
        format!("{len}\t{min}\t{median}\t{max}\t{}\t{}", show_float(mean), show_float(deviation))
    }
}
