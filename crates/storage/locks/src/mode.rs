#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LockMode {
    AccessShare,
    RowShare,
    RowExclusive,
    ShareUpdateExclusive,
    Share,
    ShareRowExclusive,
    Exclusive,
    AccessExclusive,
}

/// A set of modes.
pub type Modes = u8;

impl LockMode {
    pub const ALL: [Self; 8] = [
        Self::AccessShare,
        Self::RowShare,
        Self::RowExclusive,
        Self::ShareUpdateExclusive,
        Self::Share,
        Self::ShareRowExclusive,
        Self::Exclusive,
        Self::AccessExclusive,
    ];

    pub(crate) fn bit(self) -> Modes {
        1 << self as u8
    }

    pub(crate) fn conflicts_with(self, modes: Modes) -> bool {
        let conflicts = match self {
            Self::AccessShare => 0b1000_0000,
            Self::RowShare => 0b1100_0000,
            Self::RowExclusive => 0b1111_0000,
            Self::ShareUpdateExclusive => 0b1111_1000,
            Self::Share => 0b1110_1100,
            Self::ShareRowExclusive => 0b1111_1100,
            Self::Exclusive => 0b1111_1110,
            Self::AccessExclusive => 0b1111_1111,
        };
        conflicts & modes != 0
    }

    /// Weak modes do not conflict with each other.
    pub(crate) fn is_weak(self) -> bool {
        self <= Self::RowExclusive
    }

    /// Strong modes conflict with a weak one.
    pub(crate) fn is_strong(self) -> bool {
        self >= Self::Share
    }
}
