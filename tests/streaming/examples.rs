//! The Python and C++ programs in `examples/`.

use std::path::{Path, PathBuf};

use super::Desk;
use super::pipes::{PIPED, compile};
use crate::harness::stdout_of;

const HIGHEST: &str = "1949\t278\n1950\t22\n1951\t-7\n";

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name)
}

/// A desk with the Streaming examples on it, and one of their data files as its input.
fn desk(input: &str) -> Desk<'static> {
    let desk = Desk::new(std::fs::read(example("streaming").join(input)).unwrap());
    desk.shell(&format!("cp '{}'/*.py .", example("streaming").display()));
    desk
}

#[test]
fn maximum_temperature_in_python() {
    let words = "-files max_temperature_map.py,max_temperature_reduce.py -mapper max_temperature_map.py \
                 -combiner max_temperature_reduce.py -reducer max_temperature_reduce.py";
    assert_eq!(desk("weather.csv").stream(words), HIGHEST);
}

#[test]
fn maximum_temperature_in_cpp() {
    let desk = desk("weather.csv");
    let program = compile(&desk, &example("pipes/max_temperature.cc"));
    let output = desk.job("pipes", &format!("{PIPED} -program {program} -D mapreduce.job.maps=2")).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    stdout_of(output);
    assert!(said.contains("\tWeather\n\t\tSkipped lines=1\n"), "{said}");
    assert_eq!(desk.parts(), HIGHEST);
}

#[test]
fn hourly_traffic_with_aggregate() {
    let parts = desk("access.log").stream("-file hourly_traffic.py -mapper hourly_traffic.py -reducer aggregate");
    let expected = "09 bytes\t25600\n09 requests\t3\n10 bytes\t734\n10 requests\t1\n09 visitors\t2\n10 visitors\t1\n";
    assert_eq!(parts.replace("03/Mar/2026:", ""), expected);
}
