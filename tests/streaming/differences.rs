//! Where Hadoop is silently wrong, sengi gives the right result or a clear error.

use super::Desk;

const LIB: &str = "org.apache.hadoop.mapred.lib";

#[test]
fn command_lines_mean_what_they_say() {
    let desk = Desk::new("a\n");
    desk.refuse("-mapper cat -mapper wc", &["given twice"]);
    assert_eq!(desk.stream(r#"-mapper "printf [%s] a'b c'd ''""#), "[ab cd][]\t\n");
    let words = "-D mapred.reduce.tasks=1 -cmdenv 'X=a b' -mapper 'printenv X mapred_reduce_tasks'";
    assert_eq!(desk.stream(words), "1\t\na b\t\n");
}

#[test]
fn separators_are_taken_literally() {
    let desk = Desk::new("a.b::c\n");
    assert_eq!(desk.stream("-mapper cat -D mapreduce.output.textoutputformat.separator="), "a.b::c\n");
    desk.refuse("-mapper cat -D stream.map.output.field.separator=", &["is empty"]);
    assert_eq!(
        desk.stream("-mapper cat -inputformat KeyValueTextInputFormat -D key.value.separator.in.input.line=::"),
        "a.b\tc\n"
    );
    let selection = "-D mapred.data.field.separator=. -D map.output.key.value.fields.spec=1:0 -reducer NONE";
    assert_eq!(desk.stream(&format!("-mapper {LIB}.FieldSelectionMapReduce {selection}")), "b::c\ta\n");
}

#[test]
fn a_combiner_keeps_whole_keys_and_its_output_is_sorted_again() {
    let desk = Desk::new("a\t2\tx\na\t1\ty\nb\nc\t\n");
    let words = "-D stream.num.map.output.key.fields=2 -mapper cat";
    assert_eq!(desk.stream(&format!("{words} -combiner cat")), desk.stream(words));
    assert_eq!(desk.stream(&format!("{words} -combiner 'tr ac za'")), "a\t\t\nb\t\nz\t1\ty\nz\t2\tx\n");
}

#[test]
fn comparator_options_are_obeyed_in_full() {
    let desk = Desk::new("b::x::+5\nc::x::1e3\na::x::+5\nd::x:: 7\nb::x::+5\n");
    let words = "-mapper cat -reducer 'cut -c1' -D map.output.key.field.separator=:: -D 'mapred.text.key.comparator.options=-rn -k3'";
    assert_eq!(desk.stream(words).replace("\t\n", ""), "cdabb");
}

#[test]
fn aggregate_neither_wraps_nor_rounds_on_the_way_nor_changes_bytes() {
    let input: &[&[u8]] = &[
        b"LongValueSum:big\t9223372036854775807\nLongValueSum:big\t9223372036854775807\n",
        b"DoubleValueSum:small\t1e100\nDoubleValueSum:small\t1\nDoubleValueSum:small\t-1e100\nDoubleValueSum:z\t2e23\n",
        b"UniqValueCount:bytes\t\xfe\nUniqValueCount:bytes\t\xff\nUniqValueCount:bytes\t\xfe\n",
    ];
    let parts = Desk::new(input.concat()).stream("-mapper cat -reducer aggregate -D mapreduce.job.maps=3");
    assert_eq!(parts, "small\t1.0\nz\t2.0E23\nbig\t18446744073709551614\nbytes\t2\n");
}

#[test]
fn splits_obey_their_maximum_and_are_numbered_in_input_order() {
    let desk = Desk::new("1\n2\n3\n4\n5\n6\n7\n");
    let parts = desk.stream("-mapper 'paste -s -d,' -reducer NONE -D mapreduce.input.fileinputformat.split.maxsize=5");
    assert_eq!(parts, "1,2,3\t\n4,5,6\t\n7\t\n");
}

#[test]
fn the_xml_reader_finds_every_mark_whatever_the_input_format() {
    let words = "-inputformat TextInputFormat -inputreader 'StreamXmlRecordReader,begin=<p>,end=</p>' -mapper cat";
    assert_eq!(Desk::new("<<p>a<</p>\n").stream(words), "<p>a<</p>\t\n");
}

#[test]
fn partitioner_options_need_no_class() {
    let desk = Desk::new((0..40).map(|number| format!("same\t{number}\n")).collect::<String>());
    let keys = "-D stream.num.map.output.key.fields=2 -D mapreduce.partition.keypartitioner.options=-k1,1";
    let counts = desk.stream(&format!("{keys} -numReduceTasks 2 -mapper cat -reducer 'wc -l'"));
    assert!(counts.split_whitespace().any(|count| count == "40"), "{counts}");
}
