mod split_bzip2;

use std::io::Read;

use anyhow::Result;
use proptest::prelude::*;

use super::codec::Encoder;
use super::sequence::{Compression, SequenceWriter};
use super::*;
use crate::runtime::fixture::{MemoryStorage, task};
use crate::runtime::{Config, FileInfo, Sink, Split, Storage, Task, counter, setting};

type Record = (Vec<u8>, Vec<u8>);

fn read(format: Input, task: &Task, splits: &[Split]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for split in splits {
        format.open(task, split)?.read(&mut |key: &[u8], value: &[u8]| {
            records.push((key.to_vec(), value.to_vec()));
            Ok(())
        })?;
    }
    Ok(records)
}

fn splits_of_size(format: Input, task: &Task, path: &str, size: usize) -> Vec<Split> {
    let mut config = task.config().clone();
    config.set(setting::SPLIT_MAX, size);
    format.split_files(&task.storage.glob(path).unwrap(), &config, &*task.storage).unwrap()
}

fn read_whole(format: Input, path: &str, bytes: &[u8], settings: &[(&str, &str)]) -> Result<Vec<Record>> {
    let (task, _dir) = task(MemoryStorage::with_file(path, bytes, 4096), 1, settings);
    read(format, &task, &splits_of_size(format, &task, path, usize::MAX))
}

/// Lines and their offsets, found the slow and plain way.
fn expected_lines(bytes: &[u8], delimiters: &[&str]) -> Vec<Record> {
    let (mut records, mut start, mut at) = (Vec::new(), 0, 0);
    while start < bytes.len() {
        let delimiter = delimiters.iter().find(|delimiter| bytes[at..].starts_with(delimiter.as_bytes()));
        if delimiter.is_none() && at < bytes.len() {
            at += 1;
            continue;
        }
        records.push(((start as u64).to_be_bytes().to_vec(), bytes[start..at].to_vec()));
        at += delimiter.map_or(0, |delimiter| delimiter.len());
        start = at;
    }
    records
}

fn assert_every_split_size(format: Input, task: &Task, len: usize, expected: &[Record]) {
    for size in 1..=len.max(1) {
        assert_eq!(read(format, task, &splits_of_size(format, task, "/in", size)).unwrap(), expected, "size {size}");
    }
}

/// Also checks that the keys rise.
fn values_in_splits(task: &Task, path: &str, size: usize) -> Result<Vec<Vec<u8>>> {
    let records = read(Input::Text, task, &splits_of_size(Input::Text, task, path, size))?;
    assert!(records.is_sorted_by(|a, b| a.0 < b.0));
    Ok(records.into_iter().map(|(_, value)| value).collect())
}

fn sequence_file(records: &[Record], compression: Compression, interval: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut writer = SequenceWriter::new((Writable::Text, Writable::Bytes), compression, &mut bytes);
    writer.interval = interval;
    records.iter().for_each(|(key, value)| writer.put(key, value, &mut bytes).unwrap());
    writer.flush(&mut bytes).unwrap();
    bytes
}

fn compress(codec: Codec, bytes: &[u8]) -> Vec<u8> {
    let mut encoder = Encoder::new(Some(codec), Vec::new()).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

const NEWLINES: &[&str] = &["\r\n", "\n", "\r"];

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn every_split_size_reads_each_line_once(text in "([ab]{0,5}[\r\n]{0,3}){0,10}", read_size in 1..20_usize) {
        let (task, _dir) = task(MemoryStorage::with_file("/in", text.as_bytes(), read_size), 1, &[]);
        assert_every_split_size(Input::Text, &task, text.len(), &expected_lines(text.as_bytes(), NEWLINES));
    }

    #[test]
    fn every_split_size_reads_each_delimited_record_once(
        text in "[ab\n]{0,40}",
        delimiter in "[ab]{1,3}",
        read_size in 1..20_usize,
    ) {
        let storage = MemoryStorage::with_file("/in", text.as_bytes(), read_size);
        let (task, _dir) = task(storage, 1, &[(setting::RECORD_DELIMITER, &delimiter)]);
        assert_every_split_size(Input::Text, &task, text.len(), &expected_lines(text.as_bytes(), &[&delimiter]));
    }

    #[test]
    fn every_split_size_reads_each_key_and_value_once(text in "[a\t\r\n]{0,30}") {
        let (task, _dir) = task(MemoryStorage::with_file("/in", text.as_bytes(), 7), 1, &[]);
        let cut = |(_, line): Record| {
            let mut fields = line.splitn(2, |byte| *byte == b'\t');
            (fields.next().unwrap().to_vec(), fields.next().unwrap_or_default().to_vec())
        };
        let expected: Vec<_> = expected_lines(text.as_bytes(), NEWLINES).into_iter().map(cut).collect();
        assert_every_split_size(Input::KeyValue, &task, text.len(), &expected);
    }

    #[test]
    fn each_map_gets_its_number_of_lines(text in "[a\r\n]{0,30}", per_map in 1..5_usize) {
        let storage = MemoryStorage::with_file("/in", text.as_bytes(), 3);
        let (task, _dir) = task(storage, 1, &[(setting::LINES_PER_MAP, &per_map.to_string())]);
        let splits = splits_of_size(Input::NLines, &task, "/in", 1);
        let maps: Vec<_> = splits.chunks(1).map(|split| read(Input::NLines, &task, split).unwrap()).collect();
        let expected = expected_lines(text.as_bytes(), NEWLINES);
        prop_assert_eq!(maps, expected.chunks(per_map).collect::<Vec<_>>());
    }

    #[test]
    fn variable_length_integers_come_back(number: i64, shift in 0..64) {
        let mut bytes = Vec::new();
        write_vint(number >> shift, &mut bytes);
        prop_assert_eq!(read_vint(&mut &bytes[..]).unwrap(), number >> shift);
    }
}

#[test]
fn variable_length_integers_have_hadoops_bytes() {
    for (number, expected) in
        [(-112, &[0x90][..]), (128, &[0x8f, 0x80]), (300, &[0x8e, 1, 0x2c]), (-113, &[0x87, 0x70])]
    {
        let mut bytes = Vec::new();
        write_vint(number, &mut bytes);
        assert_eq!(bytes, expected);
    }
}

#[test]
fn lines_longer_than_any_buffer_are_read_once() {
    let text = ["x".repeat(300_000), "\r\ny\n".into(), "z".repeat(131_072), "\r".into()].concat();
    let (task, _dir) = task(MemoryStorage::with_file("/in", text.as_bytes(), 1 << 20), 1, &[]);
    let expected = expected_lines(text.as_bytes(), NEWLINES);
    for size in [65_536, 131_072, 300_000, 300_001, 300_002] {
        assert!(read(Input::Text, &task, &splits_of_size(Input::Text, &task, "/in", size)).unwrap() == expected);
    }
    assert_eq!(task.reporter.progress().counters.get(counter::MAP_INPUT_RECORDS), 15);
    let error = read_whole(Input::Text, "/in", text.as_bytes(), &[(setting::MAX_RECORD, "100000")]).unwrap_err();
    assert!(error.to_string().contains("line of over 100000 bytes"), "{error}");
}

#[test]
fn a_byte_order_mark_is_dropped() {
    let text = "\u{feff}a\n\u{feff}b";
    let (task, _dir) = task(MemoryStorage::with_file("/in", text.as_bytes(), 2), 1, &[]);
    let expected = [(0_u64, "a"), (5, "\u{feff}b")].map(|(offset, line)| (offset.to_be_bytes().to_vec(), line.into()));
    assert_every_split_size(Input::Text, &task, text.len(), &expected);
    assert_eq!(read_whole(Input::Text, "/in", "\u{feff}".as_bytes(), &[]).unwrap(), []);
}

#[test]
fn other_encodings_and_misnamed_archives_are_refused_as_text() {
    let units = || "name,town\nann,Oslo\n".encode_utf16();
    for (bytes, advice) in [
        (b"\xff\xfea\0\n\0".to_vec(), "-f UTF-16 "),
        (b"\xff\xfe\0\0a\0\0\0".to_vec(), "-f UTF-32 "),
        (units().flat_map(u16::to_le_bytes).collect(), "-f UTF-16LE"),
        (units().flat_map(u16::to_be_bytes).collect(), "-f UTF-16BE"),
        (compress(Codec::Gzip, b"a"), ".gz"),
        (compress(Codec::Bzip2, b"a"), ".bz2"),
        (compress(Codec::Zstd, b"a"), ".zst"),
        ("\u{feff}Имя\nЯн\n".encode_utf16().flat_map(u16::to_le_bytes).collect(), "-f UTF-16 "),
        ([&b"notes.txt"[..], &[0; 248], b"ustar\0", &[0; 249], b"a\n"].concat(), "is tar"),
        (b"PK\x03\x04\n\0".to_vec(), "unpack"),
        (sequence_file(&[], Compression::None, 30), "SequenceFileInputFormat"),
    ] {
        let error = read_whole(Input::Text, "/in.GZ", &bytes, &[]).unwrap_err().to_string();
        assert!(error.contains(advice), "{error}");
    }
    assert_eq!(read_whole(Input::Text, "/in", b"PK\0SEQ\0BZh9\0a\0b\0c\0", &[]).unwrap().len(), 1);
}

#[test]
fn every_split_size_reads_each_sequence_record_once() {
    let records: Vec<Record> = (0..9).map(|n| (n.to_string().into(), vec![0xff; n])).collect();
    for compression in [Compression::None, Compression::Record(Codec::Deflate), Compression::Block(Codec::Gzip)] {
        let bytes = sequence_file(&records, compression, 30);
        let (task, _dir) = task(MemoryStorage::with_file("/in", &bytes, 11), 1, &[]);
        assert_every_split_size(Input::Sequence, &task, bytes.len(), &records);
    }
}

#[test]
fn a_sequence_file_cut_short_never_gives_part_of_a_record() {
    let records: Vec<Record> = (0..3).map(|n| (vec![b'k'; n], vec![b'v'; 5])).collect();
    for compression in [Compression::None, Compression::Record(Codec::Zstd), Compression::Block(Codec::Bzip2)] {
        let bytes = sequence_file(&records, compression, 1000);
        let readable = (0..bytes.len()).filter_map(|len| read_whole(Input::Sequence, "/in", &bytes[..len], &[]).ok());
        // Only a cut exactly between records leaves a valid file.
        let whole_records = if matches!(compression, Compression::Block(_)) { 1 } else { 3 };
        assert_eq!(readable.collect::<Vec<_>>(), (0..whole_records).map(|len| &records[..len]).collect::<Vec<_>>());
    }
}

#[test]
fn every_member_of_a_compressed_file_is_read_and_a_cut_is_an_error() {
    for codec in Codec::ALL {
        let (first, second) = (compress(codec, b"one\ntw"), compress(codec, b"o\nthree\n"));
        let (path, bytes) = (format!("/in{}", codec.suffix()), [&first[..], &second].concat());
        let (task, _dir) = task(MemoryStorage::with_file(&path, &bytes, 5), 1, &[]);
        assert_eq!(values_in_splits(&task, &path, 1).unwrap(), [&b"one"[..], b"two", b"three"]);
        for len in (1..bytes.len()).filter(|len| *len != first.len()) {
            assert!(read_whole(Input::Text, &path, &bytes[..len], &[]).is_err(), "{codec:?} cut to {len}");
        }
    }
}

#[test]
fn output_in_every_format_and_codec_prints_as_it_was_written() {
    let formats = [(Output::Text, "NONE"), (Output::Sequence, "RECORD"), (Output::Sequence, "BLOCK")];
    for (codec, (format, mode)) in Codec::ALL.into_iter().flat_map(|codec| formats.map(|format| (codec, format))) {
        let storage = MemoryStorage::with_file("/in", b"", 3);
        let settings =
            [(setting::COMPRESS, "true"), (setting::COMPRESS_CODEC, codec.class()), (setting::COMPRESS_TYPE, mode)];
        let (task, _dir) = task(storage.clone(), 0, &settings);
        let mut part = format.create(&task, (Writable::Long, Writable::Bytes)).unwrap();
        part.put(&(-7_i64).to_be_bytes(), b"ab").unwrap();
        part.finish().unwrap();
        let path = format!("/out/part-00000{}", if format == Output::Text { codec.suffix() } else { "" });
        let mut text = Vec::new();
        print_as_text(&path, storage.open(&path, 0..0).unwrap(), &mut text).unwrap();
        assert_eq!(text, b"-7\t61 62\n", "{codec:?} {mode}");
    }
}

#[test]
fn lazy_output_leaves_out_an_empty_part() {
    for (format, lazy) in
        [Output::Text, Output::Sequence].into_iter().flat_map(|format| [(format, true), (format, false)])
    {
        let (task, _dir) =
            task(MemoryStorage::with_file("/in", b"", 1), 0, &[(setting::LAZY_OUTPUT, &lazy.to_string())]);
        format.create(&task, (Writable::Text, Writable::Text)).unwrap().finish().unwrap();
        assert_eq!(task.storage.list("/out").unwrap().is_empty(), lazy);
    }
}

#[test]
fn splits_follow_the_number_of_maps_and_the_block_size() {
    let lengths = |len, block_size, maps: &str| {
        let file = FileInfo { path: "/in".into(), is_dir: false, len, block_size, version: Default::default() };
        let splits = file_splits(&[file], &Config::from_iter([(setting::MAPS, maps)]), |_| Ok(true));
        splits.map(|splits| splits.iter().map(|split| split.len).collect::<Vec<_>>())
    };
    assert_eq!(lengths(7, 100, "2").unwrap(), [3, 3, 1]);
    assert_eq!(lengths(210, 100, "1").unwrap(), [100, 110]);
    assert_eq!(lengths(0, 100, "2").unwrap(), [0]);
    assert_eq!(lengths(6 << 30, 3 << 30, "1").unwrap(), [3 << 30; 2]);
    assert!(lengths(1 << 40, 1, "1").is_err());
}

#[test]
fn a_file_that_shrank_after_planning_is_an_error() {
    let (task, _dir) = task(MemoryStorage::with_file("/in", b"a\n", 9), 1, &[]);
    let mut source = open_split(&task, &Split { path: "/in".into(), len: 4, ..Split::default() }).unwrap();
    assert!(source.read_to_end(&mut Vec::new()).is_err());
}

#[test]
fn what_is_appended_after_the_splits_were_cut_is_not_read() {
    let records = vec![(b"key".to_vec(), b"value".to_vec()); 20];
    let sequence = sequence_file(&records, Compression::None, 100);
    for (format, bytes) in [(Input::Text, &b"one\ntwo\n"[..]), (Input::Text, b"one\ntw"), (Input::Sequence, &sequence)]
    {
        let (before, _dir) = task(MemoryStorage::with_file("/in", bytes, 4096), 1, &[]);
        let (after, _dir) = task(MemoryStorage::with_file("/in", &bytes.repeat(2), 4096), 1, &[]);
        for size in 1..=bytes.len() {
            let splits = splits_of_size(format, &before, "/in", size);
            assert_eq!(read(format, &after, &splits).unwrap(), read(format, &before, &splits).unwrap(), "size {size}");
        }
    }
}
