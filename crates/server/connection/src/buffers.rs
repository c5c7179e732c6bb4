//! A connection's buffers, which it borrows from its worker only while it has a request.

use unlatch_base::Spares;
use unlatch_base::memory::{self, Refusal};
use unlatch_wire::{self as wire, Frame, Phase};

const FIRST_BYTES: usize = 8 << 10;
/// How much is read at a time from a client that sends without pause, and the largest buffer that
/// is kept for reuse.
const STREAM_BYTES: usize = 64 << 10;
const POOLED_BUFFERS: usize = 64;

thread_local! {
    static POOL: Spares<Buffers, POOLED_BUFFERS> = const { Spares::empty() };
}

#[derive(Default)]
pub struct Buffers {
    pub input: Input,
    pub output: Vec<u8>,
}

impl Buffers {
    #[inline]
    pub fn take() -> Box<Self> {
        POOL.with(Spares::take)
    }

    #[inline]
    pub fn give_back(mut self: Box<Self>) {
        self.input.bytes.clear();
        self.input.start = 0;
        self.output.clear();
        if self.input.bytes.capacity().max(self.output.capacity()) <= STREAM_BYTES {
            POOL.with(|pool| pool.put(self));
        }
    }
}

/// Bytes that have been received, and how far they have been used.
#[derive(Default)]
pub struct Input {
    bytes: Vec<u8>,
    start: usize,
}

impl Input {
    pub fn holding(bytes: &[u8]) -> Self {
        Self { bytes: bytes.to_vec(), start: 0 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.start == self.bytes.len()
    }

    /// The bytes that have not been used.
    pub fn rest(&mut self) -> &mut [u8] {
        &mut self.bytes[self.start..]
    }

    pub fn skip(&mut self, length: usize) {
        self.start += length;
    }

    /// The next message's tag, if all of the message is there.
    pub fn peek(&self, phase: Phase) -> wire::Result<Option<u8>> {
        Ok(Frame::split(&self.bytes[self.start..], phase)?.map(|(frame, _)| frame.tag))
    }

    /// Uses up the next message, if all of it is there. Also returns the bytes that follow it.
    #[inline]
    pub fn next(&mut self, phase: Phase) -> wire::Result<Option<(Frame<'_>, &[u8])>> {
        let split = Frame::split(&self.bytes[self.start..], phase)?;
        if let Some((_, following)) = split {
            self.start = self.bytes.len() - following.len();
        }
        Ok(split)
    }

    /// The buffer, with room to read into. It grows only when bytes have really filled it, never
    /// because a header announces them.
    #[inline(always)]
    pub fn room(&mut self) -> Result<&mut Vec<u8>, Refusal> {
        if self.start != 0 || self.bytes.len() == self.bytes.capacity() {
            self.make_room()?;
        }
        Ok(&mut self.bytes)
    }

    /// For a reader that may add so much at once, and grows a small buffer by itself.
    pub fn room_for(&mut self, length: usize) -> Result<&mut Vec<u8>, Refusal> {
        let bytes = self.room()?;
        if bytes.capacity() > STREAM_BYTES && bytes.capacity() - bytes.len() < length {
            memory::ensure(bytes.capacity())?;
            bytes.reserve(length);
        }
        Ok(bytes)
    }

    fn make_room(&mut self) -> Result<(), Refusal> {
        let capacity = self.bytes.capacity();
        let is_streaming = self.bytes.len() == capacity && capacity < STREAM_BYTES;
        self.bytes.drain(..std::mem::take(&mut self.start));
        if capacity > STREAM_BYTES && self.bytes.len() == capacity {
            memory::ensure(capacity)?;
        }
        if is_streaming || self.bytes.len() == capacity {
            self.bytes.reserve_exact((2 * capacity).max(FIRST_BYTES) - self.bytes.len());
        }
        Ok(())
    }

    /// Drops the start of a message that was refused room, and tells how much of it is still to come.
    pub fn abandon(&mut self) -> usize {
        let bytes = std::mem::take(self).bytes;
        let length = bytes.get(1..).and_then(<[u8]>::first_chunk).map(|it| u32::from_be_bytes(*it));
        (1 + length.unwrap_or(0) as usize).saturating_sub(bytes.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_follows_the_bytes_that_came() {
        let mut input = Input::default();
        input.room().unwrap().extend(b"Q\x3f\0\0\0");
        for _ in 0..1000 {
            assert_eq!(input.peek(Phase::Session), Ok(None));
            let buffer = input.room().unwrap();
            assert!(buffer.len() < buffer.capacity());
            assert!(buffer.capacity() <= FIRST_BYTES.max(2 * buffer.len()));
            buffer.resize(buffer.capacity().min(buffer.len() + 1000), b'x');
        }
    }
}
