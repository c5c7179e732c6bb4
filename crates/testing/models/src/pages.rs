//! Optimistic reads against splits and eviction, and a checkpoint against a writer.

use crate::tasks::{Bounds, explore, race, spawn};
use std::sync::Arc;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_btree::{Key, Tree};
use unlatch_pages::{Attempt, Manifest, Options, PageId, Pool, Purpose, Supplies};

/// Two such values fill a leaf.
const FILLER: [u8; 3000] = [0; 3000];

fn open(files: &MemoryFileSystem, manifest: &Manifest) -> Arc<Pool> {
    Pool::open(files, Options { cache_bytes: 0, workers: 1, sync: false }, manifest).unwrap()
}

fn change<T>(
    pool: &Pool,
    supplies: &mut Supplies,
    mut attempt: impl FnMut(&mut Supplies) -> Attempt<T>,
) -> T {
    pool.retry(|_| pool.stock(supplies, Purpose::NewWork).and_then(|()| attempt(supplies))).unwrap()
}

fn create(pool: &Pool, supplies: &mut Supplies) -> PageId {
    change(pool, supplies, |supplies| Ok(Tree::create(pool, supplies).root))
}

fn put(pool: &Pool, supplies: &mut Supplies, root: PageId, key: u8, tag: u64) {
    let tree = Tree { pool, root };
    change(pool, supplies, |supplies| tree.put(supplies, &Key::new(&[key]), tag, &FILLER));
}

fn try_tag(pool: &Pool, root: PageId, key: u8) -> Attempt<Option<u64>> {
    let spot = Tree { pool, root }.find(&Key::new(&[key]))?;
    spot.leaf.read(false, || spot.tag())
}

fn tag(pool: &Pool, root: PageId, key: u8) -> Option<u64> {
    pool.retry(|_| try_tag(pool, root, key)).unwrap()
}

#[test]
fn a_reader_finds_an_entry_that_a_split_moves() {
    explore(Bounds { preemptions: 2, stale_loads: 2 }, || {
        let pool = open(&MemoryFileSystem::default(), &Manifest::default());
        let mut supplies = Supplies::default();
        let root = create(&pool, &mut supplies);
        for key in [10, 20, 30, 40] {
            put(&pool, &mut supplies, root, key, key.into());
        }
        race(96, || {
            let reader = Arc::clone(&pool);
            let reader = spawn(1, move || tag(&reader, root, 40));
            put(&pool, &mut supplies, root, 35, 35);
            assert_eq!(reader.join(), Some(40));
        });
        assert_eq!(pool.allocated_pages().count(), 4);
    });
}

#[test]
fn a_reader_never_takes_a_frame_s_next_page_for_its_own() {
    let files = MemoryFileSystem::default();
    let (pool, supplies) = (open(&files, &Manifest::default()), &mut Supplies::default());
    let frames = pool.statistics().frames as usize;
    let roots: Vec<_> = (0..=frames).map(|_| create(&pool, supplies)).collect();
    roots.iter().for_each(|&root| put(&pool, supplies, root, 1, root.0.into()));
    let manifest = pool.write_checkpoint(pool.cut(), || {}).unwrap();
    pool.stop();

    explore(Bounds { preemptions: 1, stale_loads: 2 }, move || {
        let pool = open(&files, &manifest);
        let (victim, newcomer) = (roots[0], roots[frames]);
        roots[..frames].iter().for_each(|&root| _ = tag(&pool, root, 1));
        race(192, || {
            let evictor = Arc::clone(&pool);
            let evictor = spawn(1, move || tag(&evictor, newcomer, 1));
            if let Ok(tag) = try_tag(&pool, victim, 1) {
                assert_eq!(tag, Some(victim.0.into()));
            }
            assert_eq!(evictor.join(), Some(newcomer.0.into()));
        });
    });
}

#[test]
fn a_checkpoint_holds_a_page_as_it_was_at_the_cut() {
    explore(Bounds { preemptions: 2, stale_loads: 2 }, || {
        let files = MemoryFileSystem::default();
        let (pool, mut supplies) = (open(&files, &Manifest::default()), Supplies::default());
        let root = create(&pool, &mut supplies);
        put(&pool, &mut supplies, root, 1, 100);
        let cut = pool.cut();
        let manifest = race(96, || {
            let writer = Arc::clone(&pool);
            let writer = spawn(1, move || put(&writer, &mut supplies, root, 1, 200));
            (pool.write_checkpoint(cut, || {}).unwrap(), writer.join()).0
        });
        assert_eq!(tag(&open(&files, &manifest), root, 1), Some(100));
    });
}
