//! Damage is reported with its file and position, and never served (R6).

use crate::database::{
    SEGMENT_BYTES, Sample, commit, edit, in_log, open, options, read, recover, simulated,
};
use unlatch_base::fs::{FileSystem, MemoryFileSystem};
use unlatch_base::{Damage, Error};
use unlatch_engine::{Durability, TreeId};

const PAGE_BYTES: usize = 8192;

/// None if the damage is to nothing in use, and so all the content is still there.
fn report(sample: &Sample, harm: impl FnOnce(&MemoryFileSystem)) -> Option<Damage> {
    let files = sample.files();
    harm(&files);
    match recover(&files) {
        Ok(content) => {
            assert!(content == sample.content, "damage was served");
            None
        }
        Err(Error::Damaged(damage)) => Some(*damage),
        Err(error) => panic!("not reported as damage: {error}"),
    }
}

fn place(damage: &Damage) -> (String, usize) {
    (damage.file.clone(), damage.offset as usize)
}

#[test]
fn flipped_misplaced_and_stale_pages_are_named() {
    simulated(|| {
        let sample = Sample::new();
        let (current, earlier) = (read(&sample.files(), "pages"), read(&sample.earlier, "pages"));
        let mut problems = Vec::new();
        for start in (PAGE_BYTES..current.len()).step_by(PAGE_BYTES) {
            let mut replace = |page: &[u8]| {
                let change =
                    |bytes: &mut Vec<u8>| bytes[start..][..PAGE_BYTES].copy_from_slice(page);
                let damage = report(&sample, |files| edit(files, "pages", change))?;
                assert_eq!(place(&damage), ("pages".to_owned(), start));
                problems.push(damage.problem);
                Some(())
            };
            let mut flipped = current[start..][..PAGE_BYTES].to_vec();
            flipped[start / PAGE_BYTES * 997 % PAGE_BYTES] ^= 4;
            if replace(&flipped).is_none() {
                continue;
            }
            assert!(replace(&[0; PAGE_BYTES]).is_some());
            let own = &current[start..][..PAGE_BYTES];
            let others = earlier.chunks(PAGE_BYTES).chain(current.chunks(PAGE_BYTES));
            let (stale, misplaced): (Vec<_>, Vec<_>) = others
                .filter(|&other| other != own && other[4..8] != [0; 4])
                .partition(|other| other[4..8] == own[4..8]);
            assert!(stale.iter().chain(&misplaced[..1]).all(|page| replace(page).is_some()));
        }
        for kind in ["fails its checksum", "is in the place of", "is a stale copy"] {
            assert!(problems.iter().filter(|it| it.contains(kind)).count() >= 5, "{kind}");
        }
    });
}

#[test]
fn truncated_and_missing_files_are_named() {
    simulated(|| {
        let sample = Sample::new();
        let [first, middle, last] = [0, 40, 80].map(|commit| in_log(sample.commits[commit]).0);
        for name in ["checkpoint", "pages", &first, &middle, &last] {
            let missing = report(&sample, |files| files.remove(name).unwrap());
            assert_eq!(missing.expect(name).file, name);
            for length in [0, 30] {
                let cut = report(&sample, |files| edit(files, name, |it| it.truncate(length)));
                assert_eq!(cut.expect(name).file, name);
            }
        }
    });
}

#[test]
fn the_log_of_a_young_database_is_missed() {
    simulated(|| {
        let files = MemoryFileSystem::default();
        let (engine, mut session) = open(&files, options());
        session.put(TreeId::ROOT, b"key", b"value").unwrap();
        commit(&mut session);
        let files = files.after_kill();
        engine.close().unwrap();
        for name in files.list("log").unwrap() {
            files.remove(&format!("log/{name}")).unwrap();
        }
        assert!(matches!(recover(&files), Err(Error::Damaged(it)) if it.file == in_log(0).0));
    });
}

#[test]
fn a_torn_tail_loses_only_its_own_commit() {
    simulated(|| {
        let sample = Sample::new();
        let (files, (name, offset)) = (sample.files(), in_log(sample.commits[80] - 600));
        edit(&files, &name, |bytes| bytes[offset..][..512].fill(0));
        let mut expected = sample.content.clone();
        expected.get_mut(&TreeId::ROOT).unwrap().pop_last();
        assert!(recover(&files).unwrap() == expected);
        assert!(recover(&files).unwrap() == expected);
    });
}

/// The next log is made to end just where the old one has a whole record.
#[test]
fn what_follows_a_torn_record_never_returns() {
    simulated(|| {
        let files = MemoryFileSystem::default();
        let (engine, mut session) = open(&files, options());
        let mut commit_at = |key: u8, bytes: usize, durability| {
            let start = engine.log_inserted().0;
            session.put(TreeId::ROOT, &[key], &vec![key; bytes]).unwrap();
            session.commit(durability, || {}).unwrap();
            session.await_floor();
            start
        };
        // A record is 62 bytes longer than such a value.
        commit_at(1, 10, Durability::Synchronous);
        let torn = commit_at(2, 4096 - 72 - 62, Durability::Asynchronous);
        assert_eq!(commit_at(3, 10, Durability::Synchronous), 4096);
        let files = files.after_kill();
        engine.close().unwrap();
        edit(&files, &in_log(torn).0, |bytes| bytes[512..1024].fill(0));
        let (engine, mut session) = open(&files, options());
        session.put(TreeId::ROOT, &[4], &[4; 4096 - 72 - 62]).unwrap();
        commit(&mut session);
        assert_eq!(engine.log_inserted().0, 4096);
        let files = files.after_kill();
        engine.close().unwrap();
        assert_eq!(recover(&files).unwrap()[&TreeId::ROOT].len(), 2, "a lost commit returned");
    });
}

#[test]
fn damage_inside_the_log_refuses_to_start_until_it_is_mended() {
    simulated(|| {
        let sample = Sample::new();
        for (commit, &start) in sample.commits[..79].iter().enumerate() {
            let (name, offset) = in_log(start + [0, 9, 17, 1000][commit % 4]);
            let (files, flip) = (sample.files(), |bytes: &mut Vec<u8>| bytes[offset] ^= 1);
            edit(&files, &name, flip);
            let Err(Error::Damaged(damage)) = recover(&files) else { panic!("commit {commit}") };
            assert_eq!(place(&damage), in_log(start));
            assert!(damage.problem.contains("restore the file"));
            edit(&files, &name, flip);
            assert!(recover(&files).unwrap() == sample.content);
        }
        let wiped = in_log(sample.commits[0] + SEGMENT_BYTES).0;
        assert!(report(&sample, |files| edit(files, &wiped, |bytes| bytes.fill(0))).is_some());
    });
}
