//! Guards whose absence the tests of the real program notice.

use crate::{Mutation, Test};

macro_rules! test {
    ($name:literal $(, $variable:literal = $value:literal)?) => {
        Test {
            environment: &[$(($variable, $value))?],
            arguments: concat!("--package unlatch --test server ", $name),
        }
    };
}

pub const MUTATIONS: &[Mutation] = &[
    Mutation {
        name: "served-trap-7-sequence-logged-ahead",
        file: "crates/sql/catalog/src/store.rs",
        old: "    storage.commit(Durability::Synchronous, || {})?;\n    Ok(storage.floor())",
        new: "    storage.rollback();\n    Ok(storage.floor())",
        caught_by: test!("repeats_no_sequence_value"),
    },
    Mutation {
        name: "served-trap-10-index-newer-than-snapshot",
        file: "crates/sql/catalog/src/view.rs",
        old: "is_none_or(was_there)",
        new: "is_none_or(|then| true || was_there(then))",
        caught_by: test!("an_old_snapshot_reads_no_newer_index"),
    },
    Mutation {
        name: "served-trap-11-key-change-waits-for-key-share",
        file: "crates/sql/executor/src/table/writer.rs",
        old: "lock_key(table, old, host)?;",
        new: "",
        caught_by: test!("a_change_of_key_waits_for_key_share"),
    },
    Mutation {
        name: "served-trap-16-depth-of-a-parse-tree",
        file: "crates/sql/binder/src/binder.rs",
        old: "SqlError::check_stack()?;\n        self.reach(1)?;",
        new: "",
        caught_by: test!("a_deep_expression_fails_alone"),
    },
    Mutation {
        name: "served-trap-12-due-replies",
        file: "crates/sql/session/src/waiting.rs",
        old: "self.impatient_client().flush_due()?;",
        new: "",
        caught_by: test!("a_pipeline_that_waits"),
    },
];
