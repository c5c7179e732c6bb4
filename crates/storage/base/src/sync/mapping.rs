//! Large zeroed regions that take memory only as they are touched.

#![allow(unsafe_code)]

use super::AtomicU64;
#[cfg(feature = "observed")]
use super::observed::{Access, report_bytes};
use rustix::io::Errno;
use rustix::mm::{Advice, MapFlags, ProtFlags};
use std::io;
use std::ops::{Deref, Range};
use std::ptr::null_mut;

struct Mapping {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: a mapping is plain memory; the types built on it order the accesses.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    fn new(bytes: usize) -> io::Result<Self> {
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE);
        // SAFETY: the kernel picks an unused address, and the advice concerns only that range.
        let start = unsafe {
            let start = rustix::mm::mmap_anonymous(null_mut(), bytes, access, flags)?;
            // A kernel without huge pages refuses, and is only slower for it.
            let _ = rustix::mm::madvise(start, bytes, Advice::LinuxHugepage);
            start
        };
        Ok(Self { start: start.cast(), bytes })
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: nothing borrows from `self` any more.
        let _ = unsafe { rustix::mm::munmap(self.start.cast(), self.bytes) };
    }
}

/// Blocks of atomic words, which may be read while they are written, each with a header. It
/// dereferences to the headers.
pub struct Blocks<Header, const WORDS: usize> {
    headers: Box<[Header]>,
    words: Mapping,
}

impl<Header: Default, const WORDS: usize> Blocks<Header, WORDS> {
    const BYTES: usize = size_of::<[AtomicU64; WORDS]>();

    pub fn zeroed(count: usize) -> io::Result<Self> {
        let words = Mapping::new(count.checked_mul(Self::BYTES).ok_or(Errno::NOMEM)?)?;
        Ok(Self { headers: (0..count).map(|_| Header::default()).collect(), words })
    }

    #[inline(always)]
    pub fn with_words(&self, index: usize) -> Option<(&Header, &[AtomicU64; WORDS])> {
        let header = self.headers.get(index)?;
        // SAFETY: the mapping has a block for each header, is aligned and zeroed, and is reached
        // only as atomics.
        Some((header, unsafe { &*self.words.start.add(index * Self::BYTES).cast() }))
    }

    /// Takes the page faults of these blocks now, so that their first writer need not.
    pub fn populate(&self, blocks: Range<usize>) {
        let bytes = self.headers[blocks.clone()].len() * Self::BYTES;
        let start = self.words.start.wrapping_add(blocks.start * Self::BYTES);
        // SAFETY: the range is inside the mapping, and the advice changes no content. If it is
        // refused, the faults only come later.
        let _ = unsafe { rustix::mm::madvise(start.cast(), bytes, Advice::LinuxPopulateWrite) };
    }
}

impl<Header, const WORDS: usize> Deref for Blocks<Header, WORDS> {
    type Target = [Header];

    #[inline]
    fn deref(&self) -> &[Header] {
        &self.headers
    }
}

/// Bytes addressed by an ever-growing position. The start is aligned for direct I/O.
pub struct ByteRing(Mapping);

impl ByteRing {
    pub fn new(bytes: usize) -> io::Result<Self> {
        assert!(bytes.is_power_of_two());
        Mapping::new(bytes).map(Self)
    }

    pub fn capacity(&self) -> u64 {
        self.0.bytes as u64
    }

    /// The offset of `position`, and how many of `length` bytes lie before the wrap.
    fn stretch(&self, position: u64, length: usize) -> (usize, usize) {
        let offset = position as usize & (self.0.bytes - 1);
        (offset, length.min(self.0.bytes - offset))
    }

    /// # Safety
    /// Nothing else may read or write these positions, or those a multiple of the capacity away.
    #[inline]
    pub unsafe fn write(&self, mut position: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (offset, length) = self.stretch(position, bytes.len());
            #[cfg(feature = "observed")]
            report_bytes(Access::Store, self.0.start.wrapping_add(offset), length);
            // SAFETY: `stretch` keeps the range inside the mapping, and the caller owns it.
            unsafe { self.0.start.add(offset).copy_from_nonoverlapping(bytes.as_ptr(), length) };
            position += length as u64;
            bytes = &bytes[length..];
        }
    }

    /// The bytes from `position`: `length` of them, or as many as lie before the wrap.
    ///
    /// # Safety
    /// Nothing may write them while the result lives.
    pub unsafe fn read(&self, position: u64, length: usize) -> &[u8] {
        let (offset, length) = self.stretch(position, length);
        #[cfg(feature = "observed")]
        report_bytes(Access::Load, self.0.start.wrapping_add(offset), length);
        // SAFETY: `stretch` keeps the range inside the mapping, and the caller keeps it still.
        unsafe { std::slice::from_raw_parts(self.0.start.add(offset), length) }
    }
}

/// Starts to bring a cache line in.
#[inline(always)]
pub fn prefetch<T>(value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = value;
}
