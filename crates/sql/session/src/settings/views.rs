//! The rows of `pg_settings` and `pg_file_settings`, and who may see which settings.

use super::declarations::{Scope, Setting};
use super::loading::DEFAULTS;
use super::sources::{Source, key};
use super::{Values, all, find};
use crate::backend::Core;
use crate::transaction::{MODE_DESCRIPTION, MODE_SETTINGS};
use unlatch_base::wait;
use unlatch_catalog::predefined::READ_ALL_SETTINGS;
use unlatch_sysviews::{FileSetting, Setting as Row};
use unlatch_types::Result;

/// These tell of the server's files, or may hold a password.
const SECRET: [&str; 7] = [
    "config_file",
    "data_directory",
    "hba_file",
    "ident_file",
    "primary_conninfo",
    "ssl_passphrase_command",
    "unix_socket_directories",
];

pub fn is_secret(name: &str) -> bool {
    SECRET.iter().any(|it| it.eq_ignore_ascii_case(name))
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Internal => "internal",
            Self::Postmaster => "postmaster",
            Self::Sighup => "sighup",
            Self::Superuser => "superuser",
            Self::User => "user",
        }
    }
}

impl Core {
    pub fn check_may_examine(&self, name: &str) -> Result<()> {
        if !is_secret(name) {
            return Ok(());
        }
        self.catalog.own_rights().require_role(READ_ALL_SETTINGS, &format!("examine \"{name}\""))
    }

    /// Those that the current role may see, in the order of their names.
    pub fn describe_settings(&self) -> Vec<Row> {
        let sees_all = self.catalog.own_rights().acts_for(READ_ALL_SETTINGS);
        let visible = all().filter(|it| sees_all || !is_secret(it.name));
        let settings = visible.map(|it| self.describe_setting(it, sees_all));
        let mut rows: Vec<_> =
            settings.chain(MODE_SETTINGS.map(|it| self.describe_mode(it))).collect();
        rows.sort_by(|a, b| super::compare_names(a.name, b.name));
        rows
    }

    fn describe_setting(&self, setting: &Setting, sees_files: bool) -> Row {
        let describe = |values: &Values| (setting.describe)(&(setting.show)(values));
        let (name, provenance) = (setting.name, &self.settings.provenance);
        let source = self.settings.source(name);
        let place = provenance.places.get(name).filter(|_| sees_files && source == Source::File);
        Row {
            name,
            description: setting.description,
            context: setting.scope.name(),
            initial: describe(&DEFAULTS).value,
            after_reset: describe(&self.settings.initial).value,
            source: source.name(),
            place: place.map(|it| (it.file.display().to_string(), it.line as i32)),
            awaits_restart: provenance.pending_restart.contains(&name),
            ..describe(&self.settings)
        }
    }

    fn describe_mode(&self, name: &'static str) -> Row {
        let value = self.show(name).unwrap_or_default();
        let default = find(&format!("default_{name}"));
        Row {
            name,
            description: MODE_DESCRIPTION,
            context: Scope::User.name(),
            initial: default.map(|it| (it.show)(&DEFAULTS)).unwrap_or_default(),
            after_reset: value.clone(),
            source: Source::Server.name(),
            ..default.map(|it| (it.describe)(&value)).unwrap_or_default()
        }
    }

    /// The files as they are now, and what a reload would make of each line.
    pub fn describe_files(&self) -> Vec<FileSetting> {
        let running = self.database.config();
        let (config, lines) = wait::offload(|| running.reread());
        let is_sound = lines.iter().all(|it| it.error.is_none());
        let keys: Vec<_> = lines.iter().map(|it| it.name().map(key)).collect();
        let describe = |(at, line): (usize, super::files::Line)| {
            let is_last = keys[at].is_some() && !keys[at + 1..].contains(&keys[at]);
            let pending = config.provenance.pending_restart.iter();
            let is_pending =
                is_last && pending.into_iter().any(|it| keys[at].as_deref() == Some(it));
            let error = line.error.map(|it| it.message.clone());
            FileSetting {
                file: line.place.file.display().to_string(),
                line: line.place.line as i32,
                number: at as i32 + 1,
                assignment: line.assignment,
                is_applied: is_sound && is_last && !is_pending,
                error: error.or(is_pending.then(|| "setting could not be applied".into())),
            }
        };
        lines.into_iter().enumerate().map(describe).collect()
    }
}
