//! The database that is copied, held at one snapshot.

use crate::session;
use anyhow::{Context, Result, bail, ensure};
use postgres::{Client, Row};
use unlatch_client::{Endpoint, Explain};

const OLDEST_VERSION: u32 = 12;
const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY";
const TABLES_TO_LOCK: &str = "
    SELECT c.oid::regclass::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
      AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
    ORDER BY c.oid";

pub struct Source {
    /// The one host that has the snapshot.
    pub endpoint: Endpoint,
    pub major_version: u32,
    pub snapshot: String,
    escapes_strings: bool,
    holder: Client,
}

impl Source {
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        let (mut holder, endpoint) = endpoint.connect_to_one()?;
        let facts = "SELECT pg_catalog.current_setting('server_version_num'),
            pg_catalog.current_setting('standard_conforming_strings')";
        let facts = holder.query_one(facts, &[]).explained()?;
        let major_version = facts.try_get::<_, &str>(0)?.parse::<u32>()? / 10_000;
        ensure!(
            major_version >= OLDEST_VERSION,
            "the source is older than PostgreSQL {OLDEST_VERSION}: use pg_dump and pg_restore"
        );
        let escapes_strings = facts.try_get::<_, &str>(1)? == "off";
        session::prepare(&mut holder)?;
        let snapshot = hold(&mut holder).context("could not take a snapshot of the source")?;
        Ok(Self { endpoint, major_version, snapshot, escapes_strings, holder })
    }

    /// pg_dump writes strings in the source's default style, and Unlatch reads only the standard one.
    pub fn endpoint_for_dump(&self) -> Endpoint {
        let mut options = self.endpoint.get("options").unwrap_or_default().to_owned();
        if self.escapes_strings {
            options.push_str(" -c standard_conforming_strings=on");
        }
        self.endpoint.clone().with("options", options)
    }

    pub fn query(&mut self, sql: &str) -> Result<Vec<Row>> {
        self.holder.query(sql, &[]).explained().context("could not read the source")
    }

    pub fn connection_limit(&mut self) -> Result<i32> {
        let sql = "SELECT datconnlimit FROM pg_database WHERE datname = current_database()";
        Ok(self.query(sql)?.first().context("the source's database is gone")?.try_get(0)?)
    }

    /// Makes further connections that see the same snapshot, from any thread.
    pub fn readers(&self) -> impl Fn() -> Result<Client> + Sync {
        let (endpoint, snapshot) = (&self.endpoint, &self.snapshot);
        move || {
            let mut reader = session::open(endpoint)?;
            // DDL that waits for the holder's locks would keep a reader behind it for ever.
            reader.batch_execute("SET lock_timeout = '30s'").explained()?;
            let join = format!("{BEGIN}; SET TRANSACTION SNAPSHOT '{snapshot}'");
            reader.batch_execute(&join).explained()?;
            Ok(reader)
        }
    }

    /// Gives up the locks and the snapshot. That it succeeds shows that they were held until now.
    pub fn release(&mut self) -> Result<()> {
        self.holder.batch_execute("COMMIT").explained().context("lost the source's snapshot")
    }
}

/// The locks come before the snapshot, to which a table would look empty after TRUNCATE or a rewrite.
fn hold(holder: &mut Client) -> Result<String> {
    let list = |client: &mut Client| -> Result<Vec<String>> {
        client
            .query(TABLES_TO_LOCK, &[])
            .explained()?
            .iter()
            .map(|row| Ok(row.try_get(0)?))
            .collect()
    };
    for _attempt in 0..10 {
        let tables = list(holder)?;
        holder.batch_execute(BEGIN).explained()?;
        if !tables.is_empty() {
            let lock = format!("LOCK ONLY {} IN ACCESS SHARE MODE", tables.join(", ONLY "));
            holder.batch_execute(&lock).explained()?;
        }
        if list(holder)? == tables {
            return Ok(holder
                .query_one("SELECT pg_export_snapshot()", &[])
                .explained()?
                .try_get(0)?);
        }
        holder.batch_execute("ROLLBACK").explained()?;
    }
    bail!("tables keep being created")
}
