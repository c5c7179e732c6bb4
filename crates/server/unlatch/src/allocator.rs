//! The program's allocator: mimalloc, with every byte [counted](memory::count).
//!
//! A large block is a mapping of its own, so that it grows without a copy and goes back to the system
//! at once. If its query may not have it, the mapping is of a nameless file: an allocation cannot
//! fail, but the kernel can write such pages out rather than kill the process. The query then fails
//! at its next check.

#![allow(unsafe_code)]

use mimalloc::MiMalloc;
use rustix::fs::{FallocateFlags, Mode, OFlags, fallocate, open, openat};
use rustix::mm::{self, Advice, MapFlags, MremapFlags, ProtFlags};
use rustix::process::{Resource, getrlimit};
use std::alloc::{GlobalAlloc, Layout};
use std::ffi::{c_int, c_long};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::ptr::null_mut;
use std::sync::OnceLock;
use unlatch_base::memory;

const LARGE_BYTES: usize = 8 << 20;
/// What every mapping is aligned to.
const PAGE_BYTES: usize = 4096;
const ACCESS: ProtFlags = ProtFlags::READ.union(ProtFlags::WRITE);

static OVERFLOW_DIRECTORY: OnceLock<OwnedFd> = OnceLock::new();

unsafe extern "C" {
    safe fn mi_collect(force: bool);
    safe fn mi_option_set(option: c_int, value: c_long);
    #[cfg(target_env = "gnu")]
    safe fn malloc_trim(kept_bytes: usize) -> c_int;
    #[cfg(target_env = "gnu")]
    safe fn mallopt(option: c_int, value: c_int) -> c_int;
}

/// Comes before the first allocation.
pub fn prepare() {
    // `mi_option_arena_reserve`, in kilobytes. It is a gigabyte otherwise.
    const ARENA_RESERVE: c_int = 23;
    if memory::machine::address_space().is_some() {
        mi_option_set(ARENA_RESERVE, 32 << 10);
        // `M_ARENA_MAX`. The C library would reserve 64 MB for each thread.
        #[cfg(target_env = "gnu")]
        mallopt(-8, 1);
    }
    memory::on_surplus(|| {
        mi_collect(true);
        // The C parser's memory.
        #[cfg(target_env = "gnu")]
        malloc_trim(0);
    });
}

/// Says where the files are made that stand in for memory. They are no help if what is short is
/// address space.
pub fn overflow_into(directory: &Path) -> std::io::Result<()> {
    if getrlimit(Resource::As).current.is_some() {
        return Ok(());
    }
    let directory = open(directory, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
    OVERFLOW_DIRECTORY.get_or_init(|| directory);
    Ok(())
}

pub struct Allocator;

#[inline(always)]
fn is_large(size: usize, layout: Layout) -> bool {
    size >= LARGE_BYTES && layout.align() <= PAGE_BYTES
}

// SAFETY: the layout decides between mimalloc and a mapping, so a block goes back where it came from.
// Nothing that is called here allocates or unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout) {
            return map(layout.size(), layout.size());
        }
        memory::count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout) {
            return map(layout.size(), layout.size());
        }
        memory::count(layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if is_large(layout.size(), layout) {
            // SAFETY: a large block is a mapping, and the caller is done with it.
            return unsafe { unmap(block, layout.size()) };
        }
        memory::count(-(layout.size() as isize));
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.dealloc(block, layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if is_large(size.max(layout.size()), layout) {
            // SAFETY: the caller's promises are passed on.
            return unsafe { resize_large(block, layout, size) };
        }
        memory::count(size as isize - layout.size() as isize);
        // SAFETY: the caller's promises are passed on.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }
}

/// A zeroed block, of which `growth` bytes are new to the query. One more byte follows it, which
/// is 1 if the mapping is of a file.
#[cold]
fn map(size: usize, growth: usize) -> *mut u8 {
    let block = match memory::ensure(growth) {
        Ok(()) => map_memory(size).or_else(|| map_file(size)),
        Err(_) => map_file(size).or_else(|| map_memory(size)),
    };
    block.inspect(|_| memory::count(size as isize)).unwrap_or(null_mut())
}

fn map_memory(size: usize) -> Option<*mut u8> {
    // SAFETY: the kernel picks an address that is not in use.
    let block =
        unsafe { mm::mmap_anonymous(null_mut(), size + 1, ACCESS, MapFlags::PRIVATE) }.ok()?;
    // SAFETY: the range is that mapping, and this advice changes no contents.
    let _ = unsafe { mm::madvise(block, size + 1, Advice::LinuxHugepage) };
    Some(block.cast())
}

fn map_file(size: usize) -> Option<*mut u8> {
    let how = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
    let file = openat(OVERFLOW_DIRECTORY.get()?, c".", how, Mode::RUSR | Mode::WUSR).ok()?;
    // Otherwise a full disk would kill whoever touches a page.
    fallocate(&file, FallocateFlags::empty(), 0, size as u64 + 1).ok()?;
    // SAFETY: the kernel picks an address that is not in use, and nobody else has the file.
    let block = unsafe { mm::mmap(null_mut(), size + 1, ACCESS, MapFlags::SHARED, &file, 0) };
    let block = block.ok()?.cast::<u8>();
    // SAFETY: this is the mapping's last byte.
    unsafe { block.add(size).write(1) };
    memory::note_overflow(size as isize);
    Some(block)
}

/// # Safety
/// The block came from [`map`] with this size.
unsafe fn is_of_file(block: *mut u8, size: usize) -> bool {
    // SAFETY: this is the mapping's last byte.
    unsafe { block.add(size).read() == 1 }
}

/// # Safety
/// The block came from [`map`] with this size, and is not used again.
#[cold]
unsafe fn unmap(block: *mut u8, size: usize) {
    // SAFETY: as promised.
    let was_of_file = unsafe { is_of_file(block, size) };
    // SAFETY: as promised.
    let _ = unsafe { mm::munmap(block.cast(), size + 1) };
    memory::count(-(size as isize));
    if was_of_file {
        memory::note_overflow(-(size as isize));
    }
}

/// # Safety
/// As for [`GlobalAlloc::realloc`].
#[cold]
unsafe fn resize_large(block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
    let (old, growth) = (layout.size(), size.saturating_sub(layout.size()));
    // SAFETY: a large block is a mapping with a byte after it, which is written anew if it moves.
    // Otherwise both blocks hold the bytes that are copied, and the caller gives up the old one.
    unsafe {
        if old.min(size) >= LARGE_BYTES
            && !is_of_file(block, old)
            && (memory::ensure(growth).is_ok() || OVERFLOW_DIRECTORY.get().is_none())
            && let Ok(moved) = mm::mremap(block.cast(), old + 1, size + 1, MremapFlags::MAYMOVE)
        {
            moved.cast::<u8>().add(size).write(0);
            memory::count(size as isize - old as isize);
            return moved.cast();
        }
        let moved = match size {
            LARGE_BYTES.. => map(size, growth),
            _ => Allocator.alloc(Layout::from_size_align_unchecked(size, layout.align())),
        };
        if !moved.is_null() {
            moved.copy_from_nonoverlapping(block, old.min(size));
            Allocator.dealloc(block, layout);
        }
        moved
    }
}
