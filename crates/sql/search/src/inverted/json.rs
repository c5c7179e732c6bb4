//! The terms of JSON documents: 64-bit FNV-1a hashes, of a key or of a scalar and the keys above it.
//! Arrays leave no trace in them.

use super::{Class, Search};
use unlatch_types::json::{Jsonb, Kind};
use unlatch_types::jsonpath::{Accessor, Expr, Path, Predicate, Test};
use unlatch_types::{Datum, Result, SqlError, Type};

#[derive(Clone, Copy)]
struct Hash(u64);

impl Hash {
    const START: Self = Self(0xCBF2_9CE4_8422_2325);

    fn with(self, bytes: &[u8]) -> Self {
        let mix = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3);
        Self(bytes.iter().chain(&[u8::MAX]).fold(self.0, mix))
    }

    /// For the values under a key.
    fn under(self, class: Class, key: &[u8]) -> Self {
        if class == Class::Paths { self } else { Self::START }.with(key)
    }

    fn of_scalar(self, value: Jsonb<'_>) -> [u8; 8] {
        let of_kind = self.with(&[value.kind() as u8]);
        match value.kind() {
            Kind::Number => {
                of_kind.with(&super::key_of(Type::Numeric, Datum::Bytes(value.payload())))
            }
            _ => of_kind.with(value.payload()),
        }
        .0
        .to_be_bytes()
    }
}

fn key_term(key: &[u8]) -> [u8; 8] {
    Hash::START.with(key).0.to_be_bytes()
}

pub(super) fn has_key(key: &[u8]) -> Search {
    Search::term(&key_term(key))
}

/// Without `is_stored`, it leaves out those that only `?` needs: they are the most frequent ones.
pub(super) fn terms(
    class: Class,
    document: Jsonb<'_>,
    is_stored: bool,
    visit: &mut dyn FnMut(&[u8]),
) {
    let has_keys = class == Class::KeysAndValues;
    if has_keys && is_stored {
        let strings = document.elements().filter(|it| it.kind() == Kind::String);
        strings.for_each(|it| visit(&key_term(it.payload())));
    }
    let mut unvisited = vec![(Hash::START, document)];
    while let Some((above, value)) = unvisited.pop() {
        match value.kind() {
            Kind::Array => unvisited.extend(value.elements().map(|it| (above, it))),
            Kind::Object => {
                for (key, value) in value.members() {
                    if has_keys && (is_stored || !value.kind().is_scalar()) {
                        visit(&key_term(key));
                    }
                    unvisited.push((above.under(class, key), value));
                }
            }
            _ => visit(&above.of_scalar(value)),
        }
    }
}

/// `is_predicate` is for `@@`, and its absence for `@?`.
pub(super) fn of_path(class: Class, path: &Path, is_predicate: bool) -> Result<Search> {
    match &path.body {
        Expr::Predicate(predicate) if is_predicate => of_predicate(class, predicate, None),
        _ if is_predicate => Ok(Search::EVERYTHING),
        body => Ok(Search::all(reach(class, body, None)?.0)),
    }
}

/// What a document needs for the predicate to be true. `current` is the place of `@`, if known.
fn of_predicate(class: Class, predicate: &Predicate, current: Option<Hash>) -> Result<Search> {
    SqlError::check_stack()?;
    let both = |[left, right]: &[Predicate; 2]| {
        Ok::<_, SqlError>([
            of_predicate(class, left, current)?,
            of_predicate(class, right, current)?,
        ])
    };
    Ok(match predicate {
        Predicate::And(operands) => Search::all(both(operands)?),
        Predicate::Or(operands) => Search::any(both(operands)?),
        Predicate::Compare(
            Test::Equal,
            [Expr::Literal(value), path] | [path, Expr::Literal(value)],
        ) => {
            let (needs, place) = reach(class, path, current)?;
            Search::all(
                needs.into_iter().chain(place.map(|it| Search::term(&it.of_scalar(value.value())))),
            )
        }
        Predicate::Exists(path)
        | Predicate::Compare(_, [path, _])
        | Predicate::LikeRegex { subject: path, .. } => Search::all(reach(class, path, current)?.0),
        Predicate::Not(_) | Predicate::IsUnknown(_) => Search::EVERYTHING,
    })
}

/// What a document needs for the path to yield an item, and where its items are, if that is known.
fn reach(class: Class, path: &Expr, current: Option<Hash>) -> Result<(Vec<Search>, Option<Hash>)> {
    let (head, accessors) = if let Expr::Access(head, accessors) = path {
        (&**head, &accessors[..])
    } else {
        (path, &[][..])
    };
    let (mut needs, mut place) =
        (Vec::new(), if let Expr::Root = head { Some(Hash::START) } else { current });
    if !matches!(head, Expr::Root | Expr::Current) {
        return Ok((needs, None));
    }
    for accessor in accessors {
        match accessor {
            Accessor::Key(key) => {
                needs.extend(
                    (class == Class::KeysAndValues && place.is_some())
                        .then(|| has_key(key.as_bytes())),
                );
                place = place.map(|it| it.under(class, key.as_bytes()));
            }
            Accessor::Filter(condition) => needs.push(of_predicate(class, condition, place)?),
            Accessor::AnyElement | Accessor::Elements(_) => {}
            _ => place = None,
        }
    }
    Ok((needs, place))
}
