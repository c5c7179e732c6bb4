//! What a login asks of the server, before there is a session.

use crate::replication::STREAM_SETTING;
use crate::session::read_startup;
use crate::{Config, Database};
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use unlatch_base::descriptors;
use unlatch_catalog::{Role, predefined::USE_RESERVED_CONNECTIONS};
use unlatch_types::{Oid, Result, SqlError, SqlState};

/// Sessions leave so many descriptors to those who are logging in, if only to be refused clearly.
const DESCRIPTORS_FOR_LOGINS: usize = 64;

/// Whether a start-up packet is that of a replica or a backup.
pub fn asks_for_stream<'a>(parameters: impl IntoIterator<Item = (&'a str, &'a str)>) -> bool {
    read_startup(parameters)
        .is_ok_and(|(.., stated)| stated.iter().any(|it| it.0 == STREAM_SETTING))
}

impl Config {
    /// `max_connections`, or fewer if the process may not open enough files.
    pub fn session_capacity(&self) -> usize {
        let clients = descriptors::for_clients(self.workers());
        self.max_connections().min(clients - (clients / 4).min(DESCRIPTORS_FOR_LOGINS)).max(1)
    }

    pub fn listens_beyond_loopback(&self) -> bool {
        let is_near = |host: &str| {
            ["", "localhost"].contains(&host)
                || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
        };
        !self.listen_addresses().split(',').map(str::trim).all(is_near)
    }

    /// The file that a setting names, which may be relative to the data directory.
    pub fn file(&self, name: &str) -> PathBuf {
        Path::new(&*self.data_directory).join(name)
    }
}

impl Database {
    /// Whether the first role is the second, or a member of it. A superuser is no exception.
    pub fn is_member(&self, member: &str, group: &str) -> bool {
        let cluster = self.catalog.committed();
        cluster.role(member).zip(cluster.role(group)).is_some_and(|(member, group)| {
            cluster.catalog(Oid::INVALID).reached(member.oid, |_| true).contains(&group.oid)
        })
    }

    /// Gives the test of whether a role may join so many other sessions.
    pub(crate) fn room_for(&self, role: &Role) -> impl Fn(usize) -> Result<()> + use<> {
        let config = self.config();
        let (capacity, is_superuser) = (config.session_capacity(), role.attributes.is_superuser);
        // However few places there are, one is for anyone.
        let without =
            |places: usize, reserved: i64| places.saturating_sub(reserved as usize).max(1);
        let below_superusers = without(capacity, config.superuser_reserved_connections);
        let mut unreserved = without(below_superusers, config.reserved_connections);
        if unreserved < below_superusers {
            let catalog = self.catalog.committed().catalog(Oid::INVALID);
            if catalog.rights(role.oid).acts_for(USE_RESERVED_CONNECTIONS) {
                unreserved = below_superusers;
            }
        }
        move |others| {
            let reserved =
                |whom| format!("remaining connection slots are reserved for roles with {whom}");
            let message = match others {
                _ if others >= capacity => "sorry, too many clients already".to_owned(),
                _ if is_superuser || others < unreserved => return Ok(()),
                _ if others >= below_superusers => reserved("the SUPERUSER attribute"),
                _ => reserved("privileges of the \"pg_use_reserved_connections\" role"),
            };
            Err(SqlError::fatal(SqlState::TOO_MANY_CONNECTIONS, message))
        }
    }
}
