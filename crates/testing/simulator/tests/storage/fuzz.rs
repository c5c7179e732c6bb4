//! Whatever the files hold, recovery ends without a panic, a hang or a huge allocation.

use crate::database::{SEGMENT_BYTES, Sample, edit, in_log, read, recover, simulated};
use crate::rounds;
use fastrand::Rng;
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;
use unlatch_base::fs::{FileSystem, MemoryFileSystem, Open};
use unlatch_base::{Error, checksum};
use unlatch_wal::{Draft, Identity, Log, Lsn, Urgency};

const LARGEST_ALLOCATION: usize = 256 << 20;

struct Bounded;

#[global_allocator]
static ALLOCATOR: Bounded = Bounded;

#[allow(unsafe_code)]
// SAFETY: it passes each request on to the system's allocator, or refuses it.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_ALLOCATION {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's promise is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the address came from there.
        unsafe { System.dealloc(address, layout) }
    }
}

/// `harm` returns true if the checksums can tell, so that no other content may come of it.
fn fuzz(count: u64, harm: fn(&Sample, &MemoryFileSystem, &mut Rng) -> bool) {
    let sample = Rc::new(OnceCell::new());
    let made = Rc::clone(&sample);
    simulated(move || _ = made.set(Sample::new()));
    for seed in 0..rounds(count) {
        let sample = Rc::clone(&sample);
        simulated(move || {
            let sample = sample.get().unwrap();
            let files = sample.files();
            let detectable = harm(sample, &files, &mut Rng::with_seed(seed));
            match recover(&files) {
                Ok(content) => assert!(!detectable || content == sample.content, "seed {seed}"),
                Err(Error::Damaged(_) | Error::UnknownFormat { .. }) => {}
                Err(error) => panic!("seed {seed}: {error}"),
            }
        });
    }
}

/// A number at an edge, or near `usual`.
fn awkward(random: &mut Rng, usual: u64) -> u64 {
    let near = [0, usual, usual, 1 << random.u32(..64), random.u64(..), u64::from(u32::MAX)];
    near[random.usize(..near.len())].wrapping_add_signed(random.i64(-2..=2))
}

fn word(bytes: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(bytes[index * 8..][..8].try_into().unwrap())
}

fn seal_checkpoint(bytes: &mut [u8]) {
    let sum = checksum(&bytes[24..][..word(bytes, 2) as usize * 8]);
    bytes[12..16].copy_from_slice(&sum.to_le_bytes());
}

#[test]
fn noise_in_any_file_is_reported_or_harmless() {
    fuzz(300, |sample, files, random| {
        let (name, range) = match random.u8(..3) {
            0 => ("checkpoint".to_owned(), 0..300),
            1 => ("pages".to_owned(), 0..read(files, "pages").len()),
            _ => {
                let (name, offset) = in_log(random.u64(sample.commits[0]..sample.commits[70]));
                (name, offset..offset + 1)
            }
        };
        edit(files, &name, |bytes| {
            for _ in 0..random.u8(1..20) {
                let (start, length) = (random.usize(range.clone()), 1 << random.u8(..12));
                bytes.iter_mut().skip(start).take(length).for_each(|byte| *byte = random.u8(..));
            }
        });
        true
    });
}

#[test]
fn stray_files_in_the_log_are_reported_or_harmless() {
    fuzz(50, |_, files, random| {
        let name = format!("log/{:016X}", awkward(random, 0).max(100));
        files.open(&name, Open::Create).unwrap().allocate(0, SEGMENT_BYTES).unwrap();
        true
    });
}

#[test]
fn a_hostile_checkpoint_with_a_valid_checksum_does_no_harm() {
    fuzz(500, |_, files, random| {
        edit(files, "checkpoint", |bytes| {
            let end = 3 + word(bytes, 2) as usize;
            for _ in 0..random.u8(1..3) {
                let index = random.usize(3..end);
                let usual =
                    word(bytes, if random.u8(..4) > 0 { index } else { random.usize(3..end) });
                bytes[index * 8..][..8].copy_from_slice(&awkward(random, usual).to_le_bytes());
            }
            seal_checkpoint(bytes);
        });
        false
    });
}

fn hostile_operations(random: &mut Rng) -> Vec<u8> {
    let mut body = Vec::new();
    for _ in 0..random.u8(..5) {
        let lengths = [(); 2].map(|()| [0, 1, 8, 8, 2696, 5304, 8000][random.usize(..7)] as u16);
        let usual = 1 << 32 | random.u64(..2);
        body.push(if random.bool() { 1 } else { random.u8(..9) });
        body.extend(if random.u8(..3) > 0 { usual } else { awkward(random, usual) }.to_le_bytes());
        body.extend(lengths.iter().flat_map(|length| length.to_le_bytes()));
        body.resize(body.len() + usize::from(lengths[0] + lengths[1]), random.u8(..));
    }
    body.truncate(if random.u8(..8) == 0 { random.usize(..=body.len()) } else { 20_000 });
    body
}

#[test]
fn hostile_log_records_with_valid_checksums_do_no_harm() {
    fuzz(500, |sample, files, random| {
        // The content's last word.
        let checkpoint = read(files, "checkpoint");
        let incarnation = word(&checkpoint, 2 + word(&checkpoint, 2) as usize);
        let identity = Identity { incarnation, segment_bytes: SEGMENT_BYTES };
        let options =
            unlatch_wal::Options { identity, ring_bytes: 1 << 18, appenders: 1, sync: true };
        let (log, mut appenders) =
            Log::start(Arc::new(files.clone()), options, Lsn(sample.commits[80])).unwrap();
        let mut previous = (log.inserted().0, 0);
        for _ in 0..random.u8(1..5) {
            if random.u8(..4) == 0 {
                previous = (awkward(random, previous.0), awkward(random, previous.1));
            }
            let kind = if random.bool() { 2 } else { random.u64(..6) };
            let mut head = [kind | previous.1 << 32, previous.0, 0].map(u64::to_le_bytes).concat();
            head.resize(if random.u8(..20) == 0 { random.usize(1..40) } else { 24 }, 0);
            let body = hostile_operations(random);
            let draft = Draft::new(&head, &body);
            while !log.has_room(&mut appenders[0], &draft) {
                log.wait_for_room().unwrap();
            }
            let place = log.reserve(&mut appenders[0], &draft, Urgency::Durable);
            previous = (place.start().0, if kind == 2 { 0 } else { body.len() as u64 });
            place.fill();
        }
        log.stop();
        false
    });
}
