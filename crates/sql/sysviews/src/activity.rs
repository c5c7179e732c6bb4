//! `pg_stat_activity`: what each connection is doing.

use crate::locks::awaited_kinds;
use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use std::net::SocketAddr;
use unlatch_catalog::predefined::READ_ALL_STATS;
use unlatch_types::{Bump, Network, Oid, OwnedDatum, Result, Timestamp};

/// What stays the same throughout a connection.
#[derive(Clone)]
pub struct Login {
    pub process_id: u32,
    pub database: Oid,
    pub role: Oid,
    pub client: Option<SocketAddr>,
    pub encryption: Option<std::sync::Arc<crate::Encryption>>,
    pub time: Timestamp,
}

pub struct Activity {
    pub login: Login,
    pub application: String,
    /// The running statement, or else the last.
    pub query: String,
    pub query_started: Option<Timestamp>,
    pub is_active: bool,
    /// Whether its transaction block awaits a rollback.
    pub is_failed: bool,
    pub transaction_started: Option<Timestamp>,
    /// When it last became active or idle.
    pub changed: Timestamp,
}

impl Activity {
    fn state(&self) -> &'static str {
        match self {
            Self { is_active: true, .. } => "active",
            Self { is_failed: true, .. } => "idle in transaction (aborted)",
            Self { transaction_started: Some(_), .. } => "idle in transaction",
            _ => "idle",
        }
    }
}

struct Row {
    activity: Activity,
    is_visible: bool,
    /// The type of event, and the event.
    wait: Option<(&'static str, &'static str)>,
}

impl Row {
    fn all(scope: &Scope<'_>) -> Result<Vec<Self>> {
        let (all, locks) = scope.ask(|host| (host.activities(), awaited_kinds(host.engine())))?;
        let row = |activity: Activity| {
            let roles = [READ_ALL_STATS, activity.login.role];
            let is_visible = roles.iter().any(|&role| scope.own_rights().acts_for(role));
            let lock = locks.get(&activity.login.process_id).map(|&kind| ("Lock", kind));
            let wait = lock.or((!activity.is_active).then_some(("Client", "ClientRead")));
            Self { activity, is_visible, wait: wait.filter(|_| is_visible) }
        };
        Ok(all.into_iter().map(row).collect())
    }

    /// For what only the connection's own role and those who watch the server may see.
    fn private(&self) -> Option<&Activity> {
        self.is_visible.then_some(&self.activity)
    }

    fn client(&self) -> Option<SocketAddr> {
        self.private()?.login.client
    }
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_stat_activity" of SERVER by []
    |scope, _| for row in Row::all(scope)? => {
        datid: row.activity.login.database,
        datname: scope.databases().find(|it| it.oid == row.activity.login.database).map(|it| &it.name),
        pid: row.activity.login.process_id,
        usesysid: row.activity.login.role,
        usename: scope.role_name(row.activity.login.role),
        application_name: &row.activity.application,
        client_addr: row.client().map(|it| OwnedDatum::from(Network::from(it.ip()).to_datum(&Bump::new()))),
        client_port: row.private().map(|it| it.login.client.map_or(-1, |it| i32::from(it.port()))),
        backend_start: row.private().map(|it| it.login.time),
        xact_start: row.private().and_then(|it| it.transaction_started),
        query_start: row.private().and_then(|it| it.query_started),
        state_change: row.private().map(|it| it.changed),
        wait_event_type: row.wait.map(|it| it.0),
        wait_event: row.wait.map(|it| it.1),
        state: row.private().map(Activity::state),
        query: row.private().map_or("<insufficient privilege>", |it| &it.query),
        backend_type: row.private().map(|_| "client backend"),
    }
};
