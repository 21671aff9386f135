//! Cuts text at ASCII white space, 64 bytes at a time.

use std::ops::{Index, Range};

use anyhow::Result;

use crate::{Data, Emitter, Mapper};

/// A mapper that emits `(token, 1)` for each run of bytes between ASCII white space: space, and tab to CR.
///
/// Its keys are `str` or `[u8]`, as its input is. It is fastest on [`LineBlocks`](crate::LineBlocks).
#[derive(Clone, Copy, Debug)]
pub struct TokenCount;

impl<InKey: ?Sized, T> Mapper<InKey, T, T, u64> for TokenCount
where
    T: Data + AsRef<[u8]> + Index<Range<usize>, Output = T> + ?Sized,
{
    fn map(&mut self, _: &InKey, text: &T, out: &mut Emitter<T, u64>) -> Result<()> {
        for_each_token(text.as_ref(), |token| out.emit(&text[token], 1))
    }
}

#[inline(always)]
fn for_each_token(text: &[u8], mut each: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
    let (whole, rest) = text.as_chunks::<64>();
    let mut last = [b' '; 64];
    last[..rest.len()].copy_from_slice(rest);
    // Where the token began that runs on from the chunk before.
    let mut open = None;
    for (chunk, base) in whole.iter().chain([&last]).zip((0..).step_by(64)) {
        let inside = !white_space(chunk);
        let before = inside << 1 | u64::from(open.is_some());
        let (mut starts, mut ends) = (inside & !before, !inside & before);
        let pop = |bits: &mut u64| {
            let at = base + bits.trailing_zeros() as usize;
            *bits &= bits.wrapping_sub(1);
            at
        };
        let mut start = open.unwrap_or_else(|| pop(&mut starts));
        while ends != 0 {
            each(start..pop(&mut ends))?;
            start = pop(&mut starts);
        }
        open = (inside >> 63 == 1).then_some(start);
    }
    Ok(())
}

/// A bit for each byte that is white space.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn white_space(chunk: &[u8; 64]) -> u64 {
    use std::arch::x86_64::*;

    bytemuck::cast::<_, [__m128i; 4]>(*chunk).into_iter().rev().fold(0, |bits, bytes| {
        // SAFETY: every x86-64 processor has SSE2.
        let found = unsafe {
            let above_tab = _mm_sub_epi8(bytes, _mm_set1_epi8(b'\t' as i8));
            let is_control = _mm_cmpeq_epi8(_mm_min_epu8(above_tab, _mm_set1_epi8((b'\r' - b'\t') as i8)), above_tab);
            _mm_movemask_epi8(_mm_or_si128(is_control, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(b' ' as i8))))
        };
        bits << 16 | found as u64
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn white_space(chunk: &[u8; 64]) -> u64 {
    chunk.iter().rev().fold(0, |bits, byte| bits << 1 | u64::from(matches!(byte, b' ' | b'\t'..=b'\r')))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn tokens_are_those_of_a_plain_split(text in "([a-cé\\x08\\x0e]{0,90}[ \\t-\\r]{0,3}){0,12}") {
            let mut tokens = Vec::new();
            super::for_each_token(text.as_bytes(), |token| {
                tokens.push(&text[token]);
                Ok(())
            })
            .unwrap();
            prop_assert_eq!(tokens, text.split_whitespace().collect::<Vec<_>>());
        }
    }
}
