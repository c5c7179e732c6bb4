//! Undo: what each change replaced, on ordinary pages that each worker fills for itself.
//!
//! Pages are numbered in the order in which they are begun, and a [`Position`] is a number and a
//! word. Numbers are never reused, even after a restart (trap 2).
//!
//! | Word of a page | Field |
//! |---|---|
//! | 2 | the word after the last record |
//! | 3.. | records |
//!
//! | Word of a record | For a change | For a transaction's beginning |
//! |---|---|---|
//! | 0 | kind (bits 0-7), key bytes (16-31), value bytes (32-47) | kind |
//! | 1 | the transaction: the position of its beginning | its commit's end in the log, or 0 |
//! | 2 | the transaction's previous record | its lane |
//! | 3 | the tree | its seat in the lane |
//! | 4 | the version replaced | if it committed as serializable, the first commit that overwrote what it read |
//! | 5.. | the key, then the value replaced, each padded to whole words | |

use crate::TreeId;
use bytemuck::{Pod, Zeroable};
use std::collections::VecDeque;
use std::sync::OnceLock;
use unlatch_base::sync::Ordering::{Acquire, Release, SeqCst};
use unlatch_base::sync::{AtomicU32, AtomicU64, CachePadded, SpinLock, fence};
use unlatch_btree::words_for;
use unlatch_pages::{
    Attempt, FIRST_WORD, Latched, Optimistic, PAGE_WORDS, Page, PageId, Pool, Supplies,
};
use unlatch_wal::Lsn;

const END: usize = FIRST_WORD;
const FIRST_RECORD: usize = END + 1;
const FIXED_WORDS: usize = 5;

/// How many row ids a record of [`Kind::Rows`] may stand for.
pub const SHARING_ROWS: u64 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Position(pub u64);

impl Position {
    pub const fn start_of(number: u64) -> Self {
        Self(number * PAGE_WORDS as u64)
    }

    pub fn first_record_of(number: u64) -> Self {
        Self(Self::start_of(number).0 + FIRST_RECORD as u64)
    }

    #[inline]
    pub fn number(self) -> u64 {
        self.0 / PAGE_WORDS as u64
    }

    #[inline]
    pub fn word(self) -> usize {
        self.0 as usize % PAGE_WORDS
    }
}

/// An entry's tag: the position of the record that restores its previous version, and in the top
/// bit whether this one is a deletion. Position zero is older than every snapshot.
///
/// The lowest bit flags a row that may have explicit locks. It is no part of the version, and does
/// not leave this crate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub(crate) u64);

impl Version {
    pub const FROZEN: Self = Self(0);
    pub(crate) const ABSENT: Self = Self(1 << 63);
    const FLAG: u64 = 1;

    #[inline]
    pub(crate) fn new(position: Position, deleted: bool) -> Self {
        Self(position.0 << 1 | u64::from(deleted) << 63)
    }

    #[inline]
    pub(crate) fn position(self) -> Position {
        Position((self.0 & !Self::ABSENT.0) >> 1)
    }

    #[inline]
    pub(crate) fn is_flagged(self) -> bool {
        self.0 & Self::FLAG != 0
    }

    #[inline]
    pub(crate) fn flagged(self, is_flagged: bool) -> Self {
        Self(self.0 & !Self::FLAG | u64::from(is_flagged))
    }

    #[inline]
    pub(crate) fn is_deleted(self) -> bool {
        self.0 >= Self::ABSENT.0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Begin,
    Put,
    /// Purge removes the entry, if this is still its version.
    Delete,
    /// The tree stays. Rollback turns this into `NewTreeUndone`.
    NewTree,
    NewTreeUndone,
    /// Purge dismantles the tree. Rollback turns this into `DropTreeUndone`.
    DropTree,
    DropTreeUndone,
    /// Like `Put`, for the new rows that name it among the [`SHARING_ROWS`] ids from its key on.
    Rows,
}

impl Kind {
    const ALL: [Self; 8] = [
        Self::Begin,
        Self::Put,
        Self::Delete,
        Self::NewTree,
        Self::NewTreeUndone,
        Self::DropTree,
        Self::DropTreeUndone,
        Self::Rows,
    ];
}

/// A record in its page. As with the page, what is read from it must be validated.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub page: Page<'a>,
    word: usize,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn at(page: Page<'a>, position: Position) -> Self {
        Self { page, word: position.word() }
    }

    #[inline(always)]
    fn field(self, index: usize) -> u64 {
        self.page.get(self.word + index)
    }

    pub fn is_past_end(self) -> bool {
        self.word as u64 >= self.page.get(END)
    }

    pub fn kind(self) -> Kind {
        Kind::ALL[self.field(0) as u8 as usize % Kind::ALL.len()]
    }

    pub fn set_kind(self, kind: Kind) {
        self.page.set(self.word, self.field(0) & !0xff | kind as u64);
    }

    #[inline]
    fn key_bytes(self) -> usize {
        (self.field(0) >> 16) as usize % 8192
    }

    #[inline]
    pub fn value_bytes(self) -> usize {
        (self.field(0) >> 32) as usize % 8192
    }

    #[inline]
    pub fn value_word(self) -> usize {
        self.word + FIXED_WORDS + words_for(self.key_bytes())
    }

    pub fn words(self) -> usize {
        record_words(self.key_bytes(), self.value_bytes())
    }

    #[inline]
    pub fn transaction(self) -> Position {
        Position(self.field(1))
    }

    pub fn previous(self) -> Position {
        Position(self.field(2))
    }

    pub fn tree(self) -> TreeId {
        TreeId::from_bits(self.field(3))
    }

    #[inline]
    pub fn replaced(self) -> Version {
        Version(self.field(4))
    }

    pub fn key(self) -> Vec<u8> {
        self.bytes(self.word + FIXED_WORDS, self.key_bytes())
    }

    pub fn value(self) -> Vec<u8> {
        self.bytes(self.value_word(), self.value_bytes())
    }

    fn bytes(self, word: usize, length: usize) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(words_for(length) * 8);
        for index in word..word + words_for(length) {
            bytes.extend_from_slice(&self.page.get(index).to_le_bytes());
        }
        bytes.truncate(length);
        bytes
    }

    /// Of a beginning. A transaction that rolls back never gets one.
    #[inline]
    pub fn commit(self) -> Option<Lsn> {
        Some(Lsn(self.field(1))).filter(|lsn| lsn.0 != 0)
    }

    pub fn stamp(self, commit: Lsn) {
        self.page.set(self.word + 1, commit.0);
    }

    /// Of the beginning of a serializable transaction that has committed.
    pub fn overwritten_at(self) -> Option<Lsn> {
        Some(Lsn(self.field(4))).filter(|lsn| lsn.0 != 0)
    }

    pub fn set_overwritten_at(self, commit: Lsn) {
        self.page.set(self.word + 4, commit.0);
    }

    /// Of a beginning.
    pub fn lane_and_seat(self) -> (usize, usize) {
        (self.field(2) as usize, self.field(3) as usize)
    }
}

#[inline]
pub fn record_words(key_bytes: usize, value_bytes: usize) -> usize {
    FIXED_WORDS + words_for(key_bytes) + words_for(value_bytes)
}

/// A change, as it is written down.
pub struct Change<'a> {
    pub kind: Kind,
    pub transaction: Position,
    pub previous: Position,
    pub tree: TreeId,
    pub replaced: Version,
    pub key: &'a [u8],
    pub value_bytes: usize,
}

/// The page that a lane is filling.
#[derive(Clone, Copy)]
pub struct Tail {
    pub number: u64,
    page: PageId,
    end: usize,
    for_purge: bool,
}

impl Tail {
    /// Writes all of a record but its value.
    #[inline]
    pub fn push(&mut self, undo: &Undo, page: &Latched, change: &Change) -> Position {
        let shape = change.kind as usize | change.key.len() << 16 | change.value_bytes << 32;
        let Change { transaction, previous, tree, replaced, .. } = change;
        let fields = [shape as u64, transaction.0, previous.0, tree.to_bits(), replaced.0];
        page.page.write_bytes(self.end + FIXED_WORDS, change.key);
        if !matches!(change.kind, Kind::Put | Kind::Rows)
            && !std::mem::replace(&mut self.for_purge, true)
        {
            undo.mark_for_purge(self.number);
        }
        self.push_fields(page, fields, record_words(change.key.len(), change.value_bytes))
    }

    #[inline]
    pub fn push_begin(&mut self, page: &Latched, lane: usize, seat: usize) -> Position {
        self.push_fields(page, [Kind::Begin as u64, 0, lane as u64, seat as u64, 0], FIXED_WORDS)
    }

    #[inline(always)]
    fn push_fields(
        &mut self,
        page: &Latched,
        fields: [u64; FIXED_WORDS],
        words: usize,
    ) -> Position {
        let position = Position(Position::start_of(self.number).0 + self.end as u64);
        page.page.write(self.end, &fields);
        self.end += words;
        page.page.set(END, self.end as u64);
        position
    }
}

/// A page that is not freed yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, align(8))]
pub struct Kept {
    page: u32,
    /// Not zero if purge must read it.
    for_purge: u32,
}

/// Finds pages by number.
pub struct Undo {
    /// Page ids by number, modulo the ring's length. A full ring is copied to one twice as long.
    rings: [OnceLock<Box<[AtomicU32]>>; 32],
    ring_in_use: AtomicU32,
    list: CachePadded<SpinLock<List>>,
    /// Every snapshot sees the versions below this, and purge has begun to remove deletions there.
    purged_below: CachePadded<AtomicU64>,
}

struct List {
    first: u64,
    pages: VecDeque<Kept>,
}

impl Undo {
    pub fn restore(first: u64, pages: &[Kept]) -> Self {
        let undo = Self {
            rings: Default::default(),
            ring_in_use: AtomicU32::new(0),
            list: CachePadded::new(SpinLock::new(List { first, pages: VecDeque::new() })),
            purged_below: CachePadded::new(AtomicU64::new(Position::start_of(first).0)),
        };
        pages.iter().for_each(|&kept| _ = undo.add(kept));
        undo
    }

    pub fn save(&self) -> (u64, Vec<Kept>) {
        let list = self.list.lock();
        (list.first, list.pages.iter().copied().collect())
    }

    fn ring(&self, index: u32) -> &[AtomicU32] {
        self.rings[index as usize]
            .get_or_init(|| (0..16usize << index).map(|_| AtomicU32::new(0)).collect())
    }

    #[inline(always)]
    fn cell(ring: &[AtomicU32], number: u64) -> &AtomicU32 {
        &ring[number as usize & (ring.len() - 1)]
    }

    fn add(&self, kept: Kept) -> u64 {
        let mut list = self.list.lock();
        let (number, index) = (list.first + list.pages.len() as u64, self.ring_in_use.load(SeqCst));
        list.pages.push_back(kept);
        if list.pages.len() <= self.ring(index).len() {
            Self::cell(self.ring(index), number).store(kept.page, Release);
        } else {
            for (number, kept) in (list.first..).zip(&list.pages) {
                Self::cell(self.ring(index + 1), number).store(kept.page, Release);
            }
            self.ring_in_use.store(index + 1, SeqCst);
        }
        number
    }

    fn mark_for_purge(&self, number: u64) {
        let list = &mut *self.list.lock();
        list.pages[(number - list.first) as usize].for_purge = 1;
    }

    /// The numbers of the pages that are not freed.
    pub fn numbers(&self) -> std::ops::Range<u64> {
        let list = self.list.lock();
        list.first..list.first + list.pages.len() as u64
    }

    pub fn pages(&self) -> Vec<PageId> {
        self.save().1.iter().map(|kept| PageId(kept.page)).collect()
    }

    /// The page must not be freed.
    pub fn needs_purge(&self, number: u64) -> bool {
        let list = self.list.lock();
        list.pages[(number - list.first) as usize].for_purge != 0
    }

    pub fn free_first(&self, pool: &Pool, supplies: &mut Supplies) {
        let mut list = self.list.lock();
        let kept = list.pages.pop_front().expect("purge stays below the newest page");
        list.first += 1;
        drop(list);
        pool.free(supplies, PageId(kept.page));
    }

    /// For a rollback that holds a leaf's latch. The fence pairs with the one below: either it
    /// learns that purge has passed, or purge finds the latch taken.
    pub fn purged_below(&self) -> Position {
        fence(SeqCst);
        Position(self.purged_below.load(SeqCst))
    }

    pub fn begin_purging_below(&self, limit: Position) {
        self.purged_below.store(limit.0, SeqCst);
        fence(SeqCst);
    }

    /// The record must not be freed: it is at or above the horizon of an announced snapshot, or
    /// belongs to an open transaction.
    #[inline(always)]
    pub fn read<'a>(
        &self,
        pool: &'a Pool,
        position: Position,
    ) -> Attempt<(Optimistic<'a>, Record<'a>)> {
        let read = pool.read(self.page(position.number()))?;
        Ok((read, Record::at(read.page, position)))
    }

    /// For a number that is not in use, it is some other page or none.
    #[inline(always)]
    pub fn page(&self, number: u64) -> PageId {
        // Acquire, both: pairs with `add`.
        let ring = self.ring(self.ring_in_use.load(Acquire));
        PageId(Self::cell(ring, number).load(Acquire))
    }

    /// The tail, on a new page if the old one has no room for `words`.
    #[inline]
    pub fn tail_with_room<'a, 't>(
        &self,
        pool: &'a Pool,
        supplies: &mut Supplies,
        tail: &'t mut Option<Tail>,
        words: usize,
    ) -> Attempt<(&'t mut Tail, Optimistic<'a>)> {
        // The last word stays empty, so that the end of a page is a position in that page.
        if tail.is_none_or(|tail| tail.end + words >= PAGE_WORDS) {
            *tail = Some(self.begin_page(pool, supplies));
        }
        let tail = tail.as_mut().expect("just made");
        let read = pool.read(tail.page)?;
        Ok((tail, read))
    }

    #[cold]
    fn begin_page(&self, pool: &Pool, supplies: &mut Supplies) -> Tail {
        let page = pool.allocate(supplies);
        page.page.set(END, FIRST_RECORD as u64);
        let number = self.add(Kept { page: page.id().0, for_purge: 0 });
        Tail { number, page: page.id(), end: FIRST_RECORD, for_purge: false }
    }
}
