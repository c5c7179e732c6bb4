//! Appending, group commit, and `visible`.
//!
//! `visible` is the end of the longest prefix in which every record is as durable as it asked to
//! be, which may include [replicas](crate::gate). There is no timer: a group is whatever arrived
//! during the last sync.

use crate::flusher::{BLOCK_BYTES, Flusher};
use crate::gate::Gate;
use crate::record::Frame;
use crate::ring::{Reservation, Ring, Writer};
use crate::segments::{self, Segments};
use crate::tail::Tail;
use crate::{Identity, Lsn};
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::{FileSystem, Open};
use unlatch_base::sync::{
    AtomicBool, AtomicU64, CachePadded, Daemon, Ordering, PerWorker, Progress, TaskLock,
};
use unlatch_base::{Error, Event, Result, wait};

mod shipping;

/// How long a record that nobody waits for may stay in memory.
const LAZY_FLUSH: Duration = Duration::from_millis(200);
/// So long a worker that has little to do may spend on a sync.
const BRIEF_SYNC: Duration = Duration::from_micros(300);
const LARGEST_CHUNK_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub identity: Identity,
    /// Rounded up to a power of two, of 64 KiB or more.
    pub ring_bytes: usize,
    pub appenders: usize,
    pub sync: bool,
}

/// What a record needs before it counts as visible.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Urgency {
    /// Here, and on the replicas that are required.
    Durable,
    LocallyDurable,
    Buffered,
}

pub struct Log {
    segment_bytes: u64,
    ring: Ring,
    demands: PerWorker<Demands>,
    gate: CachePadded<Gate>,
    tail: CachePadded<Tail>,
    visible: Progress,
    durable: Progress,
    flusher: TaskLock<Flusher>,
    /// Where the latest flush ends, which may be under way.
    flushing_to: CachePadded<AtomicU64>,
    flush_task: Daemon,
    segments: TaskLock<Segments>,
    /// Where the segment files end.
    allocated: CachePadded<AtomicU64>,
    flushes: CachePadded<AtomicU64>,
    traffic: CachePadded<unlatch_base::sync::SpinLock<LogTraffic>>,
    /// Whether the latest took less than [`BRIEF_SYNC`].
    has_brief_syncs: CachePadded<AtomicBool>,
    segment_task: Daemon,
}

/// Since the log was started.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogTraffic {
    pub bytes: u64,
    pub syncs: u64,
    pub sync_time: Duration,
    pub waits_for_room: u64,
}

/// Where an appender's latest records of [`Urgency::Durable`] and [`Urgency::LocallyDurable`] end.
#[derive(Default)]
struct Demands {
    everywhere: AtomicU64,
    locally: AtomicU64,
}

/// The right to append, for one worker, and the incarnation that it writes under.
pub struct Appender(Writer, u64);

impl Appender {
    pub fn begin_incarnation(&mut self, incarnation: u64) {
        self.1 = incarnation;
    }
}

/// A record that has no position yet.
pub struct Draft<'a> {
    frame: Frame,
    head: &'a [u8],
    body: &'a [u8],
}

impl<'a> Draft<'a> {
    /// The two parts are stored one after the other. `head` is not empty.
    pub fn new(head: &'a [u8], body: &'a [u8]) -> Self {
        Self { frame: Frame::new(head, body), head, body }
    }

    pub fn record_bytes(&self) -> u64 {
        self.frame.record_bytes()
    }
}

/// A reserved place. Nothing after it becomes visible until it is filled, so never wait with one.
#[must_use]
pub struct Place<'a> {
    reservation: Reservation<'a>,
    draft: &'a Draft<'a>,
    durable: u64,
    incarnation: u64,
}

impl Place<'_> {
    pub fn start(&self) -> Lsn {
        Lsn(self.reservation.start)
    }

    pub fn end(&self) -> Lsn {
        Lsn(self.reservation.end)
    }

    #[inline]
    pub fn fill(mut self) {
        let frame = self.draft.frame.placed(self.reservation.start, self.durable, self.incarnation);
        for part in [bytemuck::bytes_of(&frame), self.draft.head, self.draft.body] {
            self.reservation.push(part);
        }
    }
}

impl Log {
    /// Begins a log at `start`. Earlier records stay as they are.
    pub fn start(
        files: Arc<dyn FileSystem>,
        options: Options,
        Lsn(start): Lsn,
    ) -> Result<(Arc<Self>, Vec<Appender>)> {
        let Options { identity, appenders, sync, .. } = options;
        let Identity { incarnation, segment_bytes } = identity;
        let ring_bytes = options.ring_bytes.max(64 << 10).next_power_of_two();
        let mut partial_block = vec![0; (start % BLOCK_BYTES) as usize];
        let block = start - start % BLOCK_BYTES;
        let (ring, mut writers, drain) =
            Ring::new(ring_bytes, appenders, block).map_err(|error| Error::io("log", error))?;
        if block < start {
            // The flusher writes whole blocks.
            let file = files.open(&segments::name(block / segment_bytes), Open::Existing)?;
            file.read_at(&mut partial_block, block % segment_bytes)?;
            ring.preload(&mut writers[0], &partial_block);
        }
        let segments = Segments::open(files.clone(), segment_bytes, start / segment_bytes, sync)?;
        let log = Arc::new(Self {
            segment_bytes,
            ring,
            demands: PerWorker::new(appenders, |_| Demands::default()),
            gate: CachePadded::new(Gate::new()),
            tail: CachePadded::new(Tail::new(Arc::clone(&files), segment_bytes)),
            visible: Progress::new(start, appenders),
            durable: Progress::new(start, 1),
            flusher: TaskLock::new(Flusher::new(files, segment_bytes, sync, drain, start)),
            flushing_to: CachePadded::default(),
            flush_task: Daemon::urgent(),
            allocated: CachePadded::new(AtomicU64::new(segments.end())),
            flushes: CachePadded::default(),
            traffic: CachePadded::default(),
            has_brief_syncs: CachePadded::default(),
            segments: TaskLock::new(segments),
            segment_task: Daemon::default(),
        });
        log.allocate_to(start + BLOCK_BYTES, false)?;
        log.start_tasks(sync)?;
        Ok((log, writers.into_iter().map(|it| Appender(it, incarnation)).collect()))
    }

    fn start_tasks(self: &Arc<Self>, sync: bool) -> Result<()> {
        let log = Arc::clone(self);
        self.flush_task.start("log flusher", move || {
            let complete = log.flush(&mut log.flusher.lock());
            if complete { LAZY_FLUSH } else { Duration::ZERO }
        })?;
        let (log, mut last) = (Arc::clone(self), (0, self.inserted().0));
        self.segment_task.start("log allocator", move || {
            // Zeros double the writing, which pays only if syncs are small.
            let now = (log.flushes.load(Ordering::SeqCst), log.inserted().0);
            let zeroed = sync && now.1 - last.1 <= (now.0 - last.0) * (64 << 10);
            last = now;
            if let Err(error) = log.allocate_to(now.1 + log.runway(), zeroed) {
                tracing::warn!("could not extend the log: {error}");
            }
            Duration::from_secs(60)
        })
    }

    /// Flushes what is left, and ends the background tasks.
    pub fn stop(&self) {
        self.segment_task.stop();
        self.wait_durable(self.inserted());
        self.flush_task.stop();
    }

    pub fn segment_bytes(&self) -> u64 {
        self.segment_bytes
    }

    /// The size for the pieces of something large. No record may be over three times as long.
    pub fn chunk_bytes(&self) -> usize {
        (self.ring.capacity() / 8).min(LARGEST_CHUNK_BYTES) as usize
    }

    /// The end of the last reservation.
    pub fn inserted(&self) -> Lsn {
        Lsn(self.ring.reserved())
    }

    #[inline]
    pub fn visible(&self) -> Lsn {
        Lsn(self.visible.get())
    }

    pub fn durable(&self) -> Lsn {
        Lsn(self.durable.get())
    }

    /// How much room to keep in the files beyond the last reservation.
    fn runway(&self) -> u64 {
        self.segment_bytes
    }

    /// True if `appender` can append the record now. Otherwise [wait](Self::wait_for_room).
    #[inline]
    pub fn has_room(&self, appender: &mut Appender, draft: &Draft) -> bool {
        let bytes = draft.frame.record_bytes();
        appender.0.can_reserve(bytes) || self.buy_credit(appender, bytes)
    }

    #[cold]
    fn buy_credit(&self, appender: &mut Appender, bytes: u64) -> bool {
        // The last block stays empty, so that the log always ends inside a file.
        let allocated = self.allocated.load(Ordering::SeqCst) - BLOCK_BYTES;
        let Some(granted) = self.ring.buy_credit(&mut appender.0, bytes, allocated) else {
            return false;
        };
        if self.inserted().0.saturating_sub(self.ring.released()) > self.ring.capacity() / 4 {
            self.flush_task.wake();
        }
        if granted + self.runway() / 2 > allocated {
            self.segment_task.wake();
        }
        true
    }

    /// Waits until [`has_room`](Self::has_room) is worth asking again. Fails if the disk is full.
    pub fn wait_for_room(&self) -> Result<()> {
        let wanted = self.ring.granted() + self.ring.credit_batch() + 4 * self.chunk_bytes() as u64;
        if self.allocated.load(Ordering::SeqCst) < wanted {
            return wait::offload_as(Event::LogGrowth, || self.allocate_to(wanted, false));
        }
        let _shown = wait::show(Event::LogRoom);
        self.traffic.lock().waits_for_room += 1;
        self.flush_task.wake();
        self.durable.wait_for(self.inserted().0.min(self.durable().0 + 1));
        Ok(())
    }

    fn allocate_to(&self, position: u64, zeroed: bool) -> Result<()> {
        let mut segments = self.segments.lock();
        while segments.end() < position {
            segments.add(zeroed)?;
            self.allocated.store(segments.end(), Ordering::SeqCst);
        }
        Ok(())
    }

    /// Takes the record's place in the log. There must be room.
    #[inline]
    pub fn reserve<'a>(
        &'a self,
        appender: &'a mut Appender,
        draft: &'a Draft<'a>,
        urgency: Urgency,
    ) -> Place<'a> {
        let (demands, incarnation) = (&self.demands[appender.0.index()], appender.1);
        let durable = self.durable.get();
        let reservation = self.ring.reserve(&mut appender.0, draft.frame.record_bytes());
        // Published when the reservation is dropped.
        match urgency {
            Urgency::Durable => demands.everywhere.store(reservation.end, Ordering::Release),
            Urgency::LocallyDurable => demands.locally.store(reservation.end, Ordering::Release),
            Urgency::Buffered => {}
        }
        Place { reservation, draft, durable, incarnation }
    }

    /// Parks until the log is visible up to `position`.
    #[inline]
    pub fn wait_visible(&self, position: Lsn) {
        if self.visible() < position {
            self.make_visible(position.0);
        }
    }

    fn make_visible(&self, position: u64) {
        let is_alone = wait::is_alone();
        if !is_alone {
            // The requests that are ready may commit too. They then share one sync or, if they need
            // none, one look at the other workers (R2).
            wait::yield_now();
        }
        if self.visible.get() >= position || self.publish_buffered() >= position {
            return;
        }
        let _shown = wait::show(Event::LogSync);
        // With nobody to delay, or not for long, a sync on this thread saves two wake-ups.
        if (is_alone || self.has_brief_syncs.load(Ordering::Relaxed) && wait::is_slack())
            && let Some(mut flusher) = self.flusher.try_lock()
        {
            self.flush(&mut flusher);
        }
        if self.visible.get() < position {
            // Relaxed: whichever flush stored it goes on to publish that far.
            if self.flushing_to.load(Ordering::Relaxed) < position {
                self.flush_task.wake();
            }
            let lacks_replica = self.gate.is_in_use() && self.gate.replicated() < position;
            let _shown = lacks_replica.then(|| wait::show(Event::Replica));
            self.visible.wait_for(position);
        }
    }

    /// Moves `visible` over records that need no sync, if none that does is in the way.
    fn publish_buffered(&self) -> u64 {
        // Acquire pairs with `reserve`, as does the load of the marks in `filled`.
        let satisfied = |Demands { everywhere, locally }: &Demands| {
            everywhere.load(Ordering::Acquire).max(locally.load(Ordering::Acquire))
                <= self.durable.get()
        };
        if satisfied(self.demands.own()) {
            let filled = self.ring.filled();
            if self.demands.iter().all(satisfied) {
                self.publish(filled);
            }
        }
        self.visible.get()
    }

    /// Makes visible a prefix that needs nothing more of this disk, as far as the gate allows.
    #[inline]
    fn publish(&self, end: u64) {
        if self.gate.is_in_use() {
            self.publish_through_gate(end)
        } else {
            self.visible.advance(end)
        }
    }

    pub fn wait_durable(&self, position: Lsn) {
        if self.durable() < position {
            let _shown = wait::show(Event::LogSync);
            self.flush_task.wake();
            self.durable.wait_for(position.0);
        }
    }

    /// Returns false if it had to leave a reservation that was made before the call.
    fn flush(&self, flusher: &mut Flusher) -> bool {
        let (due, before, started) = (self.ring.reserved(), self.durable.get(), wait::now());
        let announce = |end| self.flushing_to.store(end, Ordering::Relaxed);
        // The transactions are stamped, so a write that fails cannot be taken back either.
        let durable = flusher
            .flush(&self.ring, &self.tail, announce)
            .unwrap_or_else(|error| wait::halt(error));
        if durable > before {
            self.durable.advance(durable);
            self.publish(durable);
            let (elapsed, mut traffic) = (wait::now() - started, self.traffic.lock());
            traffic.bytes += durable - before;
            traffic.syncs += 1;
            traffic.sync_time += elapsed;
            drop(traffic);
            // Relaxed: statistics, written under the flusher's lock.
            let is_brief = elapsed < BRIEF_SYNC;
            if self.has_brief_syncs.load(Ordering::Relaxed) != is_brief {
                self.has_brief_syncs.store(is_brief, Ordering::Relaxed);
            }
            self.flushes.store(self.flushes.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        } else if durable < due {
            wait::give_way();
        }
        durable >= due
    }

    pub fn traffic(&self) -> LogTraffic {
        *self.traffic.lock()
    }

    /// Lets go of the log below `needed`, keeping files for up to `spare_bytes` of future log.
    pub fn recycle(&self, needed: Lsn, spare_bytes: u64) -> Result<()> {
        let mut segments = self.segments.lock();
        let result = segments.recycle(needed.0, self.inserted().0 + spare_bytes);
        self.allocated.store(segments.end(), Ordering::SeqCst);
        result
    }
}
