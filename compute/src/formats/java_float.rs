//! Prints floating-point numbers as Java does, which is how they stand in text that Hadoop wrote.

use std::fmt::{Display, LowerExp};

/// `Double.toString` and `Float.toString`, with the shortest digits that read back exactly.
pub fn show_float<F: Copy + Display + Into<f64> + LowerExp>(number: F) -> String {
    let size = number.into().abs();
    let with_fraction = |digits: &str| if digits.contains('.') { digits.to_owned() } else { format!("{digits}.0") };
    if !size.is_finite() {
        return number.to_string().replace("inf", "Infinity");
    }
    if size == 0.0 || (1e-3..1e7).contains(&size) {
        return with_fraction(&number.to_string());
    }
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').expect("scientific notation has an exponent");
    format!("{}E{exponent}", with_fraction(digits))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_print_as_in_java() {
        let shown = [3.0, 9_999_999.0, 1e7, 0.001, 9e-4, -0.0, 2e23, f64::NEG_INFINITY, f64::NAN].map(show_float);
        assert_eq!(shown, ["3.0", "9999999.0", "1.0E7", "0.001", "9.0E-4", "-0.0", "2.0E23", "-Infinity", "NaN"]);
    }
}
