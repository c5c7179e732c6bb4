//! The server's settings while it runs.
//!
//! A reload is all or nothing: the files are read, every watcher prepares what it needs, and only
//! if none has refused does anything change. Connections notice by the generation's number when
//! they next start a transaction, so they write nothing shared (R1).

use super::loading::needs_restart;
use super::{Config, Values, all, files};
use crate::Database;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use unlatch_base::sync::{AtomicU64, Ordering, SpinLock};
use unlatch_types::Result;

/// Puts into force what a watcher has prepared.
type Switch = Box<dyn FnOnce()>;
type Watcher = Box<dyn Fn(&Config) -> Result<Switch> + Send>;

pub struct ServerSettings {
    generation: Generation,
    current: SpinLock<Config>,
    /// Whoever changes the settings or their files holds this, and never on a worker.
    watchers: Mutex<Vec<Watcher>>,
}

/// In a cache line of its own, since every transaction reads it.
#[repr(align(128))]
struct Generation(AtomicU64);

impl ServerSettings {
    pub fn new(config: Config) -> Self {
        let generation = Generation(AtomicU64::new(config.generation));
        Self { generation, current: SpinLock::new(config), watchers: Mutex::default() }
    }

    #[inline(always)]
    pub fn has_outdated(&self, values: &Values) -> bool {
        // It orders nothing: the settings themselves are read under their lock.
        self.generation.0.load(Ordering::Relaxed) != values.generation
    }

    pub(super) fn exclusively(&self) -> MutexGuard<'_, Vec<Watcher>> {
        self.watchers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn publish(&self, mut config: Config) {
        let mut current = self.current.lock();
        Arc::make_mut(&mut config.0).generation = current.generation + 1;
        self.generation.0.store(config.generation, Ordering::SeqCst);
        *current = config;
    }
}

impl Database {
    /// The server's settings as they are now; each is a field. This takes a lock, so a statement
    /// reads its connection's copy instead.
    pub fn config(&self) -> Config {
        self.settings.current.lock().clone()
    }

    /// Has `prepare` called with the settings that each reload is about to put into force, even if
    /// they are unchanged. It may block. It refuses the whole reload by failing, and so must leave
    /// every change to the function that it returns.
    pub fn on_reload<S: FnOnce() + 'static>(
        &self,
        prepare: impl Fn(&Config) -> Result<S> + Send + 'static,
    ) {
        let watcher = move |config: &Config| prepare(config).map(|it| Box::new(it) as Switch);
        self.settings.exclusively().push(Box::new(watcher));
    }

    /// Reads the configuration files again, and logs the outcome. It blocks.
    pub fn reload(&self) -> Result<()> {
        self.try_reload().inspect_err(|error| {
            let (detail, hint) = (error.detail.as_deref(), error.hint.as_deref());
            error.message.lines().for_each(|line| tracing::error!(detail, hint, "{line}"));
            tracing::error!("the configuration was not reloaded; nothing has changed");
        })
    }

    fn try_reload(&self) -> Result<()> {
        let (watchers, old) = (self.settings.exclusively(), self.config());
        let (new, lines) = old.reread();
        files::check(&lines)?;
        let switches = watchers.iter().map(|prepare| prepare(&new)).collect::<Result<Vec<_>>>()?;
        switches.into_iter().for_each(|switch| switch());
        self.settings.publish(new.clone());
        if new.tuning != old.tuning {
            new.log_those_without_effect();
        }
        log_changes(&old, &new);
        Ok(())
    }

    /// As [`Config::settle`], for a running server. It blocks during a reload.
    pub fn settle(&self, name: &str, text: &str) -> Result<()> {
        let (_exclusive, mut config) = (self.settings.exclusively(), self.config());
        config.settle(name, text)?;
        self.settings.publish(config);
        Ok(())
    }
}

fn log_changes(old: &Values, new: &Values) {
    for setting in all().filter(|it| (it.show)(old) != (it.show)(new)) {
        let (name, text) = (setting.name, (setting.show)(new));
        match (setting.describe)(&text).kind {
            // It may hold a password.
            "string" => tracing::info!("parameter \"{name}\" changed"),
            _ => tracing::info!("parameter \"{name}\" changed to \"{text}\""),
        }
    }
    for name in &new.provenance.pending_restart {
        tracing::warn!("{}", needs_restart(name).message);
    }
    tracing::info!("the configuration was reloaded");
}
