//! A sum of doubles that is rounded once, at the end, and so does not depend on the order of its terms.
//!
//! The sum is held as doubles whose bits do not overlap (Shewchuk's expansions). There are usually one or two.

#[derive(Default)]
pub struct ExactSum {
    /// An infinity or NaN here stands alone.
    largest: f64,
    /// Smallest first. Boxed so that a lone term, as most are, is small and needs no allocation.
    #[allow(clippy::box_collection)]
    smaller: Option<Box<Vec<f64>>>,
}

impl From<f64> for ExactSum {
    fn from(term: f64) -> Self {
        // A sum starts at +0, which -0 does not change.
        Self { largest: 0.0 + term, smaller: None }
    }
}

impl ExactSum {
    pub fn merge(&mut self, other: &Self) {
        other.parts().for_each(|part| self.add(part));
    }

    fn add(&mut self, mut carry: f64) {
        if !(self.largest + carry).is_finite() {
            return *self = (self.largest + carry).into();
        }
        if let Some(smaller) = &mut self.smaller {
            smaller.retain_mut(|part| {
                (carry, *part) = two_sum(carry, *part);
                *part != 0.0
            });
        }
        let lost;
        (self.largest, lost) = two_sum(self.largest, carry);
        if lost != 0.0 {
            self.smaller.get_or_insert_default().push(lost);
        }
    }

    /// The double nearest to the sum.
    pub fn value(&self) -> f64 {
        let mut parts = self.parts().rev();
        let (mut sum, mut lost) = (0.0, 0.0);
        while lost == 0.0
            && let Some(part) = parts.next()
        {
            if !part.is_finite() {
                return part;
            }
            (sum, lost) = two_sum(sum, part);
        }
        // If the last addition fell exactly half way, the parts that are left decide the direction.
        let leans_further = parts.next().is_some_and(|part| part.signum() == lost.signum());
        if leans_further && (sum + 2.0 * lost) - sum == 2.0 * lost { sum + 2.0 * lost } else { sum }
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.parts().flat_map(f64::to_be_bytes));
    }

    pub fn decode(bytes: &[u8]) -> Self {
        let mut sum = Self::default();
        bytes.as_chunks().0.iter().for_each(|part| sum.add(f64::from_be_bytes(*part)));
        sum
    }

    fn parts(&self) -> impl DoubleEndedIterator<Item = f64> {
        self.smaller.iter().flat_map(|smaller| smaller.iter().copied()).chain([self.largest])
    }
}

/// The rounded sum and exactly what the rounding lost.
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let (large, small) = if a.abs() < b.abs() { (b, a) } else { (a, b) };
    let sum = large + small;
    (sum, small - (sum - large))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_sum_is_the_exact_one_rounded(terms in prop::collection::vec((-9i128..9, 0..110), 1..30)) {
            let terms: Vec<i128> = terms.into_iter().map(|(digit, shift)| digit << shift).collect();
            let mut sum = ExactSum::default();
            terms.iter().for_each(|&term| sum.merge(&(term as f64).into()));
            prop_assert_eq!(sum.value(), terms.iter().sum::<i128>() as f64);
        }
    }
}
