//! Works on many files at once, so that they share round trips and the namenode's fsyncs, and finishes each in order.

use futures_util::future::join_all;

use super::Shell;
use super::failure::Outcome;
use super::operands::{Item, Side};

const CHANGES_AT_ONCE: usize = 256;

pub struct Overlap<Start, Finish> {
    at_once: usize,
    goes_alone: fn(&Item) -> bool,
    start: Start,
    finish: Finish,
    waiting: Vec<Item>,
}

impl<T, Start: AsyncFn(Item) -> T, Finish: AsyncFnMut(T) -> Outcome> Overlap<Start, Finish> {
    pub fn new(at_once: usize, goes_alone: fn(&Item) -> bool, start: Start, finish: Finish) -> Self {
        Self { at_once, goes_alone, start, finish, waiting: Vec::new() }
    }

    pub async fn push(&mut self, item: Item) -> Outcome {
        let is_alone = (self.goes_alone)(&item);
        if is_alone || self.waiting.len() == self.at_once {
            self.flush().await?;
        }
        self.waiting.push(item);
        if is_alone { self.flush().await } else { Ok(()) }
    }

    pub async fn flush(&mut self) -> Outcome {
        for started in join_all(self.waiting.drain(..).map(|item| (self.start)(item))).await {
            (self.finish)(started).await?;
        }
        Ok(())
    }
}

/// A change may have a line to announce.
type Changed = Outcome<Option<String>>;

/// What an operand stands for.
#[derive(Clone, Copy)]
pub enum Reach {
    Matches,
    MatchesIfAny,
    Subtrees,
}

impl Shell {
    /// A directory is changed alone and at once, since that bears on what is beneath it.
    pub fn changes<F: AsyncFn(Item) -> Changed>(&self, change: F) -> Overlap<F, impl AsyncFnMut(Changed) -> Outcome> {
        Overlap::new(CHANGES_AT_ONCE, Item::is_directory, change, async move |changed| {
            if let Some(line) = self.tolerate(changed)?.flatten() {
                self.output.announce(format_args!("{line}"));
            }
            Ok(())
        })
    }

    pub async fn overlap_each<T>(
        &self,
        operands: &[String],
        reach: Reach,
        mut overlap: Overlap<impl AsyncFn(Item) -> T, impl AsyncFnMut(T) -> Outcome>,
    ) -> Outcome {
        // A later operand may name the same file again.
        for operand in operands.chunks(1) {
            let visit = async |item| match reach {
                Reach::Subtrees => self.each_beneath(item, async |item| overlap.push(item).await).await,
                _ => overlap.push(item).await,
            };
            match reach {
                Reach::MatchesIfAny => _ = self.tolerate(self.each_match(&operand[0], Side::Default, visit).await)?,
                _ => self.each(operand, visit).await?,
            }
            overlap.flush().await?;
        }
        Ok(())
    }
}
