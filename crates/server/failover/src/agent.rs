//! Gives a running server the role that etcd assigns to it.
//!
//! A node always starts as a replica. It may become the primary in place, and leaves that role only
//! by restarting, which closes every connection without acknowledging what was waiting.

use crate::Options;
use crate::contact::{Contact, Sight};
use crate::election::{Data, Obstacle, Step};
use crate::joining;
use crate::records::{Roster, State};
use crate::upkeep::{Duty, Progress, Upkeep};
use anyhow::{Context, Result, ensure};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Instant;
use unlatch_base::fs::FileSystem;
use unlatch_node::{Description, Lease, Node, Role};
use unlatch_session::{Config, Database};

/// A node whose directory has data, and whose database is about to open.
pub struct Recruit(Contact);

/// The thread that manages a node.
pub struct Agent {
    thread: JoinHandle<Contact>,
    is_stopping: Arc<AtomicBool>,
}

/// Dropping it gives up the node's keys, so that another can take over at once.
pub struct Farewell(Option<Contact>);

struct Steward {
    contact: Contact,
    node: Arc<Node>,
    database: Arc<Database>,
    is_stopping: Arc<AtomicBool>,
}

fn in_hex(id: u64) -> String {
    format!("{id:016x}")
}

impl Recruit {
    /// Readies the directory and the settings. If this node founds the cluster, `create` must make
    /// a database and close it. It may wait for etcd, and for a copy of the primary.
    pub fn prepare(
        options: &Options,
        (directory, files): (&Path, &dyn FileSystem),
        config: &mut Config,
        create: impl FnOnce(Config) -> Result<()>,
    ) -> Result<Self> {
        ensure!(
            config.show("fsync").as_deref() == Some("on"),
            "--etcd needs fsync: a node that may forget commits must not lead"
        );
        let mut contact = Contact::new(options, directory)?;
        match unlatch_node::settle(directory, files)? {
            None if joining::copy_or_found(&mut contact, directory, config)? => {
                create(config.clone())?
            }
            None => {}
            Some((id, role)) => {
                let founded = joining::forestall_founding(&mut contact);
                // Data that has never been in a cluster must not lose its role by a mistaken name.
                let is_welcome = role != Role::Primary || founded.is_none_or(|it| it == in_hex(id));
                ensure!(is_welcome, Obstacle::OtherDatabase.explanation());
            }
        }
        unlatch_node::open_as_replica(config)?;
        Ok(Self(contact))
    }

    /// For before the server accepts connections.
    pub fn start(self, node: &Arc<Node>, database: &Arc<Database>) -> Result<Agent> {
        node.reserve_promotion();
        node.set_lease(Lease::Expired);
        // Its last commits may never have been acknowledged. Log from a primary shows that they stand.
        node.admit_clients(false);
        let (mut contact, is_stopping) = (self.0, Arc::<AtomicBool>::default());
        contact.own = format!("{}/{}", contact.options.node(), in_hex(node.copy_id()));
        let (node, database) = (node.clone(), database.clone());
        let steward = Steward { contact, node, database, is_stopping: is_stopping.clone() };
        let thread =
            std::thread::Builder::new().name("failover".to_owned()).spawn(|| steward.run());
        Ok(Agent { thread: thread.context("could not start failover")?, is_stopping })
    }
}

impl Agent {
    /// The node keeps its role and its lease while it stops.
    pub fn stop(self) -> Farewell {
        self.is_stopping.store(true, SeqCst);
        Farewell(self.thread.join().ok())
    }
}

impl Drop for Farewell {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(Contact::withdraw);
    }
}

impl From<Description> for Data {
    fn from(description: Description) -> Self {
        Self { database: in_hex(description.cluster), end: description.end.position.0 }
    }
}

impl Steward {
    fn run(mut self) -> Contact {
        if let Some(roster) = self.follow()
            && let Err(reason) = self.lead(&roster)
        {
            let is_unpromoted = self.node.describe().is_replica;
            self.step_down(reason, is_unpromoted);
        }
        self.contact
    }

    /// Returns once it holds the leader key, with the roster of that moment, or is to stop.
    fn follow(&mut self) -> Option<Roster> {
        let mut followed = None;
        while !self.is_stopping.load(SeqCst) {
            if let Some(sight) = self.contact.look() {
                if sight.is_leading() && sight.view.roster.is_some() {
                    return sight.view.roster;
                }
                // F3.
                if followed.take_if(|it| Some(&*it) != sight.view.leader.as_ref()).is_some() {
                    self.node.stop_following();
                }
                match self.contact.decide(&sight, Some(&self.node.describe().into())) {
                    Step::Follow(_) if followed.is_some() => {}
                    Step::Follow(leader) => {
                        match self.contact.endpoint_of(leader).and_then(|it| self.node.follow(&it))
                        {
                            Ok(()) => followed = Some(leader.clone()),
                            Err(error) => self.contact.complain(error),
                        }
                    }
                    _ if followed.take().is_some() => drop(self.node.stop_following()),
                    _ => {}
                }
            }
            self.contact.rest();
        }
        None
    }

    /// Returns once it is to stop, or with the reason why it cannot be the primary.
    fn lead(&mut self, roster: &Roster) -> Result<()> {
        let (own, policy) = (self.contact.own.clone(), self.contact.options.policy());
        let mut upkeep = Upkeep::new(own, self.node.describe().into(), roster, policy);
        self.node.require(upkeep.required());
        self.node.promote().context("could not promote")?;
        let (mut is_serving, mut stepped) = (false, Instant::now());
        let mut deadline = stepped + policy.timeout;
        while !self.is_stopping.load(SeqCst) {
            if let Some(sight) = self.contact.look() {
                ensure!(sight.is_leading(), "the leader key is no longer this node's");
                self.keep_up(&mut upkeep, &sight, std::mem::replace(&mut stepped, Instant::now()))?;
                ensure!(upkeep.may_serve() || !is_serving, "the roster has been changed by others");
                deadline = sight.lease.deadline;
            }
            ensure!(Instant::now() < deadline, "its lease could not be renewed in time");
            if upkeep.may_serve() {
                self.node.set_lease(Lease::Until(deadline));
                if !std::mem::replace(&mut is_serving, true) {
                    self.node.admit_clients(true);
                    tracing::info!("serving as the primary");
                }
            }
            self.contact.rest();
        }
        Ok(())
    }

    fn keep_up(&mut self, upkeep: &mut Upkeep, sight: &Sight, last_step: Instant) -> Result<()> {
        let view = &sight.view;
        let roster = view.roster.as_ref().context("the roster has been deleted")?;
        match upkeep.step(view, roster, &self.progress(), last_step.elapsed()) {
            Duty::None => self.contact.witness_roster(view),
            Duty::Write(new) if self.contact.amend(sight, &new) => {
                upkeep.written(view, &new);
                if new.members != roster.members {
                    tracing::info!("in step: {}", Vec::from_iter(new.members).join(", "));
                }
            }
            Duty::Write(_) => {}
            Duty::Resign(reason) => self.step_down(reason, true),
        }
        self.node.require(upkeep.required());
        self.contact.show(sight, State::Leading);
        if upkeep.is_short_of_replicas() {
            self.contact.complain("commits wait for a replica: see --min-replicas");
        }
        Ok(())
    }

    fn progress(&self) -> Progress {
        let engine = self.database.engine();
        let (end, durable) = (engine.log_inserted().0, engine.log_flushed().0);
        // The newest connection of each comes last, and stays.
        let followers = self.node.followers().into_iter().rev();
        let replicas = followers.map(|it| (it.name, it.applied.map(|_| it.stored.0))).collect();
        Progress { end, durable, replicas }
    }

    /// One that `makes_way` has the longest log, and would win again if it came back at once.
    fn step_down(&mut self, reason: impl Display, makes_way: bool) -> ! {
        tracing::warn!("no longer the primary: {reason:#}");
        self.node.set_lease(Lease::Expired);
        self.node.admit_clients(false);
        self.contact.withdraw();
        let deadline = Instant::now() + self.contact.options.policy().timeout / 2;
        let has_successor = |sight: Sight| sight.view.leader.is_some();
        while makes_way
            && Instant::now() < deadline
            && !self.contact.look().is_some_and(has_successor)
        {
            self.contact.rest();
        }
        self.node.restart()
    }
}
