//! Programs as bytes, in the manner of `../encoding.rs`. Each starts with its kind.
//!
//! | Kind | Fields |
//! |------|--------|
//! | `f`  | schema, name, is a procedure, list of (name, mode, type, default), result, returns a set, body, volatility, is strict, is a security definer, is leakproof, parallel, cost, rows, settings |
//! | `o`  | schema, name, operands, result, function, hints |
//! | `c`  | source, target, context, function, is binary |
//! | `h`  | schema, name, input, function |
//! | `t`  | table, name, function, arguments, `tgtype`, columns, condition, old table, new table, timing, referenced table, firing, parent |
//!
//! | Body | Fields |
//! |------|--------|
//! | `s`, `p` | the text, in SQL or PL/pgSQL |
//! | `b`, `r` | the statements of BEGIN ATOMIC; the query of RETURN |
//! | `a`  | (state, initial, step, inverse, finish, whether that takes arguments), the same for moving, combine, hints |
//!
//! A function is a routine's OID, or else zero, a name and the OIDs of some types.

use crate::encoding::{Reader, TIMINGS, Writer};
use crate::*;
use std::sync::Arc;
use unlatch_types::{CastContext, Oid, Volatility};

const VOLATILITIES: [Volatility; 3] =
    [Volatility::Immutable, Volatility::Stable, Volatility::Volatile];
const CONTEXTS: [CastContext; 3] =
    [CastContext::Implicit, CastContext::Assignment, CastContext::Explicit];
const FIRINGS: [Firing; 4] = [Firing::Origin, Firing::Replica, Firing::Always, Firing::Disabled];
const MODES: [ParameterMode; 5] = {
    use ParameterMode::*;
    [In, Out, InOut, Variadic, Table]
};

impl Writer {
    pub(crate) fn program(&mut self, program: &Program) -> &mut Self {
        match program {
            Program::Routine(it) => self.number(b'f').routine(it),
            Program::Operator(it) => {
                self.number(b'o').number(it.schema.0).text(&it.name);
                self.list(&it.operands, |out, &ty| out.ty(ty)).ty(it.result);
                self.callee(&it.function).pairs(&it.hints)
            }
            Program::Cast(it) => {
                let function =
                    if let CastMethod::Function(it) = &it.method { Some(it.clone()) } else { None };
                self.number(b'c').ty(it.source).ty(it.target).number(it.context as u8);
                self.list(function.as_slice(), Self::callee).number(it.method == CastMethod::Binary)
            }
            Program::KeyClass(it) => self
                .number(b'h')
                .number(it.schema.0)
                .text(&it.name)
                .text(it.method.name())
                .ty(it.input)
                .callee(&it.function),
            Program::Trigger(it) => self.number(b't').trigger(it),
        }
    }

    fn strings(&mut self, texts: &[String]) -> &mut Self {
        self.list(texts, |out, text| out.text(text))
    }

    fn callee(&mut self, callee: &Callee) -> &mut Self {
        match callee {
            Callee::Routine(oid) => self.number(oid.0),
            Callee::BuiltIn(name, types) => self.number(0u8).text(name).oids(types),
        }
    }

    fn routine(&mut self, it: &Routine) -> &mut Self {
        self.number(it.schema.0).text(&it.name).number(it.is_procedure);
        self.list(&it.parameters, |out, it| {
            out.text(&it.name).number(it.mode as u8).ty(it.ty);
            out.list(it.default.as_slice(), |out, sql| out.sql(sql))
        });
        self.ty(it.result).number(it.returns_set);
        match &it.body {
            RoutineBody::Sql(text) => self.number(b's').text(text),
            RoutineBody::Plpgsql(text) => self.number(b'p').text(text),
            RoutineBody::Atomic(all) => self.number(b'b').list(all, |out, sql| out.sql(sql)),
            RoutineBody::Return(sql) => self.number(b'r').sql(sql),
            RoutineBody::Aggregate(parts) => {
                self.number(b'a').accumulating(&parts.plain);
                self.list(parts.moving.as_slice(), Self::accumulating);
                self.list(parts.combine.as_slice(), Self::callee).pairs(&parts.hints)
            }
        };
        self.number(it.volatility as u8).number(it.is_strict).number(it.is_security_definer);
        self.number(it.is_leakproof).number(it.parallel);
        self.number(it.cost.to_bits()).number(it.rows.to_bits()).pairs(&it.settings)
    }

    fn accumulating(&mut self, it: &Accumulating) -> &mut Self {
        self.ty(it.state).strings(it.initial.as_slice()).callee(&it.step);
        self.list(it.inverse.as_slice(), Self::callee).list(it.finish.as_slice(), Self::callee);
        self.number(it.finish_takes_arguments)
    }

    fn trigger(&mut self, it: &Trigger) -> &mut Self {
        self.number(it.table.0).text(&it.name).callee(&it.function).strings(&it.arguments);
        self.signed(it.type_bits()).list(&it.columns, |out, &number| out.signed(number));
        self.list(it.condition.as_slice(), |out, sql| out.sql(sql));
        self.strings(it.old_table.as_slice()).strings(it.new_table.as_slice());
        self.list(it.timing.as_slice(), |out, &timing| out.number(timing as u8));
        self.oids(it.referenced_table.as_slice()).number(it.firing as u8).oids(it.parent.as_slice())
    }
}

impl Reader<'_> {
    pub(crate) fn program(&mut self, oid: Oid) -> Option<Program> {
        Some(match self.number()? {
            b'f' => Program::Routine(Arc::new(self.routine(oid)?)),
            b'o' => Program::Operator(Arc::new(Operator {
                oid,
                schema: Oid(self.number()?),
                name: self.text()?,
                operands: self.list(Self::ty)?,
                result: self.ty()?,
                function: self.callee()?,
                hints: self.pairs()?,
            })),
            b'c' => Program::Cast(Arc::new(UserCast {
                oid,
                source: self.ty()?,
                target: self.ty()?,
                context: self.one_of(&CONTEXTS)?,
                method: match (self.list(Self::callee)?.pop(), self.flag()?) {
                    (Some(function), _) => CastMethod::Function(function),
                    (None, true) => CastMethod::Binary,
                    (None, false) => CastMethod::ThroughText,
                },
            })),
            b'h' => Program::KeyClass(Arc::new(KeyClass {
                oid,
                schema: Oid(self.number()?),
                name: self.text()?,
                method: crate::IndexMethod::named(&self.text()?)?,
                input: self.ty()?,
                function: self.callee()?,
            })),
            b't' => Program::Trigger(Arc::new(self.trigger(oid)?)),
            _ => return None,
        })
    }

    fn oids(&mut self) -> Option<Vec<Oid>> {
        self.list(|it| it.number().map(Oid))
    }

    fn callee(&mut self) -> Option<Callee> {
        Some(match self.number()? {
            0 => Callee::BuiltIn(self.text()?, self.oids()?),
            oid => Callee::Routine(Oid(oid)),
        })
    }

    fn parameter(&mut self) -> Option<Parameter> {
        let (name, letter) = (self.text()?, self.number::<u8>()?);
        let mode = MODES.into_iter().find(|&mode| mode as u8 == letter)?;
        Some(Parameter { name, mode, ty: self.ty()?, default: self.list(Self::sql)?.pop() })
    }

    fn routine(&mut self, oid: Oid) -> Option<Routine> {
        Some(Routine {
            oid,
            schema: Oid(self.number()?),
            name: self.text()?,
            is_procedure: self.flag()?,
            parameters: self.list(Self::parameter)?,
            result: self.ty()?,
            returns_set: self.flag()?,
            body: match self.number()? {
                b's' => RoutineBody::Sql(self.text()?),
                b'p' => RoutineBody::Plpgsql(self.text()?),
                b'b' => RoutineBody::Atomic(self.list(Self::sql)?),
                b'r' => RoutineBody::Return(self.sql()?),
                b'a' => RoutineBody::Aggregate(Box::new(AggregateParts {
                    plain: self.accumulating()?,
                    moving: self.list(Self::accumulating)?.pop(),
                    combine: self.list(Self::callee)?.pop(),
                    hints: self.pairs()?,
                })),
                _ => return None,
            },
            volatility: self.one_of(&VOLATILITIES)?,
            is_strict: self.flag()?,
            is_security_definer: self.flag()?,
            is_leakproof: self.flag()?,
            parallel: self.number()?,
            cost: f32::from_bits(self.number()?),
            rows: f32::from_bits(self.number()?),
            settings: self.pairs()?,
        })
    }

    fn accumulating(&mut self) -> Option<Accumulating> {
        Some(Accumulating {
            state: self.ty()?,
            initial: self.list(Self::text)?.pop(),
            step: self.callee()?,
            inverse: self.list(Self::callee)?.pop(),
            finish: self.list(Self::callee)?.pop(),
            finish_takes_arguments: self.flag()?,
        })
    }

    fn trigger(&mut self, oid: Oid) -> Option<Trigger> {
        let (table, name, function) = (Oid(self.number()?), self.text()?, self.callee()?);
        let (arguments, bits) = (self.list(Self::text)?, self.signed::<i16>()?);
        Some(Trigger {
            oid,
            table,
            name,
            function,
            arguments,
            moment: TriggerMoment::ALL.into_iter().rfind(|&it| bits & it as i16 == it as i16)?,
            is_for_each_row: bits & 1 != 0,
            operations: Operation::ALL.into_iter().filter(|&it| bits & it as i16 != 0).collect(),
            columns: self.list(Self::signed)?,
            condition: self.list(Self::sql)?.pop(),
            old_table: self.list(Self::text)?.pop(),
            new_table: self.list(Self::text)?.pop(),
            timing: self.list(|it| it.one_of(&TIMINGS))?.pop(),
            referenced_table: self.oids()?.pop(),
            firing: self
                .number::<u8>()
                .and_then(|it| FIRINGS.into_iter().find(|&f| f as u8 == it))?,
            parent: self.oids()?.pop(),
        })
    }
}
