//! The state of binding one statement.

use crate::error::At;
use crate::query::{Scope, With};
use crate::stored::Pins;
use crate::utility::creates_table_from_query;
use crate::{
    Bound, Dependency, Environment, Expr, ExprKind, Location, Parameters, Statement, WithChanges,
};
use pg_raw_parse::Node;
use std::collections::{BTreeMap, HashMap, HashSet};
use unlatch_types::{Result, SqlError, SqlState, Type};

/// Bounds the height of a bound tree, whose `Clone`, `Drop` and walks recurse unchecked.
const MAX_NESTING: usize = 2000;
/// Rewrites that repeat an operand could, when nested, double a tree at every level.
const MAX_REPEATED_NODES: usize = 1 << 20;
/// The protocol counts them in 16 bits.
const MAX_PARAMETERS: usize = u16::MAX as usize;

pub(crate) struct Binder<'a> {
    pub environment: &'a mut dyn Environment,
    pub text: &'a str,
    /// One for each query that encloses what is being bound, the innermost last.
    pub scopes: Vec<Scope>,
    pub destination: Option<crate::Destination>,
    pub with: With,
    /// In a statement with an outer join: each name that may be a range's, and the attributes that
    /// are asked of it. The empty one stands for its whole row.
    pub attributes: HashMap<String, HashSet<String>>,
    pub dependencies: Vec<Dependency>,
    pub depends_on_connection: bool,
    pub pins: Pins,
    pub permissions: crate::permission::Permissions,
    /// Taken only of a text that is to be printed.
    pub notes: Option<Box<crate::deparse::Notes>>,
    /// Where the name is of the table that SELECT INTO creates.
    pub into: Option<i32>,
    pub reads_literals_differently: bool,
    pub parameters_are_literals: bool,
    /// `None` where there can be no parameters.
    parameters: Option<Vec<Type>>,
    pub variables: Option<&'a dyn crate::Variables>,
    pub variable_use: crate::VariableUse,
    /// The uses of parameters that have been given no type yet, by location.
    untyped_uses: BTreeMap<i32, usize>,
    /// For each domain that has been met, what checks a value of it.
    pub domain_checks: HashMap<Type, Expr>,
    /// What `VALUE` is, in the constraint of a domain.
    pub domain_value: Option<Expr>,
    nesting: usize,
    /// The most that the nesting has been.
    deepest: usize,
    repeated_nodes: usize,
}

impl<'a> Binder<'a> {
    pub fn new(environment: &'a mut dyn Environment, known: Parameters<'a>, text: &'a str) -> Self {
        let variables = if let Parameters::Variables(it) = known { Some(it) } else { None };
        let stored = variables.and_then(|it| it.stored());
        Self {
            environment,
            text,
            scopes: Vec::new(),
            destination: None,
            dependencies: Vec::new(),
            depends_on_connection: stored.is_some(),
            pins: stored.cloned().map_or(Pins::None, Pins::Replaying),
            variables,
            variable_use: Default::default(),
            permissions: Default::default(),
            notes: None,
            into: None,
            reads_literals_differently: false,
            parameters_are_literals: matches!(known, Parameters::Literals(_)),
            parameters: match known {
                Parameters::None => None,
                Parameters::Declared(types) | Parameters::Literals(types) => Some(types.to_vec()),
                Parameters::Variables(_) => Some(Vec::new()),
            },
            untyped_uses: BTreeMap::new(),
            domain_checks: HashMap::new(),
            domain_value: None,
            nesting: 0,
            deepest: 0,
            with: With::default(),
            attributes: HashMap::new(),
            repeated_nodes: 0,
        }
    }

    pub(crate) fn any_statement(&mut self, node: Node<'_>) -> Result<Statement> {
        Ok(match node {
            Node::ExplainStmt(explain) => Statement::Explain(self.explain(explain)?.into()),
            Node::SelectStmt(_)
            | Node::InsertStmt(_)
            | Node::UpdateStmt(_)
            | Node::DeleteStmt(_)
            | Node::MergeStmt(_) => self.plannable(node)?,
            Node::CopyStmt(copy) => self.without_parameters(|binder| binder.copy(copy))?,
            Node::DeclareCursorStmt(declare) => self.declare(declare)?,
            Node::ExecuteStmt(execute) => self.execute(execute)?,
            Node::CallStmt(call) => self.call_statement(call)?,
            _ => Statement::Utility(self.without_parameters(|binder| binder.utility(node))?),
        })
    }

    pub fn statement(mut self, node: Node<'_>) -> Result<Bound> {
        let statement = match creates_table_from_query(node) {
            true => Statement::Utility(self.create_table_as(node)?),
            false => self.any_statement(node)?,
        };
        let parameters = self.parameter_types()?;
        let variables = self.take_variable_use();
        self.check_permissions()?;
        Ok(Bound {
            statement,
            destination: self.destination.take(),
            parameters,
            dependencies: self.dependencies,
            variables,
            depends_on_connection: self.depends_on_connection,
            reads_literals_differently: self.reads_literals_differently,
        })
    }

    /// A query or a change whose WITH clause may change rows too.
    fn plannable(&mut self, node: Node<'_>) -> Result<Statement> {
        self.with.is_top_level = true;
        let main = match node {
            Node::SelectStmt(select) => Statement::Select(self.select(select)?),
            _ => self.change(node)?,
        };
        let changes = std::mem::take(&mut self.with.changes);
        Ok(if changes.is_empty() {
            main
        } else {
            Statement::WithChanges(WithChanges { changes, main }.into())
        })
    }

    pub fn change(&mut self, node: Node<'_>) -> Result<Statement> {
        Ok(match node {
            Node::InsertStmt(it) => Statement::Insert(
                self.with(it.with_clause(), |binder| {
                    binder.insert(it).and_then(|it| binder.govern_insert(it))
                })?
                .into(),
            ),
            Node::UpdateStmt(it) => Statement::Update(
                self.with(it.with_clause(), |binder| {
                    binder.update(it).and_then(|it| binder.govern_update(it))
                })?
                .into(),
            ),
            Node::MergeStmt(it) => Statement::Merge(
                self.with(it.with_clause(), |binder| {
                    binder.merge(it).and_then(|it| binder.govern_merge(it))
                })?
                .into(),
            ),
            Node::DeleteStmt(it) => Statement::Delete(
                self.with(it.with_clause(), |binder| {
                    binder.delete(it).and_then(|it| binder.govern_delete(it))
                })?
                .into(),
            ),
            _ => return Err(SqlError::unsupported("MERGE")),
        })
    }

    pub fn takes_parameters(&self) -> bool {
        self.parameters.is_some()
    }

    fn without_parameters<T>(&mut self, bind: impl FnOnce(&mut Self) -> T) -> T {
        let parameters = self.parameters.take();
        let bound = bind(self);
        self.parameters = parameters;
        bound
    }

    /// Binds another text on this statement's behalf. Nothing of this one is visible in it.
    pub fn within<T>(
        &mut self,
        text: &str,
        pins: Pins,
        bind: impl FnOnce(&mut Binder<'_>) -> Result<T>,
    ) -> Result<(T, Pins)> {
        self.within_routine(text, pins, None, bind)
    }

    /// Likewise, for a text that may use variables.
    pub fn within_routine<T>(
        &mut self,
        text: &str,
        pins: Pins,
        variables: Option<&dyn crate::Variables>,
        bind: impl FnOnce(&mut Binder<'_>) -> Result<T>,
    ) -> Result<(T, Pins)> {
        let parameters = variables.map_or(Parameters::None, Parameters::Variables);
        let mut inner = Binder::new(self.environment, parameters, text);
        (inner.pins, inner.nesting) = (pins, self.nesting);
        (inner.dependencies, inner.repeated_nodes) =
            (std::mem::take(&mut self.dependencies), self.repeated_nodes);
        inner.permissions = std::mem::take(&mut self.permissions);
        let bound = inner.nested(bind);
        self.permissions = std::mem::take(&mut inner.permissions);
        self.deepest = self.deepest.max(inner.deepest);
        (self.dependencies, self.repeated_nodes) = (inner.dependencies, inner.repeated_nodes);
        let bound = bound.map_err(|mut error| {
            // It would point into the wrong text.
            error.position = None;
            error
        });
        Ok((bound?, inner.pins))
    }

    /// Every recursion passes through here.
    pub fn nested<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        SqlError::check_stack()?;
        self.reach(1)?;
        self.nesting += 1;
        let bound = bind(self);
        self.nesting -= 1;
        bound
    }

    /// Notes that a tree of this height goes here.
    pub fn reach(&mut self, height: usize) -> Result<()> {
        if self.nesting + height > MAX_NESTING {
            return Err(SqlError::stack_depth());
        }
        self.deepest = self.deepest.max(self.nesting + height);
        Ok(())
    }

    /// Binds a tree that will go elsewhere, and tells its height.
    pub fn measured<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<(T, usize)> {
        let before = std::mem::replace(&mut self.deepest, self.nesting);
        let bound = self.nested(bind);
        let height = self.deepest - self.nesting;
        self.deepest = self.deepest.max(before);
        Ok((bound?, height))
    }

    /// Copies an operand for a rewrite that mentions it again.
    pub fn repeat(&mut self, operand: &Expr) -> Result<Expr> {
        operand.walk(0, &mut |_, _| self.repeated_nodes += 1);
        self.count_repeated(0).map(|()| operand.clone())
    }

    pub fn count_repeated(&mut self, nodes: usize) -> Result<()> {
        self.repeated_nodes += nodes;
        if self.repeated_nodes > MAX_REPEATED_NODES + self.text.len() {
            return Err(SqlError::new(SqlState::STATEMENT_TOO_COMPLEX, "statement is too complex"));
        }
        Ok(())
    }

    pub fn parameter(&mut self, number: i32, location: Location) -> Result<Expr> {
        if let Some(variable) = self.numbered_variable(number, location) {
            return Ok(variable);
        }
        let index = usize::try_from(number - 1).ok().filter(|&index| index < MAX_PARAMETERS);
        let (Some(types), Some(index), None) = (&mut self.parameters, index, self.variables) else {
            let message = format!("there is no parameter ${number}");
            return Err(SqlError::new(SqlState::UNDEFINED_PARAMETER, message).at(location));
        };
        types.resize(types.len().max(index + 1), Type::Unknown);
        if types[index] == Type::Unknown {
            self.untyped_uses.insert(location.0, index);
        }
        let ty = self.environment.catalog().current_type(types[index]);
        types[index] = ty;
        self.depend_on_type(ty)?;
        self.constrained(Expr::new(ExprKind::Parameter(index), ty).located(location))
    }

    /// Gives a parameter the type that the place of one of its uses asks for.
    pub fn infer_parameter(&mut self, index: usize, ty: Type, location: Location) -> Result<()> {
        self.untyped_uses.remove(&location.0);
        let Some(known) = self.parameters.as_mut().map(|types| &mut types[index]) else {
            return Ok(());
        };
        if *known != Type::Unknown && *known != ty {
            let message = format!("inconsistent types deduced for parameter ${}", index + 1);
            let error = SqlError::new(SqlState::AMBIGUOUS_PARAMETER, message);
            return Err(error.with_detail(format!("{known} versus {ty}")).at(location));
        }
        *known = ty;
        Ok(())
    }

    fn parameter_types(&mut self) -> Result<Vec<Type>> {
        if self.variables.is_some() {
            return Ok(self.variable_use.parameters.iter().map(|it| it.ty).collect());
        }
        let types = self.parameters.take().unwrap_or_default();
        let undetermined = |state, index: usize| {
            let number = index + 1;
            SqlError::new(state, format!("could not determine data type of parameter ${number}"))
        };
        let mut uses = self.untyped_uses.iter();
        if let Some((&at, &index)) = uses.find(|&(_, &index)| types[index] != Type::Unknown) {
            return Err(undetermined(SqlState::AMBIGUOUS_PARAMETER, index).at(Location(at)));
        }
        match types.iter().position(|&ty| ty == Type::Unknown) {
            Some(index) => Err(undetermined(SqlState::INDETERMINATE_DATATYPE, index)),
            None => Ok(types),
        }
    }
}
