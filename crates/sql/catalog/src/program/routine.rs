//! Functions, procedures and aggregates.

use crate::{Callee, StoredSql};
use std::sync::Arc;
use unlatch_types::{Oid, Type, Volatility};

#[derive(Debug, Clone, PartialEq)]
pub struct Routine {
    pub oid: Oid,
    pub schema: Oid,
    pub name: String,
    pub is_procedure: bool,
    pub parameters: Vec<Parameter>,
    /// With several outputs, or any of a procedure's, it is `record`.
    pub result: Type,
    pub returns_set: bool,
    pub body: RoutineBody,
    pub volatility: Volatility,
    pub is_strict: bool,
    pub is_security_definer: bool,
    pub is_leakproof: bool,
    /// Its `proparallel`.
    pub parallel: u8,
    pub cost: f32,
    /// How many rows to expect, or zero unless it returns a set.
    pub rows: f32,
    /// What its SET clauses say.
    pub settings: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Parameter {
    /// Empty if it has none.
    pub name: String,
    pub mode: ParameterMode,
    pub ty: Type,
    pub default: Option<Arc<StoredSql>>,
}

/// The discriminant is its letter in `proargmodes`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum ParameterMode {
    In = b'i',
    Out = b'o',
    InOut = b'b',
    Variadic = b'v',
    /// A column of RETURNS TABLE.
    Table = b't',
}

#[derive(Debug, Clone, PartialEq)]
pub enum RoutineBody {
    Sql(String),
    /// The statements of BEGIN ATOMIC.
    Atomic(Vec<Arc<StoredSql>>),
    /// A SELECT of the expression after RETURN.
    Return(Arc<StoredSql>),
    Plpgsql(String),
    Aggregate(Box<AggregateParts>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct AggregateParts {
    pub plain: Accumulating,
    /// What MSFUNC and its like say.
    pub moving: Option<Accumulating>,
    pub combine: Option<Callee>,
    /// SORTOP, SSPACE and the other hints to a planner, as they were written.
    pub hints: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Accumulating {
    pub state: Type,
    pub initial: Option<String>,
    pub step: Callee,
    pub inverse: Option<Callee>,
    pub finish: Option<Callee>,
    /// FINALFUNC_EXTRA.
    pub finish_takes_arguments: bool,
}

impl ParameterMode {
    pub fn is_input(self) -> bool {
        matches!(self, Self::In | Self::InOut | Self::Variadic)
    }

    pub fn is_output(self) -> bool {
        matches!(self, Self::Out | Self::InOut | Self::Table)
    }
}

impl Routine {
    /// Whether they differ only in a body that no plan has inlined or evaluated.
    pub(crate) fn plans_like(&self, other: &Self) -> bool {
        matches!((&self.body, &other.body), (RoutineBody::Plpgsql(_), RoutineBody::Plpgsql(_)))
            && self.volatility != Volatility::Immutable
            && *other == Self { body: other.body.clone(), ..self.clone() }
    }

    /// A volatile function without parameters, in no schema yet.
    pub fn new(name: &str, result: Type, body: RoutineBody) -> Self {
        Self {
            oid: Oid::INVALID,
            schema: Oid::INVALID,
            name: name.to_owned(),
            is_procedure: false,
            parameters: Vec::new(),
            result,
            returns_set: false,
            body,
            volatility: Volatility::Volatile,
            is_strict: false,
            is_security_definer: false,
            is_leakproof: false,
            parallel: b'u',
            cost: 100.0,
            rows: 0.0,
            settings: Vec::new(),
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &Parameter> + Clone {
        self.parameters.iter().filter(|it| it.mode.is_input())
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Parameter> + Clone {
        self.parameters.iter().filter(|it| it.mode.is_output())
    }

    /// Those that a call has arguments for. CALL has them for a procedure's outputs too.
    pub fn passed(&self) -> impl Iterator<Item = &Parameter> + Clone {
        self.parameters.iter().filter(|it| it.mode.is_input() || self.is_procedure)
    }

    pub fn aggregate(&self) -> Option<&AggregateParts> {
        if let RoutineBody::Aggregate(parts) = &self.body { Some(parts) } else { None }
    }

    /// Its `prokind`.
    pub fn kind(&self) -> u8 {
        match self.body {
            RoutineBody::Aggregate(_) => b'a',
            _ if self.is_procedure => b'p',
            _ => b'f',
        }
    }

    /// The statements of a body that was bound when it was written.
    pub fn stored_statements(&self) -> &[Arc<StoredSql>] {
        match &self.body {
            RoutineBody::Atomic(statements) => statements,
            RoutineBody::Return(query) => std::slice::from_ref(query),
            _ => &[],
        }
    }

    pub(super) fn types_mut(&mut self) -> Vec<&mut Type> {
        let mut types = vec![&mut self.result];
        types.extend(self.parameters.iter_mut().map(|it| &mut it.ty));
        if let RoutineBody::Aggregate(parts) = &mut self.body {
            types.push(&mut parts.plain.state);
            types.extend(parts.moving.as_mut().map(|it| &mut it.state));
        }
        types
    }

    pub(super) fn needed(&self) -> Vec<Oid> {
        let mut all: Vec<_> = self.clone().types_mut().into_iter().map(|ty| ty.oid()).collect();
        let defaults = self.parameters.iter().flat_map(|it| &it.default);
        all.extend(defaults.chain(self.stored_statements()).flat_map(|sql| sql.objects()));
        all.extend(self.parts());
        all
    }

    /// The routines that do an aggregate's work.
    pub fn parts(&self) -> Vec<Oid> {
        let mut all = Vec::new();
        if let Some(parts) = self.aggregate() {
            for way in parts.moving.iter().chain([&parts.plain]) {
                let callees = way.inverse.iter().chain(&way.finish).chain([&way.step]);
                all.extend(callees.chain(&parts.combine).filter_map(Callee::routine));
            }
        }
        all
    }
}
