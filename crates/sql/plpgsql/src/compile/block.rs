//! Blocks: their declarations and their exception handlers.

use super::Compiler;
use crate::conditions::states_named;
use crate::run::extra_check;
use crate::tree::*;
use unlatch_binder::{
    Names, Parameters, RelationName, column_position, find_relation, parse, parse_type,
};
use unlatch_catalog::Table;
use unlatch_types::{Oid, Result, SqlError, SqlState, Type, Typmod};

impl Compiler<'_> {
    /// Empty if there is none.
    pub(super) fn label(&mut self) -> Result<String> {
        if !self.take("<<") {
            return Ok(String::new());
        }
        let label = self.name()?;
        self.expect(">>").map(|()| label)
    }

    pub(super) fn end_label(&mut self, label: &str) -> Result<()> {
        match self.peek().name() {
            None => Ok(()),
            Some(end) if end == label => self.name().map(drop),
            Some(end) if label.is_empty() => {
                Err(self.error(format!("end label \"{end}\" specified for unlabeled block")))
            }
            Some(end) => {
                Err(self
                    .error(format!("end label \"{end}\" differs from block's label \"{label}\"")))
            }
        }
    }

    pub(super) fn block(&mut self, text: &str) -> Result<Block> {
        self.labelled(text, Meaning::Block, |it, label| {
            let (mut declared, mut handlers, mut error_slots) = (Vec::new(), Vec::new(), [0; 2]);
            while it.take("declare") {
                while !it.peek().is("begin") && !it.peek().is("declare") {
                    declared.extend(it.declaration()?);
                    it.expect(";")?;
                }
            }
            it.expect("begin")?;
            let body = it.statements()?;
            if it.take("exception") {
                let constant =
                    |name| Declared { is_constant: true, ..Declared::new(name, Type::Text) };
                error_slots = ["sqlstate", "sqlerrm"].map(|name| it.declare(constant(name)));
                while handlers.is_empty() || it.peek().is("when") {
                    handlers.push(it.handler()?);
                }
            }
            it.expect("end")?;
            it.end_label(text)?;
            Ok(Block { label, declared, body, handlers, error_slots })
        })
    }

    fn handler(&mut self) -> Result<Handler> {
        self.expect("when")?;
        let mut conditions = Vec::new();
        while conditions.is_empty() || self.take("or") {
            match self.take("others") {
                true => conditions.push(None),
                false => conditions.extend(self.condition()?.0.into_iter().map(Some)),
            }
        }
        self.expect("then")?;
        Ok(Handler { conditions, body: self.statements()? })
    }

    /// The one code or more that a condition means, and how it is written.
    pub(super) fn condition(&mut self) -> Result<(Vec<SqlState>, String)> {
        if self.take("sqlstate") {
            let code = self.string()?;
            let state =
                SqlState::parse(&code).ok_or_else(|| self.complaint("invalid SQLSTATE code"))?;
            return Ok((vec![state], code));
        }
        let name = self.name()?;
        let states: Vec<_> = states_named(&name).collect();
        if states.is_empty() {
            Err(super::raise::unknown_condition(&name))
        } else {
            Ok((states, name))
        }
    }

    /// An alias has no slot of its own.
    fn declaration(&mut self) -> Result<Option<Slot>> {
        let (line, name) = (self.peek().line, self.new_name()?);
        if self.take("alias") {
            self.expect("for")?;
            let path = self.peek_path().join(".");
            let Some((Target { slot, field: None }, tokens)) = self.peek_target() else {
                return Err(self.located(
                    SqlState::UNDEFINED_OBJECT,
                    format!("variable \"{path}\" does not exist"),
                ));
            };
            self.next += tokens;
            self.add_name(&name, Meaning::Variable(slot));
            return Ok(None);
        }
        if ["cursor", "scroll", "no"].iter().any(|word| self.peek().is(word)) {
            let cursor = Some(self.bound_cursor(&name)?);
            return Ok(Some(self.declare(Declared {
                cursor,
                line,
                ..Declared::new(&name, Type::Refcursor)
            })));
        }
        let is_constant = self.take("constant");
        let (mut ty, typmod) = self.declared_type()?;
        if self.take("collate") {
            ty = self.collated(ty)?;
        }
        let is_not_null = self.take("not") && self.expect("null").map(|()| true)?;
        let initial = if self.take_assignment() || self.take("default") {
            Some(self.expression(&[";"])?)
        } else {
            None
        };
        if is_not_null && initial.is_none() {
            let message = format!(
                "variable \"{name}\" must have a default value, since it's declared NOT NULL"
            );
            return Err(self.located(SqlState::NULL_VALUE_NOT_ALLOWED, message));
        }
        if ty.is_pseudo() && ty != Type::Record {
            let message = format!("variable \"{name}\" has pseudo-type {ty}");
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        Ok(Some(self.declare(Declared {
            name,
            ty,
            typmod,
            is_constant,
            is_not_null,
            initial,
            line,
            cursor: None,
        })))
    }

    pub(super) fn new_name(&mut self) -> Result<String> {
        let name = self.peek().name().ok_or_else(|| self.unexpected())?.to_owned();
        self.check_new_name(&name)?;
        if self.checks_sql && self.program.resolve(self.scope, &[&name]).is_some() {
            let message = format!("variable \"{name}\" shadows a previously defined variable");
            extra_check(self.host, "shadowed_variables", || {
                SqlError::new(SqlState::DUPLICATE_ALIAS, message)
            })?;
        }
        self.name()
    }

    pub(super) fn declared_type(&mut self) -> Result<(Type, Typmod)> {
        const ENDS: [&str; 8] = [";", "collate", "not", "=", ":=", "default", ",", ")"];
        let path = self.peek_path();
        let (ty, typmod) = if !path.is_empty() && self.ahead(2 * path.len() - 1).is("%") {
            self.next += 2 * path.len();
            let (ty, typmod) = match self.take("rowtype") {
                true => (self.table(&path)?.row_type(), Typmod::NONE),
                false => self.expect("type").and_then(|()| self.type_of(&path))?,
            };
            let is_array = !self.skip_to(&ENDS)?.is_empty();
            (if is_array { ty.array_or_self() } else { ty }, typmod)
        } else {
            let tokens = self.skip_to(&ENDS)?;
            let (text, environment) = (self.text_of(tokens)?, self.host.environment());
            parse_type(
                Names { catalog: environment.catalog(), path: environment.search_path() },
                text,
            )?
        };
        self.depend_on(unlatch_catalog::owner(ty.oid()));
        Ok((ty, typmod))
    }

    fn depend_on(&mut self, oid: Oid) {
        let catalog = self.host.environment().catalog();
        let version =
            catalog.table(oid).map(|it| it.version).or(catalog.user_type(oid).map(|it| it.version));
        self.program.dependencies.extend(version.map(|version| (oid, version)));
    }

    /// A table, or a composite type in the form of one.
    fn table(&mut self, path: &[String]) -> Result<RowSource> {
        let [.., name] = path else { return Err(self.unexpected()) };
        let name = RelationName { schema: path.iter().rev().nth(1).cloned(), name: name.clone() };
        let environment = self.host.environment();
        let (schema, catalog) = (name.stated_schema(environment)?, environment.catalog());
        let ty = match schema {
            Some(schema) => catalog.type_in(schema, &name.name),
            None => catalog.search_type(environment.search_path(), &name.name),
        };
        let (oid, source) = match (find_relation(environment, &name), ty) {
            (Some(relation), _) => (relation.oid(), RowSource::Table(relation.table().clone())),
            (_, Some(ty)) if ty.fields().is_some() => (ty.oid(), RowSource::Type(ty)),
            _ => return Err(name.undefined()),
        };
        self.depend_on(oid);
        Ok(source)
    }

    /// That of a variable or a column.
    fn type_of(&mut self, path: &[String]) -> Result<(Type, Typmod)> {
        let (source, column) = match (self.program.resolve(self.scope, path), path) {
            (Some((slot, used)), _) if used == path.len() => {
                return Ok((self.program.variables[slot].ty, self.program.variables[slot].typmod));
            }
            (Some((slot, _)), [.., field]) => {
                (RowSource::Type(self.program.variables[slot].ty), field)
            }
            (_, [table @ .., column]) if !table.is_empty() => (self.table(table)?, column),
            _ => {
                let message = format!("variable \"{}\" does not exist", path.join("."));
                return Err(SqlError::new(SqlState::UNDEFINED_OBJECT, message));
            }
        };
        match source {
            RowSource::Table(table) => column_position(&table, column)
                .map(|at| (table.columns[at].ty, table.columns[at].typmod)),
            RowSource::Type(ty) => (ty.fields().and_then(|all| all.find(column)))
                .map(|(_, field)| (field.ty, field.typmod))
                .ok_or_else(|| unlatch_binder::no_such_field(ty.name(), column)),
        }
    }

    /// What follows COLLATE.
    fn collated(&mut self, ty: Type) -> Result<Type> {
        let tokens = self.skip_to(&[";", "not", "=", ":=", "default"])?;
        let text = format!("SELECT $1 COLLATE {}", self.text_of(tokens)?);
        let bound = parse(&text)
            .and_then(|it| it.bind(0, Parameters::Declared(&[ty]), self.host.environment()));
        let bound = bound.map_err(|error| error.within(&text))?;
        let collation =
            bound.statement.columns().and_then(|columns| columns.first()?.ty.collation());
        Ok(collation.map_or(ty, |(collation, _)| ty.collated(collation, false)))
    }
}

enum RowSource {
    Table(std::sync::Arc<Table>),
    Type(Type),
}

impl RowSource {
    fn row_type(&self) -> Type {
        match self {
            Self::Table(table) => table.row_type(),
            Self::Type(ty) => *ty,
        }
    }
}
