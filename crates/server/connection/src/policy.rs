//! The rules for logins and the certificates, as of one start or reload.

use crate::tls::Credentials;
use std::net::Ipv4Addr;
use std::os::unix::fs::MetadataExt;
use unlatch_hba::{Access, DEFAULT_RULES, Subnet};
use unlatch_session::{Config, replace_file};
use unlatch_types::{Result, SqlError, SqlState};

const RULES_FILE: &str = "pg_hba.conf";

pub struct Policy {
    pub access: Access,
    /// If `ssl` is on.
    pub credentials: Option<Credentials>,
    /// The user of the operating system whose data directory it is.
    pub data_owner: Option<u32>,
    has_rules_file: bool,
}

impl Policy {
    pub fn load(settings: &Config, before: Option<&Self>) -> Result<Self> {
        let [rules, mappings] =
            [&settings.hba_file, &settings.ident_file].map(|name| settings.file(name));
        // The built-in rules may admit more than the ones that have gone missing.
        let is_expected = rules != settings.file(RULES_FILE)
            || before.is_some_and(|before| before.has_rules_file);
        let has_rules_file = rules.exists();
        if is_expected && !has_rules_file {
            return Err(mistake(format!("\"{}\" does not exist", rules.display())));
        }
        let policy = Self {
            access: Access::load(&rules, &mappings).map_err(mistake)?,
            credentials: settings.ssl.then(|| Credentials::load(settings)).transpose()?,
            data_owner: std::fs::metadata(&*settings.data_directory).ok().map(|it| it.uid()),
            has_rules_file,
        };
        policy.warn_of_idle_rules(settings);
        Ok(policy)
    }

    fn warn_of_idle_rules(&self, settings: &Config) {
        let Some(credentials) = &self.credentials else {
            let needs_tls = self.access.needs_tls_from(Ipv4Addr::LOCALHOST.into(), &interfaces)
                || settings.listens_beyond_loopback()
                    && self.access.needs_tls_from(Ipv4Addr::BROADCAST.into(), &interfaces);
            if needs_tls {
                tracing::warn!("ssl is off, so the hostssl rules in {RULES_FILE} admit nobody");
            }
            return;
        };
        for (place, rule) in self.access.rules() {
            if rule.certificate.is_some() && !credentials.verifies_clients {
                tracing::warn!("{place} admits nobody, since ssl_ca_file is not set");
            }
        }
    }
}

/// Gives the data directory its `pg_hba.conf`, unless it has one.
pub fn write_default_rules(settings: &Config) {
    let file = settings.file(RULES_FILE);
    if file == settings.file(&settings.hba_file)
        && file.symlink_metadata().is_err()
        && let Err(error) = replace_file(&file, DEFAULT_RULES)
    {
        tracing::warn!("could not write {RULES_FILE}: {error}");
    }
}

pub fn interfaces() -> Vec<Subnet> {
    let all = unlatch_base::wait::offload(unlatch_runtime::machine::addresses);
    all.into_iter().map(|(address, mask)| Subnet { address, mask }).collect()
}

pub fn mistake(message: impl Into<String>) -> SqlError {
    SqlError::new(SqlState::CONFIG_FILE_ERROR, message)
}
