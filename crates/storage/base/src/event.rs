//! What a connection can be seen waiting for, under PostgreSQL's names.

use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicU8, AtomicU64};

macro_rules! events {
    ($($kind:literal { $(#[doc = $description:literal] $event:ident $name:literal;)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Event { $($(#[doc = $description] $event,)*)* }

        impl Event {
            pub const ALL: &[Self] = &[$($(Self::$event,)*)*];

            /// Its `wait_event_type`.
            pub fn kind(self) -> &'static str {
                match self { $($(Self::$event)|* => $kind,)* }
            }

            pub fn name(self) -> &'static str {
                [$($($name,)*)*][self as usize]
            }

            pub fn description(self) -> &'static str {
                [$($($description,)*)*][self as usize].trim_start()
            }
        }
    };
}

events! {
    "Client" {
        /// The client's next message.
        ClientRead "ClientRead";
        /// The client, to take what it was sent.
        ClientWrite "ClientWrite";
        /// More log, to send to a replica or an archive.
        LogForFollower "WalSenderWaitForWal";
    }
    "IO" {
        /// Rows that were spilled to a temporary file.
        SpillRead "BuffileRead";
        /// Rows, to be spilled to a temporary file.
        SpillWrite "BuffileWrite";
        /// The file of a COPY FROM.
        CopyRead "CopyFileRead";
        /// The file of a COPY TO.
        CopyWrite "CopyFileWrite";
        /// The data file, to grow.
        FileGrowth "DataFileExtend";
        /// A page that is not in the cache.
        PageRead "DataFileRead";
        /// Changed pages, to be written so that the cache has room.
        PageWrite "DataFileWrite";
        /// A new file for the log.
        LogGrowth "WalInitWrite";
        /// A commit, to become durable.
        LogSync "WalSync";
        /// Room in the log's buffer.
        LogRoom "WalWrite";
    }
    "IPC" {
        /// A checkpoint, to end.
        Checkpoint "CheckpointDone";
        /// The other threads of a parallel scan.
        Parallel "ParallelFinish";
        /// A snapshot that READ ONLY DEFERRABLE can use.
        SafeSnapshot "SafeSnapshot";
        /// A synchronous replica, to confirm a commit.
        Replica "SyncRep";
    }
    "Lock" {
        /// An advisory lock.
        AdvisoryLock "advisory";
        /// A lock on a table, or on another object.
        TableLock "relation";
        /// The transaction that has changed or locked a row, to end.
        TransactionLock "transactionid";
        /// Its turn at a row that others also wait for.
        RowQueue "tuple";
    }
    "Timeout" {
        /// The end of `pg_sleep`.
        Sleep "PgSleep";
    }
}

/// Where a connection shows its wait. Only its own task writes it, and it orders nothing.
#[derive(Default)]
pub struct Sign {
    /// One more than the event's place in [`Event::ALL`], or zero.
    event: AtomicU8,
    page_reads: AtomicU64,
}

impl Sign {
    /// Returns the event that was shown before.
    pub fn show(&self, event: Option<Event>) -> Option<Event> {
        let before = self.event();
        self.event.store(event.map_or(0, |it| it as u8 + 1), Relaxed);
        if event == Some(Event::PageRead) {
            self.page_reads.store(self.page_reads() + 1, Relaxed);
        }
        before
    }

    pub fn event(&self) -> Option<Event> {
        Event::ALL.get(usize::from(self.event.load(Relaxed)).wrapping_sub(1)).copied()
    }

    pub fn page_reads(&self) -> u64 {
        self.page_reads.load(Relaxed)
    }
}
