//! Reads and writes one cluster's [records](crate::records).

use crate::Options;
use crate::etcd::{Change, Condition, Entry, Etcd, LeaseId};
use crate::records::{Leader, Presence, Roster, View};
use anyhow::{Context, Result};
use serde_json::{from_slice, to_string};

pub struct Store {
    etcd: Etcd,
    directory: String,
}

impl Store {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self { etcd: Etcd::new(options)?, directory: format!("/unlatch/{}", options.cluster()) })
    }

    fn key(&self, name: &str) -> String {
        format!("{}/{name}", self.directory)
    }

    pub fn view(&mut self) -> Result<View> {
        let mut view = View::default();
        for entry in self.etcd.list(&self.directory)? {
            let unreadable = || format!("etcd's key {} is unreadable", self.key(&entry.key));
            view.add(&entry).with_context(unreadable)?;
        }
        Ok(view)
    }

    /// Shows a node, and hides the id that it had before.
    pub fn announce(&mut self, node: &str, former: &str, presence: Presence) -> Result<()> {
        let [key, former] = [node, former].map(|node| self.key(&format!("nodes/{node}")));
        let mut changes = Vec::from_iter((former != key).then_some(Change::Delete(former)));
        changes.push(Change::Put(key, to_string(&presence)?, presence.lease));
        self.etcd.transact(&[], &changes).map(drop)
    }

    /// Takes the leader key if it is free (F3). This writes the roster too, so that every claim
    /// which is still on its way fails.
    pub fn claim(&mut self, view: &View, leader: &Leader, roster: &Roster) -> Result<bool> {
        let is_free = Condition::Revision(self.key("leader"), 0);
        let take = Change::Put(self.key("leader"), to_string(leader)?, leader.lease);
        self.write(view, roster, is_free, vec![take])
    }

    /// Only while the leader key has this lease (F2).
    pub fn amend(&mut self, view: &View, lease: LeaseId, roster: &Roster) -> Result<bool> {
        self.write(view, roster, Condition::Lease(self.key("leader"), lease), Vec::new())
    }

    pub fn revoke(&mut self, lease: LeaseId) -> Result<()> {
        self.etcd.revoke(lease)
    }

    /// Replaces the roster, if it is still that of the view.
    fn write(
        &mut self,
        view: &View,
        roster: &Roster,
        condition: Condition,
        mut changes: Vec<Change>,
    ) -> Result<bool> {
        let is_unchanged = Condition::Revision(self.key("roster"), view.revision);
        changes.push(Change::Put(self.key("roster"), to_string(roster)?, 0));
        changes.push(Change::Delete(self.key("appointed")));
        self.etcd.transact(&[is_unchanged, condition], &changes)
    }
}

impl View {
    fn add(&mut self, Entry { key, value, lease, revision }: &Entry) -> Result<()> {
        match key.as_str() {
            "leader" => {
                let leader = Leader { lease: *lease, ..from_slice(value)? };
                crate::options::address(&leader.address)?;
                self.leader = Some(leader);
            }
            "roster" => (self.roster, self.revision) = (Some(from_slice(value)?), *revision),
            "appointed" => self.appointed = Some(String::from_utf8_lossy(value).trim().to_owned()),
            _ if let Some(node) = key.strip_prefix("nodes/") => {
                self.nodes
                    .insert(node.to_owned(), Presence { lease: *lease, ..from_slice(value)? });
            }
            _ => {}
        }
        Ok(())
    }
}
