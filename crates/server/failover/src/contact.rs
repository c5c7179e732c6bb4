//! A node's dealings with etcd, whatever its role.

use crate::Options;
use crate::election::{Data, Situation, Step};
use crate::etcd::LeaseId;
use crate::lease::{Keeper, Lease};
use crate::records::{Leader, NodeId, Presence, Roster, State, View};
use crate::store::Store;
use crate::witness::Witness;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};
use unlatch_client::Endpoint;

const PASSWORD_VARIABLE: &str = "UNLATCH_PASSWORD";
const REPEAT_AFTER: Duration = Duration::from_secs(60);

pub struct Contact {
    pub options: Options,
    pub witness: Witness,
    /// It is given a copy's id once there is one.
    pub own: NodeId,
    password: String,
    store: Store,
    keeper: Keeper,
    /// The id under which etcd last heard of it.
    shown: NodeId,
    vacant_since: Option<Instant>,
    /// The lease that its keys have, which the keeper may have given up.
    lease: Option<LeaseId>,
    complaints: HashMap<String, Instant>,
}

/// What etcd held at some time after the lease was renewed.
pub struct Sight {
    pub view: View,
    pub lease: Lease,
}

impl Sight {
    /// A claim that seemed to fail shows here if it did not.
    pub fn is_leading(&self) -> bool {
        self.view.leader.as_ref().is_some_and(|leader| leader.lease == self.lease.id)
    }
}

impl Contact {
    pub fn new(options: &Options, directory: &Path) -> Result<Self> {
        let password = std::env::var(PASSWORD_VARIABLE).ok().filter(|it| !it.is_empty());
        let password = password.with_context(|| {
            format!("--etcd needs {PASSWORD_VARIABLE}: the nodes log in to each other as postgres")
        })?;
        let own = format!("{}/empty", options.node());
        Ok(Self {
            options: options.clone(),
            witness: Witness::read(directory)?,
            shown: own.clone(),
            own,
            password,
            store: Store::new(options)?,
            keeper: Keeper::start(options)?,
            vacant_since: None,
            lease: None,
            complaints: HashMap::new(),
        })
    }

    pub fn rest(&self) {
        std::thread::sleep(self.options.policy().step());
    }

    /// Logs it, unless it has done so lately.
    pub fn complain(&mut self, complaint: impl std::fmt::Display) {
        self.complaints.retain(|_, logged| logged.elapsed() < REPEAT_AFTER);
        self.complaints.entry(format!("{complaint:#}")).or_insert_with_key(|complaint| {
            tracing::warn!("{complaint}");
            Instant::now()
        });
    }

    fn tolerate<T>(&mut self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|error| self.complain(error)).ok()
    }

    pub fn look(&mut self) -> Option<Sight> {
        let (lease, view) = (self.keeper.lease(), self.store.view());
        let view = self.tolerate(view);
        let is_vacant = view.as_ref().is_some_and(|view| view.leader.is_none());
        self.vacant_since = is_vacant.then(|| self.vacant_since.unwrap_or_else(Instant::now));
        Some(Sight { view: view?, lease: lease? })
    }

    /// Decides, tells the other nodes, and takes the leader key if that is the decision.
    pub fn decide<'a>(&mut self, sight: &'a Sight, data: Option<&Data>) -> Step<'a> {
        let situation = Situation {
            view: &sight.view,
            own: &self.own,
            address: self.options.address(),
            data,
            witnessed: self.witness.position(),
            vacancy: self.vacant_since.map(|it| it.elapsed()).unwrap_or_default(),
            policy: self.options.policy(),
        };
        let step = situation.step();
        let state = match (&step, data) {
            (_, None) => State::Empty,
            (Step::Follow(_), _) => State::Following,
            (Step::Wait(_) | Step::Release(_), _) => State::Waiting,
            (Step::Stand | Step::Succeed(_) | Step::Found, Some(data)) => State::Standing(data.end),
        };
        self.show(sight, state);
        match &step {
            Step::Follow(_) => self.witness_roster(&sight.view),
            Step::Wait(obstacle) => self.complain(obstacle.explanation()),
            Step::Stand => {}
            Step::Release(lease) => drop(self.store.revoke(*lease)),
            Step::Succeed(roster) => self.claim(sight, roster),
            Step::Found => {
                let (database, position) =
                    data.map(|it| (it.database.clone(), it.end)).unwrap_or_default();
                self.claim(
                    sight,
                    &Roster { database, members: [self.own.clone()].into(), position },
                );
            }
        }
        step
    }

    pub fn witness_roster(&mut self, view: &View) {
        view.founded().inspect(|roster| self.witness.note(roster.position));
    }

    pub fn show(&mut self, Sight { view, lease }: &Sight, state: State) {
        self.lease = Some(lease.id);
        let presence = Presence { is_veteran: self.witness.position() > 0, state, lease: lease.id };
        if view.nodes.get(&self.own) != Some(&presence) {
            let outcome = self.store.announce(&self.own, &self.shown, presence);
            if self.tolerate(outcome).is_some() {
                self.shown.clone_from(&self.own);
            }
        }
    }

    fn claim(&mut self, Sight { view, lease }: &Sight, roster: &Roster) {
        let (node, address) = (self.own.clone(), self.options.address().to_owned());
        let outcome = self.store.claim(view, &Leader { node, address, lease: lease.id }, roster);
        self.tolerate(outcome);
    }

    /// Says whether the roster is known to be written.
    pub fn amend(&mut self, Sight { view, lease }: &Sight, roster: &Roster) -> bool {
        let outcome = self.store.amend(view, lease.id, roster);
        self.tolerate(outcome) == Some(true)
    }

    /// Gives up its keys. If etcd does not hear of it, they last until the lease runs out.
    pub fn withdraw(&mut self) {
        self.keeper.abandon();
        let outcome = self.lease.take().map(|lease| self.store.revoke(lease));
        self.tolerate(outcome.transpose());
    }

    /// The `PG*` variables add to it, such as those for TLS.
    pub fn endpoint_of(&self, leader: &Leader) -> Result<Endpoint> {
        let url = format!("postgres://postgres@{}/postgres", leader.address);
        let endpoint = Endpoint::parse(&url)?.with("password", &self.password).with("hostaddr", "");
        let endpoint =
            endpoint.with("target_session_attrs", "").with("application_name", &self.own);
        Ok(endpoint.with("connect_timeout", self.options.policy().timeout.as_secs().div_ceil(2)))
    }
}
