//! Entries copied out of a leaf.

use crate::node::Node;
use crate::words_for;
use unlatch_pages::{PAGE_WORDS, Page};

#[derive(Default)]
pub struct Batch {
    /// Only grows; `used` of them are in use.
    words: Vec<u64>,
    used: usize,
    pub items: Vec<Item>,
    /// As the entries were read.
    pub greatest_tag: u64,
}

#[derive(Clone, Copy)]
pub struct Item {
    pub tag: u64,
    value_word: u32,
    key_word: u16,
    key_bytes: u16,
    value_bytes: u16,
}

impl Batch {
    #[inline]
    pub fn clear(&mut self) {
        self.items.clear();
        (self.used, self.greatest_tag) = (0, 0);
    }

    #[inline(always)]
    fn bytes(&self, word: usize, length: u16) -> &[u8] {
        &bytemuck::cast_slice(&self.words)[word * 8..word * 8 + usize::from(length)]
    }

    #[inline(always)]
    pub fn key(&self, item: &Item) -> &[u8] {
        self.bytes(item.key_word.into(), item.key_bytes)
    }

    #[inline(always)]
    pub fn value(&self, item: &Item) -> &[u8] {
        self.bytes(item.value_word as usize, item.value_bytes)
    }

    /// Makes the batch hold these entries, with no more than `value_limit` bytes of each value.
    #[inline(always)]
    pub(crate) fn fill(
        &mut self,
        node: Node,
        entries: impl Iterator<Item = usize>,
        value_limit: usize,
    ) {
        if self.words.len() < PAGE_WORDS {
            self.words.resize(PAGE_WORDS, 0);
        }
        let (words, mut used, mut greatest) = (&mut self.words[..PAGE_WORDS], 0, 0);
        self.items.clear();
        self.items.extend(entries.map(|index| {
            let slot = node.slot(index);
            let (tag, key_words) = (node.0.get(slot.cell()), words_for(slot.key_bytes()));
            let value_bytes = slot.value_bytes().min(value_limit);
            let start = used;
            used += key_words + words_for(value_bytes);
            // Only a torn read can be longer than the page.
            if let Some(out) = words.get_mut(start..used) {
                node.0.read(slot.cell() + 1, out);
            }
            greatest = greatest.max(tag);
            Item {
                tag,
                value_word: (start + key_words) as u32,
                key_word: start as u16,
                key_bytes: slot.key_bytes() as u16,
                value_bytes: value_bytes as u16,
            }
        }));
        (self.used, self.greatest_tag) = (used, greatest);
    }

    /// `item` with another tag, and a value read from any page. It overwrites the old value if
    /// it fits there.
    #[inline]
    pub fn revise(
        &mut self,
        item: Item,
        tag: u64,
        page: Page,
        word: usize,
        value_bytes: usize,
    ) -> Item {
        let (mut start, words) = (item.value_word as usize, words_for(value_bytes));
        if words > words_for(item.value_bytes.into()) {
            start = self.used;
            self.used += words;
            self.words.resize(self.words.len().max(self.used), 0);
        }
        page.read(word, &mut self.words[start..start + words]);
        Item { tag, value_word: start as u32, value_bytes: value_bytes as u16, ..item }
    }
}
