//! What the database should hold: a base, and a list of commits.
//!
//! Each commit also writes its own number to its client's *marker*, a row in the root tree. So the
//! markers in a snapshot, or after a recovery, say exactly which commits must be there. Commits
//! are listed before they release their rows, which is the order of the writes to any one key.

use std::collections::BTreeMap;
use std::rc::Rc;
use unlatch_engine::{Cursor, Direction, Durability, Result, Session, Snapshot, TreeId};

pub const MOST_CLIENTS: usize = 6;

/// Even tables have keys that clients choose, and odd ones have row ids.
pub const TABLES: u64 = 3;

pub type Bytes = Rc<[u8]>;
pub type Rows = BTreeMap<Bytes, Bytes>;

/// For each client, the number of its latest commit in some set. Zero is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct View(pub [u64; MOST_CLIENTS]);

impl View {
    pub fn add(&mut self, client: usize, number: u64) {
        self.0[client] = self.0[client].max(number);
    }

    pub fn merge(&mut self, other: View) {
        (0..MOST_CLIENTS).for_each(|client| self.add(client, other.0[client]));
    }

    pub fn includes(&self, other: View) -> bool {
        self.0.iter().zip(other.0).all(|(&own, other)| own >= other)
    }

    pub fn has(&self, commit: &Commit) -> bool {
        self.0[commit.client] >= commit.number
    }

    /// From the root tree's rows.
    pub fn of(root: &Rows) -> Self {
        Self(std::array::from_fn(|it| root.get(&marker_key(it)[..]).map_or(0, |it| number(it))))
    }
}

pub fn marker_key(client: usize) -> [u8; 2] {
    [b'm', client as u8]
}

/// The root tree's row that names a table's tree.
pub fn table_key(table: u64) -> [u8; 2] {
    [b't', table as u8]
}

pub fn number(value: &[u8]) -> u64 {
    u64::from_le_bytes(value.try_into().expect("the root tree holds numbers"))
}

#[derive(Clone)]
pub struct Write {
    pub tree: TreeId,
    pub key: Bytes,
    pub value: Option<Bytes>,
}

#[derive(Clone)]
pub struct Commit {
    pub client: usize,
    pub number: u64,
    pub durability: Durability,
    /// What it read or overwrote.
    pub depends_on: View,
    pub writes: Vec<Write>,
    /// It is under way on a disk that may make it fail.
    pub in_doubt: bool,
}

#[derive(Clone, Default)]
pub struct Model {
    pub base: Rc<BTreeMap<TreeId, Rows>>,
    pub base_view: View,
    pub commits: Vec<Rc<Commit>>,
    /// What some client has been told of: every later snapshot has it.
    pub shown: View,
    /// The synchronous part of that: no crash may take it back.
    pub promised: View,
}

impl Model {
    pub fn starting_from(base: BTreeMap<TreeId, Rows>) -> Self {
        let view = View::of(&base[&TreeId::ROOT]);
        let base = Rc::new(base);
        Self { base, base_view: view, commits: Vec::new(), shown: view, promised: view }
    }

    pub fn show(&mut self, view: View) {
        self.shown.merge(view);
        for commit in self.commits.iter().filter(|commit| view.has(commit)) {
            if commit.durability == Durability::Synchronous {
                self.promised.add(commit.client, commit.number);
            }
        }
    }

    /// A view has only real commits, and all that they depend on.
    pub fn check_view(&self, view: View) {
        let mut real = self.base_view;
        for commit in self.commits.iter().filter(|commit| view.has(commit)) {
            assert!(view.includes(commit.depends_on), "a commit is there without one that it saw");
            real.add(commit.client, commit.number);
        }
        assert_eq!(view, real, "a transaction is there that never committed");
    }

    pub fn check_rows(&self, tree: TreeId, view: View, own: &[Write], found: &Rows) {
        let mut expected = self.base.get(&tree).cloned().unwrap_or_default();
        let committed = self.commits.iter().filter(|it| view.has(it)).flat_map(|it| &it.writes);
        for write in committed.chain(own).filter(|write| write.tree == tree) {
            match &write.value {
                Some(value) => expected.insert(Rc::clone(&write.key), Rc::clone(value)),
                None => expected.remove(&write.key),
            };
        }
        if *found != expected {
            let key =
                found.keys().chain(expected.keys()).find(|&it| found.get(it) != expected.get(it));
            let [found, expected] = [found, &expected]
                .map(|rows| key.and_then(|key| rows.get(key)).map(|it| (it.len(), it.first())));
            panic!("a row of {tree:?} is {found:?}, but should be {expected:?}");
        }
    }

    /// A key's committed values, the newest first, with their authors.
    pub fn versions<'a>(
        &'a self,
        tree: TreeId,
        key: &'a [u8],
    ) -> impl Iterator<Item = (Option<&'a Commit>, Option<&'a [u8]>)> {
        let committed = self.commits.iter().rev().filter_map(move |commit| {
            Some((Some(&**commit), last_write(&commit.writes, tree, key)?))
        });
        let base = self.base.get(&tree).and_then(|rows| rows.get(key));
        committed.chain([(None, base.map(|value| &**value))])
    }
}

pub fn last_write<'a>(writes: &'a [Write], tree: TreeId, key: &[u8]) -> Option<Option<&'a [u8]>> {
    let write = writes.iter().rfind(|write| write.tree == tree && *write.key == *key)?;
    Some(write.value.as_deref())
}

/// Reads a whole tree, in steps of at most `limit` entries, and checks their order.
pub fn scan(
    session: &mut Session,
    tree: TreeId,
    snapshot: &Snapshot,
    direction: Direction,
    limit: usize,
) -> Result<Rows> {
    let (mut cursor, mut found) = (Cursor::default(), Vec::<(Bytes, Bytes)>::new());
    cursor.seek(tree, &[], None, direction);
    while session.fetch(&mut cursor, snapshot, limit)? {
        found.extend(cursor.entries().map(|entry| (entry.key.into(), entry.value.into())));
    }
    if direction == Direction::Backward {
        found.reverse();
    }
    assert!(found.is_sorted_by(|a, b| a.0 < b.0), "a scan is out of order");
    Ok(found.into_iter().collect())
}
