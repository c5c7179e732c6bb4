//! The latest samples of what connections were doing.

use crate::StatementKey;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::sync::Arc;
use unlatch_base::Event;
use unlatch_base::sync::SpinLock;
use unlatch_types::{Oid, Timestamp};

/// Texts have two generations, as plans do. This many fill one.
const TEXTS_PER_GENERATION: usize = 2500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Idle,
    Active,
    InTransaction,
    /// Its transaction block awaits a rollback.
    Failed,
}

impl State {
    pub fn name(self) -> &'static str {
        ["idle", "active", "idle in transaction", "idle in transaction (aborted)"][self as usize]
    }
}

/// A table or a row that is waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub relation: Oid,
    /// The bits of the table's tree, and the row's id in that.
    pub row: Option<(u64, u64)>,
}

/// One connection at one instant.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub time: Timestamp,
    /// How much of the connection's time it stands for.
    pub microseconds: u32,
    pub process_id: u32,
    pub database: Oid,
    pub role: Oid,
    pub state: State,
    /// None while it runs, or is ready to.
    pub event: Option<Event>,
    pub query_id: i64,
    pub target: Option<Target>,
    pub blocker: Option<u32>,
}

impl Sample {
    /// Texts with one query id differ in their comments, which are not for other roles to see.
    pub fn statement(&self) -> StatementKey {
        StatementKey { query_id: self.query_id, database: self.database, role: self.role }
    }
}

#[derive(Default)]
struct Texts {
    young: FxHashMap<StatementKey, Arc<str>>,
    old: FxHashMap<StatementKey, Arc<str>>,
}

pub struct History {
    most_samples: usize,
    samples: SpinLock<VecDeque<Sample>>,
    /// For each event, and then for none.
    microseconds: SpinLock<[u64; Event::ALL.len() + 1]>,
    texts: SpinLock<Texts>,
}

impl History {
    pub(crate) fn new(most_samples: usize) -> Self {
        let (samples, texts) = Default::default();
        Self { most_samples, samples, microseconds: SpinLock::new([0; _]), texts }
    }

    pub fn record(&self, round: &[Sample]) {
        let mut totals = self.microseconds.lock();
        for sample in round {
            let place = sample.event.map_or(Event::ALL.len(), |event| event as usize);
            totals[place] += u64::from(sample.microseconds);
        }
        drop(totals);
        let (round, mut samples) =
            (&round[..round.len().min(self.most_samples)], self.samples.lock());
        let surplus = (samples.len() + round.len()).saturating_sub(self.most_samples);
        samples.drain(..surplus);
        samples.extend(round);
    }

    /// Keeps the text of a statement that is being sampled. `find` is asked if it is new.
    pub fn keep_text(&self, key: StatementKey, find: impl FnOnce() -> Option<Arc<str>>) {
        let texts = &mut *self.texts.lock();
        if !texts.young.contains_key(&key)
            && let Some(text) = texts.old.remove(&key).or_else(find)
        {
            if texts.young.len() >= TEXTS_PER_GENERATION {
                texts.old = std::mem::take(&mut texts.young);
            }
            texts.young.insert(key, text);
        }
    }

    pub fn text(&self, key: StatementKey) -> Option<Arc<str>> {
        let texts = self.texts.lock();
        texts.young.get(&key).or_else(|| texts.old.get(&key)).cloned()
    }

    /// From the oldest: all, or those after a time.
    pub fn samples(&self, after: Option<Timestamp>) -> Vec<Sample> {
        let samples = self.samples.lock();
        let wanted = samples.iter().rev().take_while(|it| Some(it.time) > after).count();
        samples.range(samples.len() - wanted..).copied().collect()
    }

    /// The seconds that all samples ever taken stand for, by their event.
    pub fn totals(&self) -> impl Iterator<Item = (Option<Event>, f64)> + use<> {
        let events = Event::ALL.iter().copied().map(Some).chain([None]);
        events.zip(self.microseconds.lock().map(|it| it as f64 / 1e6))
    }
}
