//! Settings: the server's, which its files give, and a connection's, which derive from those and
//! change with its transactions.
//!
//! A state of all settings is shared until it is changed, so remembering one for a rollback, or
//! for telling the client what changed, is keeping a pointer.

mod advice;
mod alter_system;
mod config;
mod declarations;
mod files;
mod kinds;
mod loading;
mod memory;
mod reference;
mod reload;
mod sources;
mod startup;
mod syntax;
mod tuning;
mod views;

pub use config::Config;
pub use declarations::{ISOLATION, LOG_LEVELS, Scope, Values};
pub use files::replace_file;
pub use kinds::{Flag, Kind};
pub use reload::ServerSettings;
pub use sources::Source;
pub use startup::read_options;

use crate::Client;
use declarations::{MESSAGE_LEVELS, REPORTED, SETTINGS, Setting};
use std::sync::{Arc, LazyLock};
use unlatch_types::{Result, Severity, SqlError, SqlState};

/// In the order of their names. One that is declared hides its namesake without effect.
static ALL: LazyLock<Vec<&Setting>> = LazyLock::new(|| {
    let mut all: Vec<_> = SETTINGS.iter().chain(tuning::TUNING).chain(tuning::FIXED).collect();
    all.sort_by(|a, b| compare_names(a.name, b.name));
    all.dedup_by_key(|it| it.name);
    all
});

fn compare_names(a: &str, b: &str) -> std::cmp::Ordering {
    let lower = |letter: u8| letter.to_ascii_lowercase();
    a.bytes().map(lower).cmp(b.bytes().map(lower))
}

pub fn all() -> impl Iterator<Item = &'static Setting> {
    ALL.iter().copied()
}

pub fn find(name: &str) -> Option<&'static Setting> {
    let at = ALL.partition_point(|it| compare_names(it.name, name).is_lt());
    ALL.get(at).copied().filter(|it| it.name.eq_ignore_ascii_case(name))
}

/// Whether only a superuser may change it.
pub fn is_privileged(name: &str) -> bool {
    find(name).is_some_and(|it| it.scope == Scope::Superuser)
}

/// The settings of which SET takes several items.
const LISTS: &str = "DateStyle createrole_self_grant listen_addresses log_connections \
    log_destination shared_preload_libraries synchronous_standby_names unix_socket_directories";

/// What the items of a SET come to. `None` for DEFAULT.
pub fn text_of(name: &str, values: &[String]) -> Result<Option<String>> {
    Ok(Some(match (find(name).map(|setting| setting.name), values) {
        (_, []) => return Ok(None),
        (Some("search_path"), _) => values
            .iter()
            .map(|name| unlatch_binder::quote_identifier(name))
            .collect::<Vec<_>>()
            .join(", "),
        (Some(name), _) if LISTS.split(' ').any(|it| it == name) => values.join(", "),
        (_, [_]) => values.join(", "),
        _ => {
            return Err(SqlError::invalid_parameter(format!("SET {name} takes only one argument")));
        }
    }))
}

pub fn unrecognized(name: &str) -> SqlError {
    let message = format!("unrecognized configuration parameter \"{name}\"");
    SqlError::new(SqlState::UNDEFINED_OBJECT, message)
}

fn check_custom_name(name: &str) -> Result<()> {
    let starts = |letter: char| letter.is_ascii_alphabetic() || letter == '_' || !letter.is_ascii();
    let continues = |letter: char| starts(letter) || letter.is_ascii_digit() || letter == '$';
    if name.split('.').all(|part| part.starts_with(starts) && part.chars().all(continues)) {
        return Ok(());
    }
    let message = format!("invalid configuration parameter name \"{name}\"");
    Err(SqlError::new(SqlState::INVALID_NAME, message).with_detail(
        "Custom parameter names must be two or more simple identifiers separated by dots.",
    ))
}

fn check_scope(setting: &Setting, source: Source) -> Result<()> {
    let (name, is_server_wide) = (setting.name, source.is_server_wide());
    match setting.scope {
        _ if source == Source::Server => Ok(()),
        Scope::Internal => Err(kinds::cannot_change(name, "")),
        Scope::Postmaster if !is_server_wide => Err(loading::needs_restart(name)),
        Scope::Sighup if !is_server_wide => Err(kinds::cannot_change(name, " now")),
        _ if is_server_wide && crate::identity::is_identity(name) => {
            Err(kinds::cannot_change(name, ""))
        }
        _ => Ok(()),
    }
}

impl Values {
    pub fn show(&self, name: &str) -> Option<String> {
        match find(name) {
            Some(setting) => Some((setting.show)(self)),
            None => self.custom_position(name).map(|at| self.custom[at].1.clone()),
        }
    }

    /// Changes a setting, if its scope admits that source. It does not check a role's rights.
    pub(crate) fn set(&mut self, name: &str, text: &str, source: Source) -> Result<()> {
        match find(name) {
            Some(setting) => {
                check_scope(setting, source)?;
                (setting.set)(self, text)?;
            }
            None if name.contains('.') => {
                check_custom_name(name)?;
                self.set_custom(name, text);
            }
            None => return Err(unrecognized(name)),
        }
        self.credit(name, source);
        Ok(())
    }

    fn set_custom(&mut self, name: &str, text: &str) {
        match self.custom_position(name) {
            Some(at) => text.clone_into(&mut self.custom[at].1),
            None => self.custom.push((name.into(), text.into())),
        }
    }

    fn custom_position(&self, name: &str) -> Option<usize> {
        self.custom.iter().position(|(known, _)| known.eq_ignore_ascii_case(name))
    }

    /// Whether the client wants messages of this severity.
    pub fn admits(&self, severity: Severity) -> bool {
        let level = match severity {
            Severity::Debug => "debug1",
            Severity::Log => "log",
            Severity::Notice => "notice",
            Severity::Warning => "warning",
            Severity::Info | Severity::Error | Severity::Fatal => return true,
        };
        let rank = |level| MESSAGE_LEVELS.0.iter().position(|&known| known == level);
        rank(level) >= rank(self.client_min_messages)
    }
}

pub struct Settings {
    current: Arc<Values>,
    /// What RESET goes back to: the server's, and then the start-up packet's.
    initial: Arc<Values>,
    /// What a rollback restores, if the transaction changed anything.
    on_rollback: Option<Arc<Values>>,
    /// What a commit leaves, if the transaction used SET LOCAL.
    on_commit: Option<Arc<Values>>,
    /// What the client knows.
    reported: Option<Arc<Values>>,
}

/// The settings as they were at a savepoint.
pub struct Mark {
    current: Arc<Values>,
    on_commit: Option<Arc<Values>>,
}

impl Settings {
    pub fn copy_for_reading(&self) -> Self {
        Self::new(self.current.clone())
    }

    pub fn new(initial: Arc<Values>) -> Self {
        Self {
            current: initial.clone(),
            initial,
            on_rollback: None,
            on_commit: None,
            reported: None,
        }
    }

    pub fn initial(&self) -> Arc<Values> {
        self.initial.clone()
    }

    /// Takes in a reload, between transactions.
    pub fn follow(&mut self, server: &Values) {
        self.current = Arc::new(self.current.rebased_on(server));
        self.current.limit_memory();
        self.initial = Arc::new(self.initial.rebased_on(server));
    }

    /// Makes a change that lasts until the transaction ends, or beyond its commit.
    pub fn edit(&mut self, is_local: bool, edit: impl Fn(&mut Values) -> Result<()>) -> Result<()> {
        self.on_rollback.get_or_insert_with(|| self.current.clone());
        if is_local {
            self.on_commit.get_or_insert_with(|| self.current.clone());
        }
        edit(Arc::make_mut(&mut self.current))?;
        self.current.limit_memory();
        match &mut self.on_commit {
            Some(lasting) if !is_local => edit(Arc::make_mut(lasting)),
            _ => Ok(()),
        }
    }

    /// What a setting will be once the transaction has committed.
    pub fn lasting(&self, name: &str) -> Option<String> {
        self.on_commit.as_ref().unwrap_or(&self.current).show(name)
    }

    pub fn reset_all(&mut self) {
        self.on_rollback.get_or_insert_with(|| self.current.clone());
        let reset = |old: &Values| {
            let mut values = Values::clone(&self.initial);
            values.take_identity_of(old);
            Arc::new(values)
        };
        let current = reset(&self.current);
        self.on_commit = self.on_commit.as_deref().map(reset);
        self.restore(current);
    }

    #[inline(always)]
    pub fn end_transaction(&mut self, is_committed: bool) {
        if let Some(before) = self.on_rollback.take() {
            let lasting = self.on_commit.take();
            if let Some(values) = if is_committed { lasting } else { Some(before) } {
                self.restore(values);
            }
        }
    }

    pub fn mark(&self) -> Mark {
        Mark { current: self.current.clone(), on_commit: self.on_commit.clone() }
    }

    pub fn rollback_to(&mut self, mark: &Mark) {
        self.on_commit = mark.on_commit.clone();
        self.restore(mark.current.clone());
    }

    /// A made-up setting stays known, though empty, when the change that made it is undone.
    fn restore(&mut self, values: Arc<Values>) {
        let undone = std::mem::replace(&mut self.current, values);
        self.current.limit_memory();
        for (name, _) in &undone.custom {
            if self.current.custom_position(name).is_none() {
                Arc::make_mut(&mut self.current).custom.push((name.clone(), String::new()));
            }
        }
    }

    /// Tells the client of the reported settings that changed since it was last told.
    #[inline]
    pub fn report(&mut self, client: &mut dyn Client, board: &crate::activity::Board) {
        if !self.reported.as_ref().is_some_and(|known| Arc::ptr_eq(known, &self.current)) {
            self.report_changes(client, board);
        }
    }

    fn report_changes(&mut self, client: &mut dyn Client, board: &crate::activity::Board) {
        static TO_REPORT: LazyLock<Vec<&Setting>> =
            LazyLock::new(|| REPORTED.into_iter().filter_map(find).collect());
        self.current.limit_memory();
        board.name_application(&self.current.application_name);
        client.follow_settings(&self.current);
        let known = self.reported.replace(self.current.clone());
        for setting in &*TO_REPORT {
            let text = (setting.show)(&self.current);
            if known.as_ref().is_none_or(|known| (setting.show)(known) != text) {
                client.parameter_status(setting.name, &self.client_encoding.encode_loosely(&text));
            }
        }
    }
}

impl std::ops::Deref for Settings {
    type Target = Values;

    #[inline]
    fn deref(&self) -> &Values {
        &self.current
    }
}
