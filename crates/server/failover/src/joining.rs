//! What a node does before its database is open: it gets one.

use crate::contact::Contact;
use crate::election::Step;
use crate::etcd::LeaseId;
use crate::records::State;
use anyhow::Result;
use std::path::Path;
use std::thread::JoinHandle;
use unlatch_session::Config;

/// Waits until the directory has a copy of the primary's data, or this node is to found the
/// cluster, and says whether it is.
pub fn copy_or_found(contact: &mut Contact, directory: &Path, config: &Config) -> Result<bool> {
    // With the lease of the leader that is being copied.
    let mut copying: Option<(JoinHandle<Result<()>>, LeaseId)> = None;
    loop {
        if let Some((thread, _)) = copying.take_if(|(thread, _)| thread.is_finished()) {
            match thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
                Ok(()) => return Ok(false),
                Err(error) => contact.complain(error.context("could not copy the primary")),
            }
            contact.rest();
        }
        if let Some(sight) = contact.look() {
            let leader = sight.view.leader.as_ref().map(|leader| leader.lease);
            if copying.as_ref().is_some_and(|&(_, copied)| Some(copied) != leader) {
                // The old primary may never answer, and nothing else ends the copy.
                unlatch_node::restart();
            }
            if sight.is_leading() {
                return Ok(true);
            }
            if let (Step::Follow(leader), None) = (contact.decide(&sight, None), &copying) {
                let primary = contact.endpoint_of(leader)?;
                let (directory, config) = (directory.to_owned(), config.clone());
                let copy = move || unlatch_node::take_first_copy(&directory, &primary, &config);
                copying = Some((std::thread::Builder::new().spawn(copy)?, leader.lease));
            }
        }
        contact.rest();
    }
}

/// For a node with data, before its recovery, which may outlast the patience of empty nodes. Gives
/// the cluster's database, or else shows the node as one that would found the cluster.
pub fn forestall_founding(contact: &mut Contact) -> Option<String> {
    loop {
        if let Some(sight) = contact.look() {
            if let Some(roster) = sight.view.founded() {
                return Some(roster.database.clone());
            }
            if sight.view.nodes.get(&contact.own).is_some_and(|it| it.lease == sight.lease.id) {
                return None;
            }
            contact.show(&sight, State::Standing(0));
        }
        contact.rest();
    }
}
