//! PostgreSQL's settings for what Unlatch lacks. They are checked, kept and shown, for the files and
//! the applications that set them, and have no other effect.

use super::declarations::{Scope, Setting, Values};
use super::kinds::*;
use std::sync::Arc;

const MAX: i32 = i32::MAX;
const COST: Real = Real(COUNT, 0.0, f64::MAX);

macro_rules! inert {
    ($scope:ident $name:ident, $kind:expr, $initial:literal, $description:literal) => {
        Setting {
            name: stringify!($name),
            description: $description,
            scope: Scope::$scope,
            set: |values, text| keep(stringify!($name), $kind, text, values),
            copy: |to, from| copy(stringify!($name), to, from),
            describe: |shown| $kind.describe(shown),
            show: |values| show(stringify!($name), $initial, values),
        }
    };
}

/// None of these can change a result.
macro_rules! tuning {
    ($($scope:ident { $($name:ident = $kind:expr, $initial:literal;)* })*) => {
        pub static TUNING: &[Setting] = &[$($(
            inert!($scope $name, $kind, $initial, "Accepted for compatibility. It has no effect."),
        )*)*];
    };
}

/// These could, so they take only the values that are listed (R10).
macro_rules! fixed {
    ($($scope:ident { $($name:ident = $kind:expr, $initial:literal $(| $other:literal)*;)* })*) => {
        pub static FIXED: &[Setting] = &[$($(
            inert!($scope $name, Only($kind, &[$initial $(, $other)*]), $initial,
                "Accepted for compatibility, as long as it asks for nothing."),
        )*)*];
    };
}

fn keep(
    name: &'static str,
    kind: impl Kind,
    text: &str,
    values: &mut Values,
) -> unlatch_types::Result<()> {
    let text = kind.show(&kind.parse(name, text)?);
    Arc::make_mut(&mut values.tuning).insert(name, text);
    Ok(())
}

fn copy(name: &'static str, to: &mut Values, from: &Values) {
    let tuning = Arc::make_mut(&mut to.tuning);
    match from.tuning.get(name) {
        Some(text) => tuning.insert(name, text.clone()),
        None => tuning.remove(name),
    };
}

fn show(name: &str, initial: &str, values: &Values) -> String {
    values.tuning.get(name).map_or(initial, |it| it).to_owned()
}

tuning! {
    Postmaster {
        autovacuum_freeze_max_age = Integer(COUNT, 100_000, 2_000_000_000), "200000000";
        autovacuum_multixact_freeze_max_age = Integer(COUNT, 10_000, 2_000_000_000), "400000000";
        autovacuum_worker_slots = Integer(COUNT, 1, 262_143), "16";
        bonjour_name = ANY_TEXT, "";
        cluster_name = ANY_TEXT, "";
        commit_timestamp_buffers = Integer(PAGES, 0, 131_072), "0";
        data_sync_retry = Flag, "off";
        dynamic_shared_memory_type = Choice(&["posix", "sysv", "mmap"]), "posix";
        event_source = ANY_TEXT, "PostgreSQL";
        huge_page_size = Integer(KILOBYTES, 0, MAX), "0";
        huge_pages = Choice(&["off", "on", "try"]), "try";
        io_max_combine_limit = Integer(PAGES, 1, 128), "128kB";
        io_max_concurrency = Integer(COUNT, -1, 1024), "-1";
        io_method = Choice(&["sync", "worker", "io_uring"]), "worker";
        jit_provider = ANY_TEXT, "llvmjit";
        logging_collector = Flag, "off";
        max_active_replication_origins = Integer(COUNT, 0, 262_143), "10";
        max_files_per_process = Integer(COUNT, 64, MAX), "1000";
        max_locks_per_transaction = Integer(COUNT, 10, MAX), "64";
        max_logical_replication_workers = Integer(COUNT, 0, 262_143), "4";
        max_notify_queue_pages = Integer(COUNT, 64, MAX), "1048576";
        max_pred_locks_per_transaction = Integer(COUNT, 10, MAX), "64";
        max_replication_slots = Integer(COUNT, 0, 262_143), "10";
        max_wal_senders = Integer(COUNT, 0, 262_143), "10";
        max_worker_processes = Integer(COUNT, 0, 262_143), "8";
        min_dynamic_shared_memory = Integer(MEGABYTES, 0, MAX), "0";
        multixact_member_buffers = Integer(PAGES, 16, 131_072), "256kB";
        multixact_offset_buffers = Integer(PAGES, 16, 131_072), "128kB";
        notify_buffers = Integer(PAGES, 16, 131_072), "128kB";
        serializable_buffers = Integer(PAGES, 16, 131_072), "256kB";
        shared_memory_type = Choice(&["sysv", "mmap"]), "mmap";
        subtransaction_buffers = Integer(PAGES, 0, 131_072), "0";
        track_activity_query_size = Integer(BYTES, 100, 1_048_576), "1kB";
        transaction_buffers = Integer(PAGES, 0, 131_072), "0";
        wal_decode_buffer_size = Integer(BYTES, 65_536, MAX / 2), "512kB";
        wal_level = Choice(&["minimal", "replica", "logical"]), "replica";
        wal_log_hints = Flag, "off";
    }
    Sighup {
        archive_timeout = Integer(SECONDS, 0, MAX / 2), "0";
        autovacuum = Flag, "off";
        autovacuum_analyze_scale_factor = Real(COUNT, 0.0, 100.0), "0.1";
        autovacuum_analyze_threshold = Integer(COUNT, 0, MAX), "50";
        autovacuum_max_workers = Integer(COUNT, 1, 262_143), "3";
        autovacuum_naptime = Integer(SECONDS, 1, 2_147_483), "1min";
        autovacuum_vacuum_cost_delay = Real(MILLISECONDS, -1.0, 100.0), "2ms";
        autovacuum_vacuum_cost_limit = Integer(COUNT, -1, 10_000), "-1";
        autovacuum_vacuum_insert_scale_factor = Real(COUNT, 0.0, 100.0), "0.2";
        autovacuum_vacuum_insert_threshold = Integer(COUNT, -1, MAX), "1000";
        autovacuum_vacuum_max_threshold = Integer(COUNT, -1, MAX), "100000000";
        autovacuum_vacuum_scale_factor = Real(COUNT, 0.0, 100.0), "0.2";
        autovacuum_vacuum_threshold = Integer(COUNT, 0, MAX), "50";
        autovacuum_work_mem = Integer(KILOBYTES, -1, MAX), "-1";
        bgwriter_delay = Integer(MILLISECONDS, 10, 10_000), "200ms";
        bgwriter_flush_after = Integer(PAGES, 0, 256), "512kB";
        bgwriter_lru_maxpages = Integer(COUNT, 0, MAX / 2), "100";
        bgwriter_lru_multiplier = Real(COUNT, 0.0, 10.0), "2";
        checkpoint_completion_target = Real(COUNT, 0.0, 1.0), "0.9";
        checkpoint_flush_after = Integer(PAGES, 0, 256), "256kB";
        checkpoint_warning = Integer(SECONDS, 0, MAX), "30s";
        file_extend_method = Choice(&["posix_fallocate", "write_zeros"]), "posix_fallocate";
        full_page_writes = Flag, "on";
        gss_accept_delegation = Flag, "off";
        hot_standby_feedback = Flag, "off";
        idle_replication_slot_timeout = Integer(SECONDS, 0, MAX), "0";
        io_workers = Integer(COUNT, 1, 32), "3";
        krb_caseins_users = Flag, "off";
        krb_server_keyfile = ANY_TEXT, "";
        log_autovacuum_min_duration = Integer(MILLISECONDS, -1, MAX), "10min";
        log_checkpoints = Flag, "on";
        log_directory = ANY_TEXT, "log";
        log_file_mode = Integer(COUNT, 0, 511), "384";
        log_filename = ANY_TEXT, "postgresql-%Y-%m-%d_%H%M%S.log";
        log_hostname = Flag, "off";
        log_line_prefix = ANY_TEXT, "%m [%p] ";
        log_recovery_conflict_waits = Flag, "off";
        log_rotation_age = Integer(MINUTES, 0, 35_791_394), "1d";
        log_rotation_size = Integer(KILOBYTES, 0, MAX), "10MB";
        log_startup_progress_interval = Integer(MILLISECONDS, 0, MAX), "10s";
        log_timezone = Zone, "UTC";
        log_truncate_on_rotation = Flag, "off";
        max_parallel_apply_workers_per_subscription = Integer(COUNT, 0, 1024), "2";
        max_pred_locks_per_page = Integer(COUNT, 0, MAX), "2";
        max_pred_locks_per_relation = Integer(COUNT, -MAX, MAX), "-2";
        max_standby_archive_delay = Integer(MILLISECONDS, -1, MAX), "30s";
        max_standby_streaming_delay = Integer(MILLISECONDS, -1, MAX), "30s";
        max_sync_workers_per_subscription = Integer(COUNT, 0, 262_143), "2";
        min_wal_size = Integer(MEGABYTES, 2, MAX), "80MB";
        recovery_init_sync_method = Choice(&["fsync", "syncfs"]), "fsync";
        recovery_prefetch = Choice(&["off", "on", "try"]), "try";
        restart_after_crash = Flag, "on";
        summarize_wal = Flag, "off";
        sync_replication_slots = Flag, "off";
        synchronized_standby_slots = ANY_TEXT, "";
        syslog_facility = ANY_TEXT, "local0";
        syslog_ident = ANY_TEXT, "postgres";
        syslog_sequence_numbers = Flag, "on";
        syslog_split_messages = Flag, "on";
        wal_keep_size = Integer(MEGABYTES, 0, MAX), "0";
        wal_receiver_create_temp_slot = Flag, "off";
        wal_receiver_status_interval = Integer(SECONDS, 0, 2_147_483), "10s";
        wal_receiver_timeout = Integer(MILLISECONDS, 0, MAX), "1min";
        wal_retrieve_retry_interval = Integer(MILLISECONDS, 1, MAX), "5s";
        wal_summary_keep_time = Integer(MINUTES, 0, 35_791_394), "10d";
        wal_sync_method = Choice(&["fsync", "fdatasync", "open_sync", "open_datasync"]), "fdatasync";
        wal_writer_delay = Integer(MILLISECONDS, 1, 10_000), "200ms";
        wal_writer_flush_after = Integer(PAGES, 0, MAX), "1MB";
    }
    Superuser {
        commit_delay = Integer(COUNT, 0, 100_000), "0";
        compute_query_id = Choice(&["auto", "regress", "on", "off"]), "auto";
        dynamic_library_path = ANY_TEXT, "$libdir";
        event_triggers = Flag, "on";
        extension_control_path = ANY_TEXT, "$system";
        log_duration = Flag, "off";
        log_error_verbosity = Choice(&["terse", "default", "verbose"]), "default";
        log_executor_stats = Flag, "off";
        log_lock_failures = Flag, "off";
        log_min_duration_sample = Integer(MILLISECONDS, -1, MAX), "-1";
        log_parameter_max_length = Integer(BYTES, -1, MAX / 2), "-1";
        log_parser_stats = Flag, "off";
        log_planner_stats = Flag, "off";
        log_replication_commands = Flag, "off";
        log_statement_sample_rate = Real(COUNT, 0.0, 1.0), "1";
        log_statement_stats = Flag, "off";
        log_temp_files = Integer(KILOBYTES, -1, MAX), "-1";
        log_transaction_sample_rate = Real(COUNT, 0.0, 1.0), "0";
        max_stack_depth = Integer(KILOBYTES, 100, MAX), "2MB";
        output_plugin_libraries = ANY_TEXT, "";
        track_activities = Flag, "on";
        track_cost_delay_timing = Flag, "off";
        track_counts = Flag, "on";
        track_functions = Choice(&["none", "pl", "all"]), "none";
        track_io_timing = Flag, "off";
        track_wal_io_timing = Flag, "off";
        update_process_title = Flag, "on";
        wal_compression = Choice(&["pglz", "lz4", "zstd", "on", "off"]), "off";
        wal_init_zero = Flag, "on";
        wal_recycle = Flag, "on";
    }
    User {
        backend_flush_after = Integer(PAGES, 0, 256), "0";
        commit_siblings = Integer(COUNT, 0, 1000), "5";
        constraint_exclusion = Choice(&["partition", "on", "off"]), "partition";
        cpu_index_tuple_cost = COST, "0.005";
        cpu_operator_cost = COST, "0.0025";
        cpu_tuple_cost = COST, "0.01";
        cursor_tuple_fraction = Real(COUNT, 0.0, 1.0), "0.1";
        debug_pretty_print = Flag, "on";
        debug_print_parse = Flag, "off";
        debug_print_plan = Flag, "off";
        debug_print_rewritten = Flag, "off";
        default_statistics_target = Integer(COUNT, 1, 10_000), "100";
        effective_cache_size = Integer(PAGES, 1, MAX), "4GB";
        effective_io_concurrency = Integer(COUNT, 0, 1000), "16";
        enable_async_append = Flag, "on";
        enable_bitmapscan = Flag, "on";
        enable_distinct_reordering = Flag, "on";
        enable_gathermerge = Flag, "on";
        enable_group_by_reordering = Flag, "on";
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
        enable_self_join_elimination = Flag, "on";
        enable_seqscan = Flag, "on";
        enable_sort = Flag, "on";
        enable_tidscan = Flag, "on";
        file_copy_method = ANY_TEXT, "copy";
        from_collapse_limit = Integer(COUNT, 1, MAX), "8";
        geqo = Flag, "on";
        geqo_effort = Integer(COUNT, 1, 10), "5";
        geqo_generations = Integer(COUNT, 0, MAX), "0";
        geqo_pool_size = Integer(COUNT, 0, MAX), "0";
        geqo_seed = Real(COUNT, 0.0, 1.0), "0";
        geqo_selection_bias = Real(COUNT, 1.5, 2.0), "2";
        geqo_threshold = Integer(COUNT, 2, MAX), "12";
        gin_fuzzy_search_limit = Integer(COUNT, 0, MAX), "0";
        gin_pending_list_limit = Integer(KILOBYTES, 64, MAX), "4MB";
        icu_validation_level = ANY_TEXT, "warning";
        io_combine_limit = Integer(PAGES, 1, 128), "128kB";
        jit_above_cost = Real(COUNT, -1.0, f64::MAX), "100000";
        jit_inline_above_cost = Real(COUNT, -1.0, f64::MAX), "500000";
        jit_optimize_above_cost = Real(COUNT, -1.0, f64::MAX), "500000";
        join_collapse_limit = Integer(COUNT, 1, MAX), "8";
        log_parameter_max_length_on_error = Integer(BYTES, -1, MAX / 2), "0";
        logical_decoding_work_mem = Integer(KILOBYTES, 64, MAX), "64MB";
        maintenance_io_concurrency = Integer(COUNT, 0, 1000), "16";
        max_parallel_workers = Integer(COUNT, 0, 1024), "8";
        md5_password_warnings = Flag, "on";
        min_parallel_index_scan_size = Integer(PAGES, 0, MAX / 3), "512kB";
        min_parallel_table_scan_size = Integer(PAGES, 0, MAX / 3), "8MB";
        parallel_leader_participation = Flag, "on";
        parallel_setup_cost = COST, "1000";
        parallel_tuple_cost = COST, "0.1";
        plan_cache_mode = Choice(&["auto", "force_generic_plan", "force_custom_plan"]), "auto";
        random_page_cost = COST, "4";
        recursive_worktable_factor = Real(COUNT, 0.001, 1000000.0), "10";
        seq_page_cost = COST, "1";
        stats_fetch_consistency = Choice(&["none", "cache", "snapshot"]), "cache";
        synchronize_seqscans = Flag, "on";
        temp_buffers = Integer(PAGES, 100, MAX / 2), "8MB";
        vacuum_buffer_usage_limit = Integer(KILOBYTES, 0, 16_777_216), "2MB";
        vacuum_cost_delay = Real(MILLISECONDS, 0.0, 100.0), "0";
        vacuum_cost_limit = Integer(COUNT, 1, 10_000), "200";
        vacuum_cost_page_dirty = Integer(COUNT, 0, 10_000), "20";
        vacuum_cost_page_hit = Integer(COUNT, 0, 10_000), "1";
        vacuum_cost_page_miss = Integer(COUNT, 0, 10_000), "2";
        vacuum_failsafe_age = Integer(COUNT, 0, 2_100_000_000), "1600000000";
        vacuum_freeze_min_age = Integer(COUNT, 0, 1_000_000_000), "50000000";
        vacuum_freeze_table_age = Integer(COUNT, 0, 2_000_000_000), "150000000";
        vacuum_max_eager_freeze_failure_rate = Real(COUNT, 0.0, 1.0), "0.03";
        vacuum_multixact_failsafe_age = Integer(COUNT, 0, 2_100_000_000), "1600000000";
        vacuum_multixact_freeze_min_age = Integer(COUNT, 0, 1_000_000_000), "5000000";
        vacuum_multixact_freeze_table_age = Integer(COUNT, 0, 2_000_000_000), "150000000";
        vacuum_truncate = Flag, "on";
        wal_sender_timeout = Integer(MILLISECONDS, 0, MAX), "1min";
        wal_skip_threshold = Integer(KILOBYTES, 0, MAX), "2MB";
    }
}

fixed! {
    Postmaster {
        archive_mode = Choice(&["always", "on", "off"]), "off";
        bonjour = Flag, "off";
        external_pid_file = ANY_TEXT, "";
        hot_standby = Flag, "on";
        recovery_target = ANY_TEXT, "";
        recovery_target_action = Choice(&["pause", "promote", "shutdown"]), "pause";
        recovery_target_inclusive = Flag, "on";
        recovery_target_lsn = ANY_TEXT, "";
        recovery_target_name = ANY_TEXT, "";
        recovery_target_time = ANY_TEXT, "";
        recovery_target_timeline = ANY_TEXT, "latest";
        recovery_target_xid = ANY_TEXT, "";
        shared_preload_libraries = ANY_TEXT, "" | "pg_stat_statements";
        track_commit_timestamp = Flag, "off";
        unix_socket_group = ANY_TEXT, "";
    }
    Sighup {
        archive_cleanup_command = ANY_TEXT, "";
        archive_command = ANY_TEXT, "";
        archive_library = ANY_TEXT, "";
        oauth_validator_libraries = ANY_TEXT, "";
        primary_conninfo = ANY_TEXT, "";
        primary_slot_name = ANY_TEXT, "";
        recovery_end_command = ANY_TEXT, "";
        recovery_min_apply_delay = Integer(MILLISECONDS, 0, MAX), "0";
        restore_command = ANY_TEXT, "";
        ssl_ciphers = ANY_TEXT, "";
        ssl_crl_dir = ANY_TEXT, "";
        ssl_dh_params_file = ANY_TEXT, "";
        ssl_groups = ANY_TEXT, "";
        ssl_passphrase_command = ANY_TEXT, "";
        ssl_passphrase_command_supports_reload = Flag, "off";
        ssl_prefer_server_ciphers = Flag, "on";
        ssl_tls13_ciphers = ANY_TEXT, "";
    }
    Superuser {
        lo_compat_privileges = Flag, "off";
        session_preload_libraries = ANY_TEXT, "";
    }
    User {
        backslash_quote = Choice(&["safe_encoding", "on", "off"]), "safe_encoding";
        exit_on_error = Flag, "off";
        local_preload_libraries = ANY_TEXT, "";
        temp_tablespaces = ANY_TEXT, "";
        timezone_abbreviations = ANY_TEXT, "Default";
        xmlbinary = Choice(&["base64", "hex"]), "base64";
    }
}
