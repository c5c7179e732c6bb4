//! Sequences, and what can be asked about schema objects.

use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types as types;

fn oid(value: i64) -> types::Oid {
    types::Oid(value as u32)
}

pub(super) const TOPIC: Topic = &[declare! {
    #[function("nextval")]
    Volatile fn[call](sequence: Regclass) -> Int8 { call.context.next_value(oid(sequence)) }

    #[function("currval")]
    Volatile fn[call](sequence: Regclass) -> Int8 { call.context.last_value(Some(oid(sequence))) }

    #[function("lastval")]
    Volatile fn[call]() -> Int8 { call.context.last_value(None) }

    #[function("setval")]
    Volatile fn[call](sequence: Regclass, value: Int8) -> Int8 {
        call.context.set_value(oid(sequence), value, true).map(|()| value)
    }

    #[function("setval")]
    Volatile fn[call](sequence: Regclass, value: Int8, is_called: Bool) -> Int8 {
        call.context.set_value(oid(sequence), value, is_called).map(|()| value)
    }
}];
