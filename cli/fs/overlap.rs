//! Changes many files at once, so that they share the namenode's fsyncs, and reports on each in order.

use futures_util::future::join_all;

use super::Shell;
use super::failure::Outcome;
use super::operands::Item;

const AT_ONCE: usize = 256;

/// `change` returns a line to announce, if it has one.
pub struct Overlap<'a, F> {
    shell: &'a Shell,
    change: F,
    waiting: Vec<Item>,
}

impl<'a, F: AsyncFn(Item) -> Outcome<Option<String>>> Overlap<'a, F> {
    pub fn new(shell: &'a Shell, change: F) -> Self {
        Self { shell, change, waiting: Vec::new() }
    }

    /// A directory is changed alone and at once, since that bears on what is beneath it.
    pub async fn push(&mut self, item: Item) -> Outcome {
        let is_directory = item.is_directory();
        if is_directory || self.waiting.len() == AT_ONCE {
            self.flush().await?;
        }
        self.waiting.push(item);
        if is_directory { self.flush().await } else { Ok(()) }
    }

    pub async fn flush(&mut self) -> Outcome {
        for outcome in join_all(self.waiting.drain(..).map(|item| (self.change)(item))).await {
            if let Some(line) = self.shell.tolerate(outcome)?.flatten() {
                self.shell.output.announce(format_args!("{line}"));
            }
        }
        Ok(())
    }
}

impl Shell {
    /// Changes the matches of each operand, and if `recursive` all that is beneath them.
    pub async fn change_each(
        &self,
        operands: &[String],
        recursive: bool,
        change: impl AsyncFn(Item) -> Outcome<Option<String>>,
    ) -> Outcome {
        let mut overlap = Overlap::new(self, change);
        // A later operand may name the same file again.
        for operand in operands.chunks(1) {
            let visit = async |item| match recursive {
                true => self.each_beneath(item, async |item| overlap.push(item).await).await,
                false => overlap.push(item).await,
            };
            self.each(operand, visit).await?;
            overlap.flush().await?;
        }
        Ok(())
    }
}
