//! `pg_stat_activity`: what each connection is doing.

use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use std::net::SocketAddr;
use unlatch_base::Event;
use unlatch_catalog::predefined::READ_ALL_STATS;
use unlatch_monitor::State;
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
    pub query_id: Option<i64>,
    pub state: State,
    pub event: Option<Event>,
    pub transaction_started: Option<Timestamp>,
    /// When it last became active or idle.
    pub changed: Timestamp,
}

struct Row {
    activity: Activity,
    is_visible: bool,
}

impl Row {
    fn all(scope: &Scope<'_>) -> Result<Vec<Self>> {
        let all = scope.ask(|host| host.activities())?;
        let row = |activity: Activity| {
            let roles = [READ_ALL_STATS, activity.login.role];
            let is_visible = roles.iter().any(|&role| scope.own_rights().acts_for(role));
            Self { activity, is_visible }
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
    "pg_stat_activity" | "pg_stat_gssapi" of SERVER by []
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
        wait_event_type: row.private().and_then(|it| it.event).map(Event::kind),
        wait_event: row.private().and_then(|it| it.event).map(Event::name),
        state: row.private().map(|it| it.state.name()),
        query_id: row.private().and_then(|it| it.query_id),
        query: row.private().map_or("<insufficient privilege>", |it| &it.query),
        gss_authenticated | encrypted | credentials_delegated: false,
        backend_type: row.private().map(|_| "client backend"),
    }
};
