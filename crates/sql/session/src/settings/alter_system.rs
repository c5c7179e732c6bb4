//! ALTER SYSTEM, and `pg_reload_conf`.

use super::files::{self, AUTOMATIC_FILE};
use super::sources::{Key, Source, key};
use super::{Values, syntax, text_of, unrecognized};
use crate::Database;
use crate::backend::Backend;
use std::path::Path;
use unlatch_base::wait;
use unlatch_binder::Utility;
use unlatch_functions::Context;
use unlatch_types::{Result, Severity, SqlError, SqlState};

const HEADING: &str = "# ALTER SYSTEM writes this file, which outranks postgresql.conf.\n\
    # It keeps the settings that it finds here, but not the comments.\n";

/// A setting and its new value. Without a value it is reset, and without a name all are.
type Edit<'a> = (Option<&'a str>, Option<String>);

impl Backend<'_> {
    pub fn alter_system(&mut self, change: &Utility) -> Result<()> {
        self.core.transaction.forbid_block("ALTER SYSTEM")?;
        if self.core.nesting.runtime.is_running() {
            let message = "ALTER SYSTEM cannot be executed from a function";
            return Err(SqlError::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
        }
        if !self.core.settings.allow_alter_system {
            let message = "ALTER SYSTEM is not allowed in this environment";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        let edit: Edit = match change {
            Utility::Set { name, values, .. } => (Some(name), text_of(name, values)?),
            Utility::Reset(name) => (Some(name), None),
            Utility::ResetAll => (None, None),
            _ => return Err(SqlError::unsupported("such an ALTER SYSTEM")),
        };
        self.core.refresh_catalog();
        if !self.core.catalog.own_rights().is_superuser() {
            return Err(SqlError::denied(match edit.0 {
                Some(name) => format!("permission denied to set parameter \"{name}\""),
                None => "permission denied to perform ALTER SYSTEM RESET ALL".to_owned(),
            }));
        }
        let database = &*self.core.database;
        wait::offload(|| database.edit_automatic_file(edit))
    }

    /// Unlike PostgreSQL's, it waits for the outcome, and tells the client of a failure.
    pub fn reload_for_client(&mut self) -> Result<bool> {
        if !self.core.catalog.own_rights().is_superuser() {
            return Err(SqlError::denied("permission denied for function pg_reload_conf"));
        }
        let database = &*self.core.database;
        let Err(error) = wait::offload(|| database.reload()) else { return Ok(true) };
        let warning =
            SqlError::new(SqlState::CONFIG_FILE_ERROR, "the configuration was not reloaded");
        self.notice(warning.with_severity(Severity::Warning).with_detail(error.message.clone()));
        Ok(false)
    }
}

impl Database {
    fn edit_automatic_file(&self, (name, text): Edit) -> Result<()> {
        let (_exclusive, config) = (self.settings.exclusively(), self.config());
        let directory = config.provenance.directory.as_deref();
        let directory =
            directory.ok_or_else(|| SqlError::unsupported("ALTER SYSTEM without files"))?;
        let mut contents = HEADING.to_owned();
        if let Some(name) = name {
            let (mut entries, name) = (stored(directory)?, key(name));
            let was_stored = entries.extract_if(.., |it| it.0 == name).count() > 0;
            match (text, super::find(&name)) {
                (Some(text), _) => {
                    Values::clone(&config).set_with_advice(&name, &text, Source::File)?;
                    entries.push((name, text));
                }
                (None, Some(setting)) => super::check_scope(setting, Source::File)?,
                (None, None) if was_stored || name.contains('.') => {}
                (None, None) => return Err(unrecognized(&name)),
            }
            for (name, text) in &entries {
                contents += &line(name, text)?;
            }
        }
        let file = directory.join(AUTOMATIC_FILE);
        files::replace_file(&file, &contents).map_err(|error| {
            let message = format!("could not write \"{}\": {error}", file.display());
            SqlError::new(SqlState::IO_ERROR, message)
        })
    }
}

fn stored(directory: &Path) -> Result<Vec<(Key, String)>> {
    let lines = files::read(directory, &[AUTOMATIC_FILE]);
    files::check(&lines)?;
    Ok(lines
        .into_iter()
        .filter_map(|it| it.assignment)
        .map(|(name, text)| (key(&name), text))
        .collect())
}

/// Fails unless the line reads back as it was meant, for the next start depends on that.
fn line(name: &str, text: &str) -> Result<String> {
    let line = format!("{name} = {}", syntax::quote(text));
    if syntax::assignment(&line) != Ok(Some((name, text.to_owned()))) {
        let message = format!("invalid configuration parameter name \"{name}\"");
        return Err(SqlError::new(SqlState::INVALID_NAME, message));
    }
    Ok(line + "\n")
}
