//! Settings that tune parts of PostgreSQL which Unlatch lacks. None can change a result, so they
//! are checked, kept and shown for the applications that set them, and have no other effect.

use super::declarations::{Scope, Setting};
use super::kinds::*;

const MAX: i32 = i32::MAX;
const COST: Real = Real(COUNT, 0.0, f64::MAX);

macro_rules! tuning {
    ($($name:ident = $kind:expr, $initial:literal;)*) => {
        pub static TUNING: &[Setting] = &[$(Setting {
            name: stringify!($name),
            description: "Accepted for compatibility. It has no effect.",
            scope: Scope::Session,
            set: |values, text| {
                let text = $kind.show(&$kind.parse(stringify!($name), text)?);
                values.tuning.insert(stringify!($name), text);
                Ok(())
            },
            describe: |shown| $kind.describe(shown),
            show: |values| values.tuning.get(stringify!($name)).map_or($initial, |it| it).to_owned(),
        },)*];
    };
}

tuning! {
    compute_query_id = Choice(&["auto", "regress", "on", "off"]), "auto";
    constraint_exclusion = Choice(&["partition", "on", "off"]), "partition";
    cpu_index_tuple_cost = COST, "0.005";
    cpu_operator_cost = COST, "0.0025";
    cpu_tuple_cost = COST, "0.01";
    cursor_tuple_fraction = Real(COUNT, 0.0, 1.0), "0.1";
    debug_parallel_query = Choice(&["off", "on", "regress"]), "off";
    default_statistics_target = Integer(COUNT, 1, 10_000), "100";
    effective_cache_size = Integer(PAGES, 1, MAX), "4GB";
    effective_io_concurrency = Integer(COUNT, 0, 1000), "16";
    enable_async_append = Flag, "on";
    enable_bitmapscan = Flag, "on";
    enable_gathermerge = Flag, "on";
    enable_hashagg = Flag, "on";
    enable_hashjoin = Flag, "on";
    enable_incremental_sort = Flag, "on";
    enable_indexonlyscan = Flag, "on";
    enable_indexscan = Flag, "on";
    enable_material = Flag, "on";
    enable_memoize = Flag, "on";
    enable_mergejoin = Flag, "on";
    enable_nestloop = Flag, "on";
    enable_parallel_append = Flag, "on";
    enable_parallel_hash = Flag, "on";
    enable_partition_pruning = Flag, "on";
    enable_partitionwise_aggregate = Flag, "off";
    enable_partitionwise_join = Flag, "off";
    enable_presorted_aggregate = Flag, "on";
    enable_seqscan = Flag, "on";
    enable_sort = Flag, "on";
    enable_tidscan = Flag, "on";
    from_collapse_limit = Integer(COUNT, 1, MAX), "8";
    geqo = Flag, "on";
    geqo_threshold = Integer(COUNT, 2, MAX), "12";
    gin_fuzzy_search_limit = Integer(COUNT, 0, MAX), "0";
    gin_pending_list_limit = Integer(KILOBYTES, 64, MAX), "4MB";
    hash_mem_multiplier = Real(COUNT, 1.0, 1000.0), "2";
    jit_above_cost = Real(COUNT, -1.0, f64::MAX), "100000";
    join_collapse_limit = Integer(COUNT, 1, MAX), "8";
    max_parallel_maintenance_workers = Integer(COUNT, 0, 1024), "2";
    max_parallel_workers = Integer(COUNT, 0, 1024), "8";
    max_parallel_workers_per_gather = Integer(COUNT, 0, 1024), "2";
    max_stack_depth = Integer(KILOBYTES, 100, MAX), "2MB";
    min_parallel_index_scan_size = Integer(PAGES, 0, MAX / 3), "512kB";
    min_parallel_table_scan_size = Integer(PAGES, 0, MAX / 3), "8MB";
    parallel_leader_participation = Flag, "on";
    parallel_setup_cost = COST, "1000";
    parallel_tuple_cost = COST, "0.1";
    plan_cache_mode = Choice(&["auto", "force_generic_plan", "force_custom_plan"]), "auto";
    random_page_cost = COST, "4";
    seq_page_cost = COST, "1";
    synchronize_seqscans = Flag, "on";
    temp_buffers = Integer(PAGES, 100, MAX / 2), "8MB";
    track_activities = Flag, "on";
    track_counts = Flag, "on";
    vacuum_cost_delay = Real(MILLISECONDS, 0.0, 100.0), "0";
}
