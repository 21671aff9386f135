//! How the demo looks: numbered steps, a map of replicas and a bar chart. Colour only repeats what the marks say.

use std::io::{self, Write, stdout};
use std::path::Path;
use std::time::{Duration, Instant};

use console::style;
use indicatif::{HumanCount, ProgressBar, ProgressFinish, ProgressStyle};
use wire::namenode::LocatedBlock;

use super::throwaway::Datanode;
use crate::fs::printable;

const BLOCKS_DRAWN: usize = 30;
const BAR_WIDTH: u64 = 36;

pub struct Screen {
    steps: u32,
    started: Instant,
    spinner: Option<ProgressBar>,
}

pub fn counted(count: u64, thing: &str) -> String {
    format!("{} {thing}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

impl Screen {
    pub fn new() -> Self {
        Self { steps: 0, started: Instant::now(), spinner: None }
    }

    pub fn step(&mut self, title: &str) -> io::Result<()> {
        self.steps += 1;
        writeln!(stdout(), "\n{} {}", style(format!("{}.", self.steps)).cyan().bold(), style(title).bold())?;
        let look =
            ProgressStyle::with_template("   {spinner:.cyan} {elapsed:.dim}").expect("the template is well formed");
        let spinner = ProgressBar::new_spinner().with_style(look).with_finish(ProgressFinish::AndClear);
        spinner.enable_steady_tick(Duration::from_millis(80));
        (self.started, self.spinner) = (Instant::now(), Some(spinner));
        Ok(())
    }

    pub fn done(&mut self, result: String) -> io::Result<()> {
        self.spinner.take().inspect(|spinner| spinner.finish_and_clear());
        let took = format!("{:.2} s", self.started.elapsed().as_secs_f64());
        writeln!(stdout(), "   {} {result}  {}", style("✓").green(), style(took).dim())
    }

    /// A row for each node and a column for each block.
    pub fn replicas(
        &self,
        nodes: &[Datanode],
        before: &[LocatedBlock],
        now: &[LocatedBlock],
        dead: Option<&Datanode>,
    ) -> io::Result<()> {
        writeln!(stdout())?;
        for node in nodes {
            let is_dead = dead == Some(node);
            let mark = |(before, now)| match (node.holds(before), node.holds(now)) {
                (true, _) if is_dead => style(" ✗").red(),
                (true, true) => style(" ■").blue(),
                (false, true) => style(" +").green().bold(),
                _ => style(" ·").dim(),
            };
            let marks: String = before.iter().zip(now).take(BLOCKS_DRAWN).map(|pair| mark(pair).to_string()).collect();
            let more = if before.len() > BLOCKS_DRAWN { " …" } else { "" };
            let note = if is_dead { style("  dead").red().to_string() } else { String::new() };
            writeln!(stdout(), "     {} {marks}{more}{note}", node.name())?;
        }
        Ok(())
    }

    /// `top` has the most common word first.
    pub fn chart(&self, top: &[(String, u64)], words: u64, distinct: u64) -> io::Result<()> {
        writeln!(stdout())?;
        let most = top.first().map_or(1, |(_, count)| *count);
        for (word, count) in top {
            let word = printable(word);
            let word = console::pad_str(&word, 11, console::Alignment::Left, Some("…"));
            let bar = "▇".repeat((count * BAR_WIDTH).div_ceil(most) as usize);
            writeln!(stdout(), "     {word} {} {}", style(bar).blue(), HumanCount(*count))?;
        }
        writeln!(
            stdout(),
            "     {}",
            style(format!("{}, {} distinct", counted(words, "word"), HumanCount(distinct))).dim()
        )
    }

    pub fn invitation(&self, home: &Path, dashboard: String) -> io::Result<()> {
        writeln!(stdout(), "\nLook around from another terminal:\n")?;
        writeln!(stdout(), "     SENGI_HOME={} sengi fs ls -R /", home.display())?;
        writeln!(stdout(), "\nOr open its dashboard:\n\n     {dashboard}")?;
        writeln!(stdout(), "\nPress Enter to remove the cluster.")
    }

    pub fn ending(&self, finished: bool) -> io::Result<()> {
        writeln!(stdout(), "\nThe demo's cluster is gone.")?;
        if finished {
            writeln!(stdout(), "To open its dashboard next time, run {}.", style("sengi demo --wait").bold())?;
            writeln!(stdout(), "Start one to keep with {}.", style("sengi cluster up").bold())?;
        }
        Ok(())
    }
}
