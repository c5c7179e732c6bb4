//! Every setting, declared once, with PostgreSQL's name and unit wherever it means the same.

use super::kinds::*;
use super::sources::{Key, Provenance, Source};
use std::borrow::Cow;
use std::sync::Arc;
use unlatch_catalog::PathSetting;
use unlatch_types::{DateStyle, Encoding, IntervalStyle, Result, TimeZone};

/// Who may change a setting: PostgreSQL's contexts. Each admits all that those before it do.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Scope {
    /// Nobody.
    Internal,
    /// The files and the command line, when the server starts.
    Postmaster,
    /// Also a reload.
    Sighup,
    /// Also a superuser, for one connection.
    Superuser,
    /// Also anyone else.
    User,
}

pub struct Setting {
    pub name: &'static str,
    pub description: &'static str,
    pub scope: Scope,
    pub set: fn(&mut Values, &str) -> Result<()>,
    pub show: fn(&Values) -> String,
    /// From the second to the first.
    pub copy: fn(&mut Values, &Values),
    pub describe: fn(&str) -> unlatch_sysviews::Setting,
}

macro_rules! settings {
    ($($scope:ident { $(#[doc = $description:literal]
        $field:ident $(as $name:literal)?: $ty:ty = $kind:expr, $initial:literal;)* })*) => {
        #[derive(Clone)]
        pub struct Values {
            $($(pub $field: $ty,)*)*
            /// Those that an application made up, which have a dot in their names.
            pub(crate) custom: Vec<(String, String)>,
            pub(crate) roles: crate::identity::Roles,
            /// Those without effect that have been set.
            pub(crate) tuning: Arc<std::collections::BTreeMap<&'static str, String>>,
            /// Those in which a connection does not follow the server.
            pub(crate) overrides: Vec<(Key, Source)>,
            pub(crate) provenance: Arc<Provenance>,
            /// How often the server's settings had changed when these were derived from them.
            pub(crate) generation: u64,
        }

        impl Default for Values {
            fn default() -> Self {
                Self {
                    $($($field: $kind.parse("", $initial).expect("a valid initial value"),)*)*
                    custom: Vec::new(),
                    roles: Default::default(),
                    tuning: Default::default(),
                    overrides: Vec::new(),
                    provenance: Default::default(),
                    generation: 0,
                }
            }
        }

        pub static SETTINGS: &[Setting] = &[$($({
            const NAME: &str = [$($name,)? stringify!($field)][0];
            Setting {
                name: NAME,
                description: $description.trim_ascii(),
                scope: Scope::$scope,
                set: |values, text| {
                    $kind.change(NAME, text, &values.$field).map(|value| values.$field = value)
                },
                copy: |to, from| to.$field.clone_from(&from.$field),
                describe: |shown| $kind.describe(shown),
                show: |values| $kind.show(&values.$field),
            }
        },)*)*];
    };
}

type Word = &'static str;
type Chars = Cow<'static, str>;

const MAX: i32 = i32::MAX;
const TIMEOUT: Integer = Integer(MILLISECONDS, 0, MAX);
const SHARE: Real = Real(COUNT, 0.0, 1.0);
/// American English differs from C only in having a currency sign.
const LOCALE: Only<Text> = Only(
    ANY_TEXT,
    &["", "C", "POSIX", "C.UTF-8", "C.utf8", "en_US", "en_US.UTF-8", "en_US.utf-8", "en_US.utf8"],
);

pub const ISOLATION: Rank =
    Rank(&["serializable", "repeatable read", "read committed", "read uncommitted"]);
/// From the most talkative.
pub const MESSAGE_LEVELS: Choice = Choice(&[
    "debug5", "debug4", "debug3", "debug2", "debug1", "log", "notice", "warning", "error",
]);
/// The same for the log, where `log` outranks `error`.
pub const LOG_LEVELS: Rank = Rank(&[
    "debug5", "debug4", "debug3", "debug2", "debug1", "info", "notice", "warning", "error", "log",
    "fatal", "panic",
]);
const LOGIN_STAGES: Choices =
    Choices(&["on", "off", "all", "receipt", "authentication", "authorization", "setup_durations"]);

settings! {
    Internal {
        /// The main configuration file.
        config_file: Chars = ANY_TEXT, "";
        /// The directory that holds the data.
        data_directory: Chars = ANY_TEXT, "";
        /// Whether the server is a standby.
        in_hot_standby: bool = Flag, "off";
        /// Timestamps are stored as integers.
        integer_datetimes: bool = Flag, "on";
        /// Whether the current role is a superuser.
        is_superuser: bool = Flag, "on";
        /// The most bytes that a name may have.
        max_identifier_length: i64 = Integer(COUNT, 0, MAX), "63";
        /// The encoding of stored text.
        server_encoding: Encoding = Encodings, "UTF8";
        /// The version of PostgreSQL that the server behaves like.
        server_version: Word = Choice(&["18.0"]), "18.0";
        /// That version as a number.
        server_version_num: i64 = Integer(COUNT, 0, MAX), "180000";
        /// The size of a page, as PostgreSQL's units count it.
        block_size: i64 = Integer(COUNT, 0, MAX), "8192";
        /// The most arguments that a function may have.
        max_function_args: i64 = Integer(COUNT, 0, MAX), "100";
        /// The most columns that an index may have.
        max_index_keys: i64 = Integer(COUNT, 0, MAX), "32";
    }
    Postmaster {
        /// The longest time between checkpoints.
        checkpoint_timeout: i64 = Integer(SECONDS, 1, 86_400), "5min";
        /// Whether writes are forced to the disk.
        fsync: bool = Flag, "on";
        /// The file that says who may log in, and how.
        hba_file: Chars = ANY_TEXT, "pg_hba.conf";
        /// The file that maps the names of OS users and certificates to roles.
        ident_file: Chars = ANY_TEXT, "pg_ident.conf";
        /// The addresses to listen on.
        listen_addresses: Chars = ANY_TEXT, "localhost";
        /// How many clients may be connected at once.
        max_connections: i64 = Integer(COUNT, 1, 262_143), "1000";
        /// How many transactions may be prepared for two-phase commit.
        max_prepared_transactions: i64 = Integer(COUNT, 0, 262_143), "0";
        /// The memory for everything but cached pages. -1 is two thirds of what `shared_buffers` leaves.
        max_total_memory: i64 = Integer(MEGABYTES, -1, MAX), "-1";
        /// The size of the log that starts a checkpoint.
        max_wal_size: i64 = Integer(MEGABYTES, 2, MAX), "4GB";
        /// How many statements `pg_stat_statements` keeps.
        most_statements as "pg_stat_statements.max": i64 = Integer(COUNT, 100, MAX / 2), "5000";
        /// Where Prometheus can scrape: a port on loopback, or `host:port`. Empty for nowhere.
        prometheus_address: Chars = ANY_TEXT, "";
        /// How many samples `pg_stat_wait_history` keeps.
        wait_history_size: i64 = Integer(COUNT, 0, 10_000_000), "100000";
        /// The TCP port to listen on.
        port: i64 = Integer(COUNT, 0, 65_535), "5432";
        /// How many connections are kept for members of pg_use_reserved_connections.
        reserved_connections: i64 = Integer(COUNT, 0, 262_143), "0";
        /// How many connections are kept for superusers.
        superuser_reserved_connections: i64 = Integer(COUNT, 0, 262_143), "3";
        /// The directories in which to make a Unix socket.
        unix_socket_directories: Chars = ANY_TEXT, "/tmp";
        /// The mode of the Unix socket, in octal after a 0.
        unix_socket_permissions: i64 = Mode, "0777";
        /// The memory for cached pages.
        shared_buffers: i64 = Integer(PAGES, 16, MAX / 2), "128MB";
        /// The memory for log records that are not written yet. -1 stands for the default.
        wal_buffers: i64 = Integer(PAGES, -1, 262_143), "16MB";
        /// How many threads run statements.
        worker_threads: i64 = Integer(COUNT, 1, 1024), "1";
    }
    Sighup {
        /// Whether ALTER SYSTEM may be used.
        allow_alter_system: bool = Flag, "on";
        /// Whether each login is logged: on or off. PostgreSQL's stages of a login all mean on.
        log_connections: Vec<Word> = LOGIN_STAGES, "off";
        /// The form of the log, which always goes to standard error: stderr for text, or jsonlog.
        log_destination: Vec<Word> = Choices(&["stderr", "jsonlog"]), "stderr";
        /// Whether the end of each session is logged, with its length.
        log_disconnections: bool = Flag, "off";
        /// How far behind a replica or a log archive may be before its log is given up. -1 is no limit.
        max_slot_wal_keep_size: i64 = Integer(MEGABYTES, -1, MAX), "8GB";
        /// The replicas that a commit waits for.
        synchronous_standby_names: Chars = crate::replication::StandbyNames, "";
        /// How long a client may take to log in.
        authentication_timeout: i64 = Integer(SECONDS, 1, 600), "1min";
        /// Whether TLS is offered. Unless it is set, it is on when listening beyond loopback.
        ssl: bool = Flag, "off";
        /// The authorities that sign the certificates of clients.
        ssl_ca_file: Chars = ANY_TEXT, "";
        /// The server's certificate, and any intermediate ones.
        ssl_cert_file: Chars = ANY_TEXT, "server.crt";
        /// The lists of client certificates that have been revoked.
        ssl_crl_file: Chars = ANY_TEXT, "";
        /// The server's private key.
        ssl_key_file: Chars = ANY_TEXT, "server.key";
        /// The newest version of TLS to use.
        ssl_max_protocol_version: Word = Choice(&["", "TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"]), "";
        /// The oldest version of TLS to use. None before 1.2 ever is.
        ssl_min_protocol_version: Word = Choice(&["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"]), "TLSv1.2";
        /// The least time between two samples of `pg_stat_wait_history`.
        wait_sample_interval: i64 = Integer(MILLISECONDS, 1, 60_000), "100ms";
    }
    Superuser {
        /// The memory that one query may take. -1 is half of `max_total_memory`.
        max_query_memory: i64 = Integer(KILOBYTES, -1, MAX), "-1";
        /// How large a connection's temporary files may grow together. -1 is no limit.
        temp_file_limit: i64 = Integer(KILOBYTES, -1, MAX), "-1";
        /// Whether a wait for a lock is logged when it has lasted `deadlock_timeout`.
        log_lock_waits: bool = Flag, "off";
        /// A statement that takes this long is logged. -1 logs none.
        log_min_duration_statement: i64 = Integer(MILLISECONDS, -1, MAX), "-1";
        /// How long a lock is waited for before deadlocks are sought.
        deadlock_timeout: i64 = Integer(MILLISECONDS, 1, MAX), "1s";
        /// The language of messages.
        lc_messages: Chars = LOCALE, "C";
        /// The least severe errors that are logged with their statement.
        log_min_error_statement: u8 = LOG_LEVELS, "error";
        /// The least severe messages that are logged.
        log_min_messages: u8 = LOG_LEVELS, "warning";
        /// Which statements are logged before they run.
        log_statement: u8 = Rank(&["none", "ddl", "mod", "all"]), "none";
        /// Whether triggers fire as on an origin.
        session_replication_role: Word = Choice(&["origin", "replica", "local"]), "origin";
    }
    User {
        /// What the client calls itself.
        application_name: Chars = LABEL, "";
        /// Whether NULL in an array's text is null.
        array_nulls: bool = Only(Flag, &["on"]), "on";
        /// The text form of bytea.
        bytea_output: Word = Choice(&["escape", "hex"]), "hex";
        /// Whether a new function's body is checked.
        check_function_bodies: bool = Flag, "on";
        /// The options with which a role that is no superuser becomes a member of those that it creates.
        createrole_self_grant: Chars = SelfGrant, "";
        /// The configuration of the text search functions that are given none.
        default_text_search_config: Chars = TextSearch, "pg_catalog.english";
        /// The least similarity for the operator %.
        similarity_threshold as "pg_trgm.similarity_threshold": f64 = SHARE, "0.3";
        /// The least similarity for the operator <%.
        word_similarity_threshold as "pg_trgm.word_similarity_threshold": f64 = SHARE, "0.6";
        /// The least similarity for the operator <<%.
        strict_word_similarity_threshold as "pg_trgm.strict_word_similarity_threshold": f64 = SHARE, "0.5";
        /// How long a statement goes on after its client has gone. 0 lets it finish.
        client_connection_check_interval: i64 = TIMEOUT, "2s";
        /// The encoding of the client's text.
        client_encoding: Encoding = Encodings, "UTF8";
        /// The least severe messages that the client gets.
        client_min_messages: Word = MESSAGE_LEVELS, "notice";
        /// The text form of dates.
        date_style as "DateStyle": DateStyle = Dates, "ISO, MDY";
        /// How new tables are stored.
        default_table_access_method: Word = Choice(&["heap"]), "heap";
        /// Where new tables are stored.
        default_tablespace: Word = Choice(&["", "pg_default"]), "";
        /// How new values are compressed.
        default_toast_compression: Word = Choice(&["pglz", "lz4"]), "pglz";
        /// Whether new transactions are deferrable.
        default_transaction_deferrable: bool = Flag, "off";
        /// The isolation level of new transactions.
        default_transaction_isolation: u8 = ISOLATION, "read committed";
        /// Whether new transactions are read-only.
        default_transaction_read_only: bool = Flag, "off";
        /// Whether new tables have a column of OIDs.
        default_with_oids: bool = Only(Flag, &["off"]), "off";
        /// Whether a backslash in a plain string draws a warning, were it an escape.
        escape_string_warning: bool = Flag, "on";
        /// Above zero, floats are printed exactly; otherwise with so many digits fewer.
        extra_float_digits: i64 = Integer(COUNT, -15, 3), "1";
        /// How long a client may be idle within a transaction.
        idle_in_transaction_session_timeout: i64 = TIMEOUT, "0";
        /// How long a client may be idle outside a transaction.
        idle_session_timeout: i64 = TIMEOUT, "0";
        /// The text form of intervals.
        interval_style as "IntervalStyle": IntervalStyle = Intervals, "postgres";
        /// Whether plans may be compiled to machine code. They never are.
        jit: bool = Flag, "off";
        /// The locale of amounts of money.
        lc_monetary: Chars = LOCALE, "C";
        /// The locale of formatted numbers.
        lc_numeric: Chars = LOCALE, "C";
        /// The locale of formatted dates.
        lc_time: Chars = LOCALE, "C";
        /// How long a lock may be waited for.
        lock_timeout: i64 = TIMEOUT, "0";
        /// The memory that building an index may sort in.
        maintenance_work_mem: i64 = Integer(KILOBYTES, 64, MAX), "64MB";
        /// How many idle workers may help to build an index.
        max_parallel_maintenance_workers: i64 = Integer(COUNT, 0, 1024), "2";
        /// How many idle workers may help with one scan.
        max_parallel_workers_per_gather: i64 = Integer(COUNT, 0, 1024), "2";
        /// Whether even a short scan is shared with other workers, for testing.
        debug_parallel_query: Word = Choice(&["off", "on", "regress"]), "off";
        /// How many times work_mem a hash table may use before it spills.
        hash_mem_multiplier: f64 = Real(COUNT, 1.0, 1000.0), "2";
        /// How passwords are stored.
        password_encryption: Word = Choice(&["scram-sha-256"]), "scram-sha-256";
        /// How often a new password is hashed.
        scram_iterations: i64 = Only(Integer(COUNT, 1, MAX), &["4096"]), "4096";
        /// Whether generated SQL quotes every name.
        quote_all_identifiers: bool = Only(Flag, &["off"]), "off";
        /// The current role, if it is not the session's.
        role: Chars = ANY_TEXT, "none";
        /// Whether row security policies apply.
        row_security: bool = Flag, "on";
        /// The schemas in which names are sought.
        search_path: (Arc<PathSetting>, String) = Path, "\"$user\", public";
        /// The role that the session is of.
        session_authorization: Chars = ANY_TEXT, "postgres";
        /// Whether a backslash in a plain string is an ordinary character.
        standard_conforming_strings: bool = Only(Flag, &["on"]), "on";
        /// How long a statement may run.
        statement_timeout: i64 = TIMEOUT, "0";
        /// Whether a commit is acknowledged only once it is durable.
        synchronous_commit: Word =
            Choice(&["local", "remote_write", "remote_apply", "on", "off"]), "on";
        /// How many unanswered probes end a connection. 0 is the system's default.
        tcp_keepalives_count: i64 = Integer(COUNT, 0, MAX), "6";
        /// The silence after which a client is probed. 0 is the system's default.
        tcp_keepalives_idle: i64 = Integer(SECONDS, 0, MAX), "1min";
        /// The time between probes. 0 is the system's default.
        tcp_keepalives_interval: i64 = Integer(SECONDS, 0, MAX), "10s";
        /// How long sent data may go unacknowledged. 0 is the system's default.
        tcp_user_timeout: i64 = TIMEOUT, "0";
        /// The zone in which times are read and shown.
        time_zone as "TimeZone": TimeZone = Zone, "UTC";
        /// How long a transaction may last.
        transaction_timeout: i64 = TIMEOUT, "0";
        /// Whether `= NULL` means IS NULL.
        transform_null_equals: bool = Only(Flag, &["off"]), "off";
        /// The memory that one sort may use before it spills.
        work_mem: i64 = Integer(KILOBYTES, 64, MAX), "4MB";
        /// What XML is taken to be.
        xmloption: Word = Choice(&["content", "document"]), "content";
    }
}

/// The settings that a client is told of, when it connects and whenever they change.
pub const REPORTED: [&str; 15] = [
    "application_name",
    "client_encoding",
    "DateStyle",
    "default_transaction_read_only",
    "in_hot_standby",
    "integer_datetimes",
    "IntervalStyle",
    "is_superuser",
    "scram_iterations",
    "search_path",
    "server_encoding",
    "server_version",
    "session_authorization",
    "standard_conforming_strings",
    "TimeZone",
];
