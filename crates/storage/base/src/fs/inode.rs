//! One file in memory. Copies share their blocks, so a simulated crash copies little.

use std::ops::Range;
use std::sync::Arc;

pub const BLOCK_BYTES: usize = 4096;
const SECTOR_BYTES: usize = 512;
static ZEROS: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];

/// None is a hole.
type Block = Option<Arc<[u8; BLOCK_BYTES]>>;

#[derive(Clone, Default)]
pub struct Inode {
    cached: Content,
    durable: Content,
    unsynced: Vec<Change>,
}

#[derive(Clone, Default)]
struct Content {
    blocks: Vec<Block>,
    size: usize,
}

/// A block as one operation left it, and the size that it needed.
#[derive(Clone)]
struct Change {
    index: usize,
    block: Block,
    end: usize,
}

fn bytes_of(block: &Block) -> &[u8; BLOCK_BYTES] {
    block.as_deref().unwrap_or(&ZEROS)
}

/// The blocks that a range touches, each with the part of it that is touched.
fn pieces(offset: usize, length: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let end = offset + length;
    (offset / BLOCK_BYTES..end.div_ceil(BLOCK_BYTES)).map(move |index| {
        let start = index * BLOCK_BYTES;
        (index, offset.saturating_sub(start)..(end - start).min(BLOCK_BYTES))
    })
}

impl Content {
    fn block(&self, index: usize) -> &Block {
        self.blocks.get(index).unwrap_or(&None)
    }

    fn apply(&mut self, change: Change) {
        self.blocks.resize(self.blocks.len().max(change.index + 1), None);
        self.blocks[change.index] = change.block;
        self.size = self.size.max(change.end);
    }
}

impl Inode {
    pub fn size(&self) -> usize {
        self.cached.size
    }

    pub fn blocks(&self) -> usize {
        self.cached.blocks.iter().flatten().count()
    }

    pub fn holes(&self, offset: usize, length: usize) -> usize {
        pieces(offset, length).filter(|(index, _)| self.cached.block(*index).is_none()).count()
    }

    /// None if the file ends too soon.
    pub fn read(&self, mut buffer: &mut [u8], offset: usize) -> Option<()> {
        self.size().checked_sub(offset)?.checked_sub(buffer.len())?;
        for (index, part) in pieces(offset, buffer.len()) {
            let out = buffer.split_off_mut(..part.len())?;
            out.copy_from_slice(&bytes_of(self.cached.block(index))[part]);
        }
        Some(())
    }

    pub fn write(&mut self, mut bytes: &[u8], offset: usize) {
        for (index, part) in pieces(offset, bytes.len()) {
            let mut block = Arc::new(*bytes_of(self.cached.block(index)));
            Arc::make_mut(&mut block)[part.clone()].copy_from_slice(&bytes[..part.len()]);
            bytes = &bytes[part.len()..];
            self.change(index, Some(block), part.end);
        }
    }

    pub fn allocate(&mut self, offset: usize, length: usize) {
        let zeros = Arc::new(ZEROS);
        for (index, part) in pieces(offset, length) {
            let block = self.cached.block(index).as_ref().unwrap_or(&zeros);
            self.change(index, Some(Arc::clone(block)), part.end);
        }
    }

    pub fn deallocate(&mut self, offset: usize, length: usize) {
        for (index, part) in pieces(offset, length.min(self.size().saturating_sub(offset))) {
            if part.len() == BLOCK_BYTES {
                self.change(index, None, part.end);
            } else {
                self.write(&ZEROS[part.clone()], index * BLOCK_BYTES + part.start);
            }
        }
    }

    fn change(&mut self, index: usize, block: Block, end_in_block: usize) {
        let change = Change { index, block, end: index * BLOCK_BYTES + end_in_block };
        self.cached.apply(change.clone());
        self.unsynced.push(change);
    }

    pub fn sync(&mut self) {
        self.unsynced.drain(..).for_each(|change| self.durable.apply(change));
    }

    pub fn after_power_loss(&self, random: &mut fastrand::Rng) -> Self {
        let mut content = self.durable.clone();
        let percent_kept = [0, 50, 90, 100][random.usize(..4)];
        for change in &self.unsynced {
            let lost = [(); BLOCK_BYTES / SECTOR_BYTES].map(|()| random.u8(..100) >= percent_kept);
            if !lost.contains(&true) {
                content.apply(change.clone());
            } else if lost.contains(&false) {
                let (old, mut torn) = (content.block(change.index), *bytes_of(&change.block));
                for (start, _) in (0..).step_by(SECTOR_BYTES).zip(lost).filter(|it| it.1) {
                    let sector = start..start + SECTOR_BYTES;
                    torn[sector.clone()].copy_from_slice(&bytes_of(old)[sector]);
                }
                content.apply(Change { block: Some(Arc::new(torn)), ..*change });
            }
        }
        Self { cached: content.clone(), durable: content, unsynced: Vec::new() }
    }
}
