//! Records in memory, and their sorting.
//!
//! A record is the length of its key and that of its payload, as little-endian `u32`s, and then both.
//!
//! What is sorted are *slots*: integers made of a few bytes of a key, and its record's offset. So
//! comparing two is one instruction, and reads no record. Those that tie are then given the next
//! bytes of their keys, and sorted among themselves.

use unlatch_base::sync::prefetch;

const HEADER_BYTES: usize = 8;
/// A slot has so many bytes of a key, then how many bytes were left up to one more, then the offset.
const SLOT_KEY_BYTES: usize = 11;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub key: &'a [u8],
    pub payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// The size of the record that `bytes` starts with, or of its header if that is incomplete.
    #[inline]
    pub(super) fn size_at(bytes: &[u8]) -> usize {
        bytes.first_chunk().map_or(HEADER_BYTES, |header| {
            let (key, payload) = lengths(*header);
            HEADER_BYTES + key + payload
        })
    }

    #[inline]
    pub(super) fn at(bytes: &'a [u8]) -> Self {
        let (header, body) = bytes.split_first_chunk().expect("a whole record");
        let (key, payload) = lengths(*header);
        Self { key: &body[..key], payload: &body[key..key + payload] }
    }
}

#[inline]
fn lengths(header: [u8; HEADER_BYTES]) -> (usize, usize) {
    let both = u64::from_le_bytes(header);
    (both as u32 as usize, (both >> 32) as usize)
}

/// `N` bytes of a record's key from `depth` on, and how many are left up to `N + 1`, in the high
/// bytes of a number. These are ordered as the keys are, and tie only if `N + 1` or the keys do.
#[inline(always)]
pub(super) fn head_at<const N: usize>(record: &[u8], depth: usize) -> u128 {
    let left = Record::at(record).key.len() - depth;
    let rest = &record[HEADER_BYTES + depth..];
    let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
    let bytes = u128::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(padded));
    bytes & !(u128::MAX >> (8 * left.min(N))) | (left.min(N + 1) as u128) << (8 * (15 - N))
}

#[derive(Default)]
pub(super) struct Records {
    bytes: Vec<u8>,
    count: usize,
    /// In order, if there is one for each record.
    slots: Vec<u128>,
    /// How many cache lines a record of the usual size may touch, up to a few.
    lines_each: usize,
}

impl Records {
    /// No record may start beyond this.
    pub const MAX_BYTES: usize = u32::MAX as usize;

    #[inline]
    pub fn len(&self) -> usize {
        self.count
    }

    /// With the slots that sorting will take.
    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.bytes.len() + self.count * size_of::<u128>()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.slots.clear();
        self.count = 0;
    }

    #[inline]
    pub fn push(&mut self, key: &[u8], payload: &[u8]) {
        let header = key.len() as u64 | (payload.len() as u64) << 32;
        self.bytes.extend_from_slice(&header.to_le_bytes());
        self.bytes.extend_from_slice(key);
        if !payload.is_empty() {
            self.bytes.extend_from_slice(payload);
        }
        self.count += 1;
    }

    pub fn is_sorted(&self) -> bool {
        self.slots.len() == self.count
    }

    /// The bytes from the start of the record that has this place in the order.
    #[inline]
    pub fn at_place(&self, place: usize) -> Option<&[u8]> {
        const AHEAD: usize = 16;
        if let Some(&later) = self.slots.get(place + AHEAD) {
            // Its size is not known without the miss that this is to save.
            let lines = self.bytes[later as u32 as usize..].iter().step_by(64);
            lines.take(self.lines_each).for_each(prefetch);
        }
        self.slots.get(place).map(|&slot| &self.bytes[slot as u32 as usize..])
    }

    pub fn sort(&mut self) {
        let Self { bytes, slots, count, lines_each } = self;
        *lines_each = (bytes.len() / (*count).max(1) / 64 + 2).min(6);
        let slot = |offset: usize, depth| {
            head_at::<SLOT_KEY_BYTES>(&bytes[offset..], depth) | offset as u128
        };
        let mut end = 0;
        slots.clear();
        slots.extend((0..*count).map(|_| {
            let offset = end;
            end += Record::size_at(&bytes[offset..]);
            slot(offset, 0)
        }));
        slots.sort_unstable();
        // Sorted stretches whose ties are yet to be looked for, each with its depth in the keys.
        let mut stretches = smallvec::SmallVec::<[_; 8]>::from_slice(&[(0, slots.len(), 0)]);
        while let Some((mut start, end, depth)) = stretches.pop() {
            let goes_on = |slot: u128| usize::from((slot >> 32) as u8) > SLOT_KEY_BYTES;
            let is_tie = |pair: &[u128]| (pair[0] ^ pair[1]) >> 32 == 0 && goes_on(pair[0]);
            let Some(first) = slots[start..end].windows(2).position(is_tie) else { continue };
            start += first;
            let count = 1 + slots[start..end].windows(2).take_while(|pair| is_tie(pair)).count();
            let (tied, deeper) = (&mut slots[start..start + count], depth + SLOT_KEY_BYTES);
            tied.iter_mut().for_each(|it| *it = slot(*it as u32 as usize, deeper));
            tied.sort_unstable();
            stretches.extend((start + count < end).then_some((start + count, end, depth)));
            stretches.push((start, start + count, deeper));
        }
    }
}
