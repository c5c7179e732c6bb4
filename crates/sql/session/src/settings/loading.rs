//! Making the server's settings from the defaults, the files and the command line.

use super::files::{self, AUTOMATIC_FILE, Line, MAIN_FILE};
use super::sources::{Provenance, Source, key};
use super::tuning::TUNING;
use super::{Config, Scope, Values, advice, all, find};
use std::collections::btree_map::Entry;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use unlatch_types::{Result, SqlError, SqlState, Timestamp};

/// Measured once, so that a reload does not take the machine's changes for the user's.
pub static DEFAULTS: LazyLock<Config> = LazyLock::new(Config::default);

impl Config {
    /// One `-c name=value`. It outranks the files, now and at each reload.
    pub fn set(&mut self, name: &str, text: &str) -> Result<()> {
        let (name, values) = (name.replace('-', "_"), Arc::make_mut(&mut self.0));
        values.set_with_advice(&name, text, Source::CommandLine)?;
        values.provenance_mut().arguments.push((key(&name), text.to_owned()));
        Ok(())
    }

    /// Shows what the server found out for itself, such as the port that 0 stood for. It is for
    /// settings that no reload changes.
    pub fn settle(&mut self, name: &str, text: &str) -> Result<()> {
        let values = Arc::make_mut(&mut self.0);
        let asked = values.show(name).unwrap_or_default();
        values.provenance_mut().unsettled.entry(key(name)).or_insert(asked);
        values.set(name, text, Source::Server)
    }

    /// Puts a data directory's files, as far as they exist, beneath what was [`set`](Self::set).
    pub fn with_files(&self, directory: &Path) -> Result<Self> {
        let (mut config, lines) = self.load(Some(directory));
        files::check(&lines)?;
        config.settle("data_directory", &directory.to_string_lossy())?;
        config.settle("config_file", &directory.join(MAIN_FILE).to_string_lossy())?;
        Ok(config.with_tls_where_needed())
    }

    /// Whether anyone has set it.
    pub fn is_stated(&self, name: &str) -> bool {
        self.source(name) != Source::Default
    }

    fn with_tls_where_needed(mut self) -> Self {
        if !self.is_stated("ssl") {
            Arc::make_mut(&mut self.0).ssl = self.listens_beyond_loopback();
        }
        self
    }

    /// What a reload would make of the files, and their lines. If one of those has an error, the
    /// settings must not be used.
    pub(super) fn reread(&self) -> (Self, Vec<Line>) {
        let (mut config, lines) = self.load(self.provenance.directory.as_deref());
        Arc::make_mut(&mut config.0).keep_fixed_settings(self);
        (config.with_tls_where_needed(), lines)
    }

    fn load(&self, directory: Option<&Path>) -> (Self, Vec<Line>) {
        let mut values = Values::clone(&DEFAULTS);
        let mut lines =
            directory.map_or(Vec::new(), |it| files::read(it, &[MAIN_FILE, AUTOMATIC_FILE]));
        let mut provenance = Provenance {
            directory: directory.map(Into::into),
            arguments: self.provenance.arguments.clone(),
            loaded: Some(Timestamp::now()),
            ..Provenance::default()
        };
        // Of several lines for one setting, only the last counts.
        for line in lines.iter_mut().rev() {
            let Some((name, text)) = &line.assignment else { continue };
            if let Entry::Vacant(place) = provenance.places.entry(key(name)) {
                place.insert(line.place.clone());
                line.error = values.set_with_advice(name, text, Source::File).err();
            }
        }
        for (name, text) in &provenance.arguments {
            // It was checked when it was given.
            let _ = values.set(name, text, Source::CommandLine);
        }
        values.provenance = Arc::new(provenance);
        (Self(Arc::new(values)), lines)
    }

    /// Names the settings that were given, but tune what only PostgreSQL has.
    pub fn log_those_without_effect(&self) {
        let tunes = |name: &&str| TUNING.iter().any(|it| it.name == *name);
        let names: Vec<_> = self.tuning.keys().copied().filter(tunes).collect();
        if !names.is_empty() {
            tracing::info!("these settings have no effect in Unlatch: {}", names.join(", "));
        }
    }
}

impl Values {
    fn provenance_mut(&mut self) -> &mut Provenance {
        Arc::make_mut(&mut self.provenance)
    }

    pub(super) fn set_with_advice(&mut self, name: &str, text: &str, source: Source) -> Result<()> {
        self.set(name, text, source).map_err(|error| match find(name) {
            None => advice::on_name(error, name),
            Some(setting) => advice::on_value(error, setting, text),
        })
    }

    /// Takes over the running server's values of the settings that only a restart changes.
    fn keep_fixed_settings(&mut self, running: &Self) {
        let before = &running.provenance;
        self.provenance_mut().unsettled = before.unsettled.clone();
        for setting in all().filter(|it| it.scope <= Scope::Postmaster) {
            let asked = before.unsettled.get(setting.name).cloned();
            if (setting.show)(self) != asked.unwrap_or_else(|| (setting.show)(running)) {
                let provenance = self.provenance_mut();
                provenance.pending_restart.push(setting.name);
                provenance.places.remove(setting.name);
                let place = before.places.get(setting.name).cloned();
                provenance.places.extend(place.map(|it| (setting.name.into(), it)));
            }
            (setting.copy)(self, running);
        }
    }
}

pub fn needs_restart(name: &str) -> SqlError {
    let message = format!("parameter \"{name}\" cannot be changed without restarting the server");
    SqlError::new(SqlState::CANT_CHANGE_RUNTIME_PARAM, message)
}
