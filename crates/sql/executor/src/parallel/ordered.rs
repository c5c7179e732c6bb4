//! Passes on the rows of a shared scan in their order.
//!
//! Whoever reads a morsel before its turn makes a *parcel* of its rows. Memory stays bounded: only
//! so many morsels are claimed ahead, and a parcel that grows large is handed in with the state of
//! its node, for the leader to go on from.

use super::{Desk, Job, Morsel, Split, Turn, share};
use crate::execution::Scope;
use crate::node::{self, Pace, State};
use crate::rows::PackedRows;
use crate::{Batch, Host};
use std::collections::BTreeMap;
use unlatch_base::sync::SpinLock;
use unlatch_base::wait::{self, Waker};
use unlatch_types::{Datum, Result};

const MORSELS_AHEAD_EACH: usize = 4;

type Consume<'c> = &'c mut dyn for<'b> FnMut(Batch<'b>, &Scope<'b>, &mut dyn Host) -> Result<()>;

struct Parcel {
    rows: PackedRows,
    width: usize,
    /// What comes after the rows: the state that yields any others, or an error.
    rest: Result<Option<State>>,
}

struct Gathering<'s> {
    split: &'s Split<'s>,
    outer: &'s [Datum<'s>],
    parcel_bytes: usize,
    parcels: SpinLock<BTreeMap<usize, Parcel>>,
    leader: Waker,
}

impl Job for Gathering<'_> {
    type Share = Desk<()>;

    fn work(
        &self,
        desk: &mut Desk<()>,
        morsel: &Morsel,
        turn: &mut Turn,
        host: &mut dyn Host,
    ) -> Result<()> {
        let (mut rows, mut width) = (PackedRows::default(), 0);
        let (source, mut state) =
            ((self.split.node, self.outer), self.split.state_for(Some(morsel)));
        let outcome = desk.read(source, &mut state, turn, host, |(), batch, _, _| {
            // Further columns than those in use may come and go.
            if rows.len() == 0 {
                width = batch.width();
            }
            let value =
                |row, at| if at < batch.width() { batch.value(row, at) } else { Datum::Null };
            (0..batch.rows).for_each(|row| rows.push((0..width).map(|at| value(row, at))));
            Ok(rows.bytes().len() < self.parcel_bytes)
        });
        let rest = outcome.map(|has_ended| (!has_ended).then_some(state));
        self.parcels.lock().insert(morsel.number, Parcel { rows, width, rest });
        self.leader.wake_by_ref();
        Ok(())
    }
}

/// The leader's side.
struct Delivery<'d, 's> {
    split: &'d Split<'d>,
    scope: &'d Scope<'s>,
    consume: Consume<'d>,
    pace: Pace,
    rows: u64,
}

impl Delivery<'_, '_> {
    fn drain(&mut self, state: &mut State, host: &mut dyn Host) -> Result<()> {
        loop {
            let scope = Scope { arena: &self.pace.arena, ..*self.scope };
            let batch = node::next(self.split.node, state, self.pace.rows, &scope, host)?;
            let Some(batch) = batch else { return Ok(()) };
            if batch.rows > 0 {
                self.rows += batch.rows as u64;
                (self.consume)(batch, &scope, host)?;
            }
            self.pace.end_batch(host)?;
        }
    }

    fn open(&mut self, mut parcel: Parcel, host: &mut dyn Host) -> Result<()> {
        self.rows += parcel.rows.len() as u64;
        while parcel.rows.len() > 0 {
            let scope = Scope { arena: &self.pace.arena, ..*self.scope };
            (self.consume)(
                parcel.rows.read(parcel.width, self.pace.rows, scope.arena)?,
                &scope,
                host,
            )?;
            self.pace.end_batch(host)?;
        }
        parcel.rest?.map_or(Ok(()), |mut state| self.drain(&mut state, host))
    }
}

/// Passes on the rest of the rows, from those that `state` has kept on, and counts them.
#[inline(never)]
pub fn gather(
    split: &Split<'_>,
    state: &mut State,
    scope: &Scope<'_>,
    host: &mut dyn Host,
    consume: Consume<'_>,
) -> Result<u64> {
    let morsels = &split.morsels;
    let ahead = MORSELS_AHEAD_EACH * (morsels.allowed.helpers + 1);
    let job = Gathering {
        split,
        outer: scope.outer,
        parcel_bytes: host.work_bytes() / (2 * MORSELS_AHEAD_EACH),
        parcels: SpinLock::default(),
        leader: wait::waker(),
    };
    let new_desk = || Desk::new(scope.inputs, ());
    let (mut own, mut due) = (new_desk(), 1);
    let mut delivery = Delivery { split, scope, consume, pace: Pace::start(), rows: 0 };
    morsels.limit_to(due + ahead);
    let desks = share(&job, morsels, &new_desk, host, |leader, host| {
        leader.recruit(host);
        delivery.drain(state, host)?;
        while !morsels.are_all_claimed() || due < morsels.next_number() {
            let parcel = job.parcels.lock().remove(&due);
            if let Some(parcel) = parcel {
                leader.recruit(host);
                delivery.open(parcel, host)?;
            } else {
                match leader.claim(host)? {
                    Some(morsel) if morsel.number == due => {
                        delivery.drain(&mut split.state_for(Some(&morsel)), host)?;
                    }
                    Some(later) => {
                        job.work(&mut own, &later, &mut Turn::unlimited(), host)?;
                        continue;
                    }
                    None => {
                        leader.wait(host)?;
                        continue;
                    }
                }
            }
            due += 1;
            morsels.limit_to(due + ahead);
        }
        Ok(())
    })?;
    *state = State::Finished;
    delivery.drain(&mut split.state_for(None), host)?;
    split.note_helpers(desks.len(), scope);
    desks.into_iter().chain([own]).for_each(|desk| desk.close(scope.inputs));
    Ok(delivery.rows)
}
