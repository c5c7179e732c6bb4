//! Sequences, and what can be changed through a view.

use crate::declare::{Topic, function};
use crate::value::*;
use unlatch_types as types;

fn oid(value: i64) -> types::Oid {
    types::Oid(value as u32)
}

/// The bits of `pg_relation_is_updatable`.
const DELETE: i64 = 16;
const UPDATE: i64 = 4;
const INSERT: i64 = 8;
/// What an identity column's default calls in place of `nextval`. SQL cannot name it.
pub static NEXT_IDENTITY: crate::Function = crate::Function {
    name: "nextval",
    ..scalar!(Volatile fn[call](it: Regclass) -> Int8 { call.context.next_value(oid(it), true) })
};

pub(super) const TOPIC: Topic = &[declare! {
    #[function("pg_get_serial_sequence")]
    Stable fn[call](table: Text, column: Text) -> Nullable<Text> {
        let table = types::Type::Regclass.parse_text(as_str(table), call.context, call.arena)?;
        let name = call.context.serial_sequence(oid(table.as_int()), as_str(column))?;
        Ok(name.map(|name| &*call.arena.alloc_slice_copy(name.as_bytes())))
    }

    #[function("pg_relation_is_updatable")]
    Stable fn[call](relation: Regclass, with_triggers: Bool) -> Int4 {
        let mut taken = 0;
        for command in [UPDATE, INSERT, DELETE] {
            let columns = call.context.updatable_columns(oid(relation), with_triggers.then_some(command))?;
            taken |= if columns.is_some_and(|it| command == DELETE || !it.is_empty()) { command } else { 0 };
        }
        Ok(taken)
    }

    #[function("pg_column_is_updatable")]
    Stable fn[call](relation: Regclass, column: Int2, with_triggers: Bool) -> Bool {
        let mut columns = |command| call.context.updatable_columns(oid(relation), with_triggers.then_some(command));
        Ok(columns(DELETE)?.is_some() && columns(UPDATE)?.is_some_and(|it| it.contains(&(column as i16))))
    }

    #[function("pg_trigger_depth")]
    Stable fn[call]() -> Int4 { Ok(call.context.routines().trigger_depth().into()) }

    #[function("nextval")]
    Volatile fn[call](sequence: Regclass) -> Int8 { call.context.next_value(oid(sequence), false) }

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
