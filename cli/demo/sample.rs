//! Text for the demo to count, made up on the spot so that the binary need carry none.

use std::io;
use std::path::{Path, PathBuf};

const SENTENCES: usize = 4096;
const BYTES: usize = 24 << 20;

const WHO: &[&str] = &["sengi", "elephant", "aardvark", "hyrax", "tenrec", "manatee", "mole", "dugong"];
const HOW: &[&str] = &["small", "quick", "patient", "hungry", "watchful", "sleepy"];
const DOES: &[&str] = &["outruns", "follows", "greets", "wakes", "startles", "dodges"];
const WHERE: &[&str] = &["along the trail", "at dawn", "in the grass", "among rocks", "by the river", "after rain"];

pub fn write(path: &Path) -> io::Result<PathBuf> {
    let mut random = fastrand::Rng::with_seed(1);
    // The lesser of two draws, so that the first words of each list are the common ones.
    let mut pick = |words: &[&'static str]| words[random.usize(..words.len()).min(random.usize(..words.len()))];
    let sentence = |_| format!("the {} {} {} the {} {}\n", pick(HOW), pick(WHO), pick(DOES), pick(WHO), pick(WHERE));
    let sentences: Vec<_> = (0..SENTENCES).map(sentence).collect();
    let mut text = String::with_capacity(BYTES + 100);
    while text.len() < BYTES {
        text += &sentences[random.usize(..SENTENCES)];
    }
    std::fs::write(path, text)?;
    Ok(path.to_owned())
}
