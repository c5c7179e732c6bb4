//! What the server's views say at one moment.

use crate::text;
use anyhow::{Context, Result, bail};
use std::collections::{BTreeMap, HashMap};
use unlatch_client::postgres::{Client, SimpleQueryMessage, SimpleQueryRow};
use unlatch_client::{Explain, ServerArguments};

/// It marks the tool's own statements.
const TAG: &str = "/* unlatch top */";

const TOTALS: &str = "
    extract(epoch FROM now()), extract(epoch FROM pg_postmaster_start_time()), workers, cpu_time,
    wal_syncs, wal_sync_time, wal_bytes, commits, rollbacks, reads,
    pg_has_role('pg_read_all_stats', 'USAGE')
    FROM pg_stat_server, pg_stat_wal, (SELECT sum(xact_commit) AS commits,
        sum(xact_rollback) AS rollbacks, sum(blks_read) AS reads FROM pg_stat_database) AS databases";
const LATENCIES: &str = "bucket, min(min_time), max(max_time), sum(calls) FROM pg_stat_latency
    GROUP BY bucket";
const STATEMENTS: &str =
    "queryid, left(min(query), 300), sum(calls), sum(total_exec_time), sum(rows)
    FROM pg_stat_statements WHERE queryid IS NOT NULL GROUP BY queryid";
const CONNECTIONS: &str = "pid, state, extract(epoch FROM now() - xact_start),
    extract(epoch FROM now() - state_change) FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
/// The seconds that went to each kind of wait, since a time that follows.
const WAITS: &str =
    "state, wait_event, relname, row_ctid, row_key, query_id, left(min(query), 300),
    sum(seconds) FROM pg_stat_recent_waits WHERE pid <> pg_backend_pid()
    AND extract(epoch FROM sample_time) >";
/// The last few rounds of samples, unless the sampler has found nobody busy since.
const LATEST: &str = "sample_time, state, wait_event, relname, row_ctid, row_key, query_id,
    left(query, 300), seconds, pid, blocker_pid FROM pg_stat_recent_waits
    WHERE sample_time + (seconds + 0.5) * interval '1 s' > now() ORDER BY sample_time DESC";

/// How many statements make a reading. They are one transaction.
pub const STATEMENTS_PER_READING: u64 = 6;

#[derive(Clone, Copy)]
pub struct Totals {
    /// Both in seconds since 1970.
    pub time: f64,
    pub started: f64,
    pub workers: f64,
    pub processor_milliseconds: f64,
    pub syncs: f64,
    pub sync_milliseconds: f64,
    pub log_bytes: f64,
    pub commits: f64,
    pub rollbacks: f64,
    pub page_reads: f64,
}

/// The statements that took from `least` to `most` milliseconds.
#[derive(Clone, Copy)]
pub struct Bucket {
    pub least: f64,
    pub most: f64,
    pub calls: f64,
}

#[derive(Clone, Default)]
pub struct Statement {
    pub text: String,
    pub calls: f64,
    pub milliseconds: f64,
    pub rows: f64,
}

#[derive(Clone)]
pub struct Connection {
    pub state: String,
    pub seconds_in_transaction: f64,
    pub seconds_in_state: f64,
}

/// Samples that are alike. A text that is NULL is empty.
#[derive(Clone)]
pub struct Wait {
    pub is_active: bool,
    pub event: String,
    pub table: String,
    /// Its primary key, or else its `ctid`.
    pub row: String,
    pub query_id: i64,
    pub query: String,
    pub seconds: f64,
}

#[derive(Clone)]
pub struct Sample {
    pub wait: Wait,
    pub blocker: Option<i32>,
}

#[derive(Clone)]
pub struct Reading {
    pub server: String,
    /// How many readings came before it on its connection.
    pub number: u64,
    pub sees_all: bool,
    pub totals: Totals,
    pub latencies: BTreeMap<u32, Bucket>,
    pub statements: HashMap<i64, Statement>,
    pub connections: HashMap<i32, Connection>,
    /// Since the reading that it is to be compared with.
    pub waits: Vec<Wait>,
    /// By process id.
    pub latest: BTreeMap<i32, Sample>,
}

pub struct Reader {
    client: Client,
    server: String,
    readings: u64,
}

/// A row whose values are taken in order.
struct Values<'r>(&'r SimpleQueryRow, usize);

impl Values<'_> {
    fn text(&mut self) -> String {
        self.1 += 1;
        text::printable(self.0.try_get(self.1 - 1).ok().flatten().unwrap_or_default())
    }

    /// Zero for NULL.
    fn number<T: std::str::FromStr + Default>(&mut self) -> T {
        self.text().parse().unwrap_or_default()
    }

    fn wait(&mut self) -> Wait {
        let [state, event, table, ctid, key] = [(); 5].map(|()| self.text());
        let row = if key.is_empty() && !ctid.is_empty() { format!("ctid = {ctid}") } else { key };
        let (query_id, query, seconds) = (self.number(), self.text(), self.number());
        Wait { is_active: state == "active", event, table, row, query_id, query, seconds }
    }

    fn totals(&mut self) -> Totals {
        Totals {
            time: self.number(),
            started: self.number(),
            workers: self.number(),
            processor_milliseconds: self.number(),
            syncs: self.number(),
            sync_milliseconds: self.number(),
            log_bytes: self.number(),
            commits: self.number(),
            rollbacks: self.number(),
            page_reads: self.number(),
        }
    }

    fn bucket(&mut self) -> (u32, Bucket) {
        (self.number(), Bucket { least: self.number(), most: self.number(), calls: self.number() })
    }

    fn statement(&mut self) -> (i64, Statement) {
        let (id, text) = (self.number(), self.text());
        let [calls, milliseconds, rows] = [(); 3].map(|()| self.number());
        (id, Statement { text, calls, milliseconds, rows })
    }

    fn connection(&mut self) -> (i32, Connection) {
        let (pid, state) = (self.number(), self.text());
        let [seconds_in_transaction, seconds_in_state] = [(); 2].map(|()| self.number());
        (pid, Connection { state, seconds_in_transaction, seconds_in_state })
    }

    fn sample(&mut self) -> (i32, Sample) {
        let (wait, pid) = (self.wait(), self.number());
        (pid, Sample { wait, blocker: self.text().parse().ok() })
    }
}

fn each(rows: &[SimpleQueryRow]) -> impl Iterator<Item = Values<'_>> {
    rows.iter().map(|row| Values(row, 0))
}

fn first_round(rows: &[SimpleQueryRow]) -> BTreeMap<i32, Sample> {
    let time = each(rows).next().map(|mut row| row.text());
    each(rows).map_while(|mut row| (Some(row.text()) == time).then(|| row.sample())).collect()
}

impl Reader {
    pub fn connect(server: &ServerArguments) -> Result<Self> {
        let endpoint = server.endpoint()?.or("application_name", "unlatch top");
        let (mut client, endpoint) = endpoint.or("connect_timeout", 5).connect_to_one()?;
        let server = text::printable(&format!("{}:{}", endpoint.host(), endpoint.port()));
        let probe = format!("SELECT {TAG} to_regclass('pg_catalog.pg_stat_server') IS NOT NULL");
        if !client.query_one(&probe, &[]).explained()?.try_get::<_, bool>(0)? {
            bail!("the server at {server} is not Unlatch, and lacks the views that this reads");
        }
        Ok(Self { client, server, readings: 0 })
    }

    /// With the waits since an earlier reading.
    pub fn read(&mut self, earlier: Option<&Reading>) -> Result<Reading> {
        let since = earlier.map_or(f64::from(u32::MAX), |it| it.totals.time);
        let waits = format!("{WAITS} {since} GROUP BY 1, 2, 3, 4, 5, 6");
        let queries: [_; STATEMENTS_PER_READING as usize] =
            [TOTALS, LATENCIES, STATEMENTS, CONNECTIONS, &waits, LATEST];
        let [totals, latencies, statements, connections, waits, latest] = self.select(queries)?;
        let mut totals = each(&totals).next().context("the server gave no totals")?;
        self.readings += 1;
        Ok(Reading {
            server: self.server.clone(),
            number: self.readings - 1,
            totals: totals.totals(),
            sees_all: totals.text() == "t",
            latencies: each(&latencies).map(|mut it| it.bucket()).collect(),
            statements: (each(&statements).map(|mut it| it.statement()))
                .filter(|(_, statement)| !statement.text.contains(TAG))
                .collect(),
            connections: each(&connections).map(|mut it| it.connection()).collect(),
            waits: each(&waits).map(|mut it| it.wait()).collect(),
            latest: first_round(&latest),
        })
    }

    /// The rows of each query, from one round trip.
    fn select<const N: usize>(&mut self, queries: [&str; N]) -> Result<[Vec<SimpleQueryRow>; N]> {
        let batch = queries.map(|query| format!("SELECT {TAG} {query};")).concat();
        let (mut results, mut at) = ([(); N].map(|()| Vec::new()), 0);
        for message in self.client.simple_query(&batch).explained()? {
            match (message, results.get_mut(at)) {
                (SimpleQueryMessage::Row(row), Some(rows)) => rows.push(row),
                (SimpleQueryMessage::CommandComplete(_), _) => at += 1,
                _ => {}
            }
        }
        Ok(results)
    }
}
