//! The ways into a routine, and what a connection keeps from one call to the next.

use crate::Host;
use crate::compile::compile;
use crate::run::{Frame, Run, Typed, check_sql_function};
use crate::tree::{Program, SqlId};
use rustc_hash::FxHashMap;
use std::sync::Arc;
use unlatch_binder::actual_types;
use unlatch_catalog::{Operation, Routine, RoutineBody, Table, Trigger};
use unlatch_executor::RowSpool;
use unlatch_functions::Invocation;
use unlatch_types::{
    ArrayBuilder, Bump, Datum, Dimension, Oid, Result, SqlError, SqlState, Type, Typmod,
};

/// Beyond so many routines, a connection starts again with none.
const MAX_COMPILED: usize = 4096;
/// How many of the frames of a deep recursion are kept.
const MAX_SPARE_FRAMES: usize = 64;

#[derive(Default)]
pub struct Runtime {
    /// By the routine and the type of its result.
    compiled: FxHashMap<(Oid, Type), Vec<Compiled>>,
    pub(crate) stack: Vec<Place>,
    /// Whether every call that is running is a CALL or a DO that allows COMMIT.
    pub may_end_transaction: bool,
}

struct Compiled {
    argument_types: Vec<Type>,
    program: Arc<Program>,
    #[expect(clippy::vec_box, reason = "a frame moves out and back at each call")]
    spare: Vec<Box<Frame>>,
}

/// Where a running routine is.
pub(crate) struct Place {
    pub program: Arc<Program>,
    pub line: u32,
    pub title: &'static str,
    /// The statement of SQL that it is waiting for.
    pub sql: Option<SqlId>,
}

/// Why a trigger's function is called. The rows are of `row_type`, or NULL.
pub struct TriggerCall<'t> {
    pub trigger: &'t Trigger,
    pub table: &'t Table,
    pub row_type: Type,
    pub operation: Operation,
    pub old: Datum<'t>,
    pub new: Datum<'t>,
}

impl Runtime {
    pub fn is_running(&self) -> bool {
        !self.stack.is_empty()
    }

    /// Forgets what is compiled and planned.
    pub fn discard(&mut self) {
        self.compiled.clear();
    }

    /// Forgets the calls that a panic has cut short.
    pub fn unwind(&mut self) {
        self.stack.clear();
        self.may_end_transaction = false;
    }

    fn find(&mut self, call: Invocation<'_>) -> Option<&mut Compiled> {
        let all = self.compiled.get_mut(&(call.routine, call.result_type))?;
        all.iter_mut().find(|it| it.argument_types == call.argument_types)
    }
}

/// A frame of its own for one call, and the program that it is for.
fn check_out(
    host: &mut dyn Host,
    routine: &Arc<Routine>,
    call: Invocation<'_>,
) -> Result<Box<Frame>> {
    let known = host.runtime().find(call).filter(|it| Arc::ptr_eq(&it.program.routine, routine));
    if let Some(frame) = known.map(|it| it.spare.pop().unwrap_or_else(|| Frame::new(&it.program))) {
        let catalog = host.environment().catalog();
        if frame.program.dependencies.iter().all(|&(oid, version)| catalog.is_current(oid, version))
        {
            return Ok(frame);
        }
    }
    let types = actual_types(routine, call.argument_types)?;
    let program = Arc::new(compile(host, routine, &types, call.result_type, false)?);
    let runtime = host.runtime();
    if runtime.compiled.len() >= MAX_COMPILED {
        runtime.discard();
    }
    let all = runtime.compiled.entry((call.routine, call.result_type)).or_default();
    all.retain(|it| it.argument_types != call.argument_types);
    all.push(Compiled {
        argument_types: call.argument_types.to_vec(),
        program: program.clone(),
        spare: Vec::new(),
    });
    Ok(Frame::new(&program))
}

fn with_frame<'a, T>(
    host: &mut dyn Host,
    routine: &Arc<Routine>,
    call: Invocation<'_>,
    arena: &'a Bump,
    work: impl FnOnce(&mut Run<'_, 'a>) -> Result<T>,
) -> Result<T> {
    let mut frame = check_out(host, routine, call)?;
    let outcome = frame.run(host, arena, work);
    if let Some(compiled) = host.runtime().find(call)
        && Arc::ptr_eq(&compiled.program, &frame.program)
        && compiled.spare.len() < MAX_SPARE_FRAMES
    {
        compiled.spare.push(frame);
    }
    outcome
}

/// The result of a function, or the record of a procedure's outputs.
pub fn call<'a>(
    host: &mut dyn Host,
    routine: &Arc<Routine>,
    call: Invocation<'_>,
    arguments: &[Datum<'_>],
    arena: &'a Bump,
) -> Result<Datum<'a>> {
    if routine.result == Type::Trigger {
        let message = "trigger functions can only be called as triggers";
        return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    with_frame(host, routine, call, arena, |run| {
        run.pass(arguments);
        run.body().map(|()| run.result)
    })
}

/// The results of a set-returning function.
pub fn rows(
    host: &mut dyn Host,
    routine: &Arc<Routine>,
    call: Invocation<'_>,
    arguments: &[Datum<'_>],
) -> Result<RowSpool> {
    with_frame(host, routine, call, &Bump::new(), |run| {
        run.pass(arguments);
        run.body().map(|()| run.rows.take().map_or_else(RowSpool::default, |rows| *rows))
    })
}

/// The row that a trigger's function returns.
pub fn fire<'a>(
    host: &mut dyn Host,
    routine: &Arc<Routine>,
    call: &TriggerCall<'_>,
    arena: &'a Bump,
) -> Result<Datum<'a>> {
    let TriggerCall { trigger, table, row_type, .. } = *call;
    let invocation =
        Invocation { routine: routine.oid, argument_types: &[], result_type: row_type };
    with_frame(host, routine, invocation, arena, |run| {
        let names = [&trigger.old_table, &trigger.new_table];
        run.transitions = names
            .iter()
            .any(|it| it.is_some())
            .then(|| Box::new((names.map(Clone::clone), row_type)));
        for &(place, slot) in &run.program.trigger_variables {
            // In the order of `TRIGGER_VARIABLES`.
            let datum = match place {
                0 => call.new,
                1 => call.old,
                2 => Datum::text(&trigger.name),
                3 => Datum::text(trigger.moment.keyword()),
                4 => Datum::text(if trigger.is_for_each_row { "ROW" } else { "STATEMENT" }),
                5 => Datum::text(call.operation.keyword()),
                6 => table.oid.into(),
                7 | 8 => Datum::text(&table.name),
                9 => Datum::text(&table.schema_name),
                10 => Datum::Int(trigger.arguments.len() as i64),
                _ => trigger_arguments(&trigger.arguments, arena)?,
            };
            let ty = if place < 2 { row_type } else { run.program.variables[slot].ty };
            run.store(slot, Typed { datum, ty, typmod: Typmod::NONE });
        }
        run.body().map(|()| run.result)
    })
}

/// They count from zero.
fn trigger_arguments<'a>(arguments: &[String], arena: &'a Bump) -> Result<Datum<'a>> {
    if arguments.is_empty() {
        return Ok(Datum::Null);
    }
    let mut array = ArrayBuilder::new(Type::Text);
    array.extend(arguments.iter().map(|it| Datum::text(it)))?;
    array.finish_as(&[Dimension { length: arguments.len() as i32, lower: 0 }], arena)
}

/// DO.
pub fn run_block(host: &mut dyn Host, source: &str) -> Result<()> {
    let routine = Arc::new(Routine::new(
        "inline_code_block",
        Type::Void,
        RoutineBody::Plpgsql(source.to_owned()),
    ));
    let program = Arc::new(compile(host, &routine, &[], Type::Void, true)?);
    Frame::new(&program).run(host, &Bump::new(), |run| run.body())
}

/// Finds what can be found wrong with a new routine's body without running it.
pub fn check(host: &mut dyn Host, routine: &Arc<Routine>) -> Result<()> {
    let example = |ty: Type| match ty {
        Type::AnyArray | Type::AnyCompatibleArray => Type::Int4.array_or_self(),
        Type::AnyRange | Type::AnyCompatibleRange => Type::Int4Range,
        _ if ty.is_polymorphic() => Type::Int4,
        _ => ty,
    };
    let types: Vec<_> = routine.parameters.iter().map(|it| example(it.ty)).collect();
    let program = compile(host, routine, &types, example(routine.result), true)?;
    if program.block.is_some() || routine.inputs().any(|it| it.ty.is_polymorphic()) {
        return Ok(());
    }
    check_sql_function(host, &program).map_err(|error| error.with_context(&program.title))
}
