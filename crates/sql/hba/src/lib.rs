//! `pg_hba.conf` and `pg_ident.conf`: which rule a client falls under, and whose role it may take.
//!
//! It must not know sockets, the catalog, or how a client proves who it is.

mod address;
mod lines;
mod mapping;
mod name;
mod rule;

pub use address::{Address, Subnet};
pub use lines::Entry;
pub use mapping::Mapping;
pub use name::Name;
pub use rule::{CertificateName, ClientCertificate, Method, Rule};

use std::net::IpAddr;
use std::path::Path;

/// What a new data directory gets, and what holds if the file is missing.
pub const DEFAULT_RULES: &str = include_str!("default.conf");

/// The map that, unless `pg_ident.conf` has one of this name, admits the data directory's owner.
const OWNER_MAP: &str = "owner";

/// Describes a mistake in a file.
type Result<T> = std::result::Result<T, String>;

/// A client that has not proved anything yet.
pub struct Applicant<'a> {
    /// `None` on a Unix socket.
    pub address: Option<IpAddr>,
    pub is_encrypted: bool,
    pub user: &'a str,
    pub database: &'a str,
    /// Whether it is a replica or a backup.
    pub is_replication: bool,
    /// Whether `user` is the role with this name, or a member of it.
    pub is_member_of: &'a dyn Fn(&str) -> bool,
    /// The server's own addresses.
    pub interfaces: &'a dyn Fn() -> Vec<Subnet>,
}

/// Whom the operating system or a certificate vouches for.
pub struct Identity<'a> {
    pub name: Option<&'a str>,
    pub owns_data: bool,
}

/// The lines of a `pg_hba.conf`, right or wrong.
pub fn read_rules(file: &Path) -> Result<Vec<Entry<Rule>>> {
    lines::read(file, DEFAULT_RULES, Rule::parse)
}

/// The lines of a `pg_ident.conf`, right or wrong.
pub fn read_mappings(file: &Path) -> Result<Vec<Entry<Mapping>>> {
    lines::read(file, "", Mapping::parse)
}

/// Both files, without a mistake.
pub struct Access {
    rules: Vec<(String, Rule)>,
    mappings: Vec<Mapping>,
}

impl Access {
    /// The error has a line for each mistake.
    pub fn load(hba_file: &Path, ident_file: &Path) -> Result<Self> {
        let mut mistakes = Vec::new();
        let rules = sift(read_rules(hba_file)?, &mut mistakes);
        let mappings = sift(read_mappings(ident_file)?, &mut mistakes);
        if rules.is_empty() && mistakes.is_empty() {
            mistakes
                .push(format!("\"{}\" has no rules, so nobody could log in", hba_file.display()));
        }
        let mappings = mappings.into_iter().map(|(_, mapping)| mapping).collect();
        if mistakes.is_empty() { Ok(Self { rules, mappings }) } else { Err(mistakes.join("\n")) }
    }

    /// Each with the place where it is written.
    pub fn rules(&self) -> impl Iterator<Item = (&str, &Rule)> {
        self.rules.iter().map(|(place, rule)| (place.as_str(), rule))
    }

    pub fn rule_for(&self, applicant: &Applicant<'_>) -> Option<(&str, &Rule)> {
        self.rules().find(|(_, rule)| rule.matches(applicant))
    }

    /// Whether some rule needs TLS from this address, before another takes all who come from it.
    pub fn needs_tls_from(&self, address: IpAddr, interfaces: &dyn Fn() -> Vec<Subnet>) -> bool {
        let covers = |rule: &&Rule| rule.address.is_some_and(|it| it.contains(address, interfaces));
        let mut rules = self.rules().map(|(_, rule)| rule).filter(covers);
        let decisive = rules.find(|rule| rule.needs_tls() || rule.is_for_everyone());
        decisive.is_some_and(Rule::needs_tls)
    }

    /// Whether the identity may log in as the applicant's user, under the rule's map.
    pub fn maps(&self, rule: &Rule, identity: &Identity<'_>, applicant: &Applicant<'_>) -> bool {
        let Some(map) = &rule.map else { return identity.name == Some(applicant.user) };
        let mut mappings = self.mappings.iter().filter(|it| it.map == *map).peekable();
        if mappings.peek().is_none() {
            return map == OWNER_MAP && identity.owns_data;
        }
        identity.name.is_some_and(|name| mappings.any(|it| it.allows(name, applicant)))
    }
}

fn sift<T>(entries: Vec<Entry<T>>, mistakes: &mut Vec<String>) -> Vec<(String, T)> {
    let right = entries.into_iter().filter_map(|Entry { file, line, content }| {
        let place = format!("line {line} of \"{}\"", file.display());
        let content = content.map_err(|mistake| mistakes.push(format!("{place}: {mistake}")));
        Some((place, content.ok()?))
    });
    right.collect()
}
