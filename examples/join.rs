//! Joins `ID<TAB>NAME` customers with their `ID<TAB>ORDER` orders: `cargo run --example join -- CUSTOMERS ORDERS OUTPUT`.
//!
//! A customer sorts before their orders, so the reducer holds one name however many orders there are.

use std::process::ExitCode;

use compute::{Config, Emitter, Job, KeyValueLines, Mapper, Result, TextOutput, Values};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Deserialize, Serialize)]
enum Table {
    Customers,
    Orders,
}

type Key = (String, Table);

impl Mapper<str, str, Key, str> for Table {
    fn map(&mut self, id: &str, row: &str, out: &mut Emitter<Key, str>) -> Result<()> {
        if id.is_empty() { Ok(()) } else { out.emit_borrowed((id, &*self), row) }
    }
}

fn match_up(_: &Key, rows: Values<Key, str>, out: &mut Emitter<str, (String, String)>) -> Result<()> {
    let mut customer = None;
    for ((id, table), row) in rows.with_keys() {
        match (table, &customer) {
            (Table::Customers, _) => customer = Some(row),
            (Table::Orders, Some(name)) => out.emit(id, (name.clone(), row))?,
            (Table::Orders, None) => out.task().counter("Join", "Orders without a customer")?.add(1),
        }
    }
    Ok(())
}

fn join(_: &Config) -> Result<Job> {
    let rows = Job::map(KeyValueLines, Table::Customers).and_map(KeyValueLines, Table::Orders);
    Ok(rows.group_by(|(id, _)| id.clone()).reduce(match_up).write(TextOutput))
}

fn main() -> ExitCode {
    compute::main("join", join)
}
