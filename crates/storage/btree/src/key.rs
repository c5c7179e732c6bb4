/// A key made ready for comparing a word at a time.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    /// The first 16 bytes as a number, with zeros past the end.
    pub(crate) lead: u128,
    pub bytes: &'a [u8],
}

/// The first 8 bytes as a number, with zeros past the end.
#[inline(always)]
fn leading_word(bytes: &[u8]) -> u64 {
    if let Some(&whole) = bytes.first_chunk() {
        return u64::from_be_bytes(whole);
    }
    if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let (first, last) = (u32::from_be_bytes(first), u32::from_be_bytes(last));
        return u64::from(first) << 32 | u64::from(last) << (64 - 8 * bytes.len());
    }
    let byte = |at: usize| bytes.get(at).map_or(0, |&byte| u64::from(byte) << (56 - 8 * at));
    byte(0) | byte(1) | byte(2)
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8]) -> Self {
        let second = if bytes.len() > 8 { leading_word(&bytes[8..]) } else { 0 };
        Self { lead: u128::from(leading_word(bytes)) << 64 | u128::from(second), bytes }
    }

    #[inline(always)]
    pub(crate) fn word(&self, index: usize) -> u64 {
        match index {
            0 => (self.lead >> 64) as u64,
            1 => self.lead as u64,
            _ => self.bytes.get(index * 8..).map_or(0, leading_word),
        }
    }
}
