//! What a node does before its database is open: it gets one.

use crate::contact::Contact;
use crate::election::{Obstacle, Step};
use crate::etcd::LeaseId;
use anyhow::{Result, ensure};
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

/// A primary's data that has never been in a cluster must not lose its role by a mistaken name.
pub fn check_newcomer(contact: &mut Contact, database: &str) -> Result<()> {
    loop {
        if let Some(sight) = contact.look() {
            let is_welcome = sight.view.founded().is_none_or(|roster| roster.database == database);
            ensure!(is_welcome, Obstacle::OtherDatabase.explanation());
            return Ok(());
        }
        contact.rest();
    }
}
