//! The functions that give the definition of an object as SQL.

use crate::declare::{Topic, function};
use crate::value::*;
use crate::{Call, Definition, RoutinePart, Style};
use unlatch_types::{self as types, Result, Type};

fn oid(value: i64) -> types::Oid {
    types::Oid(value as u32)
}

fn print<'a>(
    call: &mut Call<'_, 'a>,
    of: Definition<'_>,
    style: Style,
) -> Result<Option<&'a [u8]>> {
    let text = call.context.definition(of, style)?;
    Ok(text.map(|text| call.arena.alloc_str(&text).as_bytes()))
}

fn named_view<'a>(call: &mut Call<'_, 'a>, name: &[u8], style: Style) -> Result<Option<&'a [u8]>> {
    let view = Type::Regclass.parse_text(as_str(name), call.context, call.arena)?;
    print(call, Definition::View(oid(view.as_int())), style)
}

/// A function of an OID, and another that also takes whether to be pretty.
macro_rules! definitions {
    ($($name:literal $kind:ident;)*) => {
        declare! {$(
            #[function($name)]
            Stable fn[call](object: Oid) -> Nullable<Text> {
                print(call, Definition::$kind(oid(object)), Style::PLAIN)
            }

            #[function($name)]
            Stable fn[call](object: Oid, pretty: Bool) -> Nullable<Text> {
                print(call, Definition::$kind(oid(object)), Style::pretty_if(pretty))
            }
        )*}
    };
}

macro_rules! routine_parts {
    ($($name:literal $part:ident;)*) => {
        declare! {$(
            #[function($name)]
            Stable fn[call](routine: Oid) -> Nullable<Text> {
                print(call, Definition::Routine(oid(routine), RoutinePart::$part), Style::PLAIN)
            }
        )*}
    };
}

pub(super) const TOPIC: Topic = &[
    definitions! {
        "pg_get_constraintdef" Constraint;
        "pg_get_ruledef" Rule;
        "pg_get_triggerdef" Trigger;
        "pg_get_viewdef" View;
    },
    routine_parts! {
        "pg_get_functiondef" Whole;
        "pg_get_function_arguments" Arguments;
        "pg_get_function_identity_arguments" Identity;
        "pg_get_function_result" Result;
        "pg_get_function_sqlbody" Body;
    },
    declare! {
        #[function("pg_get_statisticsobjdef")]
        Stable fn[call](object: Oid) -> Nullable<Text> {
            print(call, Definition::Statistics(oid(object)), Style::PLAIN)
        }

        #[function("pg_get_statisticsobjdef_columns")]
        Stable fn[call](object: Oid) -> Nullable<Text> {
            print(call, Definition::StatisticsColumns(oid(object)), Style::PLAIN)
        }

        #[function("pg_get_expr")]
        Stable fn[call](tree: NodeTree, _table: Oid) -> Nullable<Text> {
            print(call, Definition::Expression(as_str(tree)), Style::PLAIN)
        }

        #[function("pg_get_expr")]
        Stable fn[call](tree: NodeTree, _table: Oid, pretty: Bool) -> Nullable<Text> {
            print(call, Definition::Expression(as_str(tree)), Style::pretty_if(pretty))
        }

        #[function("pg_get_function_arg_default")]
        Stable fn[call](routine: Oid, number: Int4) -> Nullable<Text> {
            let part = RoutinePart::Default(number as i32);
            print(call, Definition::Routine(oid(routine), part), Style::PLAIN)
        }

        #[function("pg_get_partkeydef")]
        Stable fn[call](table: Oid) -> Nullable<Text> {
            print(call, Definition::PartitionKey(oid(table)), Style::PLAIN)
        }

        #[function("pg_get_partition_constraintdef")]
        Stable fn[call](table: Oid) -> Nullable<Text> {
            print(call, Definition::PartitionConstraint(oid(table)), Style::PLAIN)
        }

        #[function("pg_get_indexdef")]
        Stable fn[call](index: Oid) -> Nullable<Text> {
            print(call, Definition::Index(oid(index), 0), Style::PLAIN)
        }

        #[function("pg_get_indexdef")]
        Stable fn[call](index: Oid, column: Int4, pretty: Bool) -> Nullable<Text> {
            print(call, Definition::Index(oid(index), column as i32), Style::pretty_if(pretty))
        }

        #[function("pg_get_viewdef")]
        Stable fn[call](view: Oid, width: Int4) -> Nullable<Text> {
            let style = Style { width: width.try_into().ok(), ..Style::PRETTY };
            print(call, Definition::View(oid(view)), style)
        }

        #[function("pg_get_viewdef")]
        Stable fn[call](view: Text) -> Nullable<Text> { named_view(call, view, Style::PLAIN) }

        #[function("pg_get_viewdef")]
        Stable fn[call](view: Text, pretty: Bool) -> Nullable<Text> {
            named_view(call, view, Style::pretty_if(pretty))
        }
    },
];
