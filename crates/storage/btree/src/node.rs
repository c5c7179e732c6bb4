//! A node's layout, in words.
//!
//! | Word | Field |
//! |---|---|
//! | 2 | [`Header`] |
//! | 3 | the prefix: up to 7 leading bytes that all keys here share, as a big-endian number |
//! | 4, low half | inner node: the last child. Leaf: the index after the latest insertion |
//! | 4, high half | the last slot's head, as a hint that saves a search a cache miss |
//! | 5.. | a [`Slot`] for each entry, in key order |
//! | ..1024 | cells: a tag, the key, the value; the last two padded with zeros to whole words |
//!
//! An entry with no value and a tag of zero is *bare*: its cell starts a word early, in its
//! neighbour's, and that word is not read. That takes a quarter off an index that was built at once.
//!
//! An inner entry's tag is the child that holds the keys below the entry's key.
//!
//! The methods that read are safe on a page that is being changed: they end, and stay in bounds.

use crate::{Key, words_for};
use std::cmp::Ordering;
use std::ops::Range;
use unlatch_pages::{FIRST_WORD, PAGE_WORDS, Page, PageId, Scratch};

const HEADER: usize = FIRST_WORD;
const PREFIX: usize = HEADER + 1;
const LAST: usize = HEADER + 2;
const SLOTS: usize = HEADER + 3;
pub const CAPACITY: usize = PAGE_WORDS - SLOTS;
/// An entry takes two words or more, so there are fewer than this, and their slots need no check.
const SLOT_LIMIT: usize = PAGE_WORDS / 2;

/// From the low bits up: count (16), start of the cells (16), words of dead cells (16), bits in
/// the prefix (8), height above the leaves (8).
#[derive(Clone, Copy)]
struct Header {
    count: usize,
    cells: usize,
    dead: usize,
    prefix_bits: u32,
    level: u8,
}

/// From the high bits down: the 28 bits of the key that follow the prefix, which decide most
/// comparisons; the cell's first word (10); whether it is bare (1); the key's bytes (12); the
/// value's bytes (13).
#[derive(Clone, Copy)]
pub struct Slot(u64);

const LONGEST_PREFIX_BITS: u32 = 56;
const HEAD_SHIFT: u32 = 36;
const HEAD_MASK: u64 = !0 << HEAD_SHIFT;
const BARE: u64 = 1 << 25;

impl Slot {
    #[inline(always)]
    fn new(head: u64, cell: usize, key_bytes: usize, value_bytes: usize) -> Self {
        Self(head | (cell << 26 | key_bytes << 13 | value_bytes) as u64)
    }

    #[inline(always)]
    fn cell(self) -> usize {
        (self.0 >> 26) as usize % PAGE_WORDS
    }

    /// The word before it is the tag, unless the entry is bare: see [`Node::tag_of`].
    #[inline(always)]
    pub fn key_word(self) -> usize {
        self.cell() + 1
    }

    #[inline(always)]
    pub fn key_bytes(self) -> usize {
        (self.0 >> 13) as usize % 4096
    }

    #[inline(always)]
    pub fn value_bytes(self) -> usize {
        self.0 as usize % 8192
    }

    #[inline(always)]
    fn is_bare(self) -> bool {
        self.0 & BARE != 0
    }

    /// Those that are its own.
    #[inline(always)]
    pub fn cell_words(self) -> usize {
        cell_words(self.key_bytes(), self.value_bytes()) - usize::from(self.is_bare())
    }
}

/// A key's exact length and a value's least, ready to test slots against. No bare one passes.
#[derive(Clone, Copy)]
pub struct Lengths {
    least: u32,
    slack: u32,
}

impl Lengths {
    pub fn new(key_bytes: usize, least_value_bytes: usize) -> Self {
        let least = Slot::new(0, 0, key_bytes, least_value_bytes).0 as u32;
        Self { least, slack: 8191 - least_value_bytes as u32 }
    }

    #[inline(always)]
    pub fn admit(self, slot: Slot) -> bool {
        (slot.0 as u32 % (1 << 26)).wrapping_sub(self.least) <= self.slack
    }
}

/// An empty key keeps its tag, or an entry would be too small for [`SLOT_LIMIT`].
#[inline(always)]
pub fn is_bare(key_bytes: usize, tag: u64, value_bytes: usize) -> bool {
    tag == 0 && value_bytes == 0 && key_bytes > 0
}

/// With a tag.
#[inline(always)]
pub fn cell_words(key_bytes: usize, value_bytes: usize) -> usize {
    1 + words_for(key_bytes) + words_for(value_bytes)
}

#[inline(always)]
fn head_of(lead: u128, prefix_bits: u32) -> u64 {
    ((lead << (prefix_bits % 64)) >> 64) as u64 & HEAD_MASK
}

#[inline(always)]
fn prefix_of(lead: u128, prefix_bits: u32) -> u64 {
    (lead >> 64) as u64 & !(u64::MAX >> (prefix_bits % 64))
}

fn shared_bits(a: u64, b: u64) -> u32 {
    ((a ^ b).leading_zeros() / 8 * 8).min(LONGEST_PREFIX_BITS)
}

#[derive(Clone, Copy)]
pub struct Node<'a>(pub Page<'a>);

impl Node<'_> {
    #[inline(always)]
    fn header(self) -> Header {
        let word = self.0.get(HEADER);
        let field = |shift: u32| usize::from((word >> shift) as u16);
        let (prefix_bits, level) = (u32::from((word >> 48) as u8), (word >> 56) as u8);
        Header {
            count: field(0) % SLOT_LIMIT,
            cells: field(16),
            dead: field(32),
            prefix_bits,
            level,
        }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        self.header().count
    }

    #[inline(always)]
    pub fn level(self) -> u8 {
        self.header().level
    }

    /// The words that entries take.
    #[inline]
    pub fn used(self) -> usize {
        let header = self.header();
        (header.count + PAGE_WORDS).saturating_sub(header.cells + header.dead)
    }

    #[inline(always)]
    pub fn slot(self, index: usize) -> Slot {
        Slot(self.0.get(SLOTS + index % SLOT_LIMIT))
    }

    /// None if a torn read has put them off the page.
    #[inline(always)]
    pub fn slots(self, entries: Range<usize>) -> Option<impl Iterator<Item = Slot>> {
        Some(self.0.words(SLOTS + entries.start..SLOTS + entries.end)?.map(Slot))
    }

    #[inline(always)]
    pub fn tag(self, index: usize) -> u64 {
        self.tag_of(self.slot(index))
    }

    #[inline(always)]
    pub fn tag_of(self, slot: Slot) -> u64 {
        if slot.is_bare() { 0 } else { self.0.get(slot.cell()) }
    }

    /// `index` may equal the count.
    #[inline(always)]
    pub fn child(self, index: usize) -> PageId {
        let word = if index < self.count() { self.slot(index).cell() } else { LAST };
        PageId(self.0.get(word) as u32)
    }

    /// True if an insertion at `index` would follow the latest one.
    pub fn continues_run(self, index: usize) -> bool {
        self.0.get(LAST) as u32 == index as u32
    }

    /// Replaces the content of `out` with an entry's key.
    pub fn copy_key(self, index: usize, out: &mut Vec<u8>) {
        let slot = self.slot(index);
        out.clear();
        for word in 0..words_for(slot.key_bytes()) {
            out.extend_from_slice(&self.0.get(slot.key_word() + word).to_le_bytes());
        }
        out.truncate(slot.key_bytes());
    }

    pub fn key(self, index: usize) -> Vec<u8> {
        let mut key = Vec::new();
        self.copy_key(index, &mut key);
        key
    }

    fn lead(self, slot: Slot) -> u128 {
        let word = |index| {
            let inside = index < words_for(slot.key_bytes());
            u128::from(if inside { self.0.get(slot.key_word() + index).swap_bytes() } else { 0 })
        };
        word(0) << 64 | word(1)
    }

    /// How an entry's key compares with `key`.
    #[inline(always)]
    pub fn compare(self, index: usize, key: &Key) -> Ordering {
        let slot = self.slot(index);
        for word in 0..words_for(slot.key_bytes().min(key.bytes.len())) {
            let (own, other) = (self.0.get(slot.key_word() + word).swap_bytes(), key.word(word));
            if own != other {
                return own.cmp(&other);
            }
        }
        slot.key_bytes().cmp(&key.bytes.len())
    }

    /// Whether an entry's key starts with `key`.
    #[inline(always)]
    pub fn starts_with(self, slot: Slot, key: &Key) -> bool {
        let differences = |word| self.0.get(slot.key_word() + word).swap_bytes() ^ key.word(word);
        let (whole, bytes_left) = (key.bytes.len() / 8, key.bytes.len() % 8);
        let agrees_in_part = |word| differences(word) & !(u64::MAX >> (bytes_left * 8)) == 0;
        slot.key_bytes() >= key.bytes.len()
            && match whole {
                0 => agrees_in_part(0),
                _ => (0..whole).all(|word| differences(word) == 0) && agrees_in_part(whole),
            }
    }

    /// The last eight bytes of an entry's key. Those before the start of a shorter key are noise.
    #[inline(always)]
    pub fn key_end(self, slot: Slot) -> [u8; 8] {
        let word = slot.cell() + slot.key_bytes() / 8;
        let both = u128::from(self.0.get(word + 1)) << 64 | u128::from(self.0.get(word));
        ((both >> (slot.key_bytes() % 8 * 8)) as u64).to_le_bytes()
    }

    /// Asks at once for the slots of a leaf with few entries, and for an address in its far half,
    /// which is another page to the processor.
    #[inline(always)]
    pub fn prefetch(self) {
        self.0.prefetch(1..8);
        self.0.prefetch(127..128);
    }

    /// Where `key` is, or else where it would go.
    #[inline(always)]
    pub fn search(self, key: &Key) -> Result<usize, usize> {
        self.search_expecting::<false>(key)
    }

    /// `IS_COLD` says that the page is unlikely to be in the processor's cache.
    #[inline(always)]
    pub fn search_expecting<const IS_COLD: bool>(self, key: &Key) -> Result<usize, usize> {
        let Header { count, prefix_bits, .. } = self.header();
        let (prefix, own_prefix) = (prefix_of(key.lead, prefix_bits), self.0.get(PREFIX));
        if prefix != own_prefix || count == 0 {
            return Err(if prefix < own_prefix { 0 } else { count });
        }
        let head = head_of(key.lead, prefix_bits);
        let first = self.first_not_below::<IS_COLD>(head, count);
        let slot = self.slot(first);
        if first == count || slot.0 & HEAD_MASK != head {
            return Err(first);
        }
        let is_all_compared = key.bytes.len() * 8 <= (prefix_bits + 64 - HEAD_SHIFT) as usize;
        if is_all_compared && slot.key_bytes() >= key.bytes.len() {
            return if slot.key_bytes() == key.bytes.len() { Ok(first) } else { Err(first) };
        }
        self.search_ties(first..count, head, key)
    }

    /// Looks first where even spacing would put `head`. Row ids and serial keys are spaced so.
    #[inline(always)]
    fn first_not_below<const IS_COLD: bool>(self, head: u64, count: usize) -> usize {
        let (low, last) = (self.slot(0).0, count - 1);
        if head <= low {
            return 0;
        }
        let first = Slot(low);
        let [low, high, wanted] = [low, self.0.get(LAST), head].map(|word| word >> HEAD_SHIFT);
        let index = match wanted >= high {
            true => last,
            false => ((wanted - low) * last as u64 / (high - low)) as usize,
        };
        if IS_COLD {
            // Where its cell is if entries of one size came in order, so that two misses overlap.
            self.0.prefetch_word(first.cell().wrapping_sub(index * first.cell_words()));
        }
        if self.slot(index).0 >= head {
            if self.slot(index.wrapping_sub(1)).0 < head {
                return index;
            }
        } else if index == last || self.slot(index + 1).0 >= head {
            return index + 1;
        }
        self.bisect(head, count)
    }

    #[inline(never)]
    fn bisect(self, head: u64, count: usize) -> usize {
        if count >= 64 && self.level() == 0 {
            // Or it would miss the cache on one line after another.
            self.0.prefetch(8..33);
        }
        let advance = |first: usize, step: usize, to: usize| {
            std::hint::select_unpredictable(self.slot(first + step - 1).0 < head, to, first)
        };
        // This leaves a power of two to search, so the other steps are constants, and unroll.
        let span = 1 << (count | 1).ilog2();
        let mut first = advance(0, span, count + 1 - span);
        for step in (0..SLOT_LIMIT.ilog2() - 1).rev().map(|bits| 1 << bits) {
            if step < span {
                first = advance(first, step, first + step);
            }
        }
        first
    }

    /// Searches entries whose heads are `head` or more.
    #[inline(never)]
    fn search_ties(self, mut range: Range<usize>, head: u64, key: &Key) -> Result<usize, usize> {
        let (first, mut probe) = (range.start, range.start);
        while !range.is_empty() {
            let tied = self.slot(probe).0 & HEAD_MASK == head;
            match if tied { self.compare(probe, key) } else { Ordering::Greater } {
                Ordering::Equal => return Ok(probe),
                Ordering::Less => range.start = probe + 1,
                Ordering::Greater => range.end = probe,
            }
            // Most ties are of one or two entries.
            probe = if probe == first { range.start } else { range.start.midpoint(range.end) };
        }
        Err(range.start)
    }
}

/// Changes, for the holder of the latch.
impl Node<'_> {
    #[inline(always)]
    fn set_header(self, header: Header) {
        let Header { count, cells, dead, prefix_bits, level } = header;
        let high = u64::from(prefix_bits) << 48 | u64::from(level) << 56;
        self.0.set(HEADER, (count | cells << 16 | dead << 32) as u64 | high);
        let last_head = self.slot(count.wrapping_sub(1)).0 & HEAD_MASK;
        self.0.set(LAST, self.0.get(LAST) & !HEAD_MASK | last_head);
    }

    #[inline(always)]
    fn set_last(self, value: u32) {
        self.0.set(LAST, self.0.get(LAST) & HEAD_MASK | u64::from(value));
    }

    pub fn reset(self, level: u8) {
        self.set_header(Header {
            count: 0,
            cells: PAGE_WORDS,
            dead: 0,
            prefix_bits: LONGEST_PREFIX_BITS,
            level,
        });
        self.0.set(PREFIX, 0);
        self.0.set(LAST, 0);
    }

    pub fn set_child(self, index: usize, child: PageId) {
        if index < self.count() {
            self.0.set(self.slot(index).cell(), u64::from(child.0));
        } else {
            self.set_last(child.0);
        }
    }

    /// There must be room for a bare entry to get a tag.
    pub fn set_tag(self, index: usize, key: &Key, tag: u64) {
        match self.slot(index) {
            slot if slot.is_bare() => self.overwrite(index, key, tag, &[]),
            slot => self.0.set(slot.cell(), tag),
        }
    }

    /// There must be room.
    #[inline]
    pub fn insert(self, index: usize, key: &Key, tag: u64, value: &[u8]) {
        let is_bare = is_bare(key.bytes.len(), tag, value.len());
        let cell = self.open_entry(index, key.lead, [key.bytes.len(), value.len()], is_bare);
        if !is_bare {
            self.0.set(cell, tag);
        }
        self.0.write_bytes(self.0.write_bytes(cell + 1, key.bytes), value);
        if self.level() == 0 {
            self.set_last(index as u32 + 1);
        }
    }

    /// There must be room.
    #[inline]
    pub fn overwrite(self, index: usize, key: &Key, tag: u64, value: &[u8]) {
        let slot = self.slot(index);
        let spare = words_for(slot.value_bytes()).checked_sub(words_for(value.len()));
        let Some(spare) = spare.filter(|_| !slot.is_bare()) else {
            self.remove(index);
            return self.insert(index, key, tag, value);
        };
        self.0.set(slot.cell(), tag);
        self.0.write_bytes(slot.key_word() + words_for(slot.key_bytes()), value);
        if slot.value_bytes() != value.len() {
            let slot = Slot::new(slot.0 & HEAD_MASK, slot.cell(), slot.key_bytes(), value.len());
            self.0.set(SLOTS + index, slot.0);
            self.set_header(Header { dead: self.header().dead + spare, ..self.header() });
        }
    }

    pub fn remove(self, index: usize) {
        let header = self.header();
        let (count, dead) = (header.count - 1, header.dead + self.slot(index).cell_words());
        self.0.copy_from(SLOTS + index, self.0, SLOTS + index + 1, count - index);
        self.set_header(Header { count, dead, ..header });
    }

    /// Adds entries of `source`, which are all greater than those here.
    pub fn extend_from(self, source: Node, entries: Range<usize>) {
        for slot in entries.map(|index| source.slot(index)) {
            let bytes = [slot.key_bytes(), slot.value_bytes()];
            let cell = self.open_entry(self.count(), source.lead(slot), bytes, slot.is_bare());
            let own = usize::from(slot.is_bare());
            self.0.copy_from(cell + own, source.0, slot.cell() + own, slot.cell_words());
        }
    }

    /// Keeps only the first `count` entries, without dead cells and with the longest prefix.
    pub fn repack(self, count: usize) {
        let copy = Scratch::copy_of(self.0);
        let old = Node(copy.page());
        self.reset(old.level());
        self.0.set(LAST, old.0.get(LAST));
        self.extend_from(old, 0..count);
    }

    /// Makes a slot at `index`, and returns its cell for the caller to fill.
    #[inline(always)]
    fn open_entry(
        self,
        index: usize,
        lead: u128,
        [key_bytes, value_bytes]: [usize; 2],
        is_bare: bool,
    ) -> usize {
        let words = cell_words(key_bytes, value_bytes) - usize::from(is_bare);
        let mut header = self.header();
        if SLOTS + header.count + 1 + words > header.cells {
            assert!(self.used() + 1 + words <= CAPACITY, "room is checked first");
            self.repack(header.count);
            header = self.header();
        }
        if header.count == 0 || prefix_of(lead, header.prefix_bits) != self.0.get(PREFIX) {
            header.prefix_bits = self.shorten_prefix(lead);
        }
        header.cells -= words;
        self.0.shift_up(SLOTS + index..SLOTS + header.count);
        let cell = header.cells - usize::from(is_bare);
        let slot = Slot::new(head_of(lead, header.prefix_bits), cell, key_bytes, value_bytes);
        self.0.set(SLOTS + index, slot.0 | if is_bare { BARE } else { 0 });
        header.count += 1;
        self.set_header(header);
        cell
    }

    /// Makes the prefix fit one more key, and returns its length.
    #[cold]
    fn shorten_prefix(self, lead: u128) -> u32 {
        let count = self.count();
        let bits = if count == 0 {
            LONGEST_PREFIX_BITS
        } else {
            shared_bits((lead >> 64) as u64, self.0.get(PREFIX))
        };
        self.0.set(PREFIX, prefix_of(lead, bits));
        for index in 0..count {
            let slot = self.slot(index);
            self.0.set(SLOTS + index, head_of(self.lead(slot), bits) | slot.0 & !HEAD_MASK);
        }
        bits
    }
}
