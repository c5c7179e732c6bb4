//! Types that are not built in.
//!
//! A [`Type`] is copied freely and used without a catalog at hand, so a definition is interned for
//! the life of the process, and the type is its number. A definition never changes: ALTER makes a
//! new type with the same OID, and the catalog moves the columns over to it.

use crate::{Collation, Fields, Labels, Oid, Result, SqlError, Type, Typmod};
use std::collections::HashMap;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError};

/// Bounds the recursion of codecs, comparisons and keys, which do not check the stack.
pub(crate) const MAX_DEPTH: u8 = 64;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DefinedType {
    /// Its array type has the next one.
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Enum(Labels),
    Domain(Domain),
    Composite(Fields),
    /// Of this subtype.
    Range(Type),
    /// Of this range type.
    Multirange(Type),
    /// A string type whose values are ordered by a collation other than the default. Clients see
    /// only `base`. `explicit` says that a COLLATE clause of the expression chose it.
    Collated {
        base: Type,
        collation: Collation,
        explicit: bool,
    },
    /// Stands for a type that the catalog has yet to load.
    Unloaded,
}

/// Its constraints are in the catalog. The binder applies them wherever a value enters the domain.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Domain {
    pub base: Type,
    pub typmod: Typmod,
}

/// The number of an interned definition.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Handle(pub(crate) u32);

pub(crate) struct Interned {
    pub definition: DefinedType,
    pub array_name: String,
    /// What is left when every domain is taken off.
    pub base: Option<Type>,
    depth: u8,
    /// The latest definition that was made from this one.
    pub successor: Mutex<Option<Handle>>,
    /// For a range: the latest definition of its multirange.
    pub multirange: Mutex<Option<Type>>,
}

type Segment = Box<[OnceLock<&'static Interned>]>;

/// Segment `n` has `2^n` places, so that the table grows without moving, and is read without a lock.
static SEGMENTS: [OnceLock<Segment>; 32] = [const { OnceLock::new() }; 32];
static HANDLES: LazyLock<Mutex<HashMap<&'static DefinedType, Handle>>> =
    LazyLock::new(Mutex::default);

impl Handle {
    #[inline]
    fn place(self) -> &'static OnceLock<&'static Interned> {
        let segment = (self.0 + 1).ilog2();
        let places = SEGMENTS[segment as usize]
            .get_or_init(|| (0..1usize << segment).map(|_| OnceLock::new()).collect());
        &places[(self.0 + 1 - (1 << segment)) as usize]
    }

    #[inline]
    pub(crate) fn get(self) -> &'static Interned {
        self.place().get().expect("a handle is made by filling its place")
    }
}

impl std::fmt::Debug for Handle {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.get().definition.name)
    }
}

impl Kind {
    /// The types that this one is made of.
    pub fn parts(&self) -> Vec<Type> {
        match self {
            Self::Enum(_) | Self::Unloaded => Vec::new(),
            Self::Domain(Domain { base, .. })
            | Self::Collated { base, .. }
            | Self::Range(base)
            | Self::Multirange(base) => {
                vec![*base]
            }
            Self::Composite(fields) => fields.iter().map(|(_, field)| field.ty).collect(),
        }
    }

    /// The same, with each of its parts replaced.
    pub fn map_parts(&self, mut replace: impl FnMut(Type) -> Type) -> Self {
        let mut kind = self.clone();
        match &mut kind {
            Self::Enum(_) | Self::Unloaded => {}
            Self::Domain(Domain { base, .. })
            | Self::Collated { base, .. }
            | Self::Range(base)
            | Self::Multirange(base) => {
                *base = replace(*base);
            }
            Self::Composite(fields) => *fields = fields.map_types(replace),
        }
        kind
    }
}

impl DefinedType {
    /// Equal definitions give equal types.
    pub fn intern(self) -> Type {
        let mut handles = HANDLES.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&handle) = handles.get(&self) {
            return Type::Defined(handle);
        }
        let base = match self.kind {
            Kind::Domain(Domain { base, .. }) | Kind::Collated { base, .. } => Some(base.base()),
            _ => None,
        };
        let depth = self.kind.parts().into_iter().map(Type::depth).max().unwrap_or(0);
        let interned = &*Box::leak(Box::new(Interned {
            array_name: crate::truncate_name(&format!("_{}", self.name)).to_owned(),
            definition: self,
            base,
            depth: depth.saturating_add(1),
            successor: Mutex::new(None),
            multirange: Mutex::new(None),
        }));
        let handle = Handle(handles.len() as u32);
        handle.place().get_or_init(|| interned);
        handles.insert(&interned.definition, handle);
        Type::Defined(handle)
    }
}

impl Type {
    #[inline]
    pub fn defined(self) -> Option<&'static DefinedType> {
        let Self::Defined(handle) = self else { return None };
        Some(&handle.get().definition)
    }

    #[inline]
    pub fn kind(self) -> Option<&'static Kind> {
        self.defined().map(|definition| &definition.kind)
    }

    /// The type without its domains and its collation. It has the same values.
    #[inline]
    pub fn base(self) -> Type {
        match self {
            Self::Defined(handle) => handle.get().base.unwrap_or(self),
            _ => self,
        }
    }

    /// The base type with the modifier that a domain gives it, or else with `typmod`.
    pub fn base_with_typmod(self, typmod: Typmod) -> (Type, Typmod) {
        match self.kind() {
            Some(Kind::Domain(domain)) => domain.base.base_with_typmod(domain.typmod),
            Some(Kind::Collated { base, .. }) => base.base_with_typmod(typmod),
            _ => (self, typmod),
        }
    }

    pub fn domain(self) -> Option<&'static Domain> {
        match self.kind()? {
            Kind::Domain(domain) => Some(domain),
            Kind::Collated { base, .. } => base.domain(),
            _ => None,
        }
    }

    pub fn labels(self) -> Option<&'static Labels> {
        let Kind::Enum(labels) = self.kind()? else { return None };
        Some(labels)
    }

    /// The fields of a named composite type, or of a domain over one.
    pub fn fields(self) -> Option<&'static Fields> {
        let Kind::Composite(fields) = self.base().kind()? else { return None };
        Some(fields)
    }

    /// The types that this one is directly made of.
    pub fn parts(self) -> Vec<Type> {
        match self {
            Self::Array(element) => vec![element.get()],
            _ => self.kind().map_or(Vec::new(), Kind::parts),
        }
    }

    /// Whether `wanted` holds for this type, or for one that it is made of at any depth.
    pub fn contains(self, wanted: impl Fn(Type) -> bool) -> bool {
        if !matches!(self, Self::Array(_) | Self::Defined(_)) {
            return wanted(self);
        }
        let (mut seen, mut unvisited) = (std::collections::HashSet::new(), vec![self]);
        while let Some(ty) = unvisited.pop() {
            if wanted(ty) {
                return true;
            }
            unvisited.extend(ty.parts().into_iter().filter(|&part| seen.insert(part)));
        }
        false
    }

    fn depth(self) -> u8 {
        match self {
            Self::Array(element) => element.get().depth(),
            Self::Defined(handle) => handle.get().depth,
            _ => 0,
        }
    }

    /// Fails if types are nested too deeply in this one.
    pub fn check_depth(self) -> Result<Self> {
        if self.depth() > MAX_DEPTH { Err(SqlError::stack_depth()) } else { Ok(self) }
    }

    /// Notes that `newer` has replaced this type. A statement that still runs with this one may
    /// meet an enum value that only the newer knows.
    pub fn set_successor(self, newer: Type) {
        if let (Self::Defined(old), Self::Defined(new)) = (self, newer)
            && old != new
        {
            *old.get().successor.lock().unwrap_or_else(PoisonError::into_inner) = Some(new);
            *new.get().successor.lock().unwrap_or_else(PoisonError::into_inner) = None;
        }
    }
}
