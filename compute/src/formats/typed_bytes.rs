//! Typed bytes: values that start with a byte naming their type, and that may nest.
//!
//! A length or count in the data is never trusted: nothing is allocated for it, and nesting is limited.

use anyhow::{Context, Result, bail, ensure};

use super::Writable;

const MAX_DEPTH: usize = 100;

const BYTES: u8 = 0;
const BYTE: u8 = 1;
const BOOL: u8 = 2;
const INT: u8 = 3;
const LONG: u8 = 4;
const FLOAT: u8 = 5;
const DOUBLE: u8 = 6;
const STRING: u8 = 7;
const VECTOR: u8 = 8;
const LIST: u8 = 9;
const MAP: u8 = 10;
const END_OF_LIST: u8 = 255;

/// The length of the value at the start of `bytes`, unless they end before it does.
pub fn length(bytes: &[u8]) -> Result<Option<usize>> {
    Ok(skip(bytes, 0)?.map(|rest| bytes.len() - rest.len()))
}

fn skip(bytes: &[u8], depth: usize) -> Result<Option<&[u8]>> {
    ensure!(depth <= MAX_DEPTH, "a typed bytes value is nested more than {MAX_DEPTH} deep");
    let Some((&code, rest)) = bytes.split_first() else { return Ok(None) };
    let (mut rest, items) = match code {
        BYTE | BOOL => return Ok(rest.get(1..)),
        INT | FLOAT => return Ok(rest.get(4..)),
        LONG | DOUBLE => return Ok(rest.get(8..)),
        LIST => (rest, usize::MAX),
        // Codes from 50 to 200 are the application's own, and are laid out like bytes.
        BYTES | STRING | VECTOR | MAP | 50..=200 => {
            let Some((size, rest)) = rest.split_first_chunk() else { return Ok(None) };
            let size = usize::try_from(i32::from_be_bytes(*size)).context("a typed bytes value has a negative size")?;
            match code {
                VECTOR => (rest, size),
                MAP => (rest, size * 2),
                _ => return Ok(rest.get(size..)),
            }
        }
        _ => bail!("{code} is not a typed bytes type code"),
    };
    for _ in 0..items {
        if let (LIST, [END_OF_LIST, after @ ..]) = (code, rest) {
            return Ok(Some(after));
        }
        let Some(after) = skip(rest, depth + 1)? else { return Ok(None) };
        rest = after;
    }
    Ok(Some(rest))
}

/// Appends a value of any type as typed bytes.
pub fn encode(kind: &Writable, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let code = match kind {
        Writable::TypedBytes => None,
        Writable::Bool => Some(BOOL),
        Writable::Int => Some(INT),
        Writable::Long => Some(LONG),
        Writable::Float => Some(FLOAT),
        Writable::Double => Some(DOUBLE),
        Writable::Text => Some(STRING),
        Writable::Bytes | Writable::Null => Some(BYTES),
        Writable::Other(class) => bail!("values of the Java class {class:?} cannot be passed as typed bytes"),
    };
    out.extend(code);
    if matches!(code, Some(STRING | BYTES)) {
        out.extend_from_slice(&(value.len() as u32).to_be_bytes());
    }
    out.extend_from_slice(value);
    Ok(())
}

/// Appends a value as Java would print it.
pub fn display(value: &[u8], out: &mut Vec<u8>) -> Result<()> {
    ensure!(length(value)? == Some(value.len()), "a typed bytes value is not as long as its record");
    let (code, body) = (value[0], &value[1..]);
    match code {
        BYTE => Writable::Int.display(&i32::from(body[0] as i8).to_be_bytes(), out),
        BOOL => Writable::Bool.display(body, out),
        INT => Writable::Int.display(body, out),
        LONG => Writable::Long.display(body, out),
        FLOAT => Writable::Float.display(body, out),
        DOUBLE => Writable::Double.display(body, out),
        STRING => Writable::Text.display(&body[4..], out),
        VECTOR => display_items(&body[4..], b"[]", ", ", out),
        LIST => display_items(&body[..body.len() - 1], b"[]", ", ", out),
        MAP => display_items(&body[4..], b"{}", "=", out),
        _ => Writable::Text.display(hex::encode(&body[4..]).as_bytes(), out),
    }
}

/// `within_pair` follows the first item, the third, and so on.
fn display_items(mut items: &[u8], brackets: &[u8; 2], within_pair: &str, out: &mut Vec<u8>) -> Result<()> {
    out.push(brackets[0]);
    let mut separators = [""].into_iter().chain([within_pair, ", "].into_iter().cycle());
    while let Some(len) = length(items)? {
        out.extend(separators.next().unwrap_or_default().bytes());
        display(&items[..len], out)?;
        items = &items[len..];
    }
    out.push(brackets[1]);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const NESTED: &[u8] =
        b"\x0a\0\0\0\x02\x07\0\0\0\x01a\x09\x01\xff\x02\x01\xff\x03\0\0\0\x05\x08\0\0\0\x01\0\0\0\0\x01\xab";

    #[test]
    fn nested_values_print_as_in_java() {
        let mut text = Vec::new();
        display(NESTED, &mut text).unwrap();
        assert_eq!(text, b"{a=[-1, true], 5=[ab]}");
    }

    #[test]
    fn no_start_of_a_value_is_taken_for_a_whole_one() {
        (0..NESTED.len()).for_each(|len| assert_eq!(length(&NESTED[..len]).unwrap(), None, "{len}"));
    }

    #[test]
    fn endless_nesting_is_refused() {
        assert!(length(&[LIST; 100_000]).is_err());
    }
}
