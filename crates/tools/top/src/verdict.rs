//! One sentence that names the bottleneck.

use crate::blockers;
use crate::period::{Cause, Period};
use crate::text::{connections, duration, percent, shortened};

/// A smaller load holds nobody back.
const NOTABLE_LOAD: f64 = 0.5;
/// Of the workers' cores.
const SATURATED: f64 = 0.8;
/// A transaction that blocks others for so many seconds is the cause, rather than their number.
const LONG_HOLD: f64 = 1.0;
const QUERY_CHARACTERS: usize = 48;
const WAIT: [&str; 2] = ["waits", "wait"];

pub struct Verdict {
    /// False if nothing holds the server back.
    pub is_bottleneck: bool,
    pub sentence: String,
}

pub fn of(period: &Period) -> Verdict {
    let is_saturated = period.processor_share() >= SATURATED;
    // While the cores are full, a client whose request is queued looks idle, and all waits stretch.
    let counts = |cause| match cause {
        Cause::RowLock | Cause::TableLock | Cause::OtherLock => true,
        cause => !is_saturated || cause == Cause::Processor,
    };
    let chief = period.causes().into_iter().find(|it| counts(it.0) && it.1 >= NOTABLE_LOAD);
    let sentence = match chief {
        _ if let Some(sentence) = long_holder(period) => sentence,
        Some((cause, load)) => describe(period, cause, load),
        None if is_saturated => processor(period),
        None => return Verdict { is_bottleneck: false, sentence: nothing(period) },
    };
    Verdict { is_bottleneck: true, sentence }
}

fn nothing(period: &Period) -> String {
    if period.statement_rate() == 0.0 {
        return "No bottleneck: the server is idle.".to_owned();
    }
    let busy = percent(period.processor_share());
    format!(
        "No bottleneck in the server: it uses {busy} of its CPU, and keeps up with its clients."
    )
}

fn describe(period: &Period, cause: Cause, load: f64) -> String {
    let waiting = connections(load, WAIT);
    let query = period.chief_query(|wait| Cause::of(wait) == cause).unwrap_or_default();
    let query = shortened(query, QUERY_CHARACTERS);
    match cause {
        Cause::Processor => processor(period),
        Cause::RowLock | Cause::TableLock => lock(period, cause, load),
        Cause::OtherLock => format!("Advisory locks or safe snapshots: {waiting} in {query}"),
        Cause::LogSync => {
            let each = duration(period.seconds_per_sync().unwrap_or(period.seconds));
            format!("Log syncs: {waiting} for the disk to confirm commits, which takes {each}.")
        }
        Cause::Replica => format!("The replica: {waiting} for it to confirm commits."),
        Cause::PageRead => {
            format!("Disk reads: {waiting} for pages that shared_buffers lacks, most in {query}")
        }
        Cause::PageWrite => format!("Disk writes: {waiting} for changed pages to be written."),
        Cause::Spill => {
            format!("Temporary files: {waiting} for rows beyond work_mem, most in {query}")
        }
        Cause::SlowClient => format!("Slow clients: {waiting} to send or receive, most in {query}"),
        Cause::IdleInTransaction => format!(
            "The clients: {} idle inside a transaction, most after {query}",
            connections(load, ["is", "are"])
        ),
        Cause::Sleep => format!("Sleep: {waiting} in {query}"),
        Cause::Other => format!("Files: {waiting} in {query}"),
    }
}

fn processor(period: &Period) -> String {
    let sampled = period.chief_query(|wait| Cause::of(wait) == Cause::Processor);
    let query = sampled.or(period.queries.first().map(|it| &*it.runs.text));
    let chief = query.map(|it| format!(", most for {}", shortened(it, QUERY_CHARACTERS)));
    format!("CPU: the server uses {}{}", period.processor_use(), chief.as_deref().unwrap_or("."))
}

fn lock(period: &Period, cause: Cause, load: f64) -> String {
    let loads = period.loads_by(|it| (Cause::of(it) == cause).then_some((&*it.table, &*it.row)));
    let ((table, row), own) = loads.first().copied().unwrap_or_default();
    let in_table: f64 = loads.iter().filter(|it| it.0.0 == table).map(|it| it.1).sum();
    match cause {
        _ if table.is_empty() => {
            format!("Locks: {} for {}.", connections(load, WAIT), cause.name())
        }
        Cause::TableLock => format!("A table lock: {} for {table}.", connections(own, WAIT)),
        _ if own < in_table / 2.0 => {
            format!("Row locks: {} for various rows of {table}.", connections(in_table, WAIT))
        }
        _ => format!("A hot row: {} for {table} where {row}.", connections(own, WAIT)),
    }
}

/// For one transaction that has kept others waiting.
fn long_holder(period: &Period) -> Option<String> {
    let reading = &period.latest;
    let trees = blockers::trees(reading);
    let has_waited = |pid| {
        reading
            .connections
            .get(pid)
            .is_some_and(|it| it.state == "active" && it.seconds_in_state >= LONG_HOLD)
    };
    let is_old = |pid| {
        let connection = reading.connections.get(pid);
        // Neither a prepared transaction nor an idle holder of an advisory lock shows an age.
        connection.is_none_or(|it| it.state == "idle" || it.seconds_in_transaction >= LONG_HOLD)
    };
    let tree = trees
        .iter()
        .find(|it| is_old(&it[0].pid) && it[1..].iter().any(|it| has_waited(&it.pid)))?;
    let (root, first) = (&tree[0], &reading.latest.get(&tree[1].pid)?.wait);
    let holder = match (root.pid, reading.connections.get(&root.pid)) {
        (0, _) => "a prepared transaction".to_owned(),
        (pid, Some(it)) if it.state == "active" => {
            format!("pid {pid}, in a transaction for {},", duration(it.seconds_in_transaction))
        }
        (pid, Some(it)) if !it.state.is_empty() => {
            format!("pid {pid}, {} for {},", it.state, duration(it.seconds_in_state))
        }
        (pid, _) => format!("pid {pid}"),
    };
    let held = match (&*first.table, &*first.row) {
        ("", _) => "a lock".to_owned(),
        (table, "") => format!("a lock on {table}"),
        (table, row) => format!("{table} where {row}"),
    };
    let waiting = connections(root.waiters as f64, WAIT);
    Some(format!("A blocker: {holder} holds {held}, and {waiting} behind it."))
}
