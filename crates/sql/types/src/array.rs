//! Arrays, read in place and built element by element.
//!
//! | Bytes             | Content                                                      |
//! |-------------------|--------------------------------------------------------------|
//! | 1                 | the number of dimensions, 0 if empty; plus 128 if any is NULL |
//! | 8 a dimension     | its length and its lower bound                               |
//! | 1 bit an element  | set for NULL; absent if none is                              |
//! | by type           | each fixed-width element, or 4 bytes for where each other ends |
//! | the rest          | the variable-width elements                                  |
//!
//! Numbers are little-endian. Elements are in the order of their subscripts, the last fastest.

use crate::key::{self, SortOrder};
use crate::ty::Storage;
use crate::{Bump, Datum, MAX_VALUE_BYTES, Result, SqlError, SqlState, Type};
use smallvec::SmallVec;
use std::cmp::Ordering;

pub const MAX_DIMENSIONS: usize = 6;
pub const MAX_ELEMENTS: usize = (1 << 27) - 1;
const HAS_NULLS: u8 = 0x80;
const END_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub length: i32,
    pub lower: i32,
}

pub type Dimensions = SmallVec<[Dimension; MAX_DIMENSIONS]>;

impl Dimension {
    /// Counted from 1.
    pub const fn of_length(length: usize) -> Self {
        Self { length: length as i32, lower: 1 }
    }

    pub const fn upper(self) -> i32 {
        self.lower.wrapping_add(self.length - 1)
    }

    /// How many elements an array of these dimensions has, or 54000 if there can be no such array.
    pub fn count(dimensions: &[Self]) -> Result<usize> {
        if dimensions.len() > MAX_DIMENSIONS {
            return Err(too_many_dimensions());
        }
        let count = dimensions.iter().try_fold(1usize, |count, dimension| {
            count.checked_mul(dimension.length.try_into().ok()?).filter(|&all| all <= MAX_ELEMENTS)
        });
        let count = count.ok_or_else(too_many_elements)?;
        match dimensions.iter().find(|each| each.lower.checked_add(each.length).is_none()) {
            Some(each) => Err(limit(format!("array lower bound is too large: {}", each.lower))),
            None => Ok(if dimensions.is_empty() { 0 } else { count }),
        }
    }
}

fn limit(message: String) -> SqlError {
    SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}

pub fn too_many_dimensions() -> SqlError {
    limit(format!("number of array dimensions exceeds the maximum allowed ({MAX_DIMENSIONS})"))
}

pub fn too_many_elements() -> SqlError {
    limit(format!("array size exceeds the maximum allowed ({MAX_ELEMENTS})"))
}

#[derive(Clone, Copy)]
pub struct Array<'a> {
    element: Type,
    storage: Storage,
    count: usize,
    dimensions: &'a [u8],
    nulls: &'a [u8],
    slots: &'a [u8],
    data: &'a [u8],
}

fn slot_bytes(storage: Storage) -> usize {
    if storage == Storage::Variable { END_BYTES } else { storage.width() }
}

#[inline]
fn word(bytes: &[u8], index: usize) -> i32 {
    i32::from_le_bytes(bytes.as_chunks().0[index])
}

impl<'a> Array<'a> {
    /// The empty array of any type.
    pub const EMPTY: Datum<'static> = Datum::Bytes(&[0]);

    /// Takes a value that is not NULL, and its type: an array type, or a domain over one.
    #[inline]
    pub fn read(ty: Type, value: Datum<'a>) -> Self {
        let element = ty.element().expect("the binder has checked that it is an array");
        let (bytes, storage) = (value.as_bytes(), element.storage());
        let rank = usize::from(bytes[0] & !HAS_NULLS);
        let (dimensions, rest) = bytes[1..].split_at(8 * rank);
        let lengths = (0..rank).map(|index| word(dimensions, 2 * index) as usize);
        let count = lengths.reduce(|count, length| count * length).unwrap_or(0);
        let null_bytes = if bytes[0] & HAS_NULLS == 0 { 0 } else { count.div_ceil(8) };
        let (nulls, rest) = rest.split_at(null_bytes);
        let (slots, data) = rest.split_at(count * slot_bytes(storage));
        Self { element, storage, count, dimensions, nulls, slots, data }
    }

    pub fn element_type(&self) -> Type {
        self.element
    }

    /// The number of elements, in all dimensions.
    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn has_nulls(&self) -> bool {
        !self.nulls.is_empty()
    }

    /// None for an empty array.
    pub fn dimensions(&self) -> Dimensions {
        let dimension = |bytes: &[u8]| Dimension { length: word(bytes, 0), lower: word(bytes, 1) };
        self.dimensions.chunks(8).map(dimension).collect()
    }

    /// The element at a position below [`len`](Self::len), counted from 0.
    #[inline]
    pub fn get(&self, index: usize) -> Datum<'a> {
        if self.nulls.get(index / 8).is_some_and(|bits| bits >> (index % 8) & 1 != 0) {
            return Datum::Null;
        }
        if self.storage != Storage::Variable {
            let value = self.storage.read(self.slots, index * self.storage.width());
            return value.expect("the position is within the array");
        }
        let start = if index == 0 { 0 } else { word(self.slots, index - 1) };
        Datum::Bytes(&self.data[start as usize..word(self.slots, index) as usize])
    }

    pub fn iter(self) -> impl DoubleEndedIterator<Item = Datum<'a>> + ExactSizeIterator + Clone {
        (0..self.count).map(move |index| self.get(index))
    }

    /// An array of the same dimensions, whose elements are of type `element`.
    pub fn map<'b>(
        self,
        element: Type,
        arena: &'b Bump,
        mut convert: impl FnMut(Datum<'a>) -> Result<Datum<'a>>,
    ) -> Result<Datum<'b>> {
        let mut built = ArrayBuilder::new(element);
        self.iter().try_for_each(|value| built.push(convert(value)?))?;
        built.finish_as(&self.dimensions(), arena)
    }

    /// What orders arrays that have the same elements.
    fn shape(&self) -> impl Iterator<Item = i32> {
        let (words, rank) = (self.dimensions, self.dimensions.len() / 8);
        let part = move |which| (0..rank).map(move |index| word(words, 2 * index + which));
        [rank as i32].into_iter().chain(part(0)).chain(part(1))
    }

    pub(crate) fn compare(self, other: Array<'_>) -> Ordering {
        let mut orders =
            self.iter().zip(other.iter()).map(|(a, b)| self.element.compare_nulls_last(a, b));
        orders.find(|order| order.is_ne()).unwrap_or_else(|| {
            self.count.cmp(&other.count).then_with(|| self.shape().cmp(other.shape()))
        })
    }

    pub(crate) fn encode_key(self, out: &mut Vec<u8>) {
        self.iter().for_each(|value| key::encode(self.element, value, SortOrder::ASCENDING, out));
        out.push(0);
        self.shape().for_each(|number| key::encode_integer(number.into(), out));
    }
}

/// It copies each element, so it can be the state of an aggregate.
#[derive(Clone)]
pub struct ArrayBuilder {
    storage: Storage,
    count: usize,
    /// Only as long as the last NULL needs.
    nulls: Vec<u8>,
    slots: Vec<u8>,
    data: Vec<u8>,
}

impl ArrayBuilder {
    pub fn new(element: Type) -> Self {
        let storage = element.storage();
        Self { storage, count: 0, nulls: Vec::new(), slots: Vec::new(), data: Vec::new() }
    }

    /// An array of one dimension.
    pub fn collect<'v, 'a>(
        element: Type,
        values: impl IntoIterator<Item = Datum<'v>>,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let mut built = Self::new(element);
        built.extend(values)?;
        built.finish(arena)
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn push(&mut self, value: Datum<'_>) -> Result<()> {
        if self.count == MAX_ELEMENTS || self.slots.len() + self.data.len() > MAX_VALUE_BYTES {
            return Err(too_many_elements());
        }
        SqlError::check_memory()?;
        if value.is_null() {
            self.nulls.resize(self.count / 8 + 1, 0);
            self.nulls[self.count / 8] |= 1 << (self.count % 8);
        }
        self.count += 1;
        if self.storage == Storage::Variable {
            self.data.extend_from_slice(if value.is_null() { &[] } else { value.as_bytes() });
            self.slots.extend_from_slice(&(self.data.len() as u32).to_le_bytes());
        } else {
            self.storage.append(value, &mut self.slots);
        }
        Ok(())
    }

    pub fn extend<'v>(&mut self, values: impl IntoIterator<Item = Datum<'v>>) -> Result<()> {
        values.into_iter().try_for_each(|value| self.push(value))
    }

    /// An array of one dimension.
    pub fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        self.finish_as(&[Dimension::of_length(self.count)], arena)
    }

    /// The dimensions must hold exactly the elements that were pushed.
    pub fn finish_as<'a>(&self, dimensions: &[Dimension], arena: &'a Bump) -> Result<Datum<'a>> {
        assert_eq!(Dimension::count(dimensions)?, self.count);
        if self.count == 0 {
            return Ok(Array::EMPTY);
        }
        let null_bytes = if self.nulls.is_empty() { 0 } else { self.count.div_ceil(8) };
        let header_bytes = 1 + 8 * dimensions.len() + null_bytes;
        let size = header_bytes + self.slots.len() + self.data.len();
        if size > MAX_VALUE_BYTES {
            return Err(too_many_elements());
        }
        SqlError::check_room(size)?;
        let mut bytes = bumpalo::collections::Vec::with_capacity_in(size, arena);
        bytes.push(dimensions.len() as u8 | if null_bytes > 0 { HAS_NULLS } else { 0 });
        let numbers = dimensions.iter().flat_map(|dimension| [dimension.length, dimension.lower]);
        numbers.for_each(|number| bytes.extend_from_slice_copy(&number.to_le_bytes()));
        bytes.extend_from_slice_copy(&self.nulls);
        bytes.resize(header_bytes, 0);
        bytes.extend_from_slices_copy(&[&self.slots, &self.data]);
        Ok(Datum::Bytes(bytes.into_bump_slice()))
    }
}
