//! A record's frame. All numbers are little-endian.
//!
//! | Bytes | Field |
//! |---|---|
//! | 4 | length of the head |
//! | 4 | length of the body |
//! | 4 | checksum of the head, xor that of the body rotated left by one |
//! | 4 | checksum of this frame with this field zero, then of position and incarnation |
//! | 8 | how far the log was durable when the record was made |
//!
//! The head and the body follow, then up to 7 bytes of no meaning: records start at multiples of
//! 8. A record is valid if both checksums match.

use bytemuck::{Pod, Zeroable};
use unlatch_base::checksum;

pub const FRAME_BYTES: usize = size_of::<Frame>();
pub const ALIGNMENT: u64 = 8;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Frame {
    pub head_bytes: u32,
    pub body_bytes: u32,
    content_checksum: u32,
    own_checksum: u32,
    pub durable: u64,
}

const _: () = assert!(cfg!(target_endian = "little"), "the disk format is little-endian");

impl Frame {
    /// Does the slow part, which needs no position.
    pub fn new(head: &[u8], body: &[u8]) -> Self {
        Self {
            head_bytes: head.len() as u32,
            body_bytes: body.len() as u32,
            content_checksum: checksum(head) ^ checksum(body).rotate_left(1),
            ..Self::zeroed()
        }
    }

    pub fn placed(self, position: u64, durable: u64, incarnation: u64) -> Self {
        let open = Self { durable, own_checksum: 0, ..self };
        let [first, second, third]: [u64; 3] = bytemuck::cast(open);
        let covered = [first, second, third, position, incarnation];
        Self { own_checksum: checksum(bytemuck::bytes_of(&covered)), ..open }
    }

    pub fn belongs_at(&self, position: u64, incarnation: u64) -> bool {
        self.head_bytes > 0
            && self.durable <= position
            && self.placed(position, self.durable, incarnation).own_checksum == self.own_checksum
    }

    pub fn covers(&self, head: &[u8], body: &[u8]) -> bool {
        Self::new(head, body).content_checksum == self.content_checksum
    }

    pub fn record_bytes(&self) -> u64 {
        let content_bytes = u64::from(self.head_bytes) + u64::from(self.body_bytes);
        (FRAME_BYTES as u64 + content_bytes).next_multiple_of(ALIGNMENT)
    }
}
