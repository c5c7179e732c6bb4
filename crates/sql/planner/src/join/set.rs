//! Sets of a graph's relations.

use smallvec::SmallVec;

/// A bit for each relation. The last word is never zero, so that equal sets compare equal.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Set(SmallVec<[u64; 2]>);

impl Set {
    pub fn of(member: usize) -> Self {
        let mut words = SmallVec::from_elem(0, member / 64);
        words.push(1 << (member % 64));
        Self(words)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, member: usize) -> bool {
        self.word(member / 64) >> (member % 64) & 1 == 1
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.iter().enumerate().all(|(at, word)| word & !other.word(at) == 0)
    }

    pub fn meets(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).any(|(one, other)| one & other != 0)
    }

    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |one, other| one | other)
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |one, other| one & other)
    }

    pub fn without(&self, other: &Self) -> Self {
        self.combine(other, |one, other| one & !other)
    }

    fn word(&self, at: usize) -> u64 {
        self.0.get(at).copied().unwrap_or(0)
    }

    fn combine(&self, other: &Self, operation: fn(u64, u64) -> u64) -> Self {
        let length = self.0.len().max(other.0.len());
        let mut set =
            Self((0..length).map(|at| operation(self.word(at), other.word(at))).collect());
        while set.0.last() == Some(&0) {
            set.0.pop();
        }
        set
    }
}

/// The union.
impl FromIterator<Set> for Set {
    fn from_iter<I: IntoIterator<Item = Set>>(sets: I) -> Self {
        sets.into_iter().fold(Self::default(), |all, set| all.union(&set))
    }
}
