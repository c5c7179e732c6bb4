//! The database that an import is built in, which gets its real name only once it is whole.

use crate::schema::{Schema, Stage};
use crate::session;
use anyhow::{Context, Result, ensure};
use postgres::Client;
use postgres::error::SqlState;
use postgres_protocol::escape::escape_identifier;
use std::collections::HashSet;
use std::time::Duration;
use unlatch_client::{Endpoint, Explain, interrupt};

const LONGEST_NAME_BYTES: usize = 63;
const UNFINISHED: &str = "unfinished import of ";
const REPLACED: &str = "replaced by import of ";

const HAS_OBJECTS: &str = "
    SELECT FROM pg_namespace n WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND (
        nspname <> 'public'
        OR EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid)
        OR EXISTS (SELECT FROM pg_type WHERE typnamespace = n.oid)
        OR EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid))";

const IS_MEMBER: &str = "
    SELECT FROM pg_auth_members
    WHERE pg_get_userbyid(roleid) = $1::text AND pg_get_userbyid(member) = $2::text";

/// Dropping it before [`Staging::publish`] removes the database, and the roles that it made.
pub struct Staging {
    pub endpoint: Endpoint,
    name: String,
    administrator: Client,
    new_roles: Vec<String>,
    is_whole: bool,
}

fn prefixed(prefix: &str, name: &str) -> String {
    let whole = format!("{prefix}{name}");
    whole[..whole.floor_char_boundary(LONGEST_NAME_BYTES)].to_owned()
}

impl Staging {
    pub fn create(server: &Endpoint, name: &str) -> Result<Self> {
        let is_usable = (1..=LONGEST_NAME_BYTES).contains(&name.len())
            && !matches!(name, "template0" | "template1");
        ensure!(
            is_usable,
            "\"{name}\" cannot be the new database's name: choose one with --database"
        );
        // The database that is renamed cannot be the one that the order comes through.
        let other = if name == "postgres" { "template1" } else { "postgres" };
        let (mut administrator, server) = server.clone().with("dbname", other).connect_to_one()?;
        session::prepare(&mut administrator)?;
        let staged = prefixed(UNFINISHED, name);
        let facts = "SELECT current_setting('is_superuser') = 'on',
            pg_try_advisory_lock(('x' || left(md5($1), 16))::bit(64)::int8), pg_is_in_recovery()";
        let facts = administrator.query_one(facts, &[&staged]).explained()?;
        ensure!(
            facts.try_get::<_, bool>(0)?,
            "an import needs a superuser, and {} is none",
            server.user()
        );
        ensure!(facts.try_get::<_, bool>(1)?, "another import into \"{name}\" is running");
        ensure!(!facts.try_get::<_, bool>(2)?, "{server} is a replica: import into its primary");
        require_empty(&mut administrator, &server, name)?;

        let (endpoint, name) = (server.with("dbname", &staged), name.to_owned());
        let mut staging =
            Self { endpoint, name, administrator, new_roles: Vec::new(), is_whole: false };
        // An import that was killed may have left one.
        staging.drop_database(&staged)?;
        // Until its privileges are in place, only superusers may enter.
        let staged = escape_identifier(&staged);
        staging.run(&format!("CREATE DATABASE {staged} TEMPLATE template0 CONNECTION LIMIT 0"))?;
        Ok(staging)
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.administrator.batch_execute(sql).explained()
    }

    fn drop_database(&mut self, name: &str) -> Result<()> {
        self.run(&format!("DROP DATABASE IF EXISTS {} (FORCE)", escape_identifier(name)))
    }

    /// A role that the server has already stays as it is. It may be unrelated to the source's of
    /// that name, so it gets no new members either.
    pub fn create_roles(&mut self, schema: &Schema) -> Result<()> {
        let rows =
            self.administrator.query("SELECT rolname::text FROM pg_roles", &[]).explained()?;
        let present =
            rows.iter().map(|row| row.try_get(0)).collect::<Result<HashSet<String>, _>>()?;
        let (mut transaction, mut created) = (self.administrator.transaction()?, Vec::new());
        for object in schema.objects.iter().filter(|object| object.stage == Stage::Roles) {
            let is_new = |role: &String| !present.contains(role);
            if let [group, member] = &object.roles[..]
                && !(is_new(group) || group.starts_with("pg_") && is_new(member))
            {
                if transaction.query(IS_MEMBER, &[group, member]).explained()?.is_empty() {
                    eprintln!(
                        "warning: the {} is left out, as it would change a role that exists. \
                         To make it: {};",
                        object.title(),
                        object.sql
                    );
                }
            } else if object.roles.iter().any(is_new) {
                let failed = || format!("could not create {}", object.title());
                transaction.batch_execute(&object.sql).explained().with_context(failed)?;
                created.extend((object.kind == "ROLE").then(|| object.name.clone()));
            } else if object.kind == "ROLE" && object.name != "postgres" {
                eprintln!(
                    "The role {} exists, and keeps its password and attributes.",
                    object.name
                );
            }
        }
        transaction.commit().explained()?;
        if !created.is_empty() {
            eprintln!("Created roles: {}", created.join(", "));
        }
        self.new_roles = created;
        Ok(())
    }

    /// Opens the database, and gives it its name, which an empty one may have had until now.
    pub fn publish(mut self, connection_limit: i32) -> Result<()> {
        let rename = |old: &str, new: &str| {
            format!(
                "ALTER DATABASE {} RENAME TO {};",
                escape_identifier(old),
                escape_identifier(new)
            )
        };
        let (name, replaced) = (self.name.clone(), prefixed(REPLACED, &self.name));
        let exists = require_empty(&mut self.administrator, &self.endpoint, &name)?;
        let mut sql = if exists { rename(&name, &replaced) } else { String::new() };
        sql += &rename(&self.endpoint.database(), &name);
        let quoted = escape_identifier(&name);
        sql += &format!("ALTER DATABASE {quoted} CONNECTION LIMIT {connection_limit}");
        for attempt in 0.. {
            match self.administrator.batch_execute(&sql) {
                Err(error) if error.code() == Some(&SqlState::OBJECT_IN_USE) => {
                    if attempt == 0 {
                        eprintln!(
                            "Waiting for other sessions to leave: {}",
                            unlatch_client::explain(error)
                        );
                    }
                    interrupt::check()?;
                    std::thread::sleep(Duration::from_millis(200));
                }
                outcome => {
                    outcome.explained().context("could not give the database its name")?;
                    break;
                }
            }
        }
        self.is_whole = true;
        // Someone may have filled it since the last look.
        if exists && require_empty(&mut self.administrator, &self.endpoint, &replaced).is_err() {
            eprintln!("warning: the database that had the name is kept as \"{replaced}\"");
        } else if exists {
            self.drop_database(&replaced)?;
        }
        Ok(())
    }

    fn remove(&mut self) -> Result<()> {
        self.drop_database(&self.endpoint.database())?;
        for role in std::mem::take(&mut self.new_roles) {
            self.run(&format!("DROP ROLE {}", escape_identifier(&role)))?;
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_whole
            && let Err(error) = self.remove()
        {
            eprintln!("warning: could not remove \"{}\": {error:#}", self.endpoint.database());
        }
    }
}

/// Says whether the database exists at all.
fn require_empty(administrator: &mut Client, server: &Endpoint, name: &str) -> Result<bool> {
    let found = administrator.query("SELECT FROM pg_database WHERE datname = $1::text", &[&name]);
    if found.explained()?.is_empty() {
        return Ok(false);
    }
    let mut client = session::open(&server.clone().with("dbname", name))?;
    ensure!(
        client.query(HAS_OBJECTS, &[]).explained()?.is_empty(),
        "the database \"{name}\" is not empty: drop it, or choose another name with --database"
    );
    Ok(true)
}
