//! What surrounds a long copy: its progress bar, and giving way to a signal.

use std::io::{self, IsTerminal};
use std::time::Duration;

use indicatif::{ProgressDrawTarget, ProgressStyle};
use tokio::runtime::Handle;

use super::failure::{Failure, Outcome};
use super::operands::Item;
use super::{Shell, sizes};

/// Drops `work` when a signal arrives, which removes the files that it had not finished.
pub async fn interruptible(work: impl Future<Output = Outcome>) -> Outcome {
    let interrupt = crate::interrupt::listen()?;
    // The signal goes first: Ctrl-C also ends the command that feeds a pipe, and that must not pass for the end of it.
    tokio::select! {
        biased;
        signal = interrupt => Err(Failure::Interrupted(signal)),
        outcome = work => outcome,
    }
}

/// Draws the bar while `work` copies `sources`, if there is a terminal. With no sources, the length is unknown.
pub async fn with_progress(shell: &Shell, sources: &[Item], work: impl Future<Output = Outcome>) -> Outcome {
    // Whoever is typing the input needs no bar on top of it.
    if !io::stderr().is_terminal() || sources.is_empty() && io::stdin().is_terminal() {
        return work.await;
    }
    let draw = async {
        // A copy that is over at once needs none either.
        tokio::time::sleep(Duration::from_millis(200)).await;
        shell.bar.set_style(style("{spinner:.cyan} {binary_bytes} {binary_bytes_per_sec}"));
        shell.bar.set_draw_target(ProgressDrawTarget::stderr());
        if let total @ 1.. = total_length(sources).await {
            shell.bar.set_length(total);
            shell.bar.set_style(style(
                "{wide_bar:.cyan/blue} {binary_bytes}/{binary_total_bytes} {binary_bytes_per_sec} {eta}",
            ));
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = work => outcome,
        never = draw => never,
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is well formed").progress_chars("━╸─")
}

async fn total_length(sources: &[Item]) -> u64 {
    let mut total = 0;
    for source in sources {
        let (tree, root, runtime) = (source.origin.tree.clone(), source.entry.clone(), Handle::current());
        // Walking a local tree blocks, and must hold up neither the copy nor Ctrl-C.
        let summarize = move || runtime.block_on(sizes::summarize(&tree, &root));
        total += wire::blocking(summarize).await.map_or(0, |summary| summary.length);
    }
    total
}
