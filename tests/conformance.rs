//! Runs the scripts in `conformance/` through the shims, and compares their stdout with what real Hadoop printed.
//!
//! A case runs in a copy of its folder, with `$D` naming an empty directory in the cluster.
//! `SENGI_CASES=fs-ls,gzip` runs only those whose names hold one of the words.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::harness::stdout_of;
use crate::shell::{SHARED, with_shims};

const CASES_AT_ONCE: usize = 4;

#[test]
fn file_shell_cases_print_what_hadoop_printed() {
    run_cases(|name| name.starts_with("fs-"));
}

#[test]
fn job_cases_print_what_hadoop_printed() {
    run_cases(|name| !name.starts_with("fs-"));
}

fn cases() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance")
}

fn run_cases(is_in_group: fn(&str) -> bool) {
    let words = std::env::var("SENGI_CASES").unwrap_or_default();
    let names = fs::read_dir(cases()).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names.filter(|name| words.split(',').any(|word| name.contains(word))).collect();
    assert!(!names.is_empty(), "no case is named like {words:?}");
    names.retain(|name| is_in_group(name));
    names.sort();
    let queue = Mutex::new(names.iter());
    let next = || queue.lock().unwrap().next();
    let work = || std::iter::from_fn(next).filter_map(|name| run_case(name).err()).collect::<Vec<_>>();
    let failures: Vec<_> = std::thread::scope(|scope| {
        let workers: [_; CASES_AT_ONCE] = std::array::from_fn(|_| scope.spawn(work));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "{} of {} cases failed\n\n{}", failures.len(), names.len(), failures.join("\n"));
}

fn run_case(name: &str) -> Result<(), String> {
    let (copy, directory) = (SHARED.path(name), format!("/conformance/{name}"));
    stdout_of(SHARED.command("cp").arg("-R").arg(cases().join(name)).arg(&copy).output().unwrap());
    let expected = fs::read(copy.join("expected")).unwrap();
    fs::remove_file(copy.join("expected")).unwrap();
    SHARED.run(["fs", "mkdir", "-p", &directory]);
    let output =
        with_shims("timeout").args(["300", "bash", "run.sh"]).current_dir(copy).env("D", directory).output().unwrap();
    if output.stdout == expected {
        return Ok(());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let last_lines: Vec<_> = stderr.lines().skip(stderr.lines().count().saturating_sub(8)).collect();
    Err(format!("{name}: {}\n{}\n", first_difference(&expected, &output.stdout), last_lines.join("\n")))
}

fn first_difference(expected: &[u8], printed: &[u8]) -> String {
    let [expected, printed] =
        [expected, printed].map(|text| text.split_inclusive(|&byte| byte == b'\n').collect::<Vec<_>>());
    let line = expected.iter().zip(&printed).take_while(|(a, b)| a == b).count();
    let show = |lines: &[&[u8]]| lines.get(line).map_or("(the end)".into(), |text| text.escape_ascii().to_string());
    format!("line {}\n  expected {:.200}\n  printed  {:.200}", line + 1, show(&expected), show(&printed))
}
