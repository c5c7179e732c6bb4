//! `pg_catalog`'s tables and the statistics views, computed when they are read.
//!
//! Each has PostgreSQL 18's columns in their order, less those of types that are not built yet.
//! To add one, declare a `View` and list it in `VIEWS`.
//!
//! It must not know how a query is planned or run.

mod buffer_pool;
mod locks;
mod members;
mod schema;
mod view;

use unlatch_catalog::{Catalog, Table};
use unlatch_engine::Engine;
use unlatch_types::{Oid, OwnedDatum};
use view::AnyView;

const VIEWS: [&dyn AnyView; 6] = [
    &schema::PG_CLASS,
    &schema::PG_NAMESPACE,
    &members::PG_DATABASE,
    &members::PG_ATTRIBUTE,
    &locks::PG_LOCKS,
    &buffer_pool::PG_STAT_BUFFER_POOL,
];

/// The views as the catalog knows them.
pub fn definitions() -> impl Iterator<Item = Table> {
    VIEWS.into_iter().map(|view| view.definition())
}

/// The rows that one of the [`definitions`] has now.
pub fn rows(view: Oid, catalog: &Catalog, engine: &Engine) -> Vec<Vec<OwnedDatum>> {
    let view = VIEWS.into_iter().find(|each| each.oid() == view);
    view.map_or_else(Vec::new, |view| view.rows(catalog, engine))
}
