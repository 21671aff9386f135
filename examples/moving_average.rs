//! Averages each stock's last few prices, from `SYMBOL,YYYY-MM-DD,PRICE` lines in any order. `-D window=N` says how many.
//!
//! A secondary sort: the date is part of the key, so the reducer gets a stock's prices in date order and holds only the
//! window in memory.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::process::ExitCode;

use compute::{Config, Context, Emitter, Job, Lines, Result, TextOutput, Values, bail};

/// A symbol and a date.
type Day = (String, String);

fn quote(_: &u64, line: &str, out: &mut Emitter<Day, f64>) -> Result<()> {
    match line.split(',').map(str::trim).collect::<Vec<_>>()[..] {
        [""] => Ok(()),
        [symbol, date, price] => {
            let price: f64 = price.parse().with_context(|| format!("{price:?} is not a price"))?;
            out.emit_borrowed((symbol, date), price)
        }
        _ => bail!("{line:?} is not SYMBOL,YYYY-MM-DD,PRICE"),
    }
}

fn moving_average(config: &Config) -> Result<Job> {
    let size = config.parse::<NonZeroUsize>("window")?.map_or(3, usize::from);
    let average = move |_: &Day, prices: Values<Day, f64>, out: &mut Emitter<Day, f64>| {
        let mut window = VecDeque::new();
        for (day, price) in prices.with_keys() {
            window.push_front(price);
            window.truncate(size);
            out.emit(day, window.iter().sum::<f64>() / window.len() as f64)?;
        }
        Ok(())
    };
    Ok(Job::map(Lines, quote).group_by(|(symbol, _)| symbol.clone()).reduce(average).write(TextOutput))
}

fn main() -> ExitCode {
    compute::main("moving average", moving_average)
}
