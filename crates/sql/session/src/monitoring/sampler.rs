//! The background task that notes, some times a second, what each busy connection is doing.
//!
//! It only reads the boards. The more connections are busy, the longer it pauses, so its cost and
//! the history's growth are bounded. While nothing happens it dozes.

use super::normal_form;
use crate::Database;
use crate::activity::{Board, Glance};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use unlatch_base::Event;
use unlatch_base::sync::Ordering::Relaxed;
use unlatch_base::sync::{AtomicBool, CachePadded, Daemon};
use unlatch_engine::Resource;
use unlatch_monitor::{DatabaseFigures, Sample, State, Target};
use unlatch_types::{Oid, Result, Timestamp};

const DOZE: Duration = Duration::from_secs(1);
/// The least pause for each sample of a round.
const PAUSE_PER_SAMPLE: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Sampler {
    task: Daemon,
    /// Relaxed: a waiter that misses it is noticed when the doze ends.
    is_dozing: CachePadded<AtomicBool>,
}

impl Sampler {
    /// For a statement that may take long.
    #[inline]
    pub fn rouse(&self) {
        if self.is_dozing.load(Relaxed) {
            self.task.wake();
        }
    }

    pub fn stop(&self) {
        self.task.stop();
    }
}

impl Database {
    /// Keeps the history of waits, and serves `log_lock_waits`, until the database is closed.
    pub fn start_sampling(self: &Arc<Self>) -> Result<()> {
        let mut rounds = Rounds {
            database: self.clone(),
            last: Instant::now(),
            fingerprint: 0,
            logged: FxHashMap::default(),
        };
        Ok(self.sampler.task.start("sampler", move || rounds.next())?)
    }
}

struct Rounds {
    database: Arc<Database>,
    last: Instant,
    /// It changes whenever any connection starts a statement.
    fingerprint: u64,
    /// When each wait that has been logged began, by process id.
    logged: FxHashMap<u32, Timestamp>,
}

impl Rounds {
    /// Returns the pause before the next.
    fn next(&mut self) -> Duration {
        let (mut busy, mut fingerprint) = (Vec::new(), 0u64);
        self.database.with_boards(|boards| {
            for board in boards {
                let glance = board.glance();
                fingerprint = fingerprint.wrapping_add(glance.started.0 as u64);
                let is_idle =
                    glance.state == State::Idle || glance.event == Some(Event::LogForFollower);
                busy.extend((!is_idle).then(|| (glance, board.clone())));
            }
        });
        let elapsed = std::mem::replace(&mut self.last, Instant::now()).elapsed();
        let is_still = std::mem::replace(&mut self.fingerprint, fingerprint) == fingerprint;
        let (flag, dozes) = (&self.database.sampler.is_dozing, is_still && busy.is_empty());
        let has_dozed = flag.load(Relaxed);
        if has_dozed != dozes {
            flag.store(dozes, Relaxed);
        }
        // The round that ends a doze is at no random time, and stands for none.
        if !has_dozed && !busy.is_empty() {
            self.record(&busy, elapsed);
        }
        let interval = Duration::from_micros(self.database.config().wait_sample_interval as u64);
        interval.max(if dozes { DOZE } else { PAUSE_PER_SAMPLE * busy.len() as u32 })
    }

    fn record(&mut self, busy: &[(Glance, Arc<Board>)], elapsed: Duration) {
        let waits_for_lock = |it: &Glance| it.event.is_some_and(|event| event.kind() == "Lock");
        let waits = match busy.iter().any(|it| waits_for_lock(&it.0)) {
            true => self.database.engine.lock_waits(),
            false => FxHashMap::default(),
        };
        self.logged.retain(|process_id, _| waits.contains_key(process_id));
        let (time, microseconds) = (Timestamp::now(), elapsed.as_micros().min(u32::MAX.into()));
        let mut samples = Vec::with_capacity(busy.len());
        for (glance, board) in busy {
            let process_id = board.login.process_id;
            let wait = waits.get(&process_id).filter(|_| waits_for_lock(glance));
            let sample = Sample {
                time,
                microseconds: microseconds as u32,
                process_id,
                database: board.login.database,
                role: board.login.role,
                state: glance.state,
                event: glance.event,
                query_id: self.identify_statement(board),
                target: target_of(glance.event, wait.map(|it| it.0), board),
                blocker: wait.and_then(|it| it.1),
            };
            if wait.is_some() {
                self.log_long_wait(&sample, board);
            }
            samples.push(sample);
        }
        self.count_idleness(&samples);
        self.database.monitor.history.record(&samples);
    }

    /// Gives its query id, and has the history keep its text.
    fn identify_statement(&self, board: &Board) -> i64 {
        let monitor = &self.database.monitor;
        let (database, role) = (board.login.database, board.login.role);
        let key = |query_id| unlatch_monitor::StatementKey { query_id, database, role };
        let shown = || normal_form::of(&board.read().query, 0);
        if let Some(query_id) = board.query_id() {
            // After SET ROLE, it is counted for another role than it is sampled for.
            let own = || Some(shown()).filter(|it| it.0 == query_id).map(|it| it.1.into());
            let find = || monitor.statements.text_of(key(query_id)).or_else(own);
            monitor.history.keep_text(key(query_id), find);
            return query_id;
        }
        // It has no plan yet, as when it waits for a table's lock.
        let (query_id, text) = shown();
        monitor.history.keep_text(key(query_id), || Some(text.into()));
        query_id
    }

    fn count_idleness(&self, samples: &[Sample]) {
        for sample in samples.iter().filter(|it| it.state != State::Active) {
            let idle_in_transaction_microseconds = sample.microseconds.into();
            let figures =
                DatabaseFigures { idle_in_transaction_microseconds, ..Default::default() };
            self.database.monitor.databases.add(sample.database, figures);
        }
    }

    fn log_long_wait(&mut self, sample: &Sample, board: &Board) {
        let Some((began, patience)) = board.wait_to_log() else { return };
        let waited = sample.time.0 - began.0;
        if waited < patience || self.logged.insert(sample.process_id, began) == Some(began) {
            return;
        }
        let catalog = self.database.catalog.committed().catalog(sample.database);
        let relation = sample.target.and_then(|it| catalog.relation(it.relation));
        tracing::info!(
            waited_ms = waited as f64 / 1e3,
            pid = sample.process_id,
            lock = sample.event.map(Event::name),
            relation = relation.map(|it| it.name()),
            blocker_pid = sample.blocker,
            dbname = catalog.database_name(),
            statement = board.read().query,
            "still waiting for a lock"
        );
    }
}

fn target_of(event: Option<Event>, resource: Option<Resource>, board: &Board) -> Option<Target> {
    match (event?, resource) {
        (Event::RowQueue | Event::TransactionLock, _) => board.awaited_row(),
        // The high half is the database, which a lock on a database or a role lacks.
        (_, Some(Resource::Table(id))) if id >> 32 != 0 => {
            Some(Target { relation: Oid(id as u32), row: None })
        }
        _ => None,
    }
}
