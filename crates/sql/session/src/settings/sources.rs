//! Where each setting's value comes from.

use super::files::Place;
use super::{Values, find};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;
use unlatch_types::Timestamp;

/// Who gave a value. Each outranks those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Source {
    Default,
    File,
    CommandLine,
    /// The server found it out: see `Config::settle`.
    Server,
    AllRoles,
    Database,
    Role,
    RoleInDatabase,
    Client,
    Session,
}

impl Source {
    /// As `pg_settings` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::File => "configuration file",
            Self::CommandLine => "command line",
            Self::Server => "override",
            Self::AllRoles => "global",
            Self::Database => "database",
            Self::Role => "user",
            Self::RoleInDatabase => "database user",
            Self::Client => "client",
            Self::Session => "session",
        }
    }

    /// Whether its values are the whole server's, rather than one connection's.
    pub fn is_server_wide(self) -> bool {
        self <= Self::Server
    }
}

/// How the server came by its settings. The maps' keys are from [`key`].
#[derive(Clone, Default)]
pub struct Provenance {
    /// Where the files are.
    pub directory: Option<PathBuf>,
    pub places: BTreeMap<Key, Place>,
    pub arguments: Vec<(Key, String)>,
    /// What had been asked for, of each setting that the server has settled.
    pub unsettled: BTreeMap<Key, String>,
    pub pending_restart: Vec<&'static str>,
    pub loaded: Option<Timestamp>,
}

pub type Key = Cow<'static, str>;

/// One spelling for each setting.
pub fn key(name: &str) -> Key {
    find(name).map_or_else(|| name.to_ascii_lowercase().into(), |it| it.name.into())
}

impl Provenance {
    pub fn source(&self, key: &str) -> Source {
        match () {
            _ if self.arguments.iter().any(|(known, _)| known == key) => Source::CommandLine,
            _ if self.places.contains_key(key) => Source::File,
            _ if self.unsettled.contains_key(key) => Source::Server,
            _ => Source::Default,
        }
    }
}

impl Values {
    pub(crate) fn source(&self, name: &str) -> Source {
        let own = self.overrides.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        own.map_or_else(|| self.provenance.source(&key(name)), |&(_, source)| source)
    }

    /// Notes who gave a connection's setting its value. A reload changes only the server-wide.
    pub(crate) fn credit(&mut self, name: &str, source: Source) {
        self.overrides.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        if !source.is_server_wide() {
            self.overrides.push((key(name), source));
        }
    }

    /// The server's values, but for those that this connection has overridden.
    pub(super) fn rebased_on(&self, server: &Self) -> Self {
        let mut values = Self { overrides: self.overrides.clone(), ..server.clone() };
        values.take_identity_of(self);
        // The client's next message is on its way, in the encoding that it knows of.
        values.client_encoding = self.client_encoding;
        for setting in self.overrides.iter().filter_map(|(name, _)| find(name)) {
            (setting.copy)(&mut values, self);
        }
        for (name, text) in &self.custom {
            if !self.source(name).is_server_wide() {
                values.set_custom(name, text);
            } else if values.custom_position(name).is_none() {
                values.set_custom(name, "");
            }
        }
        values
    }
}
