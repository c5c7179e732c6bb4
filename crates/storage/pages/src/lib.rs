//! Buffer pool, page table and checkpoint images
