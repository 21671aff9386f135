use std::io::Write;

use super::*;

const PATH: &str = "/in.bz2";

fn expected_values(text: &[u8], delimiters: &[&str]) -> Vec<Vec<u8>> {
    expected_lines(text, delimiters).into_iter().map(|(_, value)| value).collect()
}

fn stored(bytes: &[u8], settings: &[(&str, &str)]) -> (Task, tempfile::TempDir) {
    task(MemoryStorage::with_file(PATH, bytes, 4096), 1, settings)
}

fn members(pieces: &[String]) -> Vec<u8> {
    pieces.iter().flat_map(|piece| compress(Codec::Bzip2, piece.as_bytes())).collect()
}

/// One stream in blocks of 100 KB, which start at any bit.
fn in_small_blocks(text: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

/// It has no run of one letter, which would put a count among the bytes that a block uses.
fn random_text(letters: &[u8], length: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text: Vec<u8> = (0..length).map(|_| *random.choice(letters).unwrap()).collect();
    text.dedup();
    text
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(12))]

    #[test]
    fn every_split_size_reads_each_line_once(pieces in prop::collection::vec("[a\r\n]{0,4}", 0..6)) {
        let (bytes, expected) = (members(&pieces), expected_values(pieces.concat().as_bytes(), NEWLINES));
        let (task, _dir) = stored(&bytes, &[]);
        for size in 1..=bytes.len().max(1) {
            prop_assert_eq!(&values_in_splits(&task, PATH, size).unwrap(), &expected, "size {}", size);
        }
    }

    #[test]
    fn every_split_size_reads_each_delimited_record_once(pieces in prop::collection::vec("(a|b|ab|aab){0,3}", 1..6)) {
        let (bytes, expected) = (members(&pieces), expected_values(pieces.concat().as_bytes(), &["aab"]));
        let (task, _dir) = stored(&bytes, &[(setting::RECORD_DELIMITER, "aab")]);
        for size in 1..=bytes.len() {
            prop_assert_eq!(&values_in_splits(&task, PATH, size).unwrap(), &expected, "size {}", size);
        }
    }
}

#[test]
fn a_delimiter_may_lie_across_any_blocks() {
    for pieces in [&["x\r", "\ny"][..], &["x\r", "", "\r", "\n", "\n"], &["x<", "-", ">", "y<-", ">z<", "->"]] {
        let pieces: Vec<_> = pieces.iter().map(|piece| piece.to_string()).collect();
        for (setting, delimiters) in [("", NEWLINES), ("<->", &["<->"])] {
            let (task, _dir) = stored(&members(&pieces), &[(setting::RECORD_DELIMITER, setting)]);
            let expected = expected_values(pieces.concat().as_bytes(), delimiters);
            assert_eq!(values_in_splits(&task, PATH, 1).unwrap(), expected);
        }
    }
}

#[test]
fn the_blocks_of_one_stream_are_shared_among_maps() {
    let text = [random_text(b"abcdefg\r\n", 500_000), b"xy".repeat(150_000), b"\nlast".into()].concat();
    let (task, _dir) = stored(&in_small_blocks(&text), &[]);
    let expected = expected_values(&text, NEWLINES);
    for size in [999, 50_000] {
        assert!(values_in_splits(&task, PATH, size).unwrap() == expected, "size {size}");
    }
    let splits = splits_of_size(Input::Text, &task, PATH, 50_000);
    let busy = splits.chunks(1).filter(|split| !read(Input::Text, &task, split).unwrap().is_empty());
    assert!(busy.count() >= 3);
    assert!(read_whole(Input::Text, PATH, &in_small_blocks(&text), &[]).unwrap() == expected_lines(&text, NEWLINES));
}

#[test]
fn a_mark_inside_a_block_is_passed_over() {
    for mark in [0x3141_5926_5359_u64, 0x1772_4538_5090] {
        // A block lists the bytes that it uses as a row of bits, so these letters spell the mark.
        let letters: Vec<u8> =
            (0..48).filter(|bit| mark >> (47 - bit) & 1 == 1).map(|bit| 32 + bit).chain([b'\n']).collect();
        let text = random_text(&letters, 250_000);
        let (task, _dir) = stored(&in_small_blocks(&text), &[]);
        // A split of 16 bytes can start between a block's own mark and the false one.
        for size in [16, usize::MAX] {
            assert!(values_in_splits(&task, PATH, size).unwrap() == expected_values(&text, NEWLINES), "size {size}");
        }
    }
}

#[test]
fn damage_fails_some_map_or_changes_nothing() {
    let pieces = ["one\n", "two\n", "three\n"].map(String::from);
    let (sound, expected) = (members(&pieces), expected_values(pieces.concat().as_bytes(), NEWLINES));
    let whole_members = [1, 2].map(|count| members(&pieces[..count]).len());
    for (at, size) in (0..sound.len()).flat_map(|at| [(at, 7), (at, 45)]) {
        let mut flipped = sound.clone();
        flipped[at] ^= 1 << (at % 8);
        let (task, _dir) = stored(&flipped, &[]);
        assert!(values_in_splits(&task, PATH, size).map_or(true, |values| values == expected), "flipped at {at}");
        if at > 0 && !whole_members.contains(&at) {
            let (task, _dir) = stored(&sound[..at], &[]);
            assert!(values_in_splits(&task, PATH, size).is_err(), "cut at {at}");
        }
    }
}
