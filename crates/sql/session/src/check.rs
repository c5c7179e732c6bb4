//! Verifying a whole data directory that no server is using.

use crate::client::Absent;
use crate::{Config, Database, Session};
use std::sync::Arc;
use unlatch_base::fs::FileSystem;
use unlatch_catalog::{IndexState, SUPERUSER_NAME};
use unlatch_engine::Engine;
use unlatch_types::{Result, SqlError};

/// How far a check is.
pub struct Step<'a> {
    pub subject: &'a str,
    pub done: u64,
    pub total: u64,
}

/// Recovers, and then checks every page, and every index against its table.
pub fn check(
    files: Arc<dyn FileSystem>,
    config: Config,
    report: &mut dyn FnMut(Step),
) -> Result<()> {
    // By itself first: opening the catalog may change trees.
    let engine = Engine::open(files.clone(), config.engine_options())?;
    let pages = engine.verify(|done, total| report(Step { subject: "pages", done, total }));
    engine.close()?;
    pages?;

    let no_role = || Err(SqlError::corrupted("the catalog is empty"));
    let server = Database::open(files, config, no_role)?;
    let cluster = server.catalog.committed();
    let any = cluster.catalog(unlatch_types::Oid::INVALID);
    let mut databases = any.databases().filter(|database| database.allows_connections);
    let indexes = databases.try_for_each(|database| check_indexes(&server, &database.name, report));
    indexes.and(server.close())
}

fn check_indexes(
    server: &Arc<Database>,
    database: &str,
    report: &mut dyn FnMut(Step),
) -> Result<()> {
    let parameters = [("user", SUPERUSER_NAME), ("database", database)];
    let mut session =
        Session::connect(server, parameters, Arc::default(), &[], &mut Absent::default())?;
    session.core.begin_statement();
    session.core.refresh_catalog();
    let tables: Vec<_> = session.core.catalog.tables().cloned().collect();
    let indexes =
        || tables.iter().flat_map(|table| table.indexes.iter().map(move |it| (table, it)));
    let indexes = || indexes().filter(|(_, index)| index.state >= IndexState::Enforced);
    let (subject, total) = (format!("indexes of {database}"), indexes().count() as u64);
    let budget_bytes = session.core.settings.maintenance_work_mem as usize;
    let mut client = Absent::default();
    for (done, (table, index)) in (1..).zip(indexes()) {
        let backend = &mut session.backend(&mut client);
        let table = unlatch_planner::writable(table, backend)?;
        unlatch_executor::verify_index(&table, index, budget_bytes, backend)
            .map_err(|error| error.with_detail(format!("It is in database \"{database}\".")))?;
        report(Step { subject: &subject, done, total });
    }
    Ok(())
}
