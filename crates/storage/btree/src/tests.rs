use crate::{Batch, Direction, First, Key, MAX_ENTRY_BYTES, MAX_KEY_BYTES, Scan, Tree};
use fastrand::Rng;
use std::collections::BTreeMap;
use std::sync::Arc;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_pages::{Attempt, Manifest, Options, Pool, Purpose, Supplies};

type Entries = Vec<(Vec<u8>, (u64, Vec<u8>))>;

/// The smallest pool there is, so that nearly everything is evicted.
fn open(files: &MemoryFileSystem, manifest: &Manifest) -> Arc<Pool> {
    Pool::open(files, Options { cache_bytes: 0, workers: 2, sync: true }, manifest).unwrap()
}

fn change<T>(
    pool: &Pool,
    supplies: &mut Supplies,
    mut attempt: impl FnMut(&mut Supplies) -> Attempt<T>,
) -> T {
    pool.retry(|_| pool.stock(supplies, Purpose::NewWork).and_then(|()| attempt(supplies))).unwrap()
}

fn create<'a>(pool: &'a Pool, supplies: &mut Supplies) -> Tree<'a> {
    change(pool, supplies, |supplies| Ok(Tree::create(pool, supplies)))
}

fn put(tree: Tree, supplies: &mut Supplies, key: &[u8], tag: u64, value: &[u8]) {
    change(tree.pool, supplies, |supplies| tree.put(supplies, &Key::new(key), tag, value));
}

fn remove(tree: Tree, supplies: &mut Supplies, key: &[u8]) {
    let key = Key::new(key);
    if change(tree.pool, supplies, |supplies| Ok(tree.latch(supplies, tree.find(&key)?)?.remove()))
    {
        change(tree.pool, supplies, |supplies| tree.merge_around(supplies, &key));
    }
}

fn read(
    tree: Tree,
    from: &[u8],
    below: Option<&[u8]>,
    direction: Direction,
    limit: usize,
) -> Entries {
    let (mut scan, mut batch, mut found) = (Scan::default(), Batch::default(), Vec::new());
    scan.seek(from, below, direction);
    while !scan.is_finished() {
        batch.clear();
        tree.pool.retry(|insist| scan.step(tree, limit, &mut batch, insist)).unwrap();
        let owned = |item| (batch.key(item).to_vec(), (item.tag, batch.value(item).to_vec()));
        found.extend(batch.items.iter().map(owned));
    }
    if direction == Direction::Backward {
        found.reverse();
    }
    found
}

fn read_all(tree: Tree) -> Entries {
    read(tree, &[], None, Direction::Forward, usize::MAX)
}

/// Checks the tree, and that it holds every page in use. Returns their number.
fn verify(tree: Tree) -> usize {
    let mut pages = Vec::new();
    tree.verify(&mut |page| pages.push(page)).unwrap();
    pages.sort();
    assert_eq!(pages, tree.pool.allocated_pages().collect::<Vec<_>>());
    pages.len()
}

/// Keys that share prefixes, end in zeros, and reach the longest length.
fn random_key(random: &mut Rng, shape: u64) -> Vec<u8> {
    let shared = [0, 3, 9, 20, MAX_KEY_BYTES - 6][shape as usize % 5];
    let mut key = vec![7; if random.u8(..8) == 0 { random.usize(..=shared) } else { shared }];
    key.extend((0..random.usize(..=6)).map(|_| [0, 1, 128, 255][random.usize(..4)]));
    key
}

#[test]
fn behaves_like_an_ordered_map() {
    for seed in 0..15 {
        let (random, supplies) = (&mut Rng::with_seed(seed), &mut Supplies::default());
        let pool = open(&MemoryFileSystem::default(), &Manifest::default());
        let (tree, mut model) = (create(&pool, supplies), BTreeMap::<Vec<u8>, _>::new());
        for step in 0..3000 {
            let key = random_key(random, seed);
            match random.u8(..100) {
                0..2 => {
                    let below = random.bool().then(|| random_key(random, seed));
                    let direction = [Direction::Forward, Direction::Backward][random.usize(..2)];
                    let inside =
                        |it: &Vec<u8>| *it >= key && below.as_ref().is_none_or(|end| it < end);
                    let due: Entries =
                        model.clone().into_iter().filter(|it| inside(&it.0)).collect();
                    assert!(
                        read(tree, &key, below.as_deref(), direction, random.usize(1..50)) == due
                    );
                }
                2 => change(&pool, supplies, |supplies| tree.spread(supplies, &Key::new(&key))),
                3..10 => {
                    let due = model.range(key.clone()..).next().filter(|it| it.0.starts_with(&key));
                    let prefix = Key::new(&key);
                    let may_have = pool.retry(|_| tree.may_have_prefix(&prefix, false)).unwrap();
                    assert!(may_have || due.is_none());
                    match pool.retry(|_| tree.find(&prefix)?.first_with(&prefix, false)).unwrap() {
                        First::Unknown => {}
                        First::None => assert!(due.is_none()),
                        First::Entry { tag, key_end } => {
                            let (whole, (due_tag, _)) = due.unwrap();
                            assert_eq!(tag, *due_tag);
                            assert!(whole.ends_with(&key_end[8 - whole.len().min(8)..]));
                        }
                    }
                }
                10..35 => {
                    remove(tree, supplies, &key);
                    model.remove(&key);
                }
                35..55 => {
                    put(tree, supplies, &key, 0, &[]);
                    model.insert(key, (0, Vec::new()));
                }
                _ => {
                    let longest = [8, 200, MAX_ENTRY_BYTES - key.len()][seed as usize % 3];
                    let value = vec![random.u8(..); random.usize(..=longest)];
                    put(tree, supplies, &key, step, &value);
                    model.insert(key, (step, value));
                }
            }
        }
        verify(tree);
        let mut entries: Entries = model.into_iter().collect();
        assert!(read_all(tree) == entries, "seed {seed}");
        random.shuffle(&mut entries);
        entries.iter().for_each(|(key, _)| remove(tree, supplies, key));
        assert_eq!(verify(tree), 1, "seed {seed}");
        pool.stop();
    }
}

#[test]
fn rising_keys_fill_their_leaves_and_dismantling_frees_them_all() {
    let (pool, supplies) =
        (open(&MemoryFileSystem::default(), &Manifest::default()), &mut Supplies::default());
    let tree = create(&pool, supplies);
    for number in 0..4000u32 {
        put(tree, supplies, &[&[0; 996][..], &number.to_be_bytes()].concat(), 0, &[]);
    }
    assert!(verify(tree) < 4000 / 8 * 5 / 4);
    while change(&pool, supplies, |supplies| tree.dismantle(supplies)).is_some() {}
    assert_eq!(pool.allocated_pages().count(), 0);
    pool.stop();
}

#[test]
fn bare_entries_take_less_room_and_are_gathered_like_any() {
    let (pool, supplies) =
        (open(&MemoryFileSystem::default(), &Manifest::default()), &mut Supplies::default());
    let (tree, random) = (create(&pool, supplies), &mut Rng::with_seed(1));
    (0..20_000u32).for_each(|half| put(tree, supplies, &(2 * half).to_be_bytes(), 0, &[]));
    assert_eq!(verify(tree), 1 + 20_000usize.div_ceil(509));
    (0..4000u32).for_each(|tenth| put(tree, supplies, &(10 * tenth).to_be_bytes(), 7, &[]));

    let numbers: Vec<_> = (0..500).chain((0..500).map(|_| random.u32(..40_000))).collect();
    let keys: Vec<_> = numbers.iter().map(|number| number.to_be_bytes()).collect();
    let (mut left, mut batch, mut found) = (&keys[..], Batch::default(), Vec::new());
    while !left.is_empty() {
        batch.clear();
        pool.retry(|insist| tree.gather(&mut left, usize::MAX, &mut batch, insist)).unwrap();
        found.extend(batch.items.iter().map(|item| (batch.key(item).to_vec(), item.tag)));
    }
    let present = numbers.iter().filter(|&number| number % 2 == 0);
    let due = present.map(|it| (it.to_be_bytes().to_vec(), if it % 10 == 0 { 7 } else { 0 }));
    assert!(found.into_iter().eq(due));
    pool.stop();
}

#[test]
fn readers_never_miss_an_entry_while_others_split_merge_and_evict() {
    let pool = open(&MemoryFileSystem::default(), &Manifest::default());
    let supplies = &mut Supplies::default();
    let tree = create(&pool, supplies);
    let stable = (0..4000u32).step_by(10).map(u32::to_be_bytes);
    stable.clone().for_each(|key| put(tree, supplies, &key, 0, &[0; 100]));
    std::thread::scope(|scope| {
        let churn = move |tag: u64| {
            let (mut random, supplies) = (Rng::with_seed(tag), &mut Supplies::default());
            for step in 0..8000 {
                let key = (random.u32(..400) * 10 + tag as u32).to_be_bytes();
                match step / 1000 % 2 {
                    0 => put(tree, supplies, &key, tag, &[tag as u8; 900]),
                    _ => remove(tree, supplies, &key),
                }
            }
        };
        let writers = [1, 2].map(|tag| scope.spawn(move || churn(tag)));
        while !writers.iter().all(|writer| writer.is_finished()) {
            let all = read_all(tree);
            assert!(
                all.iter().all(|(_, (tag, value))| value.iter().all(|&it| u64::from(it) == *tag))
            );
            assert!(all.iter().filter(|it| it.1.0 == 0).map(|it| it.0.clone()).eq(stable.clone()));
        }
    });
    verify(tree);
    pool.stop();
}

#[test]
fn a_checkpoint_shows_its_cut_whatever_changes_follow() {
    let (files, supplies) = (MemoryFileSystem::default(), &mut Supplies::default());
    let (pool, random) = (open(&files, &Manifest::default()), &mut Rng::with_seed(1));
    let tree = create(&pool, supplies);
    let mut churn = |steps: u64| {
        for step in 0..steps {
            let key = random.u16(..600).to_be_bytes();
            if random.bool() {
                put(tree, supplies, &key, step, &[1; 1500])
            } else {
                remove(tree, supplies, &key)
            }
        }
    };
    for round in 0..10 {
        churn(500);
        let (at_cut, cut) = (read_all(tree), pool.cut());
        churn(round * 10);
        let manifest = pool.write_checkpoint(cut, || churn(20)).unwrap();
        pool.finish_checkpoint();
        churn(500);

        let reopened = open(&files.after_power_loss(round), &manifest);
        let recovered = Tree { pool: &reopened, root: tree.root };
        assert!(read_all(recovered) == at_cut, "round {round}");
        verify(recovered);
        reopened.stop();
    }
    pool.stop();
}

#[test]
fn truncated_values_are_prefixes_whatever_the_lengths_in_a_leaf() {
    let pool = open(&MemoryFileSystem::default(), &Manifest::default());
    let (random, supplies) = (&mut Rng::with_seed(3), &mut Supplies::default());
    let tree = create(&pool, supplies);
    for number in 0..5000u64 {
        let (key_bytes, value_bytes) =
            if random.u8(..) == 0 { (3, random.usize(..9)) } else { (2, 60) };
        let value: Vec<_> = (0..value_bytes).map(|_| random.u8(..)).collect();
        put(tree, supplies, &(number << 48).to_be_bytes()[..key_bytes], number, &value);
    }
    for limit in [0, 5, 16, 17, 40, 41, 60, 61] {
        let (mut scan, mut batch) = (Scan::default(), Batch::default());
        let mut expected = read_all(tree).into_iter();
        scan.seek(&[], None, Direction::Forward);
        scan.value_limit = limit;
        while !scan.is_finished() {
            batch.clear();
            pool.retry(|insist| scan.step(tree, usize::MAX, &mut batch, insist)).unwrap();
            for (item, (key, (tag, value))) in batch.items.iter().zip(&mut expected) {
                let prefix = &value[..value.len().min(limit)];
                assert_eq!((batch.key(item), item.tag, batch.value(item)), (&key[..], tag, prefix));
            }
        }
        assert_eq!(expected.next(), None);
    }
    pool.stop();
}

#[test]
fn a_disk_that_refuses_new_work_still_has_room_to_finish_and_to_checkpoint() {
    let (files, supplies) = (MemoryFileSystem::default(), &mut Supplies::default());
    let pool = open(&files, &Manifest::default());
    let tree = create(&pool, supplies);
    files.set_capacity(Some(files.used_bytes() + (2 << 20)));
    let mut try_put = |purpose, key: u32| {
        pool.retry(|_| {
            pool.stock(supplies, purpose)?;
            tree.put(supplies, &Key::new(&key.to_be_bytes()), 0, &[1; 5000])
        })
    };
    let refusal = (0..).find_map(|key| try_put(Purpose::NewWork, key).err());
    assert!(matches!(refusal, Some(unlatch_base::Error::DiskFull)));
    (0..10).for_each(|key| try_put(Purpose::Finishing, u32::MAX - key).unwrap());
    pool.write_checkpoint(pool.cut(), || {}).unwrap();
    pool.stop();
}
