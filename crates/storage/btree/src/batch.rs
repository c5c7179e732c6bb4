//! Entries copied out of a leaf.

use crate::node::{Lengths, Node};
use crate::{Direction, words_for};
use std::ops::Range;
use unlatch_pages::{Attempt, Optimistic, PAGE_BYTES, PAGE_WORDS, Page};

#[derive(Default)]
pub struct Batch {
    /// Only grows; `used` of them are in use.
    words: Vec<u64>,
    used: usize,
    /// Where the latest value that outgrew its place went.
    last_moved: Option<usize>,
    pub items: Vec<Item>,
    /// As the entries were read.
    pub greatest_tag: u64,
}

#[derive(Clone, Copy)]
pub struct Item {
    pub tag: u64,
    /// From the low bits up: the value's first word (26), the key's first word (12), the key's
    /// bytes (13), the value's bytes (13). One word, so that a scan stores it at once.
    shape: u64,
}

impl Item {
    #[inline(always)]
    fn new(
        tag: u64,
        [key_word, value_word]: [usize; 2],
        [key_bytes, value_bytes]: [usize; 2],
    ) -> Self {
        Self {
            tag,
            shape: (value_word | key_word << 26 | key_bytes << 38 | value_bytes << 51) as u64,
        }
    }

    /// Leaves out the first words of its key.
    pub fn shorten_key(&mut self, words: usize) {
        let ((key_word, key_bytes), (value_word, value_bytes)) = (self.key(), self.value());
        *self = Self::new(
            self.tag,
            [key_word + words, value_word],
            [key_bytes - words * 8, value_bytes],
        );
    }

    /// The first word, and the length in bytes.
    #[inline(always)]
    fn key(self) -> (usize, usize) {
        ((self.shape >> 26) as usize % (1 << 12), (self.shape >> 38) as usize % (1 << 13))
    }

    #[inline(always)]
    fn value(self) -> (usize, usize) {
        (self.shape as usize % (1 << 26), (self.shape >> 51) as usize)
    }
}

impl Batch {
    #[inline]
    pub fn clear(&mut self) {
        self.items.clear();
        (self.used, self.last_moved, self.greatest_tag) = (0, None, 0);
    }

    #[inline(always)]
    fn bytes(&self, (word, length): (usize, usize)) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[word * 8..word * 8 + length]
    }

    #[inline(always)]
    pub fn key(&self, item: &Item) -> &[u8] {
        self.bytes(item.key())
    }

    #[inline(always)]
    pub fn value(&self, item: &Item) -> &[u8] {
        self.bytes(item.value())
    }

    #[inline(always)]
    pub fn values(&self, items: Range<usize>) -> impl ExactSizeIterator<Item = &[u8]> {
        let bytes: &[u8] = bytemuck::cast_slice(&self.words);
        let places = self.items[items].iter().map(|item| item.value());
        places.map(move |(word, length)| &bytes[word * 8..word * 8 + length])
    }

    pub fn retain_keys(&mut self, stays: impl Fn(&[u8]) -> bool) {
        let mut items = std::mem::take(&mut self.items);
        items.retain(|item| stays(self.key(item)));
        self.items = items;
    }

    /// Of entries with one key, the first stays.
    pub fn sort_and_deduplicate(&mut self, direction: Direction) {
        let mut items = std::mem::take(&mut self.items);
        items.sort_by_key(|item| self.key(item));
        items.dedup_by_key(|item| self.key(item));
        if direction == Direction::Backward {
            items.reverse();
        }
        self.items = items;
    }

    /// True once more would push the first entries out of the processor's nearest cache.
    #[inline]
    pub fn is_large(&self) -> bool {
        self.used > 2 * PAGE_WORDS
    }

    /// Adds entries of a leaf, with no more than `value_limit` bytes of each value, unless the
    /// leaf has changed. Meanwhile it prefetches the page that is to be read next.
    #[inline(always)]
    pub(crate) fn extend(
        &mut self,
        (leaf, next): (Optimistic, Option<Page>),
        entries: Range<usize>,
        value_limit: usize,
        insist: bool,
    ) -> Attempt<()> {
        if self.words.len() < self.used + PAGE_WORDS {
            self.grow();
        }
        let (node, count) = (Node(leaf.page), self.items.len());
        let copied = leaf.read(insist, || {
            let nodes = (node, next.unwrap_or(leaf.page));
            let alike = entries.len() > 4 && value_limit < PAGE_BYTES;
            let narrow = alike.then(|| self.copy_narrow(nodes, entries.clone(), value_limit));
            match narrow.flatten() {
                Some(copied) => copied,
                None if entries.len() > 4 && entries.len() * 2 > node.count() => {
                    self.copy_wholesale(nodes, entries, value_limit)
                }
                None => self.copy(node, entries, value_limit),
            }
        });
        (self.used, self.greatest_tag) = copied.inspect_err(|_| self.items.truncate(count))?;
        Ok(())
    }

    /// Gives an empty batch one entry of a leaf, which the caller validates.
    #[inline(always)]
    pub(crate) fn hold(&mut self, node: Node, index: usize, value_limit: usize) {
        if self.words.len() < PAGE_WORDS {
            self.grow();
        }
        let slot = node.slot(index);
        let (tag, bytes) =
            (node.tag_of(slot), [slot.key_bytes(), slot.value_bytes().min(value_limit)]);
        (self.used, self.greatest_tag) = (words_for(bytes[0]) + words_for(bytes[1]), tag);
        node.0.read_at_least(slot.key_word(), self.used, &mut self.words[..PAGE_WORDS], 0);
        self.items.push(Item::new(tag, [0, words_for(bytes[0])], bytes));
    }

    #[cold]
    fn grow(&mut self) {
        self.words.resize(self.used + PAGE_WORDS, 0);
    }

    /// Returns the new `used` and `greatest_tag`.
    #[inline(always)]
    fn copy(&mut self, node: Node, entries: Range<usize>, value_limit: usize) -> (usize, u64) {
        let (mut used, mut greatest) = (self.used, self.greatest_tag);
        for slot in entries.map(|index| node.slot(index)) {
            let (tag, value_bytes) = (node.tag_of(slot), slot.value_bytes().min(value_limit));
            let (key_word, value_word) = (used, used + words_for(slot.key_bytes()));
            used = value_word + words_for(value_bytes);
            node.0.read_at_least(slot.key_word(), used - key_word, &mut self.words, key_word);
            greatest = greatest.max(tag);
            self.items.push(Item::new(
                tag,
                [key_word, value_word],
                [slot.key_bytes(), value_bytes],
            ));
        }
        (used, greatest)
    }

    /// Like [`copy`](Self::copy), for most of a leaf: one long copy costs less than many short ones.
    #[inline(never)]
    fn copy_wholesale(
        &mut self,
        (node, next): (Node, Page),
        entries: Range<usize>,
        value_limit: usize,
    ) -> (usize, u64) {
        let (base, mut greatest) = (self.used, self.greatest_tag);
        let words = &mut self.words[base..base + PAGE_WORDS];
        for (line, words) in words.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            // In step with the copy, it overlaps it. All at once it would only stall.
            next.prefetch_word(line * 8);
            *words = node.0.array(line * 8);
        }
        self.items.extend(entries.map(|index| node.slot(index)).map(|slot| {
            let (tag, key_word) = (node.tag_of(slot), base + slot.key_word());
            greatest = greatest.max(tag);
            Item::new(
                tag,
                [key_word, key_word + words_for(slot.key_bytes())],
                [slot.key_bytes(), slot.value_bytes().min(value_limit)],
            )
        }));
        (base + PAGE_WORDS, greatest)
    }

    /// Like [`copy`](Self::copy), in a third of the time, if all keys are of one length and
    /// only the same few bytes of each value are wanted: the usual scan of a table.
    #[inline(never)]
    fn copy_narrow(
        &mut self,
        nodes @ (node, _): (Node, Page),
        entries: Range<usize>,
        value_limit: usize,
    ) -> Option<(usize, u64)> {
        match words_for(node.slot(entries.start).key_bytes()) + words_for(value_limit) {
            ..=3 => self.copy_evenly::<3>(nodes, entries, value_limit),
            4..=6 => self.copy_evenly::<6>(nodes, entries, value_limit),
            _ => None,
        }
    }

    #[inline(always)]
    fn copy_evenly<const WORDS: usize>(
        &mut self,
        nodes @ (node, _): (Node, Page),
        entries: Range<usize>,
        value_limit: usize,
    ) -> Option<(usize, u64)> {
        let (key_bytes, count) = (node.slot(entries.start).key_bytes(), self.items.len());
        let used = self.used + entries.len() * WORDS;
        let rows = self.words.get_mut(self.used..used)?.as_chunks_mut::<WORDS>().0;
        let first =
            Item::new(0, [self.used, self.used + words_for(key_bytes)], [key_bytes, value_limit]);
        self.items.resize(count + entries.len(), Item { tag: 0, shape: 0 });
        let greatest = copy_rows(nodes, entries, first, rows, &mut self.items[count..]);
        if greatest.is_none() {
            self.items.truncate(count);
        }
        Some((used, greatest?.max(self.greatest_tag)))
    }

    /// `item` with another tag, and a value read from any page. It overwrites the old value if
    /// it fits there.
    #[inline(always)]
    pub fn revise(
        &mut self,
        item: Item,
        tag: u64,
        page: Page,
        word: usize,
        value_bytes: usize,
    ) -> Item {
        let ((key_word, key_bytes), (mut start, old_bytes)) = (item.key(), item.value());
        let words = words_for(value_bytes);
        if words > words_for(old_bytes) {
            // A long chain of versions keeps to one place. The gap sets it apart from any entry's.
            if self.last_moved != Some(start) {
                start = self.used + 1;
            }
            (self.last_moved, self.used) = (Some(start), start + words);
            self.words.resize(self.words.len().max(self.used), 0);
        }
        match &mut self.words[start..start + words] {
            [only] => *only = page.get(word),
            [first, second] => (*first, *second) = (page.get(word), page.get(word + 1)),
            longer => page.read(word, longer),
        }
        Item::new(tag, [key_word, start], [key_bytes, value_bytes])
    }
}

/// Returns the greatest tag, unless a key or a value does not fit the shape of `first`.
#[inline(never)]
fn copy_rows<const WORDS: usize>(
    (node, next): (Node, Page),
    entries: Range<usize>,
    first: Item,
    rows: &mut [[u64; WORDS]],
    items: &mut [Item],
) -> Option<u64> {
    let (lengths, mut shape, mut greatest) =
        (Lengths::new(first.key().1, first.value().1), first.shape, 0);
    for ((slot, row), item) in node.slots(entries)?.zip(rows).zip(items) {
        if !lengths.admit(slot) {
            return None;
        }
        // Rows of a like size are at like places.
        next.prefetch_word(slot.key_word());
        let tag = node.0.get(slot.key_word() - 1);
        *row = node.0.array(slot.key_word());
        *item = Item { tag, shape };
        greatest = greatest.max(tag);
        shape += (WORDS | WORDS << 26) as u64;
    }
    Some(greatest)
}
