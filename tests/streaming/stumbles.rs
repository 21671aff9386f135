//! What users commonly get wrong either works or names its cause.

use super::Desk;

#[test]
fn a_failure_shows_the_command_status_node_input_and_stderr() {
    let desk = Desk::new("a\n");
    desk.write("map.sh", "#!/bin/sh\necho cannot parse \"$(cat)\" >&2\nexit 3\n");
    let output = desk.job("streaming", "-file map.sh -mapper 'map.sh x'").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    desk.check_failed(output, &["the mapper `map.sh x` exited with status 3", &desk.remote("in")]);
    assert_eq!(said.matches("cannot parse a").count(), 1, "{said}");
    assert!(desk.cluster.status().datanodes.iter().any(|node| said.contains(node.id.as_ref().unwrap())), "{said}");
}

#[test]
fn scripts_run_as_people_save_them() {
    let desk = Desk::new("a\n");
    let scripts = [
        "#!/bin/sh\r\ncat |\r\n  tr a b\r\n",
        "\u{feff}#!/usr/bin/env bash\ntr a b",
        "\u{feff}#!/usr/bin/env python3\r\nimport helper\r\nprint(helper.LETTER)\r\n",
        "#! /bin/sed -f\r\ns/a/b/\r\n",
        "tr a b\r\n",
        "#!/usr/bin/env python3\rletter = 'b'\rprint(letter)\r",
        "# a comment\rtr a b",
        "tr -d '\r' | tr a b",
    ];
    desk.write("helper.py", "LETTER = 'b'\n");
    for script in scripts {
        desk.write("my tools/map it", script);
        let parts =
            desk.stream("-mapper '\"./my tools/map it\"' -file 'my tools/map it' helper.py -D mapred.reduce.tasks=0");
        assert_eq!(parts, "b\t\n", "{script:?}");
    }
}

#[test]
fn a_script_that_is_given_to_a_shell_runs_as_people_save_it() {
    let desk = Desk::new("a\n");
    for script in ["letter=b\r\necho \"$letter\"c\r\n", "\u{feff}echo bc", "# a comment\recho bc\r"] {
        desk.write("map.sh", script);
        for shell in ["sh", "/bin/bash -o pipefail"] {
            let parts = desk.stream(&format!("-mapper '{shell} map.sh' -file map.sh -D mapred.reduce.tasks=0"));
            assert_eq!(parts, "bc\t\n", "{script:?}");
        }
    }
    desk.write("data", "x\r\n");
    assert_eq!(desk.stream("-mapper 'bash -ec \"wc -c < $0\" data' -file data -D mapred.reduce.tasks=0"), "3\t\n");
    desk.write("crlf.sh", "cat\r\n").refuse("-mapper 'sh -c \"sh crlf.sh\"' -file crlf.sh", &["CRLF line endings"]);
}

#[test]
fn a_command_that_cannot_work_says_why() {
    let desk = Desk::new("a\n");
    desk.write("tools/map.sh", "#!/opt/absent/sh\ncat\n")
        .write("bare.py", "print('a')\n")
        .write("wide.sh", b"\xff\xfec\0a\0t\0");
    desk.refuse("-mapper 'cat | sort'", &["no shell runs the command", "bash -c"]);
    desk.refuse("-mapper 'LC_ALL=C sort'", &["-cmdenv"]);
    desk.refuse("-mapper bare.py", &["bare.py is neither", "ship it with -file"]);
    desk.refuse("-mapper 'sh tools/map.sh' -file tools/map.sh", &["cannot see tools/map.sh", "base name"]);
    desk.refuse("-mapper map.sh -file tools/map.sh", &["/opt/absent/sh", "which the node lacks"]);
    desk.refuse("-mapper bare.py -file bare.py", &["has no #! line"]);
    desk.refuse("-mapper wide.sh -file wide.sh", &["wide.sh is UTF-16"]);
    desk.refuse("-mapper 'sh wide.sh' -file wide.sh", &["wide.sh is UTF-16"]);
    desk.refuse("-mapper cat -reducer aggregate", &["\"a\"", "LongValueSum"]);
    desk.refuse("-mapper cat -io rawbytes -D stream.map.output=x -reducer 'echo abc'", &["into a record"]);
}

#[test]
fn a_command_line_that_cannot_work_is_refused_before_the_job_starts() {
    let desk = Desk::new("a\n");
    let lines = [
        ("-mapper python3 map.py", "put quotes around"),
        ("-mapper cat –reducer cat", "write -reducer"),
        ("-mapper cat -numreducetasks 2", "write -numReduceTasks"),
        ("-mapper cat \\  -reducer cat", "after a backslash"),
        ("-mapper -reducer cat", "-mapper needs a value"),
        ("-mapper \"awk '{\"", "unclosed '"),
        ("-mapper cat -file absent.py", "absent.py"),
        ("-mapper com.example.Mapper", "org.apache.hadoop.mapred.lib.IdentityMapper"),
        ("-mapper cat -inputformat org.apache.hadoop.mapreduce.lib.input.TextInputFormat", "mapred.TextInputFormat"),
        ("-reducer cat", "use -mapper cat"),
        ("-mapper cat -reducer org.apache.hadoop.mapred.lib.LongSumReducer", "-reducer aggregate"),
        ("-mapper cat -D mapred.text.key.comparator.options=-k1,1g", "-k1,1g"),
        ("-mapper cat -D mapred.max.map.failures.percent=5", "not supported"),
        ("-mapper cat -D stream.num.map.output.key.fields=two", "stream.num.map.output.key.fields"),
        ("-mapper cat -fs hdfs://elsewhere:9000", "elsewhere"),
    ];
    for (words, cause) in lines {
        let output = desk.job("streaming", words).output().unwrap();
        assert!(!String::from_utf8_lossy(&output.stderr).contains("Running job"), "{words}");
        desk.check_failed(output, &[cause]);
    }
}

#[test]
fn a_missing_input_or_an_existing_output_exits_with_five() {
    let desk = Desk::new("a\n");
    for paths in [["absent", "out"], ["in", "in"]] {
        let [input, output] = paths.map(|name| desk.remote(name));
        let output = desk.cluster.sengi(["streaming", "-input", &input, "-output", &output]).output().unwrap();
        assert_eq!(output.status.code(), Some(5));
    }
}

#[test]
fn debug_scripts_run_where_a_task_failed() {
    let desk = Desk::new("a\n");
    desk.write("debug.sh", "echo \"$# files\"; tr a-z A-Z <\"$2\"; grep -c '>my.setting<' \"$4\"");
    let failing = r#""sh -c 'echo oops >&2; exit 1'" -file debug.sh -D my.setting=1"#;
    desk.refuse(&format!("-mapper {failing} -mapdebug ./debug.sh"), &["4 files\n    OOPS\n    1"]);
    desk.refuse(&format!("-mapper cat -reducer {failing} -reducedebug debug.sh"), &["4 files\n    OOPS\n    1"]);
}

#[test]
fn jars_are_on_the_classpath_and_jvm_settings_are_accepted() {
    let desk = Desk::new("");
    desk.write("lib/a.jar", "from the jar\n");
    let words = r#"-libjars lib/a.jar -D mapreduce.map.java.opts=-Xmx1g -mapper 'sh -c "cat ${CLASSPATH%%:*}"'"#;
    assert_eq!(desk.stream(words), "from the jar\t\n");
}

#[test]
fn side_files_are_published_with_the_parts() {
    let desk = Desk::new("a\n");
    desk.stream(r#"-mapper 'sh -c "hadoop fs -put - $mapreduce_task_output_dir/side"' -reducer NONE"#);
    assert_eq!(desk.cluster.run(["fs", "cat", &desk.remote("out/side")]), "a\n");
}
