//! No input makes a parser panic or allocate without bound.

#[path = "../../../tests/support/fuzzer.rs"]
mod fuzzer;

use std::path::Path;

use self::fuzzer::fuzz;
use super::child::words;
use super::conf_file::ConfFiles;
use super::keys::Keys;
use super::pipes::protocol::Up;
use super::streaming::Decoder;
use super::{Submission, Tool, java, programs};
use crate::formats::{Writable, print_as_text};
use crate::runtime::{Config, JobSpec, Programs};

const MIB: isize = 1 << 20;

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Takes a line's words apart at semicolons.
fn builds(tool: Tool, line: &[u8]) -> bool {
    let args: Vec<String> = text(line).split(';').map(String::from).collect();
    let submission = Submission::parse(tool, &args).ok().flatten();
    submission.is_some_and(|submission| programs(Programs::default()).build(&submission.spec).is_ok())
}

#[test]
fn streaming_options() {
    let seeds = [
        "-D;a=${b}x;-Db=1;-files;f#g,hdfs:///h;-input;a;b;-output;o;-mapper;awk '{ print }';-reducer;aggregate;-cmdenv;A=b c",
        "-input;i;-output;o;-mapper;cat;-combiner;cat;-reducer;wc;-io;typedbytes;-numReduceTasks;3;-lazyOutput;-libjars;j",
        "-input;i;-output;o;-inputreader;StreamXmlRecordReader,begin=<a>,end=</a>;-mapper;cat;-jobconf;mapred.reduce.tasks=0",
        "-input;i;-output;o;-mapper;org.apache.hadoop.mapred.lib.FieldSelectionMapReduce;-reducer;NONE;\
         -Dmap.output.key.value.fields.spec=3,1-2:0,4-",
        "-input;i;-output;o;-mapper;org.apache.hadoop.mapred.lib.RegexMapper;-reducer;NONE;-Dmapred.mapper.regex=(\\w\\Q.\\E)",
    ];
    fuzz(&seeds, 64 * MIB, |line| builds(Tool::Streaming, line));
}

#[test]
fn pipes_options() {
    let seeds =
        ["-input;i;-output;o;-program;/p#q;-reduces;2;-jobconf;a=b,c=d;-writer;TextOutputFormat;-lazyOutput;true"];
    fuzz(&seeds, 8 * MIB, |line| builds(Tool::Pipes, line));
}

#[test]
fn conf_files() {
    let seeds = ["<?xml version='1.0'?><configuration><!-- c --><property final='true'><name>a</name>\
                  <value>&amp;<![CDATA[<]]></value></property></configuration>"];
    fuzz(&seeds, MIB, |xml| ConfFiles::default().parse(&text(xml)).is_ok());
}

#[test]
fn command_words() {
    fuzz(&["A=b sh -c 'a | \"b\"' c\"'\" > d"], MIB, |command| {
        words::shell_advice(&text(command));
        words::split(&text(command)).is_ok()
    });
}

#[test]
fn key_specs_and_the_keys_they_cut() {
    fuzz(&["-k1.2,2.3nr -k 3 -rn;\t;ab\t-01.50e3\t+.5", "-k2,2n -k3,1;::;a::1e-400::c"], 16 * MIB, |input| {
        let parts: Vec<&[u8]> = input.splitn(3, |&byte| byte == b';').collect();
        let &[options, separator, key] = &parts[..] else { return false };
        let config = Config::from_iter([
            ("mapreduce.partition.keycomparator.options", text(options)),
            ("mapreduce.partition.keypartitioner.options", text(options)),
            ("mapreduce.map.output.key.field.separator", text(separator)),
            ("mapred.partitioner.class", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner".into()),
        ]);
        let Ok(keys) = Keys::new(&JobSpec { config, reducers: 7, ..JobSpec::default() }, &Writable::Text) else {
            return false;
        };
        assert!(keys.partition(key) < 7);
        assert_eq!(keys.key(keys.sort_key(key, &mut Vec::new())), key);
        true
    });
}

#[test]
fn doubles() {
    fuzz(&[" -1.5e10d", "0x1.8p-3", "Infinity"], MIB, |number| java::parse_double(number).is_some());
}

#[test]
fn sequence_files() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/conformance");
    let seeds = ["bytes-block", "int-record", "text-uncompressed"]
        .map(|kind| std::fs::read(cases.join(format!("format-sequence-file-{kind}/in.seq"))).unwrap());
    fuzz(&seeds, 16 * MIB, |file| {
        print_as_text("fuzzed", file, &mut std::io::sink()).is_ok() && file.starts_with(b"SEQ\x06")
    });
}

#[test]
fn a_commands_output() {
    let typed: &[u8] =
        b"\x03\0\0\0\x07\x0a\0\0\0\x01\x07\0\0\0\x01a\x09\x05\x3f\x80\0\0\x08\0\0\0\x01\x64\0\0\0\x01x\xff";
    for (framing, seed) in [("typedbytes", typed), ("rawbytes", b"\0\0\0\x01k\0\0\0\x02vv"), ("text", b"a\tb\r\nc\rd")]
    {
        let decoder = Decoder::new("map", &Config::from_iter([("stream.map.output", framing)])).unwrap();
        let kind = decoder.types().1;
        let mut show =
            |key: &[u8], value: &[u8]| [key, value].iter().try_for_each(|part| kind.display(part, &mut Vec::new()));
        fuzz(&[seed], MIB, |output| decoder.read(output, 1 << 30, &mut show).is_ok());
    }
}

#[test]
fn pipes_messages() {
    let seeds =
        [b"\x39\x01d\x37\x00\x01g\x01n\x38\x00\x8e\x01\x2c\x32\x01k\x01v\x33\x02\x00\x00\x34\x01s\x35\x3f\0\0\0\x36"];
    fuzz(&seeds, MIB, |mut bytes| {
        while let Ok(Some(_)) = Up::take(&mut bytes) {}
        bytes.is_empty()
    });
}
