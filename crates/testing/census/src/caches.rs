//! Which cores have each cache line, and the count of its transfers.
//!
//! A load transfers a line that another core has written since this one had it. A write transfers
//! one that any other core has. Caches are unbounded, and a line that nobody has written is free.

use crate::machine::Nanoseconds;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::panic::Location;
use unlatch_base::sync::observed::{Access, LINE_BYTES};

/// A line makes one transfer at a time, and a core waits for one at a time.
pub const TRANSFER: Nanoseconds = 100;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    pub code: &'static Location<'static>,
    /// The statement, or nothing for a background task.
    pub activity: &'static str,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Cores([u64; 3]);

impl Cores {
    fn with(mut self, core: usize) -> Self {
        self.0[core / 64] |= 1 << (core % 64);
        self
    }
}

#[derive(Default)]
struct Line {
    holders: Cores,
    written: bool,
    free_at: Nanoseconds,
}

impl Line {
    fn is_missed_by(&self, core: usize, access: Access) -> bool {
        match access {
            Access::Load => self.written && self.holders.with(core) != self.holders,
            _ => self.holders.with(core) != Cores::default().with(core),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Traffic {
    pub transfers: u64,
    /// Those of the transfers that a write caused.
    pub writes: u64,
}

#[derive(Default)]
pub struct Tally {
    /// Each with where it was last taken for writing.
    pub lines: FxHashMap<usize, (Traffic, Option<Site>)>,
    pub sites: FxHashMap<Site, Traffic>,
    pub locked_instructions: u64,
}

thread_local! {
    static LINES: RefCell<FxHashMap<usize, Line>> = RefCell::default();
    static TALLY: RefCell<Tally> = RefCell::default();
}

pub fn clear() {
    LINES.take();
}

/// The counts since the last call.
pub fn take_tally() -> Tally {
    TALLY.take()
}

pub fn would_transfer(core: usize, access: Access, address: usize) -> bool {
    LINES.with_borrow(|lines| {
        lines.get(&(address / LINE_BYTES)).is_some_and(|line| line.is_missed_by(core, access))
    })
}

/// Returns when the access is done.
pub fn access(
    core: usize,
    access: Access,
    address: usize,
    site: Site,
    now: Nanoseconds,
) -> Nanoseconds {
    if matches!(access, Access::Update | Access::Fence) {
        TALLY.with_borrow_mut(|tally| tally.locked_instructions += 1);
    }
    if access == Access::Fence {
        return now;
    }
    LINES.with_borrow_mut(|lines| {
        let (number, is_write) = (address / LINE_BYTES, access != Access::Load);
        let (line, mut done) = (lines.entry(number).or_default(), now);
        if line.is_missed_by(core, access) {
            done = now.max(line.free_at) + TRANSFER;
            line.free_at = done;
            TALLY.with_borrow_mut(|tally| tally.count(number, site, is_write));
        }
        if is_write {
            *line =
                Line { holders: Cores::default(), written: true, free_at: line.free_at.max(done) };
        }
        line.holders = line.holders.with(core);
        done
    })
}

impl Tally {
    fn count(&mut self, line: usize, site: Site, is_write: bool) {
        let (of_line, writer) = self.lines.entry(line).or_default();
        if is_write {
            *writer = Some(site);
        }
        for traffic in [of_line, self.sites.entry(site).or_default()] {
            traffic.transfers += 1;
            traffic.writes += u64::from(is_write);
        }
    }
}
