//! What serializable transactions have read, for later writers to find.
//!
//! A *point* is one key, or the hash of a long one, and a *span* a range of keys. The marks of a transaction that
//! has committed keep only its bound, in tables of a fixed size. Where room is short a mark is
//! made to cover more, which may fail a transaction needlessly and never lets one pass.

use super::graph::Id;
use crate::TreeId;
use crate::conflict::hash;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::VecDeque;
use std::hash::BuildHasher;
use unlatch_base::sync::Ordering::SeqCst;
use unlatch_base::sync::{AtomicU64, CachePadded, SpinLock, fence};
use unlatch_wal::Lsn;

const BUCKETS: usize = 1 << 14;
const SHELVES: usize = 256;
const COMMITTED_SPANS_PER_SHELF: usize = 128;

/// A transaction that needs more marks the whole tree.
const POINTS_PER_TREE: usize = 2048;
const POINTS_PER_TRANSACTION: usize = 16_384;
const SPANS_PER_TREE: usize = 64;

const LEAD_BYTES: usize = 47;

#[derive(Clone, Copy)]
pub enum Reader {
    /// Its node is in the graph for as long as the visit lasts.
    Open(Id),
    Committed(Lsn),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Point(TreeId, u64);

impl Point {
    pub fn new(tree: TreeId, key: &[u8]) -> Self {
        let exact = || key.iter().fold(1, |word, &byte| word << 8 | u64::from(byte));
        Self(tree, if key.len() < 8 { exact() } else { hash(tree, key) | 1 << 63 })
    }
}

/// The start of a key, padded with zeros, and its length. Leads are in the order of their keys.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Lead([u8; LEAD_BYTES + 1]);

impl Lead {
    const ABOVE_ALL: Self = Self([u8::MAX; LEAD_BYTES + 1]);

    fn at_most(key: &[u8]) -> Self {
        let length = key.len().min(LEAD_BYTES);
        let mut bytes = [0; LEAD_BYTES + 1];
        bytes[..length].copy_from_slice(&key[..length]);
        bytes[LEAD_BYTES] = length as u8;
        Self(bytes)
    }

    /// Above the leads of all lesser keys.
    fn at_least(key: &[u8]) -> Self {
        let mut lead = Self::at_most(key);
        lead.0[LEAD_BYTES] += u8::from(key.len() > LEAD_BYTES);
        lead
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Span {
    from: Lead,
    below: Lead,
}

impl Span {
    const ALL: Self = Self { from: Lead([0; LEAD_BYTES + 1]), below: Lead::ABOVE_ALL };

    pub fn new(from: &[u8], below: Option<&[u8]>) -> Self {
        Self { from: Lead::at_most(from), below: below.map_or(Lead::ABOVE_ALL, Lead::at_least) }
    }

    pub fn starting_at(self, key: &[u8]) -> Self {
        Self { from: Lead::at_most(key), ..self }
    }

    pub fn ending_at(self, key: &[u8]) -> Self {
        Self { below: Lead::at_least(key), ..self }
    }

    fn has(&self, key: &Lead) -> bool {
        (&self.from..&self.below).contains(&key)
    }
}

#[derive(Default)]
struct Bucket {
    open: Vec<(Point, Id)>,
    /// The point that was last given up by one who committed.
    latest: Option<(Point, Lsn)>,
    /// The greatest bound of all other such points.
    earlier: Lsn,
}

/// The spans of the trees that hash alike.
#[derive(Default)]
struct Shelf {
    /// The greatest bound here, or the greatest number while any reader is open. It spares most
    /// writers the lock.
    until: AtomicU64,
    spans: SpinLock<Spans>,
}

#[derive(Default)]
struct Spans {
    open: FxHashMap<(Id, TreeId), OpenSpans>,
    committed: VecDeque<CommittedSpan>,
    /// The greatest bound of those for which there was no more room.
    earlier: Lsn,
}

#[derive(Default)]
struct OpenSpans {
    read: Vec<Span>,
    /// All that a step of a scan may read, while it is made.
    ahead: Option<Span>,
}

struct CommittedSpan {
    tree: TreeId,
    span: Span,
    bound: Lsn,
    /// The greatest bound up to here.
    until: Lsn,
}

impl Spans {
    fn until(&self) -> Lsn {
        self.committed.back().map_or(Lsn(0), |it| it.until)
    }

    fn keep(&mut self, tree: TreeId, span: Span, bound: Lsn) {
        let until = self.until().max(bound);
        if self.committed.len() == COMMITTED_SPANS_PER_SHELF
            && let Some(oldest) = self.committed.pop_front()
        {
            self.earlier = oldest.until;
        }
        self.committed.push_back(CommittedSpan { tree, span, bound, until });
    }
}

impl Shelf {
    /// For a change that adds no open span.
    fn settle(&self, change: impl FnOnce(&mut Spans)) {
        let spans = &mut *self.spans.lock();
        change(spans);
        if spans.open.is_empty() {
            self.until.store(spans.until().0, SeqCst);
        }
    }
}

/// One transaction's marks.
pub struct Footprint {
    id: Id,
    points: Vec<Point>,
    /// Others' marks on the rows that it has changed.
    overwritten: Vec<(Point, Id)>,
    trees: FxHashMap<TreeId, Coverage>,
}

#[derive(Default)]
struct Coverage {
    points: usize,
    has_spans: bool,
    is_whole: bool,
}

impl Footprint {
    pub fn new(id: Id) -> Self {
        Self { id, points: Vec::new(), overwritten: Vec::new(), trees: FxHashMap::default() }
    }

    /// A commit removes that mark. Its reader then comes before this transaction, and so before
    /// the row's later writers.
    pub fn overwrite(&mut self, point: Point, reader: Id) {
        if reader != self.id && self.overwritten.len() < POINTS_PER_TREE {
            self.overwritten.push((point, reader));
        }
    }

    pub fn forget_overwrites(&mut self) {
        self.overwritten.clear();
    }
}

pub struct Marks {
    buckets: Box<[SpinLock<Bucket>]>,
    shelves: Box<[CachePadded<Shelf>]>,
}

impl Default for Marks {
    fn default() -> Self {
        Self {
            buckets: (0..BUCKETS).map(|_| SpinLock::default()).collect(),
            shelves: (0..SHELVES).map(|_| CachePadded::default()).collect(),
        }
    }
}

impl Marks {
    fn bucket(&self, point: Point) -> &SpinLock<Bucket> {
        &self.buckets[FxBuildHasher.hash_one(point) as usize % BUCKETS]
    }

    fn shelf(&self, tree: TreeId) -> &Shelf {
        &self.shelves[tree.to_bits() as usize % SHELVES]
    }

    pub fn add_point(&self, own: &mut Footprint, point @ Point(tree, _): Point) {
        let coverage = own.trees.entry(tree).or_default();
        if coverage.is_whole {
            return;
        }
        if coverage.points >= POINTS_PER_TREE || own.points.len() >= POINTS_PER_TRANSACTION {
            return self.add_span(own, tree, Span::ALL);
        }
        let mut bucket = self.bucket(point).lock();
        if !bucket.open.contains(&(point, own.id)) {
            bucket.open.push((point, own.id));
            own.points.push(point);
            coverage.points += 1;
        }
    }

    /// Marks a span until [`add_span`](Self::add_span) says how much of it was read.
    pub fn look_ahead(&self, own: &mut Footprint, tree: TreeId, span: Span) {
        self.change_spans(own, tree, |spans| spans.ahead = Some(span));
    }

    pub fn add_span(&self, own: &mut Footprint, tree: TreeId, mut span: Span) {
        self.change_spans(own, tree, |spans| {
            spans.ahead = None;
            spans.read.retain(|known| {
                let touches = known.from <= span.below && span.from <= known.below;
                if touches {
                    span = Span {
                        from: span.from.min(known.from),
                        below: span.below.max(known.below),
                    };
                }
                !touches
            });
            if spans.read.len() == SPANS_PER_TREE {
                (spans.read, span) = (Vec::new(), Span::ALL);
            }
            spans.read.push(span);
        });
    }

    fn change_spans(&self, own: &mut Footprint, tree: TreeId, change: impl FnOnce(&mut OpenSpans)) {
        let (coverage, shelf) = (own.trees.entry(tree).or_default(), self.shelf(tree));
        if coverage.is_whole {
            return;
        }
        let mut all = shelf.spans.lock();
        let spans = all.open.entry((own.id, tree)).or_default();
        change(spans);
        (coverage.has_spans, coverage.is_whole) = (true, spans.read == [Span::ALL]);
        shelf.until.store(u64::MAX, SeqCst);
        // Pairs with the one in `visit_spans`: that finds this mark, or the reader the write.
        fence(SeqCst);
    }

    pub fn visit_point(&self, point: Point, mut visit: impl FnMut(Reader)) {
        let bucket = self.bucket(point).lock();
        let latest = bucket.latest.filter(|it| it.0 == point).map_or(Lsn(0), |it| it.1);
        visit(Reader::Committed(latest.max(bucket.earlier)));
        bucket.open.iter().filter(|it| it.0 == point).for_each(|it| visit(Reader::Open(it.1)));
    }

    /// It may leave out the bounds that are not above `known`.
    pub fn visit_spans(&self, tree: TreeId, key: &[u8], known: Lsn, mut visit: impl FnMut(Reader)) {
        let shelf = self.shelf(tree);
        fence(SeqCst);
        if shelf.until.load(SeqCst) <= known.0 {
            return;
        }
        let (key, spans) = (Lead::at_most(key), shelf.spans.lock());
        let recent = spans.committed.iter().rev().take_while(|it| it.until > known);
        let bounds = recent.filter(|it| it.tree == tree && it.span.has(&key)).map(|it| it.bound);
        visit(Reader::Committed(bounds.fold(spans.earlier, Lsn::max)));
        for (&(id, marked), open) in &spans.open {
            if marked == tree && open.read.iter().chain(&open.ahead).any(|span| span.has(&key)) {
                visit(Reader::Open(id));
            }
        }
    }

    /// Turns the marks into the bound of a transaction that has committed, or else removes them.
    pub fn retire(&self, own: Footprint, bound: Option<Lsn>) {
        for point in own.points {
            let bucket = &mut *self.bucket(point).lock();
            bucket.open.retain(|&mark| mark != (point, own.id));
            bucket.open.shrink_to((4 * bucket.open.len()).max(4));
            let Some(bound) = bound else { continue };
            match bucket.latest.replace((point, bound)) {
                Some((same, was)) if same == point => bucket.latest = Some((point, bound.max(was))),
                Some((_, other)) => bucket.earlier = bucket.earlier.max(other),
                None => {}
            }
        }
        for overwritten in own.overwritten.into_iter().filter(|_| bound.is_some()) {
            self.bucket(overwritten.0).lock().open.retain(|&mark| mark != overwritten);
        }
        for (tree, _) in own.trees.into_iter().filter(|(_, coverage)| coverage.has_spans) {
            self.retire_spans(own.id, tree, bound);
        }
    }

    fn retire_spans(&self, id: Id, tree: TreeId, bound: Option<Lsn>) {
        self.shelf(tree).settle(|spans| {
            let read = spans.open.remove(&(id, tree)).unwrap_or_default().read;
            bound.inspect(|&bound| read.into_iter().for_each(|span| spans.keep(tree, span, bound)));
        });
    }

    /// Marks a whole tree for a reader that has committed.
    pub fn cover(&self, tree: TreeId, bound: Lsn) {
        self.shelf(tree).settle(|spans| spans.keep(tree, Span::ALL, bound));
    }
}
