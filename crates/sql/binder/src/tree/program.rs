//! The statements that define routines, operators, casts and triggers.

use super::RelationName;
use crate::Syntax;
use unlatch_catalog::{Program, Routine, Trigger};
use unlatch_types::{Oid, SqlError, Volatility};

#[derive(Debug, Clone, PartialEq)]
pub struct ProgramChange {
    pub kind: ProgramKind,
    pub verb: ProgramVerb,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProgramKind {
    Function,
    Procedure,
    /// A function, a procedure or an aggregate.
    Routine,
    Aggregate,
    Operator,
    OperatorClass,
    Cast,
    Trigger,
}

#[derive(Debug, Clone, PartialEq)]
pub enum ProgramVerb {
    /// The program has no OID or schema yet, and a routine still lacks its options.
    Create {
        name: RelationName,
        program: Program,
        options: Vec<RoutineOption>,
        replace: bool,
    },
    CreateTrigger(Box<TriggerDefinition>),
    Alter(Oid, ProgramEdit),
    /// `missing` is what IF EXISTS has kept from being errors.
    Drop {
        targets: Vec<Oid>,
        missing: Vec<SqlError>,
        cascade: bool,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum ProgramEdit {
    Rename(String),
    SetSchema(String),
    Comment(String),
    Options(Vec<RoutineOption>),
    /// An operator's. One without a value is removed.
    Hints(Vec<(String, Option<String>)>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum RoutineOption {
    Volatility(Volatility),
    Strict(bool),
    SecurityDefiner(bool),
    Leakproof(bool),
    Parallel(u8),
    Cost(f32),
    Rows(f32),
    /// Without values, FROM CURRENT.
    Set(String, Vec<String>),
    /// One setting, or all.
    Reset(Option<String>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct TriggerDefinition {
    /// Without what the other fields name.
    pub trigger: Trigger,
    pub table: RelationName,
    pub referenced_table: Option<RelationName>,
    pub columns: Vec<String>,
    pub condition: Option<Syntax>,
    pub replace: bool,
}

/// CALL. Its query's one row holds the arguments.
#[derive(Debug, Clone, PartialEq)]
pub struct ProcedureCall {
    pub procedure: Oid,
    pub columns: Option<Vec<super::OutputColumn>>,
    /// For each output, the parameter of the statement that was passed for it, if one was.
    pub receivers: Vec<Option<usize>>,
}

impl ProgramKind {
    pub fn of(routine: &Routine) -> Self {
        match routine.kind() {
            b'a' => Self::Aggregate,
            b'p' => Self::Procedure,
            _ => Self::Function,
        }
    }

    pub fn noun(self) -> &'static str {
        self.words()[0]
    }

    /// Its noun, and the tags of CREATE, ALTER and DROP.
    fn words(self) -> [&'static str; 4] {
        macro_rules! words {
            ($noun:literal $keyword:literal) => {
                [
                    $noun,
                    concat!("CREATE ", $keyword),
                    concat!("ALTER ", $keyword),
                    concat!("DROP ", $keyword),
                ]
            };
        }
        match self {
            Self::Function => words!("function" "FUNCTION"),
            Self::Procedure => words!("procedure" "PROCEDURE"),
            Self::Routine => words!("routine" "ROUTINE"),
            Self::Aggregate => words!("aggregate" "AGGREGATE"),
            Self::Operator => words!("operator" "OPERATOR"),
            Self::OperatorClass => words!("operator class" "OPERATOR CLASS"),
            Self::Cast => words!("cast" "CAST"),
            Self::Trigger => words!("trigger" "TRIGGER"),
        }
    }
}

impl ProgramChange {
    pub fn tag(&self) -> &'static str {
        let [_, create, alter, drop] = self.kind.words();
        match self.verb {
            ProgramVerb::Create { .. } | ProgramVerb::CreateTrigger(_) => create,
            ProgramVerb::Alter(_, ProgramEdit::Comment(_)) => "COMMENT",
            ProgramVerb::Alter(..) => alter,
            ProgramVerb::Drop { .. } => drop,
        }
    }
}
