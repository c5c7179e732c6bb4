//! The objects to create, and the order to create them in.

use crate::archive::Entry;
use crate::{parallel, session};
use anyhow::{Context, Result};
use postgres::Client;
use postgres::error::SqlState;
use postgres_protocol::escape::escape_identifier;
use std::collections::{BTreeMap, HashMap, HashSet};
use unlatch_client::{Endpoint, Explain, Progress, Unit};

/// The kinds that have an owner of their own, where an index, say, has its table's.
const OWNED: &[&str] = &[
    "AGGREGATE",
    "COLLATION",
    "CONVERSION",
    "DOMAIN",
    "FOREIGN DATA WRAPPER",
    "FOREIGN TABLE",
    "FUNCTION",
    "MATERIALIZED VIEW",
    "OPERATOR",
    "OPERATOR CLASS",
    "OPERATOR FAMILY",
    "PROCEDURE",
    "SEQUENCE",
    "SERVER",
    "STATISTICS",
    "TABLE",
    "TEXT SEARCH CONFIGURATION",
    "TEXT SEARCH DICTIONARY",
    "TYPE",
    "VIEW",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Roles,
    BeforeRows,
    AfterRows,
    Privileges,
    /// After the privileges, since a materialized view's query runs as its owner.
    Refresh,
    /// Last, since the database's settings would apply to the import's own connections.
    Database,
}

pub struct Object {
    /// pg_dump's number for it, or zero.
    pub id: i64,
    /// In the source.
    pub oid: u32,
    pub stage: Stage,
    pub kind: String,
    pub name: String,
    pub tablespace: String,
    pub dependencies: Vec<i64>,
    /// The roles that a statement of [`Stage::Roles`] is about: one, or a group and its member.
    pub roles: Vec<String>,
    pub sql: String,
}

impl Object {
    pub fn new(stage: Stage, kind: &str, name: &str, sql: String) -> Self {
        let (kind, name, tablespace) = (kind.to_owned(), name.to_owned(), String::new());
        Self {
            id: 0,
            oid: 0,
            stage,
            kind,
            name,
            tablespace,
            dependencies: vec![],
            roles: vec![],
            sql,
        }
    }

    pub fn title(&self) -> String {
        let kind = match self.kind.as_str() {
            "ACL" => "privileges on",
            "COMMENT" => "comment on",
            "FK CONSTRAINT" => "foreign key",
            kind => kind,
        };
        format!("{} {}", kind.to_lowercase(), self.name)
    }
}

pub struct Schema {
    /// In an order that works: by stage, and then as pg_dump has them.
    pub objects: Vec<Object>,
    /// The source database's name, as pg_dump spells it in a statement.
    database: String,
}

impl Schema {
    pub fn new(mut objects: Vec<Object>, entries: Vec<Entry>) -> Self {
        let database = entries.iter().find(|entry| entry.kind == "DATABASE");
        let database = database.and_then(dropped_name).unwrap_or_default().to_owned();
        for entry in entries {
            let is_on_database = entry.schema.is_empty() && entry.name.starts_with("DATABASE ");
            let stage = match entry.kind.as_str() {
                "ENCODING" | "STDSTRINGS" | "SEARCHPATH" => continue,
                "DATABASE" | "DATABASE PROPERTIES" => {
                    objects.extend(database_objects(&entry, &database));
                    continue;
                }
                "ACL" | "COMMENT" | "SECURITY LABEL" if is_on_database => Stage::Database,
                "ACL" | "DEFAULT ACL" => Stage::Privileges,
                "MATERIALIZED VIEW DATA" => Stage::Refresh,
                _ if entry.follows_rows => Stage::AfterRows,
                _ => Stage::BeforeRows,
            };
            let object = Object::new(stage, &entry.kind, &full_name(&entry), with_owner(&entry));
            let Entry { id, oid, tablespace, dependencies, .. } = entry;
            objects.push(Object { id, oid, tablespace, dependencies, ..object });
        }
        objects.sort_by_key(|object| object.stage);
        Self { objects, database }
    }

    /// Forgets the objects at these places in the list.
    pub fn leave_out(&mut self, places: &HashSet<usize>) {
        let all = std::mem::take(&mut self.objects).into_iter().enumerate();
        self.objects = all.filter(|(at, _)| !places.contains(at)).map(|(_, it)| it).collect();
    }

    pub fn oids(&self, kind: &str) -> HashSet<u32> {
        self.objects.iter().filter(|object| object.kind == kind).map(|object| object.oid).collect()
    }

    /// Creates one object, or nothing of it, in the named database that the client is connected to.
    pub fn create(&self, object: &Object, client: &mut Client, database: &str) -> Result<()> {
        let sql = match object.stage {
            Stage::Refresh => format!("{}; {}", session::USUAL_SEARCH_PATH, object.sql),
            Stage::Database => self.in_database(object, database),
            _ => object.sql.clone(),
        };
        loop {
            match client.batch_execute(&sql) {
                // Foreign keys that are added side by side lock their two tables in any order.
                Err(error) if error.code() == Some(&SqlState::T_R_DEADLOCK_DETECTED) => {}
                outcome => return outcome.explained(),
            }
        }
    }

    fn in_database(&self, object: &Object, database: &str) -> String {
        let old = format!(" DATABASE {} ", self.database);
        let new = format!(" DATABASE {} ", escape_identifier(database));
        // Only privileges are several statements, and only they have no strings to keep intact.
        object.sql.replacen(&old, &new, if object.kind == "ACL" { usize::MAX } else { 1 })
    }

    pub fn apply(&self, stage: Stage, target: &Endpoint, jobs: usize) -> Result<Progress> {
        let objects: Vec<_> = self.objects.iter().filter(|object| object.stage == stage).collect();
        let title = match stage {
            Stage::AfterRows => "Building indexes and constraints",
            Stage::Refresh => "Refreshing materialized views",
            _ => "Creating the schema",
        };
        let progress = Progress::start(title, Unit::Count("objects"), Some(objects.len() as u64));
        let create = |client: &mut Client, objects: &Vec<&Object>| {
            objects.iter().try_for_each(|object| {
                unlatch_client::interrupt::check()?;
                progress.working_on(&object.name);
                self.create(object, client, &target.database())
                    .with_context(|| format!("could not create {}", object.title()))?;
                progress.advance(1);
                Ok(())
            })
        };
        for wave in if jobs == 1 { vec![vec![objects]] } else { waves(objects) } {
            parallel::run(&wave, jobs, || session::open(target), create)?;
        }
        Ok(progress)
    }
}

/// Each wave needs only those before it. Within one, a table's objects are one task, since they
/// would wait for each other's locks.
fn waves(objects: Vec<&Object>) -> Vec<Vec<Vec<&Object>>> {
    let mut depths = HashMap::new();
    let mut waves = BTreeMap::<usize, BTreeMap<_, Vec<_>>>::new();
    for object in objects {
        let needed = object.dependencies.iter().filter_map(|id| depths.get(id));
        let depth = needed.max().map_or(0, |depth| depth + 1);
        depths.insert(object.id, depth);
        let table = object.dependencies.first();
        waves.entry(depth).or_default().entry(table).or_default().push(object);
    }
    waves.into_values().map(|tasks| tasks.into_values().collect()).collect()
}

fn full_name(entry: &Entry) -> String {
    match (entry.kind.as_str(), entry.schema.as_str()) {
        (_, "") => entry.name.clone(),
        ("ACL" | "COMMENT" | "DEFAULT ACL", schema) => format!("{} in {schema}", entry.name),
        (_, schema) => format!("{schema}.{}", entry.name),
    }
}

/// The statement that drops an object is the one place that names it whole, arguments and all.
fn dropped_name(entry: &Entry) -> Option<&str> {
    let name = entry.drop.strip_prefix("DROP ")?.strip_prefix(&entry.kind)?;
    name.trim().strip_suffix(';')
}

fn with_owner(entry: &Entry) -> String {
    let name = match entry.kind.as_str() {
        _ if entry.owner.is_empty() => None,
        "SCHEMA" => Some(escape_identifier(&entry.name)),
        // That of an identity column.
        "SEQUENCE" if entry.create.starts_with("ALTER") => None,
        kind if OWNED.contains(&kind) => dropped_name(entry).map(str::to_owned),
        _ => None,
    };
    let Entry { create, kind, owner, .. } = entry;
    let alter = |name| format!("ALTER {kind} {name} OWNER TO {}", escape_identifier(owner));
    format!("{create}\n{}", name.map(alter).unwrap_or_default())
}

/// The database's owner, and each of its settings apart, so that one can be left out.
fn database_objects(entry: &Entry, database: &str) -> Vec<Object> {
    if entry.kind == "DATABASE" {
        let sql = format!("ALTER DATABASE {database} OWNER TO {}", escape_identifier(&entry.owner));
        return vec![Object::new(Stage::Database, "OWNER OF DATABASE", &entry.name, sql)];
    }
    let (mut objects, mut sql) = (Vec::new(), String::new());
    for part in entry.create.split_inclusive(";\n") {
        sql.push_str(part);
        if open_quote(&sql).is_none() {
            let sql = std::mem::take(&mut sql);
            // Without the value, which may be a secret.
            let name = sql.split(" TO ").next().unwrap_or_default().trim().to_owned();
            // This one would open the database before it has its privileges.
            if !name.starts_with(&format!("ALTER DATABASE {database} CONNECTION LIMIT ")) {
                objects.push(Object::new(Stage::Database, "SETTING", &name, sql));
            }
        }
    }
    objects
}

fn open_quote(sql: &str) -> Option<char> {
    sql.chars().fold(None, |open, c| match open {
        None => Some(c).filter(|c| matches!(c, '\'' | '"')),
        Some(quote) => open.filter(|_| c != quote),
    })
}
