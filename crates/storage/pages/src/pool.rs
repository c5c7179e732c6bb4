//! The buffer pool: finding a page, and bringing it in.

use crate::cleaner::Backlog;
use crate::frame::{Frame, FrameId, NO_PAGE};
use crate::image::{self, Image};
use crate::slots::Credit;
use crate::store::Store;
use crate::supplies::PageIds;
use crate::sweep::Sweep;
use crate::table::{PageTable, Place};
use crate::{Manifest, Optimistic, PAGE_BYTES, PAGE_WORDS, Page, PageId, Purpose, ScanRing};
use std::sync::Arc;
use unlatch_base::fs::{File, FileSystem, Open};
use unlatch_base::sync::Ordering::Relaxed;
use unlatch_base::sync::{AtomicU64, Blocks, CachePadded, SpinLock, TaskLock};
use unlatch_base::wait::{self, Backoff};
use unlatch_base::{Error, Event, Result};

/// Restarts after which a reader takes the latch.
const PATIENCE: u32 = 8;

const LONGEST_PAUSE_BITS: u32 = 7;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub cache_bytes: usize,
    pub workers: usize,
    pub sync: bool,
}

/// Why an attempt gave up.
#[derive(Debug)]
pub enum Stop {
    /// A page changed under it.
    Changed,
    /// It changed pages itself, and starts over at once.
    Reshaped,
    Absent(PageId),
    /// The cleaner must first make frames free, or write what was set aside.
    Backlog,
    /// The file must first grow.
    NoSlots(Purpose),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Attempt<T> = Result<T, Stop>;

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub frames: u64,
    pub resident: u64,
    pub dirty: u64,
    pub reads: u64,
    pub writes: u64,
    /// Those of the writes that checkpoints made.
    pub checkpoint_writes: u64,
    pub from_free_list: u64,
    pub from_own_sweep: u64,
    pub low_mark: u64,
    pub high_mark: u64,
}

pub struct Pool {
    pub(crate) frames: Blocks<Frame, PAGE_WORDS>,
    pub(crate) table: PageTable,
    pub(crate) file: Box<dyn File>,
    pub(crate) sync: bool,
    /// Counts cuts. It changes only while no attempt holds supplies, so relaxed loads do.
    pub(crate) epoch: CachePadded<AtomicU64>,
    pub(crate) ids: CachePadded<SpinLock<PageIds>>,
    pub(crate) credit: Credit,
    pub(crate) sweep: Sweep,
    pub(crate) backlog: Backlog,
    pub(crate) store: CachePadded<TaskLock<Store>>,
}

impl Pool {
    /// Opens the pages of a checkpoint. The default manifest has none.
    pub fn open(
        files: &dyn FileSystem,
        options: Options,
        manifest: &Manifest,
    ) -> Result<Arc<Self>> {
        // A killed process may have left the checkpoint's name in the OS cache only. Its
        // predecessor's slots are about to be reused, or a file made that needs it (trap 8).
        if options.sync {
            files.sync_directory("");
        }
        let is_new = manifest.table.is_empty();
        let file = files.open(image::FILE, if is_new { Open::Create } else { Open::Existing })?;
        if options.sync && is_new {
            files.sync_directory("");
        }
        let store = Store::open(&*file, manifest)?;
        let count = (options.cache_bytes / PAGE_BYTES).max(24 + 8 * options.workers);
        let frames = Blocks::zeroed(count).map_err(|error| Error::io("shared_buffers", error))?;
        let (table, mut ids) = (PageTable::with_capacity(count), PageIds::default());
        for (page, location) in store.checkpointed() {
            ids.claim(page);
            table.entry(page).set_location(location);
            table.entry(page).move_to(Place::File);
        }
        let pool = Arc::new(Self {
            frames,
            table,
            file,
            sync: options.sync,
            epoch: CachePadded::new(AtomicU64::new(manifest.epoch + 1)),
            ids: CachePadded::new(SpinLock::new(ids)),
            credit: Credit::new(count),
            sweep: Sweep::new(count, options.workers),
            backlog: Backlog::default(),
            store: CachePadded::new(TaskLock::new(store)),
        });
        pool.start_cleaner()?;
        pool.start_sweeper()?;
        Ok(pool)
    }

    /// Ends the background tasks. What no checkpoint holds is lost.
    pub fn stop(&self) {
        self.sweep.task.stop();
        self.backlog.task.stop();
    }

    #[inline(always)]
    pub(crate) fn frame(&self, frame: FrameId) -> (&Frame, Page<'_>) {
        let (frame, words) = self.frames.with_words(frame as usize).expect("the frame exists");
        (frame, Page(words))
    }

    /// Starts to bring both ends of a page into the processor's cache, if it is in the pool. What
    /// it returns is good only for prefetching more.
    #[inline(never)]
    pub fn prefetch(&self, page: PageId) -> Option<Page<'_>> {
        let Place::Frame(frame) = self.table.place(page) else { return None };
        let (frame, content) = self.frame(frame);
        unlatch_base::sync::prefetch(frame);
        content.prefetch(0..9);
        content.prefetch(120..128);
        Some(content)
    }

    /// Starts to read a page. Validate where its id came from, before trusting it or the failure.
    #[inline(always)]
    pub fn read(&self, page: PageId) -> Attempt<Optimistic<'_>> {
        let Some((frame, words)) = self.frames.with_words(self.table.frame(page) as usize) else {
            return Err(Stop::Absent(page));
        };
        let content = Page(words);
        content.prefetch(0..1);
        let version = frame.stable_version();
        if frame.page.load(Relaxed) != page.0 {
            return Err(Stop::Changed);
        }
        frame.touch();
        Ok(Optimistic { frame, version, page: content })
    }

    /// Runs `attempt` until it succeeds or fails for good. Its argument tells a reader to
    /// [insist](Optimistic::read).
    #[inline(always)]
    pub fn retry<T>(&self, attempt: impl FnMut(bool) -> Attempt<T>) -> Result<T> {
        self.retry_scanning(None, attempt)
    }

    /// Like [`retry`](Self::retry), but a long scan's pages replace each other.
    #[inline(always)]
    pub fn retry_scanning<T>(
        &self,
        ring: Option<&mut ScanRing>,
        mut attempt: impl FnMut(bool) -> Attempt<T>,
    ) -> Result<T> {
        wait::halt_on_panic(
            #[inline(always)]
            || match attempt(false) {
                Ok(result) => Ok(result),
                Err(stop) => self.persist(stop, ring, attempt),
            },
        )
    }

    /// Apart from the first attempt, which so pays nothing for the loop.
    #[cold]
    #[inline(never)]
    fn persist<T>(
        &self,
        mut stop: Stop,
        mut ring: Option<&mut ScanRing>,
        mut attempt: impl FnMut(bool) -> Attempt<T>,
    ) -> Result<T> {
        let mut history = History::default();
        loop {
            self.overcome(stop, ring.as_deref_mut(), &mut history)?;
            stop = match attempt(history.restarts > PATIENCE) {
                Ok(result) => return Ok(result),
                Err(stop) => stop,
            };
        }
    }

    #[inline(never)]
    fn overcome(
        &self,
        stop: Stop,
        ring: Option<&mut ScanRing>,
        history: &mut History,
    ) -> Result<()> {
        match stop {
            Stop::Changed => {
                // Longer each time, or a crowd on one page would spoil every member's attempt.
                let mut backoff = Backoff::default();
                (0..1 << history.restarts.min(LONGEST_PAUSE_BITS)).for_each(|_| backoff.spin());
                history.restarts += 1;
            }
            Stop::Reshaped => {}
            Stop::Absent(page) if self.table.place(page) == Place::Free => {
                // Freed since its id was read, unless it keeps happening.
                history.dangling += 1;
                if history.dangling > 1000 {
                    return Err(self.damaged(page, "is referred to, but is free"));
                }
            }
            Stop::Absent(page) => self.load(page, ring)?,
            Stop::Backlog => self.wait_for_cleaner(),
            Stop::NoSlots(purpose) => {
                wait::offload_as(Event::FileGrowth, || self.grow_for(purpose))?
            }
            Stop::Failed(error) => return Err(error),
        }
        Ok(())
    }

    /// Two tasks may read one page at once; the slower one's copy is dropped.
    fn load(&self, page: PageId, mut ring: Option<&mut ScanRing>) -> Result<()> {
        let entry = self.table.entry(page);
        let state = entry.state();
        if state.place() != Place::File {
            return Ok(());
        }
        let (location, mut image): (_, Image) = (entry.location(), [0; PAGE_WORDS]);
        let bytes = bytemuck::bytes_of_mut(&mut image);
        let (mut outcome, shown) = (Ok(()), wait::show(Event::PageRead));
        if !self.file.read_cached_at(bytes, location.offset()) {
            outcome = wait::offload(|| self.file.read_at(bytes, location.offset()));
        }
        drop(shown);
        if let Err(error) = outcome.and_then(|()| image::verify(&image, page, location)) {
            // If the page has moved on, its slot may rightly hold something else.
            return if entry.state() == state { Err(error) } else { Ok(()) };
        }
        let recycled = ring.as_deref_mut().and_then(|ring| self.recycle(ring));
        let id = recycled.unwrap_or_else(|| self.wait_for_frame());
        let (frame, content) = self.frame(id);
        let latch = frame.latch();
        content.write(0, &image);
        if !entry.try_move(state, Place::Frame(id)) {
            drop(latch);
            self.sweep.give_back(id);
            return Ok(());
        }
        frame.page.store(page.0, Relaxed);
        frame.touch();
        drop(latch);
        self.sweep.count_read();
        if let Some(ring) = ring {
            ring.remember(id, page);
        }
        Ok(())
    }

    /// The error for a page that was read well, but makes no sense.
    pub fn damaged(&self, page: PageId, problem: &str) -> Error {
        let offset = self.table.location(page).offset();
        Error::damaged(image::FILE, offset, format!("page {} {problem}", page.0))
    }

    pub fn statistics(&self) -> Statistics {
        let count = |test: fn(&&Frame) -> bool| self.frames.iter().filter(test).count() as u64;
        Statistics {
            frames: self.frames.len() as u64,
            resident: count(|frame| frame.page.load(Relaxed) != NO_PAGE),
            dirty: count(|frame| frame.is_dirty()),
            ..self.traffic()
        }
    }

    /// Without the counts of frames, which take long in a large pool.
    pub fn traffic(&self) -> Statistics {
        Statistics {
            checkpoint_writes: self.backlog.checkpoint_writes.load(Relaxed),
            writes: self.backlog.writes.load(Relaxed),
            ..self.sweep.statistics()
        }
    }

    /// Every page in use. Only exact while nothing changes.
    pub fn allocated_pages(&self) -> impl Iterator<Item = PageId> {
        let end = self.ids.lock().end();
        (1..end).map(PageId).filter(|&page| self.table.place(page) != Place::Free)
    }
}

/// What one operation has met so far.
#[derive(Default)]
struct History {
    restarts: u32,
    dangling: u32,
}
