//! Guards whose absence the simulator notices.

use crate::{Mutation, Test};

/// It ends at the first failure, so only a mutation that is missed takes all the crashes.
const SIMULATOR: Test = Test {
    environment: &[("SOAK", "5")],
    arguments: "--package unlatch-simulator --test storage crashes_lose_nothing",
};

macro_rules! scenario {
    ($name:literal) => {
        Test {
            environment: &[],
            arguments: concat!("--package unlatch-simulator --test storage ", $name),
        }
    };
}

pub const MUTATIONS: &[Mutation] = &[
    Mutation {
        name: "sync-log",
        file: "crates/storage/wal/src/flusher.rs",
        old: "file.sync();",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "sync-pages",
        file: "crates/storage/pages/src/checkpoint.rs",
        old: "self.file.sync();",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "sync-checkpoint-file",
        file: "crates/storage/engine/src/control.rs",
        old: "file.sync();",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "sync-checkpoint-name",
        file: "crates/storage/engine/src/control.rs",
        old: "files.sync_directory(\"\");",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "sync-segment",
        file: "crates/storage/wal/src/segments.rs",
        old: "file.sync();",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "sync-segment-name",
        file: "crates/storage/wal/src/segments.rs",
        old: "self.files.sync_directory(DIRECTORY);",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "r3-floor-of-newest",
        file: "crates/storage/engine/src/conflict.rs",
        old: "self.floor = self.floor.max(commit);",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "r4-page-set-aside",
        file: "crates/storage/pages/src/supplies.rs",
        old: "self.set_aside_if_owed(frame, page);",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "r5-failed-sync-ignored",
        file: "crates/storage/base/src/fs/mod.rs",
        old: "self.try_sync().unwrap_or_else(|error| wait::halt(error));",
        new: "let _ = self.try_sync();",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-1-cut-inside-commit",
        file: "crates/storage/engine/src/commit.rs",
        old: "Ok(Some((lane.open.remove(writing.seat), lane.last_commit)))\n            })?;",
        new: "Ok(Some(lane.last_commit))\n            })?.map(|end| (shared.lanes[writing.lane].lock().open.remove(writing.seat), end));",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-1-first-chunk-kept",
        file: "crates/storage/engine/src/logging.rs",
        old: "lane.open.own(writing.seat).first_chunk.get_or_insert(range.start);",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-2-chunk-truncated",
        file: "crates/storage/engine/src/redo.rs",
        old: "chunk.bytes = mark.bytes as u32;",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-2-undo-names-row",
        file: "crates/storage/engine/src/versions.rs",
        old: "if found.flagged(false) == own {",
        new: "if spot.tag().is_some() {",
        caught_by: scenario!("a_repeated_undo"),
    },
    Mutation {
        name: "trap-2-savepoint-ends-shared-undo",
        file: "crates/storage/engine/src/session.rs",
        old: "self.streak.set(None);",
        new: "",
        caught_by: Test {
            environment: &[],
            arguments: "--package unlatch-engine rows_that_share_undo",
        },
    },
    Mutation {
        name: "trap-3-ring-space-first",
        file: "crates/storage/wal/src/ring.rs",
        old: "let limit = limit.min(self.released() + self.capacity());",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-5-snapshot-announced",
        file: "crates/storage/engine/src/snapshot.rs",
        old: "announcement.cell.store(self.published.load(Relaxed), Release);",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-5-purge-behind-visible",
        file: "crates/storage/engine/src/purge.rs",
        old: "self.log.wait_visible(last_commit);",
        new: "",
        caught_by: scenario!("purge_never_shows"),
    },
    Mutation {
        name: "trap-6-strong-lock-floor",
        file: "crates/storage/engine/src/session.rs",
        old: "self.floor = self.shared().log.inserted();",
        new: "",
        caught_by: scenario!("a_table_lock_hands_over"),
    },
    Mutation {
        name: "trap-6-visible-before-unlock",
        file: "crates/storage/engine/src/commit.rs",
        old: "if self.locker.excludes_others() {",
        new: "if false {",
        caught_by: scenario!("a_table_lock_hands_over"),
    },
    Mutation {
        name: "trap-7-row-ids-restart",
        file: "crates/storage/engine/src/row_id.rs",
        old: "compare_exchange(0, greatest + 1,",
        new: "compare_exchange(0, 1,",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-8-new-incarnation",
        file: "crates/storage/engine/src/engine.rs",
        old: "(&mut control.lineage, random_id())",
        new: "(&mut control.lineage, 1)",
        caught_by: scenario!("what_follows_a_torn_record"),
    },
    Mutation {
        name: "trap-8-first-checkpoint",
        file: "crates/storage/engine/src/engine.rs",
        old: "return self.checkpoint();",
        new: "return Ok(());",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-8-owed-purge",
        file: "crates/storage/engine/src/recovery.rs",
        old: "versions.purge_below(versions.undo.numbers().end)?;",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-9-unique-key-lock",
        file: "crates/storage/engine/src/write.rs",
        old: "compare_exchange(seen, seen + 1,",
        new: "compare_exchange(seen, seen,",
        caught_by: scenario!("two_inserts_of_one"),
    },
    Mutation {
        name: "trap-13-slot-reserve",
        file: "crates/storage/pages/src/slots.rs",
        old: "self.for_table.load(SeqCst) + for_finishing",
        new: "0",
        caught_by: Test { environment: &[], arguments: "--package unlatch-btree room_to_finish" },
    },
    Mutation {
        name: "r4-slots-freed-early",
        file: "crates/storage/engine/src/checkpoint.rs",
        old: "self.log.wait_durable(control.cut);",
        new: "pool.finish_checkpoint();\n        self.log.wait_durable(control.cut);",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "r4-log-durable-to-cut",
        file: "crates/storage/engine/src/checkpoint.rs",
        old: "self.log.wait_durable(control.cut);",
        new: "",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "pool-evicts-unwritten-page",
        file: "crates/storage/pages/src/sweep.rs",
        old: "frame.is_dirty() || frame.writing.load(Acquire)",
        new: "frame.is_dirty()",
        caught_by: SIMULATOR,
    },
    Mutation {
        name: "trap-13-checkpoint-file-space",
        file: "crates/storage/engine/src/control.rs",
        old: "files.exchange(",
        new: "files.rename(",
        caught_by: scenario!("checkpoints_go_on"),
    },
];
