//! Who follows this server, and whom it follows.

use crate::activity::Login;
use crate::owners::SERVER;
use crate::scope::Scope;
use crate::source::Sources;
use unlatch_catalog::predefined::READ_ALL_STATS;
use unlatch_engine::Lsn;
use unlatch_engine::replication::{Follower, Slot, Vote};
use unlatch_types::{Bump, Network, OwnedDatum, Result, Timestamp};

/// A replica's connection to its primary.
#[derive(Clone, Debug)]
pub struct Upstream {
    pub host: String,
    pub port: u16,
    /// It has no password.
    pub connection_string: String,
    pub slot: u64,
    /// Where the replica's log ended when it connected.
    pub start: Lsn,
    /// Where the primary's ended at the latest reply.
    pub end: Lsn,
    pub heard_at: Timestamp,
}

pub fn slot_name(id: u64) -> String {
    format!("slot_{id:016x}")
}

fn position(position: Lsn) -> OwnedDatum {
    OwnedDatum::Int(position.0 as i64)
}

struct Sender {
    login: Login,
    name: String,
    /// For those who may watch the server.
    details: Option<Follower>,
}

fn senders(scope: &Scope<'_>) -> Result<Vec<Sender>> {
    let (followers, activities) =
        scope.ask(|host| (host.engine().followers(), host.activities()))?;
    let may_watch = scope.own_rights().acts_for(READ_ALL_STATS);
    let sender = |follower: Follower| {
        let activity = activities.iter().find(|it| it.login.process_id == follower.connection)?;
        let (login, name) = (activity.login.clone(), follower.name.clone());
        Some(Sender { login, name, details: may_watch.then_some(follower) })
    };
    Ok(followers.into_iter().rev().filter_map(sender).collect())
}

impl Sender {
    fn detail<T>(&self, of: impl FnOnce(&Follower) -> T) -> Option<T> {
        self.details.as_ref().map(of)
    }

    fn client(&self) -> Option<std::net::SocketAddr> {
        self.details.as_ref().and(self.login.client)
    }

    fn position(&self, of: fn(&Follower) -> Option<Lsn>) -> Option<OwnedDatum> {
        self.detail(of).flatten().filter(|it| it.0 > 0).map(position)
    }
}

fn state(follower: &Follower) -> &'static str {
    match follower {
        Follower { stored: Lsn(0), .. } => "startup",
        Follower { sent: Lsn(0), applied: None, .. } => "backup",
        Follower { has_caught_up: false, .. } => "catchup",
        _ => "streaming",
    }
}

fn vote(follower: &Follower) -> (u32, &'static str) {
    match follower.vote {
        Vote::None => (0, "async"),
        Vote::Required(priority) => (priority as u32, "sync"),
        Vote::Spare(priority) => (priority as u32, "potential"),
        Vote::Quorum => (1, "quorum"),
    }
}

/// Each with the connection that uses it.
fn slots(scope: &Scope<'_>) -> Result<Vec<(Slot, Option<u32>)>> {
    let (slots, followers) =
        scope.ask(|host| (host.engine().slots(), host.engine().followers()))?;
    let user = |slot: Slot| followers.iter().find(|it| it.slot == slot.id).map(|it| it.connection);
    Ok(slots.into_iter().map(|slot| (slot, user(slot))).collect())
}

/// With how far the log has been received.
fn upstream(scope: &Scope<'_>) -> Result<Option<Option<(Upstream, Lsn)>>> {
    let (upstream, received) = scope.ask(|host| (host.upstream(), host.engine().log_flushed()))?;
    let may_watch = scope.own_rights().acts_for(READ_ALL_STATS);
    Ok(upstream.map(|upstream| may_watch.then_some((upstream, received))))
}

pub(crate) const SOURCES: Sources = rows! {
    "pg_stat_replication" of SERVER by []
    |scope, _| for it in senders(scope)? => {
        pid: it.login.process_id,
        usesysid: it.login.role,
        usename: scope.role_name(it.login.role),
        application_name: &it.name,
        client_addr: it.client().map(|it| OwnedDatum::from(Network::from(it.ip()).to_datum(&Bump::new()))),
        client_port: it.client().map(|it| u32::from(it.port())),
        backend_start: it.detail(|_| it.login.time),
        state: it.detail(state),
        sent_lsn: it.position(|it| Some(it.sent)),
        write_lsn | flush_lsn: it.position(|it| Some(it.stored)),
        replay_lsn: it.position(|it| it.applied),
        sync_priority: it.detail(|it| vote(it).0),
        sync_state: it.detail(|it| vote(it).1),
        reply_time: it.detail(|it| Timestamp(Timestamp::UNIX_EPOCH.0 + it.heard_at)),
    }

    "pg_replication_slots" of SERVER by []
    |scope, _| for (slot, user) in slots(scope)? => {
        slot_name: slot_name(slot.id),
        slot_type: "physical",
        temporary | two_phase | failover | synced: false,
        active: user.is_some(),
        active_pid: user,
        restart_lsn: position(slot.position),
        wal_status: "reserved",
    }

    "pg_stat_wal_receiver" of SERVER by []
    |scope, _| for it in upstream(scope)?.into_iter() => {
        pid: 0u32,
        status: it.as_ref().map(|_| "streaming"),
        receive_start_lsn: it.as_ref().map(|it| position(it.0.start)),
        written_lsn | flushed_lsn: it.as_ref().map(|it| position(it.1)),
        last_msg_receipt_time | latest_end_time: it.as_ref().map(|it| it.0.heard_at),
        latest_end_lsn: it.as_ref().map(|it| position(it.0.end)),
        slot_name: it.as_ref().map(|it| slot_name(it.0.slot)),
        sender_host: it.as_ref().map(|it| &it.0.host),
        sender_port: it.as_ref().map(|it| u32::from(it.0.port)),
        conninfo: it.as_ref().map(|it| &it.0.connection_string),
    }
};
