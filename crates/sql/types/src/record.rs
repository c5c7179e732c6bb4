//! Composite values.
//!
//! A value of a named composite type is a row, as `row.rs` lays it out. A value of type `record`
//! says what its fields are: four bytes for its [`Shape`], and one for how deeply such values are
//! nested in it, come before the row. It is never stored in a table.

use crate::defined::{Handle, MAX_DEPTH};
use crate::key::{self, SortOrder};
use crate::{Array, Bump, Datum, DefinedType, Kind, MAX_VALUE_BYTES, Oid, Result, RowLayout};
use crate::{SqlError, SqlState, Type, Typmod};
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

const HEADER_BYTES: usize = 5;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    pub typmod: Typmod,
    /// A dropped field keeps its place in stored values.
    pub is_dropped: bool,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type, typmod: Typmod) -> Self {
        Self { name: name.into(), ty, typmod, is_dropped: false }
    }

    /// What is left of it when it is dropped.
    pub fn dropped(&self) -> Self {
        Self { is_dropped: true, ..Self::new("", self.ty.stand_in(), Typmod::NONE) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fields {
    all: Vec<Field>,
    layout: RowLayout,
}

impl Hash for Fields {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.all.hash(state);
    }
}

impl Fields {
    pub fn new(all: Vec<Field>) -> Self {
        Self { layout: RowLayout::new(all.iter().map(|field| field.ty)), all }
    }

    /// The dropped ones too.
    pub fn all(&self) -> &[Field] {
        &self.all
    }

    /// Those that are not dropped, each with its place.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Field)> + Clone {
        self.all.iter().enumerate().filter(|(_, field)| !field.is_dropped)
    }

    pub fn count(&self) -> usize {
        self.iter().count()
    }

    pub fn find(&self, name: &str) -> Option<(usize, &Field)> {
        self.iter().find(|(_, field)| field.name == name)
    }

    pub(crate) fn map_types(&self, mut replace: impl FnMut(Type) -> Type) -> Self {
        let field = |field: &Field| Field { ty: replace(field.ty), ..field.clone() };
        Self::new(self.all.iter().map(field).collect())
    }
}

/// The fields of a composite value, and whether it is of type `record`.
#[derive(Clone, Copy)]
pub struct Shape {
    handle: Handle,
    fields: &'static Fields,
    is_anonymous: bool,
}

impl Shape {
    /// For values of type `record`. It takes a lock, so keep it rather than make one for each value.
    pub fn anonymous(fields: Vec<Field>) -> Self {
        let (oid, kind) = (Type::Record.oid(), Kind::Composite(Fields::new(fields)));
        let ty = DefinedType { oid, schema: Oid::INVALID, name: "record".into(), kind }.intern();
        Self::named(ty).expect("it is composite").into_anonymous()
    }

    /// Of a named composite type, or of a domain over one.
    pub fn named(ty: Type) -> Option<Self> {
        let Type::Defined(handle) = ty.base() else { return None };
        Some(Self { handle, fields: ty.fields()?, is_anonymous: false })
    }

    /// Of an expression. One of type `record` has a modifier if all its values have one shape.
    pub fn of(ty: Type, typmod: Typmod) -> Option<Self> {
        match ty {
            Type::Record if !typmod.is_none() => {
                Self::named(Type::Defined(Handle(typmod.0 as u32))).map(Self::into_anonymous)
            }
            _ => Self::named(ty),
        }
    }

    /// The same fields, for values of type `record`.
    pub fn into_anonymous(self) -> Self {
        Self { is_anonymous: true, ..self }
    }

    /// A type whose values have these fields, and do not say so themselves.
    pub fn composite_type(self) -> Type {
        Type::Defined(self.handle)
    }

    /// The modifier from which [`of`](Self::of) knows this shape.
    pub fn typmod(self) -> Typmod {
        if self.is_anonymous { Typmod(self.handle.0 as i32) } else { Typmod::NONE }
    }

    pub fn fields(self) -> &'static Fields {
        self.fields
    }

    /// Takes a value for each field that is not dropped.
    pub fn build<'a>(self, values: &[Datum<'_>], arena: &'a Bump) -> Result<Datum<'a>> {
        let mut row = smallvec::SmallVec::<[Datum<'_>; 16]>::new();
        row.resize(self.fields.all.len(), Datum::Null);
        let mut depth = 0;
        for ((place, field), &value) in self.fields.iter().zip(values) {
            row[place] = value;
            depth = depth.max(nesting(field.ty, value));
        }
        if depth == MAX_DEPTH {
            return Err(SqlError::stack_depth());
        }
        let size = HEADER_BYTES + self.fields.layout.encoded_bytes(&row);
        if size > MAX_VALUE_BYTES {
            let message = format!("row is too big: size {size}");
            return Err(SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        let mut bytes = Vec::with_capacity(size);
        if self.is_anonymous {
            bytes.extend(self.handle.0.to_le_bytes());
            bytes.push(depth + 1);
        }
        self.fields.layout.encode(&row, &mut bytes)?;
        Ok(Datum::Bytes(arena.alloc_slice_copy(&bytes)))
    }
}

fn nesting(ty: Type, value: Datum<'_>) -> u8 {
    match (ty, value) {
        (Type::Record, Datum::Bytes(bytes)) => bytes[HEADER_BYTES - 1],
        (Type::Array(element), Datum::Bytes(_)) if element.get() == Type::Record => {
            Array::read(ty, value).iter().map(|each| nesting(Type::Record, each)).max().unwrap_or(0)
        }
        _ => 0,
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    shape: Shape,
    row: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes a value that is not NULL, and its type: `record`, a composite, or a domain over one.
    pub fn read(ty: Type, value: Datum<'a>) -> Self {
        let (typmod, row) = match value.as_bytes() {
            [a, b, c, d, _, row @ ..] if ty == Type::Record => {
                (Typmod(i32::from_le_bytes([*a, *b, *c, *d])), row)
            }
            row => (Typmod::NONE, row),
        };
        Self { shape: Shape::of(ty, typmod).expect("the binder has checked that it is a row"), row }
    }

    pub fn shape(self) -> Shape {
        self.shape
    }

    /// The value at one of the places of [`Fields::iter`].
    pub fn get(self, place: usize) -> Datum<'a> {
        self.shape.fields.layout.decode(self.row, place).expect("a record matches its type")
    }

    pub fn iter(self) -> impl Iterator<Item = (&'static Field, Datum<'a>)> + Clone {
        self.shape.fields.iter().map(move |(place, field)| (field, self.get(place)))
    }

    pub fn values(self) -> impl Iterator<Item = Datum<'a>> + Clone {
        self.iter().map(|(_, value)| value)
    }

    /// As SQL compares them, which fails where it meets fields that differ in type or in number.
    pub fn try_compare(self, other: Record<'_>) -> Result<Ordering> {
        self.compare_by(other, Record::compare_fields)
    }

    /// SQL's order.
    pub fn compare_fields(ty: Type, left: Datum<'_>, right: Datum<'_>) -> Result<Ordering> {
        match ty {
            _ if !ty.is_ordered() => {
                let message = format!("could not identify a comparison function for type {ty}");
                Err(SqlError::new(SqlState::UNDEFINED_FUNCTION, message))
            }
            Type::Record if !left.is_null() && !right.is_null() => {
                Record::read(ty, left).try_compare(Record::read(ty, right))
            }
            _ => Ok(ty.compare_nulls_last(left, right)),
        }
    }

    pub fn compare_by(self, other: Record<'_>, fields: FieldOrder) -> Result<Ordering> {
        let mismatch = |message| SqlError::new(SqlState::DATATYPE_MISMATCH, message);
        for (number, ((one, left), (two, right))) in (1..).zip(self.iter().zip(other.iter())) {
            if one.ty.oid() != two.ty.oid() {
                return Err(mismatch(format!(
                    "cannot compare dissimilar column types {} and {} at record column {number}",
                    one.ty, two.ty
                )));
            }
            let order = fields(one.ty, left, right)?;
            if order.is_ne() {
                return Ok(order);
            }
        }
        if self.shape.fields.count() == other.shape.fields.count() {
            return Ok(Ordering::Equal);
        }
        Err(mismatch("cannot compare record types with different numbers of columns".to_owned()))
    }

    pub(crate) fn compare(self, other: Record<'_>) -> Ordering {
        self.try_compare(other).unwrap_or_else(|_| {
            let (mut left, mut right) = (Vec::new(), Vec::new());
            self.encode_key(&mut left);
            other.encode_key(&mut right);
            left.cmp(&right)
        })
    }

    /// The NULLs at the end are left out, so that a new field changes no stored key.
    pub(crate) fn encode_key(self, out: &mut Vec<u8>) {
        const NULL: u8 = 0xFE;
        const ONLY_NULLS_LEFT: u8 = 0xFF;
        let mut end = out.len();
        for (field, value) in self.iter() {
            if value.is_null() {
                out.push(NULL);
            } else {
                key::encode(field.ty, value, SortOrder::ASCENDING, out);
                end = out.len();
            }
        }
        out.truncate(end);
        out.push(ONLY_NULLS_LEFT);
    }
}

/// Orders two values of a field of this type, either of which may be NULL.
pub type FieldOrder = fn(Type, Datum<'_>, Datum<'_>) -> Result<Ordering>;
