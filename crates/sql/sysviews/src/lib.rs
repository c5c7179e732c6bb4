//! `pg_catalog`, `information_schema` and the statistics views, computed when they are read, and the
//! functions that answer questions about them.
//!
//! `facts/relations.tsv` gives every relation of PostgreSQL 18 its OID and its columns. To give one
//! rows, declare a source as `source.rs` shows, in a file that `SOURCES` lists. A relation without
//! a source is refused, unless `ABSENT` says that there is nothing for it to show.
//!
//! It must not know how a query is planned or run.

#[macro_use]
mod source;

mod activity;
mod attributes;
mod auxiliaries;
mod built_in_routine;
mod classes;
mod constraints;
mod dependencies;
mod extensions;
mod facts;
mod families;
mod functions;
mod locks;
mod logins;
mod memory;
mod namespaces;
mod owners;
mod programs;
mod replication;
mod roles;
mod scope;
mod session;
mod standard;
mod statements;
mod statistics;
mod traffic;
mod types;
mod value;
mod waits;

pub use activity::{Activity, Login};
pub use built_in_routine::built_in_routine;
pub use functions::TOPICS;
pub use logins::{Encryption, ShownCertificate};
pub use replication::{Upstream, slot_name};
pub use scope::{Estimate, Host, Scope};
pub use session::{FileSetting, Setting, Statement};

use facts::Facts;
use source::{Sink, Source, Sources};
use std::collections::HashMap;
use std::sync::LazyLock;
use unlatch_catalog::{Column, Rows, SystemColumn, Table};
use unlatch_types::{Datum, Oid, OwnedDatum, Result, SqlError, Type};

static SOURCES: &[Sources] = &[
    activity::SOURCES,
    attributes::SOURCES,
    auxiliaries::SOURCES,
    classes::SOURCES,
    constraints::SOURCES,
    dependencies::SOURCES,
    extensions::SOURCES,
    families::SOURCES,
    locks::SOURCES,
    logins::SOURCES,
    namespaces::SOURCES,
    programs::SOURCES,
    replication::SOURCES,
    roles::SOURCES,
    session::SOURCES,
    standard::columns::SOURCES,
    standard::constraints::SOURCES,
    standard::privileges::OF_ROLES,
    standard::privileges::ROLES,
    standard::privileges::SOURCES,
    standard::relations::SOURCES,
    standard::routines::SOURCES,
    statements::SOURCES,
    statistics::SOURCES,
    memory::SOURCES,
    traffic::SOURCES,
    types::SOURCES,
    waits::EVENTS,
    waits::HISTORY,
];

type Columns = &'static [(&'static str, Type)];

/// Above all that PostgreSQL 18 gives its own objects, and below those of users.
const FIRST_OWN_VIEW: u32 = 16000;

/// The views that PostgreSQL's `pg_catalog` lacks. The order decides their OIDs.
const OWN_VIEWS: &[(&str, Columns)] = &[
    ("pg_stat_buffer_pool", traffic::BUFFER_POOL_COLUMNS),
    ("pg_stat_statements", statements::COLUMNS),
    ("pg_stat_statements_info", statements::INFO_COLUMNS),
    ("pg_stat_wait_history", waits::COLUMNS),
    ("pg_stat_recent_waits", waits::COLUMNS),
    ("pg_stat_latency", traffic::LATENCY_COLUMNS),
    ("pg_stat_server", traffic::SERVER_COLUMNS),
    ("pg_stat_memory", memory::COLUMNS),
];

/// The relations that are empty if they have no source, because their kind of object cannot exist.
const ABSENT: &str = "\
    pg_conversion pg_event_trigger pg_foreign_data_wrapper \
    pg_foreign_server pg_foreign_table pg_largeobject \
    pg_largeobject_metadata pg_parameter_acl pg_publication \
    pg_publication_namespace pg_publication_rel pg_publication_tables pg_replication_origin \
    pg_replication_origin_status pg_rules pg_seclabel pg_seclabels \
    pg_shseclabel pg_stat_progress_analyze pg_stat_progress_basebackup pg_stat_progress_cluster \
    pg_stat_progress_copy pg_stat_progress_create_index \
    pg_stat_progress_vacuum pg_stat_replication_slots pg_stat_slru pg_stat_subscription \
    pg_stat_sys_indexes pg_stat_sys_tables pg_statio_sys_indexes pg_statio_sys_sequences \
    pg_statio_sys_tables pg_stat_subscription_stats pg_stat_user_functions \
    pg_stat_xact_user_functions pg_statistic pg_statistic_ext_data \
    pg_stats_ext pg_stats_ext_exprs pg_subscription pg_subscription_rel pg_transform \
    pg_user_mapping pg_user_mappings column_options \
    foreign_data_wrapper_options foreign_data_wrappers foreign_server_options foreign_servers \
    foreign_table_options foreign_tables transforms user_mapping_options user_mappings";

#[derive(Default)]
struct Contents {
    facts: Option<&'static Facts>,
    sources: Vec<&'static Source>,
}

static CONTENTS: LazyLock<HashMap<&str, Contents>> = LazyLock::new(|| {
    let mut all: HashMap<_, _> = ABSENT.split(' ').map(|it| (it, Contents::default())).collect();
    facts::ALL.iter().for_each(|&it| all.entry(it.relation).or_default().facts = Some(it));
    for source in SOURCES.iter().copied().flatten() {
        source.relations.iter().for_each(|&it| all.entry(it).or_default().sources.push(source));
    }
    all
});

/// The relations as the catalog knows them.
pub fn definitions() -> impl Iterator<Item = Table> {
    let relations = facts::RELATIONS.all().map(|it| {
        let columns = it.text("columns").split(' ').filter_map(column).collect();
        let rows = Rows::Computed { kind: it.text("relkind").as_bytes()[0] };
        Table::new(it.oid("oid"), it.oid("relnamespace"), it.text("relname").into(), columns, rows)
    });
    let own = OWN_VIEWS.iter().zip((FIRST_OWN_VIEW..).step_by(3)).map(|(&(name, columns), oid)| {
        let columns = columns.iter().map(|&(name, ty)| Column::new(name, ty)).collect();
        let rows = Rows::Computed { kind: b'v' };
        Table::new(Oid(oid), unlatch_catalog::PG_CATALOG, name.to_owned(), columns, rows)
    });
    relations.chain(own)
}

/// Reads `name:type`, which ends in `!` for NOT NULL.
fn column(text: &str) -> Option<Column> {
    let (name, ty) = text.split_once(':')?;
    let oid = Oid(ty.trim_end_matches('!').parse().ok()?);
    // Only columns that never have a value are of a type that Unlatch lacks.
    let known = Type::from_oid(oid).unwrap_or(Type::Text);
    Some(Column { not_null: ty.ends_with('!'), ..Column::new(name, known) })
}

/// The columns by which a relation's rows can be found, each with about how many share a value.
pub fn keys(relation: &Table) -> Vec<(usize, f64)> {
    let contents = CONTENTS.get(&*relation.name).filter(|_| relation.oid < Oid::FIRST_USER);
    let Some(Contents { facts, sources }) = contents else {
        return Vec::new();
    };
    let key = |(position, Column { name, .. }): (usize, &Column)| {
        facts.is_none_or(|it| it.keys.contains(&&**name)).then_some(())?;
        let each = sources.iter().map(|source| source.keys.iter().find(|key| key.0 == name));
        each.into_iter().try_fold((position, 1.0), |(_, most): (_, f64), key| {
            Some((position, most.max(key?.1.rows)))
        })
    };
    relation.own_columns().iter().enumerate().filter_map(key).collect()
}

/// Some columns of a relation's rows: of all, or of those that have a value in a column.
pub fn rows(
    relation: &Table,
    columns: &[usize],
    key: Option<(usize, Datum<'_>)>,
    scope: &Scope<'_>,
) -> Result<Vec<Vec<OwnedDatum>>> {
    let unsupported = || SqlError::unsupported(format_args!("relation \"{}\"", relation.name));
    let contents = CONTENTS.get(&*relation.name).ok_or_else(unsupported)?;
    let mut read = columns.iter().map(|&position| &relation.columns[position]);
    if let Some(it) = read.find(|it| it.number < 0 && it.name != SystemColumn::TableOid.name()) {
        return Err(SqlError::unsupported(format_args!("\"{}\" of a system catalog", it.name)));
    }
    let mut sink = Sink { relation, columns, key, rows: Vec::new() };
    contents.facts.map(|facts| facts.rows(&mut sink, scope)).transpose()?;
    for source in &contents.sources {
        debug_assert!(key.is_some() || is_spelled_right(source, scope), "{}", relation.name);
        let found = key.and_then(|(position, value)| {
            let (_, finder) =
                source.keys.iter().find(|it| it.0 == relation.columns[position].name)?;
            let mut owners = (finder.find)(scope, value);
            owners.sort_unstable();
            owners.dedup();
            Some(owners)
        });
        for owner in found.unwrap_or_else(|| (source.owners)(scope)) {
            (source.rows)(scope, owner, &mut sink)?;
            scope.check_interrupts()?;
        }
    }
    Ok(sink.rows)
}

/// Whether each column that a source names is in one of its relations.
fn is_spelled_right(source: &Source, scope: &Scope<'_>) -> bool {
    let relations = source.relations.iter().flat_map(|name| {
        unlatch_catalog::BUILT_IN_SCHEMAS.iter().filter_map(|it| scope.relation_in(it.0, name))
    });
    let mut names = source.columns.iter().chain(source.keys.iter().map(|key| &key.0));
    names.all(|name| relations.clone().any(|it| it.table().column_position(name).is_some()))
}
