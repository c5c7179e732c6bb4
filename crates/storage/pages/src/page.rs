//! A page's content, as words that may be read while they are written.
//!
//! Every access is to one atomic word, and every index wraps around, so a reader that races with a
//! writer gets nonsense but does no harm. All accesses are relaxed: the frame's latch orders them.

use crate::{FIRST_WORD, PAGE_WORDS};
use std::ops::Range;
use unlatch_base::sync::{AtomicU64, Ordering::Relaxed, prefetch};

#[derive(Clone, Copy)]
pub struct Page<'a>(pub(crate) &'a [AtomicU64; PAGE_WORDS]);

/// A page's worth of private memory.
pub struct Scratch([AtomicU64; PAGE_WORDS]);

impl Scratch {
    pub fn copy_of(page: Page) -> Self {
        Self(std::array::from_fn(|index| AtomicU64::new(page.get(index))))
    }

    pub fn page(&self) -> Page<'_> {
        Page(&self.0)
    }
}

impl Page<'_> {
    #[inline(always)]
    #[track_caller]
    pub fn get(self, index: usize) -> u64 {
        self.0[index % PAGE_WORDS].load(Relaxed)
    }

    #[inline(always)]
    #[track_caller]
    pub fn set(self, index: usize, word: u64) {
        self.0[index % PAGE_WORDS].store(word, Relaxed);
    }

    /// Starts to bring in these cache lines, of 8 words each.
    #[inline(always)]
    pub fn prefetch(self, lines: Range<usize>) {
        lines.for_each(|line| prefetch(&self.0[line * 8]));
    }

    #[inline(always)]
    pub fn prefetch_word(self, index: usize) {
        prefetch(&self.0[index % PAGE_WORDS]);
    }

    #[inline(always)]
    pub fn words(self, range: Range<usize>) -> Option<impl Iterator<Item = u64>> {
        Some(self.0.get(range)?.iter().map(|word| word.load(Relaxed)))
    }

    #[inline(always)]
    pub fn array<const N: usize>(self, index: usize) -> [u64; N] {
        match self.0.get(index..index + N) {
            Some(words) => std::array::from_fn(|at| words[at].load(Relaxed)),
            None => {
                std::hint::cold_path();
                std::array::from_fn(|at| self.get(index + at))
            }
        }
    }

    /// Fills `out` from the words at `index`, or leaves it if they would run off the page.
    #[inline(always)]
    pub fn read(self, index: usize, out: &mut [u64]) {
        if let Some(words) = self.0.get(index..index + out.len()) {
            out.iter_mut().zip(words).for_each(|(out, word)| *out = word.load(Relaxed));
        }
    }

    /// Copies `count` words to `out[at..]`, and perhaps a few more, which saves short copies a
    /// loop. Copies nothing if they would run off either end.
    #[inline(always)]
    pub fn read_at_least(self, index: usize, count: usize, out: &mut [u64], at: usize) {
        const SHORT: usize = 3;
        if count <= SHORT
            && let Some(out) = out.get_mut(at..at + SHORT)
        {
            out.copy_from_slice(&self.array::<SHORT>(index));
        } else if let Some(out) = out.get_mut(at..at + count) {
            self.read(index, out);
        }
    }

    #[inline]
    #[track_caller]
    pub fn write(self, index: usize, words: &[u64]) {
        for (word, &value) in self.0[index..index + words.len()].iter().zip(words) {
            word.store(value, Relaxed);
        }
    }

    /// Stores `bytes`, with zeros up to a whole word, and returns the index after them.
    #[inline]
    #[track_caller]
    pub fn write_bytes(self, index: usize, bytes: &[u8]) -> usize {
        let (whole, rest) = bytes.as_chunks();
        let end = index + whole.len();
        for (word, &chunk) in self.0[index..end].iter().zip(whole) {
            word.store(u64::from_le_bytes(chunk), Relaxed);
        }
        if rest.is_empty() {
            return end;
        }
        self.set(end, rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        end + 1
    }

    /// Copies `count` words, the lowest first.
    #[inline]
    #[track_caller]
    pub fn copy_from(self, index: usize, source: Page, source_index: usize, count: usize) {
        let from = &source.0[source_index..source_index + count];
        for (to, from) in self.0[index..index + count].iter().zip(from) {
            to.store(from.load(Relaxed), Relaxed);
        }
    }

    /// Moves `words` one place up.
    #[inline]
    #[track_caller]
    pub fn shift_up(self, words: Range<usize>) {
        for pair in self.0[words.start..=words.end].windows(2).rev() {
            pair[1].store(pair[0].load(Relaxed), Relaxed);
        }
    }

    pub fn copy_whole(self, source: Page) {
        self.copy_from(FIRST_WORD, source, FIRST_WORD, PAGE_WORDS - FIRST_WORD);
    }
}
