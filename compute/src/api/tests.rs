use crate::runtime::{counter, setting};
use crate::stock::{Identity, Inverse, RegexMatches, Sum, TokenCount};
use crate::testing::TestJob;
use crate::*;

fn word_count(_: &Config) -> Result<Job> {
    Ok(Job::map(Lines, TokenCount).combine(Sum).reduce(Sum).write(TextOutput))
}

fn failure(job: TestJob) -> String {
    format!("{:#}", job.run().unwrap_err())
}

#[test]
fn a_job_keeps_the_standard_counters() {
    let output = TestJob::new(word_count).input("b a\r\n\r\na").input("").run().unwrap();
    assert_eq!(output.lines(), ["a\t2", "b\t1"]);
    let ids = [counter::MAP_INPUT_RECORDS, counter::MAP_OUTPUT_RECORDS, counter::COMBINE_OUTPUT_RECORDS];
    assert_eq!(ids.map(|id| output.counters.get(id)), [3, 3, 2]);
    let ids =
        [counter::REDUCE_INPUT_GROUPS, counter::REDUCE_OUTPUT_RECORDS, counter::BYTES_READ, counter::BYTES_WRITTEN];
    assert_eq!(ids.map(|id| output.counters.get(id)), [2, 2, 8, 8]);
}

#[test]
fn hashing_spreads_keys_and_sends_each_to_one_reducer() {
    let words: String = (0..2000).map(|n| format!("a-long-shared-prefix-{} ", n % 1000)).collect();
    let output = TestJob::new(word_count).input(words.clone()).input(words).set(setting::REDUCES, 4).run().unwrap();
    assert!(output.lines().len() == 1000 && output.lines().iter().all(|line| line.ends_with("\t4")));
    assert!(output.parts.iter().all(|part| (200..300).contains(&part.lines().count())));
}

#[test]
fn ranges_are_even_and_in_order_even_for_sorted_input() {
    fn by_number(_: &Config) -> Result<Job> {
        let parse = |_: &u64, line: &str, out: &mut Emitter<i64, ()>| out.emit(line.parse::<i64>()?, ());
        Ok(Job::map(Lines, parse).partition_by_range().reduce(Identity).write(TextOutput))
    }
    let numbers: String = (-20_000..20_000).map(|n| format!("{n:+030}\n")).collect();
    let output = TestJob::new(by_number).input(numbers).set(setting::REDUCES, 4).run().unwrap();
    assert!(output.lines().iter().map(|line| line.parse::<i64>().unwrap()).eq(-20_000..20_000));
    assert!(output.parts.iter().all(|part| (7000..13_000).contains(&part.lines().count())));
    assert_eq!(TestJob::new(by_number).input("").set(setting::REDUCES, 2).run().unwrap().parts, ["", ""]);
}

#[test]
fn a_map_only_job_writes_a_part_for_each_split() {
    let job = TestJob::new(|_| Ok(Job::map(NLines(2), Inverse).write(TextOutput)));
    assert_eq!(job.input("c\nb\na\n").run().unwrap().parts, ["c\t0\nb\t2\n", "a\t4\n"]);
}

#[test]
fn a_regex_mapper_emits_its_group() {
    let job = TestJob::new(|_| {
        Ok(Job::map(Lines, RegexMatches::new(r"(\w)=\d")?.group(1)?).reduce(Sum).write(SequenceOutput))
    });
    assert_eq!(job.input("a=1 b=x a=2\né=3").run().unwrap().lines(), ["a\t2", "é\t1"]);
}

#[derive(Clone, Default)]
struct Hooked(String);

impl Mapper<u64, str, str, String> for Hooked {
    fn setup(&mut self, task: &Task) -> Result<()> {
        self.0 = std::fs::read_to_string(task.shipped("suffix")?)?;
        Ok(())
    }

    fn map(&mut self, _: &u64, line: &str, out: &mut Emitter<str, String>) -> Result<()> {
        out.emit("lines", line.to_owned())
    }

    fn finish(&mut self, out: &mut Emitter<str, String>) -> Result<()> {
        out.emit("lines", &self.0)
    }
}

impl Combiner<String> for Hooked {
    fn setup(&mut self, task: &Task) -> Result<()> {
        self.0 = task.config().require("glue")?;
        Ok(())
    }

    fn combine(&self, total: &mut String, value: String) -> Result<()> {
        *total = format!("{total}{}{value}", self.0);
        Ok(())
    }

    fn finish(&self, task: &Task) -> Result<()> {
        task.counter("Hooks", "Combiners").map(|counter| counter.add(1))
    }
}

#[test]
fn hooks_see_settings_shipped_files_and_counters() {
    let hooked =
        |_: &_| Ok(Job::map(Lines, Hooked::default()).combine(Hooked::default()).reduce(Identity).write(TextOutput));
    let job = || TestJob::new(hooked).input("a\nb").input("c").set("glue", "+");
    let output = job().ship("suffix", "!").run().unwrap();
    assert_eq!(output.lines(), ["lines\ta+b+!", "lines\tc+!"]);
    assert_eq!(output.counters.get(("Hooks", "Combiners")), 2);
    assert!(failure(job()).contains("suffix was not shipped"));
}

#[test]
fn a_failure_names_the_task_the_input_and_the_cause() {
    let message = failure(TestJob::new(word_count).input(b"fine\nbad \xff\n"));
    assert!(["map 0 of", "input-0", "byte 5", "ByteLines"].iter().all(|part| message.contains(part)), "{message}");
    let panics = TestJob::new(|_| {
        let reducer = |_: &u64, _: Values<u64, str>, _: &mut Emitter<(), ()>| panic!("on purpose");
        Ok(Job::map(Lines, Identity).reduce(reducer).write(TextOutput))
    });
    assert_eq!(failure(panics.input("x")), "reduce 0 failed: it panicked: on purpose");
}

#[test]
fn a_value_that_cannot_be_read_fails_a_reducer_that_ignores_it() {
    #[derive(Clone, serde::Deserialize, serde::Serialize)]
    #[serde(untagged)]
    enum Undecodable {
        Number(u8),
    }
    let job = TestJob::new(|_| {
        let mapper = |_: &u64, _: &str, out: &mut Emitter<(), Undecodable>| out.emit((), Undecodable::Number(1));
        let count =
            |_: &(), values: Values<(), Undecodable>, out: &mut Emitter<(), usize>| out.emit((), values.count());
        Ok(Job::map(Lines, mapper).reduce(count).write(TextOutput))
    });
    assert!(failure(job.input("x")).contains("untagged"));
}

#[test]
fn a_sum_that_overflows_fails() {
    let job = TestJob::new(|_| {
        let huge = |_: &u64, _: &str, out: &mut Emitter<(), i64>| out.emit((), i64::MAX);
        Ok(Job::map(Lines, huge).combine(Sum).reduce(Sum).write(TextOutput))
    });
    assert!(failure(job.input("x\nx")).contains("does not fit in i64"));
}

#[test]
fn jobs_that_could_not_be_right_are_refused() {
    fn lines() -> Mapped<u64, str> {
        Job::map(Lines, Identity)
    }
    type Define = fn(&Config) -> Result<Job>;
    let cases: [(Define, &str); 6] = [
        (|_| Ok(lines().write(TextOutput)), "map-only"),
        (|_| Ok(lines().partition_by_range().write(TextOutput)), "needs a reducer"),
        (|_| Ok(lines().reduce(Identity).reducers(1).write(TextOutput)), "not 2"),
        (|_| Ok(lines().and_map(Lines, Identity).reduce(Identity).write(TextOutput)), "takes 2 inputs"),
        (|_| Ok(lines().group_by(|_| 0).partition_by_range().reduce(Identity).write(TextOutput)), "inside a group"),
        (
            |_| Ok(Job::map(SequenceInput::<str, str>::default(), Identity).reduce(Identity).write(TextOutput)),
            "not a Seq",
        ),
    ];
    for (define, expected) in cases {
        let message = failure(TestJob::new(define).input("x").set(setting::REDUCES, 2));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_hashed_collection_can_be_a_value_but_not_part_of_a_key() {
    type Set = std::collections::HashSet<u8>;
    let as_key = TestJob::new(|_| {
        let map = |_: &u64, line: &str, out: &mut Emitter<(u8, Option<Set>), ()>| {
            out.emit((0, Some(line.bytes().collect())), ())
        };
        Ok(Job::map(Lines, map).reduce(Identity).write(TextOutput))
    });
    assert!(failure(as_key.input("ab")).contains("use a BTreeMap or BTreeSet"));
    let as_value = TestJob::new(|_| {
        let map = |_: &u64, line: &str, out: &mut Emitter<u8, Set>| out.emit(0, line.bytes().collect::<Set>());
        Ok(Job::map(Lines, map).reduce(Identity).write(TextOutput))
    });
    assert_eq!(as_value.input("aa").run().unwrap().lines(), ["0\t97"]);
}

#[test]
fn maps_are_bundled_only_where_the_order_of_values_cannot_matter() {
    fn ones() -> Mapped<u64, u64> {
        Job::map(Lines, |offset: &u64, _: &str, out: &mut Emitter<u64, u64>| out.emit(offset, 1))
    }
    let keep_first = |_: &Config| Ok(ones().combine(|_: &mut u64, _: u64| Ok(())).reduce(Identity).write(TextOutput));
    let add = |_: &Config| Ok(ones().combine(Sum).reduce(Sum).write(TextOutput));
    let programs = crate::runtime::Programs::default().with_job("first", keep_first).with_job("add", add);
    let (input, storage) =
        (tempfile::Builder::new().prefix("input").tempfile().unwrap(), crate::FileSystem::Local.storage().unwrap());
    for (program, bundled) in [("first", false), ("add", true)] {
        let (inputs, output) = (vec![input.path().display().to_string()], "unwritten".into());
        let mut spec = crate::runtime::JobSpec { program: program.into(), inputs, output, ..Default::default() };
        crate::runtime::plan(&programs, &mut spec, &storage).unwrap();
        assert_eq!(spec.config.flag(setting::BUNDLE).unwrap(), bundled);
    }
}
