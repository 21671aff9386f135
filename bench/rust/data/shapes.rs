//! Seeded input of each shape that the benchmark times.

use std::collections::HashSet;
use std::io::{self, Write};

use fastrand::Rng;

const VOCABULARY: usize = 1_000_000;
const LATIN: &str = "etaoinshrdlcumwfgypbvkjxqz";
const OTHER_SCRIPTS: &str = "оеаинтсрвлαεοιτνéüñ的一是不了人😀";
const RECORD_BYTES: usize = 100;
const KEY_BYTES: usize = 10;
const SHARED_PREFIX: &[u8] = b"https://www.example.org/catalogue/items/by-id/";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shape {
    /// Lines of 1 to 24 words drawn by Zipf's law from a million; frequent words are short.
    Text,
    /// Text whose lines hold up to 200,000 words.
    LongLines,
    /// Text in scripts of two to four bytes a letter.
    NonAscii,
    /// Text in which no word appears twice.
    Distinct,
    /// 100-byte lines: a random 10-byte key, a tab, the row number and a payload.
    Records,
    /// Records whose keys all start with the same 46 bytes.
    SharedPrefix,
    /// Records of which half have the same key.
    Skewed,
    /// Records already in order.
    Sorted,
}

/// Appends the line with the given number, without its newline.
type Line = Box<dyn FnMut(&mut Rng, u64, &mut Vec<u8>)>;

pub fn write(shape: Shape, bytes: u64, output: &mut impl Write) -> io::Result<()> {
    let mut rng = Rng::with_seed(1);
    let mut next_line = lines(shape, &mut rng);
    let (mut line, mut left) = (Vec::new(), bytes);
    for row in 0.. {
        line.clear();
        next_line(&mut rng, row, &mut line);
        line.push(b'\n');
        let Some(rest) = left.checked_sub(line.len() as u64) else { break };
        left = rest;
        output.write_all(&line)?;
    }
    Ok(())
}

fn lines(shape: Shape, rng: &mut Rng) -> Line {
    match shape {
        Shape::Text => zipf_text(vocabulary(rng, LATIN), 24),
        Shape::LongLines => zipf_text(vocabulary(rng, LATIN), 200_000),
        Shape::NonAscii => zipf_text(vocabulary(rng, OTHER_SCRIPTS), 24),
        Shape::Distinct => distinct_text(),
        Shape::Records => records(|rng, _, line| random_key(rng, line)),
        Shape::SharedPrefix => records(|rng, _, line| {
            line.extend(SHARED_PREFIX);
            random_key(rng, line);
        }),
        Shape::Skewed => records(|rng, _, line| match rng.bool() {
            true => line.extend([b'M'; KEY_BYTES]),
            false => random_key(rng, line),
        }),
        Shape::Sorted => records(|_, row, line| digits(row, KEY_BYTES as u32, b'0', 10, line)),
    }
}

/// Distinct words, most frequent first.
fn vocabulary(rng: &mut Rng, alphabet: &str) -> Vec<String> {
    let weighted = alphabet.chars().enumerate().flat_map(|(rank, letter)| vec![letter; 1000 / (rank + 4)]);
    let letters: Vec<char> = weighted.collect();
    let (mut words, mut seen) = (Vec::new(), HashSet::new());
    while words.len() < VOCABULARY {
        let length = 1.5 + 1.1 * ((words.len() + 1) as f64).log10() + 3.0 * rng.f64();
        let word: String = (0..length as usize).map(|_| letters[rng.usize(..letters.len())]).collect();
        if seen.insert(word.clone()) {
            words.push(word);
        }
    }
    words
}

fn zipf_text(words: Vec<String>, most_words: usize) -> Line {
    let log_ranks = ((words.len() + 1) as f64).ln();
    Box::new(move |rng, _, line| {
        for _ in 0..rng.usize(1..=most_words) {
            // Rank N^u, with u uniform, has a probability close to 1 / (rank ln N).
            let rank = ((log_ranks * rng.f64()).exp() as usize).min(words.len());
            line.extend(words[rank - 1].as_bytes());
            line.push(b' ');
        }
        line.pop();
    })
}

fn distinct_text() -> Line {
    const LETTERS: u32 = 8;
    // Shares no factor with 26, so stepping by it visits every word before it repeats one.
    const STEP: u64 = 129_061_543_211;
    let mut word = 0;
    Box::new(move |rng, _, line| {
        for _ in 0..rng.usize(1..=24) {
            word = (word + STEP) % 26u64.pow(LETTERS);
            digits(word, LETTERS, b'a', 26, line);
            line.push(b' ');
        }
        line.pop();
    })
}

fn records(key: fn(&mut Rng, u64, &mut Vec<u8>)) -> Line {
    Box::new(move |rng, row, line| {
        key(rng, row, line);
        line.push(b'\t');
        digits(row, 20, b'0', 10, line);
        let payload = line.len();
        line.resize(RECORD_BYTES - 1, 0);
        rng.fill(&mut line[payload..]);
        for byte in &mut line[payload..] {
            *byte = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"[usize::from(*byte % 32)];
        }
    })
}

fn random_key(rng: &mut Rng, line: &mut Vec<u8>) {
    line.extend((0..KEY_BYTES).map(|_| rng.u8(b'!'..=b'~')));
}

/// Appends `number` in `base`, padded to `width`, with `zero` as the first digit.
fn digits(mut number: u64, width: u32, zero: u8, base: u64, line: &mut Vec<u8>) {
    let start = line.len();
    line.resize(start + width as usize, zero);
    for digit in line[start..].iter_mut().rev() {
        *digit += (number % base) as u8;
        number /= base;
    }
}
