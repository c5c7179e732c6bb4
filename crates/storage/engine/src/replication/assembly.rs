//! Making a data directory from a base copy and the log that follows it.

use crate::control::{Control, Role};
use crate::{Piece, Point, Target};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use unlatch_base::fs::{File, FileSystem, Open};
use unlatch_base::{Error, Result};
use unlatch_wal::Restorer;

/// All of a base copy but its pages and its log.
#[derive(Clone, Debug)]
pub struct BaseCopy {
    control: Control,
    pages: u64,
}

impl BaseCopy {
    /// Leaves out what belongs to the server that was copied.
    pub(super) fn new(mut control: Control, pages: u64) -> Self {
        let lineage = &mut control.lineage;
        (lineage.role, lineage.node, lineage.kept) = (Role::Primary, 0, control.needed);
        (lineage.is_replicated, lineage.slots) = (false, Vec::new());
        let last = lineage.history.point(control.cut).incarnation;
        lineage.history.continue_at(control.cut, last);
        Self { control, pages }
    }

    pub fn cluster(&self) -> u64 {
        self.control.lineage.cluster
    }

    pub fn pages(&self) -> u64 {
        self.pages
    }

    /// Where the log that it needs begins.
    pub fn start(&self) -> Point {
        self.control.lineage.history.point(self.control.needed)
    }

    /// It has every commit up to here, and needs the log at least so far.
    pub fn cut(&self) -> Point {
        self.control.lineage.history.point(self.control.cut)
    }

    /// Of the cut, in microseconds since 1970.
    pub fn time(&self) -> i64 {
        self.control.time
    }

    /// False if it may have commits from after the target.
    pub fn precedes(&self, target: Target) -> bool {
        self.control.precedes(target)
    }

    /// The count of pages in 8 bytes, and then the control record, which has a checksum.
    pub fn encode(&self) -> Vec<u8> {
        [&self.pages.to_le_bytes(), bytemuck::cast_slice(&self.control.encode())].concat()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mut words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let pages = words.next().unwrap_or(0);
        Ok(Self { control: Control::decode(&words.collect::<Vec<_>>())?, pages })
    }
}

/// The directory has no control record, and so is of no use, until this is finished.
pub struct Assembly {
    files: Arc<dyn FileSystem>,
    copy: BaseCopy,
    pages: Box<dyn File>,
    /// Of the pages that have come.
    offsets: FxHashSet<u64>,
    log: Restorer,
    end: Point,
}

impl Assembly {
    /// The directory must hold no database.
    pub fn new(files: Arc<dyn FileSystem>, copy: BaseCopy) -> Result<Self> {
        if Control::read(&*files)?.is_some() {
            return Err(Error::refused("the directory already holds a database"));
        }
        Ok(Self {
            pages: files.open(unlatch_pages::FILE, Open::Create)?,
            offsets: FxHashSet::default(),
            log: Restorer::new(Arc::clone(&files), copy.control.segment_bytes)?,
            end: copy.start(),
            files,
            copy,
        })
    }

    /// Takes one or more replies' pages, end to end. Their order does not matter.
    pub fn put_pages(&mut self, entries: &[u8]) -> Result<()> {
        unlatch_pages::visit_copied(entries, |offset, image| {
            self.offsets.insert(offset);
            self.pages.write_at(image, offset)
        })?;
        self.pages.start_writeback();
        Ok(())
    }

    pub fn pages_put(&self) -> u64 {
        self.offsets.len() as u64
    }

    /// Where the log that it has ends.
    pub fn end(&self) -> Point {
        self.end
    }

    /// Takes the piece that follows, which may begin before [`end`](Self::end). One that also ends
    /// before it is passed over.
    pub fn put_log(&mut self, piece: &Piece) -> Result<()> {
        let (Point { position, incarnation }, start, end) = (self.end, piece.start(), piece.end());
        if end.position <= position {
            return Ok(());
        }
        if start.position > position {
            let missing = format!("from {position} to {}", start.position);
            return Err(Error::refused(format!("the log is missing {missing}")));
        }
        let (cut, history) = (self.copy.control.cut, &mut self.copy.control.lineage.history);
        let before = if start.position == position { start } else { end }.incarnation;
        let up_to_cut = Point { position: end.position.min(cut), ..end };
        if before != incarnation || position < cut && !history.passes(up_to_cut) {
            let message = format!("the log at {position} is of another server's history");
            return Err(Error::refused(message));
        }
        if end.position > cut {
            history.continue_at(position.max(cut), end.incarnation);
        }
        self.log.write(position, &piece.bytes()[(position.0 - start.position.0) as usize..])?;
        self.end = end;
        Ok(())
    }

    /// Makes it a primary's directory, for [`Engine::restore`](crate::Engine::restore).
    pub fn finish(self) -> Result<()> {
        let (put, end, BaseCopy { control, pages }) = (self.pages_put(), self.end, self.copy);
        if put != pages {
            return Err(Error::refused(format!("the copy has {put} of its {pages} pages")));
        }
        if end.position < control.cut {
            let missing = format!("from {} to {}", end.position, control.cut);
            return Err(Error::refused(format!("the log is missing {missing}")));
        }
        self.pages.try_sync()?;
        self.log.finish(end.position)?;
        self.files.try_sync_directory("")?;
        control.write(&*self.files, true)
    }

    /// Makes it a replica's, which will poll under `slot`.
    pub fn finish_as_replica(mut self, slot: u64) -> Result<()> {
        let lineage = &mut self.copy.control.lineage;
        (lineage.role, lineage.node) = (Role::Replica, slot);
        self.finish()
    }
}
