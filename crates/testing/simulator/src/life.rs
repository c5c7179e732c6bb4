//! One process, from its recovery to its close.
//!
//! A crash is a copy of the disk and of the model, taken at a file operation. The process itself
//! carries on, so it yields several crashes, and frees its memory by closing.

use crate::Tally;
use crate::client::Client;
use crate::disk::{self, Disk, Operation};
use crate::model::{self, MOST_CLIENTS, Model, View};
use crate::scheduler::{self, dawdle, draw, one_in};
use fastrand::Rng;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_base::sync::Progress;
use unlatch_engine::{Direction, Engine, Error, Options, Result, TreeId};

/// What a process leaves to the next.
pub struct Remains {
    pub files: MemoryFileSystem,
    pub past: Rc<Past>,
}

pub struct Past {
    model: Model,
    end: End,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Orderly,
    Crash { kill: bool, in_recovery: bool },
}

impl Remains {
    pub fn nothing() -> Self {
        let past = Rc::new(Past { model: Model::default(), end: End::Orderly });
        Self { files: MemoryFileSystem::default(), past }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Serve,
    OnlyRecover,
}

pub struct Life {
    files: MemoryFileSystem,
    pub model: RefCell<Model>,
    pub tally: RefCell<Tally>,
    /// How many keys a table has room for, and how long a value may be.
    pub keys: u64,
    pub value_bytes: u64,
    /// The disk may be full or fail, now or later in this round.
    pub is_unreliable: Cell<bool>,
    is_full: Cell<bool>,
    recovered: Cell<bool>,
    /// One operation in so many has a crash before it: during recovery, and after.
    crash_odds: [u64; 2],
    crashes: RefCell<Vec<Remains>>,
    /// The number of the operation that fails, counted down.
    failure_in: Cell<Option<u64>>,
    failed: Cell<Option<Operation>>,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Recovers from `remains`, checks the result, and works. Returns its own crashes: after
/// serving, at least one.
pub fn live(remains: Remains, work: Work, random: &mut Rng, tally: &mut Tally) -> Vec<Remains> {
    if let End::Crash { kill, in_recovery } = remains.past.end {
        tally.crashes += 1;
        tally.kills += u64::from(kill);
        tally.crashes_in_recovery += u64::from(in_recovery);
    }
    let serves = work == Work::Serve;
    // What a kill left in the OS cache is at risk until the next recovery has synced it.
    let was_killed = matches!(remains.past.end, End::Crash { kill: true, .. });
    let fails = serves && random.u8(..8) == 0;
    let life = Rc::new(Life {
        files: remains.files,
        model: RefCell::new(remains.past.model.clone()),
        tally: RefCell::new(*tally),
        keys: pick(random, &[3, 20, 200]),
        value_bytes: pick(random, &[40, 600, 3000]),
        is_unreliable: Cell::new(fails),
        is_full: Cell::new(false),
        recovered: Cell::new(false),
        crash_odds: if serves { [15, 25] } else { [if was_killed { 50 } else { 400 }, u64::MAX] },
        crashes: RefCell::default(),
        failure_in: Cell::new(fails.then(|| random.u64(..300))),
        failed: Cell::new(None),
    });
    let options = Options {
        workers: random.usize(1..=3),
        cache_bytes: pick(random, &[0, 0, 1 << 20]),
        log_buffer_bytes: 0,
        max_log_bytes: pick(random, &[32 << 10, 128 << 10]),
        checkpoint_interval: Duration::from_millis(pick(random, &[1, 200, 100_000])),
        fsync: true,
        segment_bytes: 64 << 10,
        first_count: pick(random, &[1, (1 << 32) - 3]),
        ..Options::default()
    };
    let quantum = if serves { pick(random, &[300, 3000, 30_000]) } else { 100_000 };
    let (hooked, main) = (Rc::clone(&life), Rc::clone(&life));
    disk::set_hook(Some(Rc::new(move |operation| hooked.before(operation))));
    let outcome = scheduler::run(random.u64(..), quantum, move || main.run(options, work));
    disk::set_hook(None);
    *tally = *life.tally.borrow();
    tally.fingerprint = tally.fingerprint.rotate_left(7) ^ outcome.fingerprint;
    match outcome.halt {
        Some(reason) => {
            assert!(reason.contains("injected failure"), "the engine halted: {reason}");
            tally.halts += 1;
            life.crash();
        }
        None => assert!(life.failed.get() != Some(Operation::Sync), "it outlived a failed sync"),
    }
    life.model.take();
    life.crashes.take()
}

impl Life {
    /// Returns true if the operation is to fail.
    fn before(&self, operation: Operation) -> bool {
        let odds = self.crash_odds[usize::from(self.recovered.get())];
        // A crash before a read is the same as one before the next change.
        if operation != Operation::Read && one_in(odds) {
            self.crash();
        }
        let left = self.failure_in.get();
        self.failure_in.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) {
            self.failed.set(Some(operation));
            self.tally.borrow_mut().failed_operations += 1;
        }
        left == Some(0)
    }

    fn crash(&self) {
        let kill = one_in(3);
        let files =
            if kill { self.files.after_kill() } else { self.files.after_power_loss(draw(..)) };
        self.leave(files, End::Crash { kill, in_recovery: !self.recovered.get() });
    }

    fn leave(&self, files: MemoryFileSystem, end: End) {
        let past = Rc::new(Past { model: self.model.borrow().clone(), end });
        self.crashes.borrow_mut().push(Remains { files, past });
    }

    /// Panics unless the disk has given cause for the error.
    pub fn excuse(&self, error: &Error) {
        match error {
            Error::DiskFull if self.is_full.get() => self.tally.borrow_mut().refused_for_space += 1,
            Error::Io(_) if self.failed.get().is_some() => {}
            error => panic!("unexpected error: {error}"),
        }
    }

    /// For what must work even on a full disk.
    pub fn excuse_only_failure(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            assert!(!matches!(error, Error::DiskFull), "a full disk stops more than writers");
            self.excuse(&error);
        }
    }

    fn run(self: Rc<Self>, options: Options, work: Work) {
        // It may then refuse to start, but must lose nothing by trying.
        self.set_room(one_in(16).then_some(0));
        let engine = match Engine::open(Arc::new(Disk(self.files.clone())), options) {
            Ok(engine) => engine,
            Err(error) => {
                self.excuse(&error);
                return self.crash();
            }
        };
        let checked = self.check_recovery(&engine);
        self.set_room(None);
        if checked.is_ok() && work == Work::Serve {
            if one_in(5) {
                self.serve_on_a_full_disk(&engine);
            }
            self.serve(&engine);
        }
        self.excuse_only_failure(checked);
        let closed = engine.close();
        if work == Work::Serve {
            self.leave(self.files.after_power_loss(draw(..)), End::Orderly);
        }
        self.excuse_only_failure(closed);
    }

    fn check_recovery(&self, engine: &Engine) -> Result<()> {
        let (mut session, mut found) = (engine.session(0, Arc::default()), BTreeMap::new());
        let (trees, snapshot) = (engine.verify(|_, _| {})?, session.snapshot());
        for tree in trees {
            let rows = model::scan(&mut session, tree, &snapshot, Direction::Forward, usize::MAX)?;
            found.insert(tree, rows);
        }
        let (mut model, root) = (self.model.borrow_mut(), &found[&TreeId::ROOT]);
        let view = View::of(root);
        assert!(view.includes(model.promised), "a commit that a client was told of is lost");
        model.check_view(view);
        found.iter().for_each(|(&tree, rows)| model.check_rows(tree, view, &[], rows));
        let tables = (0..model::TABLES).filter_map(|table| root.get(&model::table_key(table)[..]));
        let mut named: Vec<_> = tables.map(|it| TreeId::from_bits(model::number(it))).collect();
        named.push(TreeId::ROOT);
        named.sort_unstable();
        assert!(found.keys().eq(&named), "a tree is lost or leaked");
        *model = Model::starting_from(found);
        self.recovered.set(true);
        Ok(())
    }

    fn set_room(&self, bytes: Option<u64>) {
        self.files.set_capacity(bytes.map(|bytes| self.files.used_bytes() + bytes));
        self.is_full.set(bytes.is_some());
    }

    /// The clients must all finish, and so roll back, before space returns.
    fn serve_on_a_full_disk(self: &Rc<Self>, engine: &Engine) {
        let was_unreliable = self.is_unreliable.replace(true);
        self.set_room(Some(draw(..100_000)));
        self.serve(engine);
        self.excuse_only_failure(engine.checkpoint());
        self.set_room(None);
        self.is_unreliable.set(was_unreliable);
    }

    fn serve(self: &Rc<Self>, engine: &Engine) {
        let (clients, finished) = (draw(1..=MOST_CLIENTS as u64), Rc::new(Progress::default()));
        let count = Rc::new(Cell::new(0));
        for id in 0..clients as usize {
            let mut client = Client::new(Rc::clone(self), engine, id);
            let (finished, count) = (Rc::clone(&finished), Rc::clone(&count));
            scheduler::spawn("client", move || {
                (0..draw(1..16)).for_each(|_| client.transact());
                drop(client);
                count.set(count.get() + 1);
                finished.advance(count.get());
            });
        }
        finished.wait_for(clients);
        assert!(engine.locks().is_empty(), "a lock outlives its transaction");
        dawdle(200_000);
    }
}
