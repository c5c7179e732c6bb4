//! `json_agg`, `json_object_agg` and their variants.

use super::Output;
use super::construction::{BUILT, null_key};
use super::encoding::{Encoder, is_structured};
use crate::declare::{Declaration, Topic, function};
use crate::{Accumulator, Function};
use std::collections::HashSet;
use unlatch_types::json::{Event, Layout, Sink};
use unlatch_types::{Bump, Datum, Environment, Result, SqlError, SqlState, Type};

macro_rules! aggregates {
    ($ty:ident $prefix:literal) => {
        aggregates! {
            $ty $prefix:
            "_agg" [AnyElement] false false;
            "_agg_strict" [AnyElement] true false;
            "_object_agg" [Any Any] false false;
            "_object_agg_strict" [Any Any] true false;
            "_object_agg_unique" [Any Any] false true;
            "_object_agg_unique_strict" [Any Any] true true;
        }
    };
    ($ty:ident $prefix:literal: $($name:literal [$($argument:ident)+] $skips_nulls:literal $is_unique:literal;)*) => {
        &[$(Declaration::Function(
            &[function(concat!($prefix, $name))],
            Function::typed_aggregate(&[$(Type::$argument),+], Type::$ty, |types| {
                Box::new(Collection {
                    types,
                    result: Type::$ty,
                    skips_nulls: $skips_nulls,
                    keys: $is_unique.then(HashSet::new),
                    output: None,
                })
            }),
        )),*]
    };
}

pub(crate) const TOPIC: Topic = &[aggregates!(Json "json"), aggregates!(Jsonb "jsonb")];

pub(super) fn duplicate_key(key: &[u8]) -> SqlError {
    let message = format!("duplicate JSON object key value: \"{}\"", String::from_utf8_lossy(key));
    SqlError::new(SqlState::DUPLICATE_JSON_OBJECT_KEY_VALUE, message)
}

struct Collection {
    /// Of the value, after that of the key if there is one.
    types: &'static [Type],
    result: Type,
    skips_nulls: bool,
    /// Those so far, if they must be unique.
    keys: Option<HashSet<Box<[u8]>>>,
    output: Option<Output>,
}

impl Collection {
    fn open(&self) -> Result<Output> {
        let is_object = self.types.len() == 2;
        let mut output =
            Output::new(self.result, Layout { padding: if is_object { " " } else { "" }, ..BUILT });
        output.push(if is_object { Event::OpenObject } else { Event::OpenArray })?;
        Ok(output)
    }

    fn check_unique(&mut self, key: &[u8]) -> Result<()> {
        if self.keys.as_mut().is_some_and(|keys| !keys.insert(key.into())) {
            return Err(duplicate_key(key));
        }
        Ok(())
    }
}

impl Accumulator for Collection {
    fn update(
        &mut self,
        arguments: &[&[Datum<'_>]],
        rows: usize,
        environment: &dyn Environment,
    ) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        let mut output = self.output.take().map_or_else(|| self.open(), Ok)?;
        let (mut encoder, last) = (Encoder::new(environment), self.types.len() - 1);
        for (row, &value) in arguments[last].iter().enumerate() {
            let is_skipped = self.skips_nulls && value.is_null();
            if last == 1 {
                if arguments[0][row].is_null() {
                    return Err(null_key(self.result, "field name must not be null"));
                }
                let key = encoder.key(self.types[0], arguments[0][row])?;
                self.check_unique(key)?;
                if !is_skipped {
                    output.push(Event::Key(key))?;
                }
            } else if let Output::Text(writer) = &mut output {
                let has_own_line = is_structured(self.types[0]) && !value.is_null();
                writer.layout.comma = if has_own_line { ", \n " } else { ", " };
            }
            if !is_skipped {
                encoder.value(self.types[last], value, &mut output)?;
            }
        }
        self.output = Some(output);
        Ok(())
    }

    fn finish<'a>(&self, arena: &'a Bump) -> Result<Datum<'a>> {
        self.output.clone().map_or(Ok(Datum::Null), |output| output.close(arena))
    }
}
