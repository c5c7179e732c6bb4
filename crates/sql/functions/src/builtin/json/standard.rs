//! The work behind the SQL standard's `JSON_OBJECT`, `JSON_ARRAY` and `IS JSON`.

use super::aggregate::duplicate_key;
use super::construction::{BuildArray, BuildObject};
use super::encoding::Encoder;
use crate::Call;
use crate::declare::RowFunction;
use rustc_hash::FxHashSet;
use unlatch_types::json::{Event, Json, Kind, Sink};
use unlatch_types::{Datum, Result, Type};

pub(crate) fn array<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    build::<BuildArray>(call, arguments, 1, 1)
}

pub(crate) fn object<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    if arguments[1].as_bool() {
        let (mut keys, mut encoder) = (UniqueKeys::default(), Encoder::new(call.context));
        keys.push(Event::OpenObject)?;
        for (&ty, &key) in call
            .argument_types
            .iter()
            .zip(arguments)
            .skip(2)
            .step_by(2)
            .filter(|it| !it.1.is_null())
        {
            keys.push(Event::Key(encoder.key(ty, key)?))?;
        }
    }
    build::<BuildObject>(call, arguments, 2, 2)
}

/// The members start at argument `first`, and take `width` arguments each.
fn build<'a, F: RowFunction>(
    call: &mut Call<'_, 'a>,
    arguments: &[Datum<'a>],
    first: usize,
    width: usize,
) -> Result<Datum<'a>> {
    let is_absent = |member: &[Datum<'_>]| {
        arguments[0].as_bool()
            && matches!(
                member,
                [Datum::Null]
                    | [
                        Datum::Bool(_) | Datum::Int(_) | Datum::Float(_) | Datum::Bytes(_),
                        Datum::Null
                    ]
            )
    };
    let members = arguments[first..].chunks(width).zip(call.argument_types[first..].chunks(width));
    let (values, types): (Vec<_>, Vec<_>) =
        members.filter(|(member, _)| !is_absent(member)).unzip();
    F::row(
        &mut Call { argument_types: &types.concat(), context: call.context, ..*call },
        &values.concat(),
    )
}

pub(crate) fn is_json<'a>(call: &mut Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    let (value, ty) = (arguments[0], call.argument_types[0].base());
    if value.is_null() {
        return Ok(Datum::Null);
    }
    let test = || {
        let json = match ty {
            Type::Json | Type::Jsonb => Json::read(ty, value),
            _ => Json::read(
                Type::Json,
                Type::Json.parse_text(value.as_str(), call.context, call.arena)?,
            ),
        };
        if arguments[2].as_bool() {
            json.replay(&mut UniqueKeys::default())?;
        }
        Result::<Kind>::Ok(json.kind())
    };
    match (test(), arguments[1].as_str()) {
        (Err(error), _) if error.is_exhaustion() => Err(error),
        (Err(_), _) => Ok(Datum::Bool(false)),
        (Ok(_), "value") => Ok(Datum::Bool(true)),
        (Ok(kind), "scalar") => Ok(Datum::Bool(kind.is_scalar())),
        (Ok(kind), wanted) => Ok(Datum::Bool(kind.name() == wanted)),
    }
}

pub(crate) fn with_unique_keys<'a>(_: &Call<'_, 'a>, arguments: &[Datum<'a>]) -> Result<Datum<'a>> {
    if let Datum::Bytes(text) = arguments[0] {
        Json::Text(text).replay(&mut UniqueKeys::default())?;
    }
    Ok(arguments[0])
}

/// The keys of each open container. It fails on one that an object repeats.
#[derive(Default)]
struct UniqueKeys(Vec<FxHashSet<Box<[u8]>>>);

impl Sink for UniqueKeys {
    fn push(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::OpenArray | Event::OpenObject => self.0.push(FxHashSet::default()),
            Event::Close => _ = self.0.pop(),
            Event::Key(key) if self.0.last_mut().is_some_and(|keys| !keys.insert(key.into())) => {
                return Err(duplicate_key(key));
            }
            _ => {}
        }
        Ok(())
    }
}
