//! Fences and guards whose absence the model checks notice.

use crate::{Mutation, Test};

macro_rules! model {
    ($name:literal) => {
        Test { environment: &[], arguments: concat!("--package unlatch-models ", $name) }
    };
}

pub const MUTATIONS: &[Mutation] = &[
    Mutation {
        name: "model-mark-before-reserving",
        file: "crates/storage/wal/src/ring.rs",
        old: "mark.store(writer.last_end, Ordering::Release);",
        new: "",
        caught_by: model!("a_flush_passes_only_whole_records"),
    },
    Mutation {
        name: "model-release-filled-record",
        file: "crates/storage/wal/src/ring.rs",
        old: "store(IDLE, Ordering::Release)",
        new: "store(IDLE, Ordering::Relaxed)",
        caught_by: model!("a_flush_passes_only_whole_records"),
    },
    Mutation {
        name: "model-fence-before-waking",
        file: "crates/storage/base/src/sync/daemon.rs",
        old: "pub fn wake(&self) {\n        fence(SeqCst);",
        new: "pub fn wake(&self) {",
        caught_by: model!("a_wake_that_finds_another_pending"),
    },
    Mutation {
        name: "model-fence-before-parking",
        file: "crates/storage/base/src/sync/progress.rs",
        old: "drop(list);\n        fence(SeqCst);",
        new: "drop(list);",
        caught_by: model!("a_commit_always_wakes_the_flusher"),
    },
    Mutation {
        name: "model-visible-awaits-others-syncs",
        file: "crates/storage/wal/src/log.rs",
        old: "self.demands.iter().all(satisfied)",
        new: "true",
        caught_by: model!("nothing_becomes_visible_past_a_commit"),
    },
    Mutation {
        name: "model-count-before-collecting",
        file: "crates/storage/locks/src/locker.rs",
        old: "self.manager.strong_count(table).fetch_add(1, SeqCst);
            self.collect_weak_holders(table);",
        new: "self.collect_weak_holders(table);
            self.manager.strong_count(table).fetch_add(1, SeqCst);",
        caught_by: model!("weak_and_strong_holders"),
    },
    Mutation {
        name: "model-acquire-strong-count",
        file: "crates/storage/locks/src/locker.rs",
        old: "load(Acquire)",
        new: "load(unlatch_base::sync::Ordering::Relaxed)",
        caught_by: model!("weak_and_strong_holders"),
    },
    Mutation {
        name: "model-validate-parent",
        file: "crates/storage/btree/src/tree.rs",
        old: "parent.validate()?;",
        new: "",
        caught_by: model!("an_entry_that_a_split_moves"),
    },
    Mutation {
        name: "model-fence-before-validating",
        file: "crates/storage/pages/src/frame.rs",
        old: "fence(Acquire);",
        new: "",
        caught_by: model!("an_entry_that_a_split_moves"),
    },
    Mutation {
        name: "model-fence-after-latching",
        file: "crates/storage/pages/src/frame.rs",
        old: "fence(Release);",
        new: "",
        caught_by: model!("an_entry_that_a_split_moves"),
    },
    Mutation {
        name: "model-frame-holds-the-page",
        file: "crates/storage/pages/src/pool.rs",
        old: "frame.page.load(Relaxed) != page.0",
        new: "false",
        caught_by: model!("a_frame_s_next_page"),
    },
    Mutation {
        name: "model-release-set-aside-page",
        file: "crates/storage/pages/src/supplies.rs",
        old: "self.set_aside_if_owed(frame, page);",
        new: "let owed = frame.dirty_since.swap(epoch, Release);
        frame.dirty_since.store(owed, Release);
        self.set_aside_if_owed(frame, page);",
        caught_by: model!("a_page_as_it_was_at_the_cut"),
    },
    Mutation {
        name: "model-stamp-under-latch",
        file: "crates/storage/engine/src/commit.rs",
        old: "let latch = pool.latch(&mut lane.supplies, read)?;",
        new: "let latch = drop(pool.latch(&mut lane.supplies, read)?);",
        caught_by: model!("a_snapshot_ahead_of_the_flush"),
    },
    Mutation {
        name: "model-fence-after-announcing",
        file: "crates/storage/engine/src/snapshot.rs",
        old: "Release);\n            fence(SeqCst);",
        new: "Release);",
        caught_by: model!("purge_spares_what_a_snapshot_needs"),
    },
    Mutation {
        name: "model-horizon-awaits-sync",
        file: "crates/storage/engine/src/purge.rs",
        old: "self.log.wait_visible(last_commit);",
        new: "",
        caught_by: model!("purge_spares_what_a_snapshot_needs"),
    },
    Mutation {
        name: "model-purge-reads-announcements",
        file: "crates/storage/engine/src/snapshot.rs",
        old: "oldest.min(announced.load(Acquire))",
        new: "oldest",
        caught_by: model!("rolled_back_and_purged"),
    },
    Mutation {
        name: "model-commit-in-one-hold",
        file: "crates/storage/engine/src/commit.rs",
        old: "Ok(Some((lane.open.remove(writing.seat), lane.last_commit)))\n            })?;",
        new: "Ok(Some(lane.last_commit))
            })?.map(|end| (shared.lanes[writing.lane].lock().open.remove(writing.seat), end));",
        caught_by: model!("a_cut_falls_before_a_commit"),
    },
];
