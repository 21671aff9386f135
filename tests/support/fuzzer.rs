//! A seeded mutation fuzzer, which the unit tests of the crates that have parsers include by path.
//!
//! A parser fails if it panics or if it holds more memory than its limit. Mutants that parse are mutated further.
//! `SENGI_FUZZ_ROUNDS` sets how long each parser runs and `SENGI_FUZZ_SEED` which mutants it sees.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const MAX_INPUT: usize = 4096;
const MAX_CORPUS: usize = 500;

/// Lengths and counts at their edges, in each encoding that the parsers read.
const EXTREMES: &[&[u8]] = &[
    b"\0",
    b"\xff\xff\xff\xff",
    b"\x7f\xff\xff\xff",
    b"\x01\xff\xff\xff",
    b"\x80\0\0\0",
    b"\x88\x7f\xff\xff\xff\xff\xff\xff\xff",
    b"\x8c\x7f\xff\xff\xff",
    b"\xff\xff\xff\xff\x07",
    b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01",
    b"4294967295",
    b"18446744073709551616",
    "é".as_bytes(),
];

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static PEAK: Cell<isize> = const { Cell::new(0) };
}

struct Metered;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

// SAFETY: both calls go unchanged to the system's allocator, and the counters never allocate.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get().saturating_add(layout.size() as isize));
        PEAK.set(PEAK.get().max(HELD.get()));
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: `alloc` got the pointer from `System`.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `parse`, which says whether it accepted its input, on mutants of `seeds`.
pub fn fuzz(seeds: &[impl AsRef<[u8]>], memory_limit: isize, mut parse: impl FnMut(&[u8]) -> bool) {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let (rounds, seed) = (setting("SENGI_FUZZ_ROUNDS", 2000), setting("SENGI_FUZZ_SEED", 1));
    let mut corpus: Vec<Vec<u8>> = seeds.iter().map(|seed| seed.as_ref().to_vec()).collect();
    corpus.iter().for_each(|seed| assert!(parse(seed), "the seed {} does not parse", seed.escape_ascii()));
    let mut rng = Rng::with_seed(seed);
    for round in 0..rounds {
        let mut input = corpus[rng.usize(..corpus.len())].clone();
        (0..rng.u8(1..=4)).for_each(|_| mutate(&mut input, &corpus, &mut rng));
        HELD.set(0);
        PEAK.set(0);
        let (accepted, peak) = (catch_unwind(AssertUnwindSafe(|| parse(&input))), PEAK.get());
        let case = || format!("round {round} of seed {seed}: {}", input.escape_ascii());
        assert!(peak <= memory_limit, "{peak} bytes were held in {}", case());
        if accepted.unwrap_or_else(|_| panic!("a panic in {}", case())) {
            corpus.push(input);
        }
        if corpus.len() > MAX_CORPUS {
            corpus.swap_remove(rng.usize(seeds.len()..corpus.len()));
        }
    }
}

fn mutate(input: &mut Vec<u8>, corpus: &[Vec<u8>], rng: &mut Rng) {
    let donor = &corpus[rng.usize(..corpus.len())];
    let donated = &donor[rng.usize(..=donor.len())..];
    let donated = &donated[..rng.usize(..=donated.len().min(40))];
    let piece = match rng.u8(..6) {
        0 => Vec::new(),
        1 => vec![rng.u8(..)],
        2 => vec![rng.u8(..12)],
        3 => EXTREMES[rng.usize(..EXTREMES.len())].to_vec(),
        4 => donated.to_vec(),
        _ => donated.repeat(rng.usize(..50)),
    };
    let at = rng.usize(..=input.len());
    let replaced = [0, 1, piece.len(), piece.len(), rng.usize(..=input.len())][rng.usize(..5)];
    input.splice(at..input.len().min(at + replaced), piece);
    input.truncate(MAX_INPUT);
}
