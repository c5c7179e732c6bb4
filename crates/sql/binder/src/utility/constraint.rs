//! Constraints in CREATE TABLE and ALTER TABLE, and SET CONSTRAINTS.

use super::create_table::check_placement;
use super::index::{check_abilities, index_method, optional};
use super::option::options;
use super::parameters::{index_parameters, parameters};
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::names::identifiers;
use crate::{ConstraintChange, ConstraintDefinition, ForeignKeyDefinition, IndexDefinition};
use crate::{KeyColumn, Location, NotNullDefinition, Syntax};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{AlterTableCmd, Constraint};
use pg_raw_parse::raw::{AlterTableType as Action, ConstrType::*, DropBehavior};
use unlatch_catalog::{Column, IndexKind, IndexMethod, KeyBehavior, Reaction, Timing, Validity};
use unlatch_types::{Result, SqlError, SqlState};

/// The constraints of a table, each with where it is declared.
pub(super) type Declared = Vec<(ConstraintDefinition, Location)>;

impl Binder<'_> {
    /// `None` for an action that is not about a constraint.
    pub(super) fn constraint_change(
        &self,
        command: &AlterTableCmd,
    ) -> Result<Option<ConstraintChange>> {
        let name = || required(command.name()).map(str::to_owned);
        Ok(Some(match (command.subtype, command.def()) {
            (Action::AT_AddConstraint, Node::Constraint(constraint)) => {
                ConstraintChange::Add(self.constraint(constraint, None)?.into())
            }
            (Action::AT_DropConstraint, _) => ConstraintChange::Drop {
                name: name()?,
                if_exists: command.missing_ok,
                cascade: command.behavior == DropBehavior::DROP_CASCADE,
            },
            (Action::AT_ValidateConstraint, _) => ConstraintChange::Validate(name()?),
            (Action::AT_AlterConstraint, Node::ATAlterConstraint(it))
                if it.alter_inheritability =>
            {
                let name = required(it.conname())?.to_owned();
                ConstraintChange::Inheritance { name, no_inherit: it.noinherit }
            }
            (Action::AT_AlterConstraint, Node::ATAlterConstraint(it)) => ConstraintChange::Alter {
                name: required(it.conname())?.to_owned(),
                timing: it.alter_deferrability.then(|| timing(it.deferrable, it.initdeferred)),
                is_enforced: it.alter_enforceability.then_some(it.is_enforced),
            },
            _ => return Ok(None),
        }))
    }

    /// A clause of a column's definition. `own` is where that column's constraints start.
    pub(super) fn column_constraint(
        &self,
        clause: &Constraint,
        column: &str,
        declared: &mut Declared,
        own: usize,
    ) -> Result<()> {
        let location = Location(clause.location);
        if clause.contype < CONSTR_ATTR_DEFERRABLE {
            declared.push((self.constraint(clause, Some(column))?, location));
            return Ok(());
        }
        qualify(declared[own..].last_mut().map(|it| &mut it.0), clause).at(location)
    }

    /// Of the table, or of `column`.
    pub(super) fn constraint(
        &self,
        clause: &Constraint,
        column: Option<&str>,
    ) -> Result<ConstraintDefinition> {
        let (name, no_inherit) = (clause.conname().map(Into::into), clause.is_no_inherit);
        let validity = match (clause.is_enforced, clause.skip_validation) {
            (false, _) if clause.contype != CONSTR_NOTNULL => Validity::NotEnforced,
            (_, true) => Validity::NotValid,
            _ => Validity::Valid,
        };
        let feature = match clause.contype {
            CONSTR_PRIMARY => return key(clause, column, IndexKind::PrimaryKey),
            CONSTR_UNIQUE => return key(clause, column, IndexKind::UniqueConstraint),
            CONSTR_CHECK => {
                let condition = Syntax::of_expression(clause.raw_expr())?;
                return Ok(ConstraintDefinition::Check { name, condition, validity, no_inherit });
            }
            CONSTR_NOTNULL => {
                let column = required(column.or(identifiers(clause.keys())?.pop()))?.to_owned();
                let definition = NotNullDefinition { name, column, validity, no_inherit };
                return Ok(ConstraintDefinition::NotNull(definition));
            }
            CONSTR_FOREIGN if clause.fk_with_period || clause.pk_with_period => "PERIOD",
            CONSTR_FOREIGN => {
                return Ok(ConstraintDefinition::ForeignKey(ForeignKeyDefinition {
                    name,
                    columns: column
                        .map_or_else(|| names(clause.fk_attrs()), |it| Ok(vec![it.into()]))?,
                    parent: self.relation_name(required(clause.pktable())?)?,
                    parent_columns: names(clause.pk_attrs())?,
                    cleared: names(clause.fk_del_set_cols())?,
                    behavior: KeyBehavior {
                        is_full: clause.fk_matchtype as u8 == b'f',
                        on_update: reaction(clause.fk_upd_action as u8),
                        on_delete: reaction(clause.fk_del_action as u8),
                        timing: timing(clause.deferrable, clause.initdeferred),
                    },
                    validity,
                }));
            }
            _ => return self.exclusion(clause).map(ConstraintDefinition::Key),
        };
        Err(SqlError::unsupported(feature).at(Location(clause.location)))
    }

    fn exclusion(&self, clause: &Constraint) -> Result<IndexDefinition> {
        let (method, mut columns) = (index_method(clause.access_method())?, Vec::new());
        for pair in clause.exclusions() {
            let mut pair = required(pair.as_node_list())?.iter();
            let (Some(Node::IndexElem(element)), Some(operator)) = (pair.next(), pair.next())
            else {
                return Err(malformed());
            };
            let operator = identifiers(required(operator.as_node_list())?)?.pop().map(Into::into);
            columns.push(KeyColumn { operator, ..self.key_column(element, method)? });
        }
        let index = IndexDefinition {
            predicate: optional(clause.where_clause())?,
            ..index_of(clause, IndexKind::Exclusion, method, columns)?
        };
        check_abilities(&index).map(|()| index)
    }
}

fn names(list: &NodeList) -> Result<Vec<String>> {
    Ok(identifiers(list)?.into_iter().map(Into::into).collect())
}

fn timing(is_deferrable: bool, is_deferred: bool) -> Timing {
    match (is_deferrable, is_deferred) {
        (_, true) => Timing::InitiallyDeferred,
        (true, _) => Timing::InitiallyImmediate,
        _ => Timing::NotDeferrable,
    }
}

fn reaction(code: u8) -> Reaction {
    match code {
        b'r' => Reaction::Restrict,
        b'c' => Reaction::Cascade,
        b'n' => Reaction::SetNull,
        b'd' => Reaction::SetDefault,
        _ => Reaction::NoAction,
    }
}

/// Of each pair, such as ENFORCED and NOT ENFORCED, a column's constraint may have one.
pub(super) fn check_qualifiers(clauses: &NodeList) -> Result<()> {
    let pairs =
        ["DEFERRABLE/NOT DEFERRABLE", "INITIALLY IMMEDIATE/DEFERRED", "ENFORCED/NOT ENFORCED"];
    let mut stated = Vec::new();
    for node in clauses {
        let Node::Constraint(clause) = node else { continue };
        match clause
            .contype
            .checked_sub(CONSTR_ATTR_DEFERRABLE)
            .and_then(|it| pairs.get(it as usize / 2))
        {
            None => stated.clear(),
            Some(pair) if stated.contains(&pair) => {
                let error = syntax_error(format!("multiple {pair} clauses not allowed"));
                return Err(error.at(Location(clause.location)));
            }
            Some(pair) => stated.push(pair),
        }
    }
    Ok(())
}

/// Applies DEFERRABLE or the like to the constraint that it follows.
fn qualify(constraint: Option<&mut ConstraintDefinition>, clause: &Constraint) -> Result<()> {
    let (timing, validity) = match constraint {
        Some(ConstraintDefinition::Key(key)) => (Some(&mut key.timing), None),
        Some(ConstraintDefinition::Check { validity, .. }) => (None, Some(validity)),
        Some(ConstraintDefinition::ForeignKey(key)) => {
            (Some(&mut key.behavior.timing), Some(&mut key.validity))
        }
        _ => (None, None),
    };
    match (clause.contype, timing, validity) {
        (CONSTR_ATTR_DEFERRABLE, Some(timing @ Timing::NotDeferrable), _) => {
            *timing = Timing::InitiallyImmediate
        }
        (CONSTR_ATTR_DEFERRED, Some(timing), _) => *timing = Timing::InitiallyDeferred,
        (CONSTR_ATTR_NOT_DEFERRABLE, Some(Timing::InitiallyDeferred), _) => {
            return Err(syntax_error("constraint declared INITIALLY DEFERRED must be DEFERRABLE"));
        }
        (CONSTR_ATTR_NOT_ENFORCED, _, Some(validity)) => *validity = Validity::NotEnforced,
        (CONSTR_ATTR_DEFERRABLE..=CONSTR_ATTR_IMMEDIATE, Some(_), _)
        | (CONSTR_ATTR_ENFORCED, _, Some(_)) => {}
        (kind, ..) => {
            let words = [
                "DEFERRABLE",
                "NOT DEFERRABLE",
                "INITIALLY DEFERRED",
                "INITIALLY IMMEDIATE",
                "ENFORCED",
                "NOT ENFORCED",
            ];
            let words = required(words.get((kind - CONSTR_ATTR_DEFERRABLE) as usize))?;
            return Err(syntax_error(format!("misplaced {words} clause")));
        }
    }
    Ok(())
}

fn key(clause: &Constraint, column: Option<&str>, kind: IndexKind) -> Result<ConstraintDefinition> {
    let location = Location(clause.location);
    refuse([(clause.without_overlaps, "WITHOUT OVERLAPS")]).at(location)?;
    if let Some(index) = clause.indexname().map(Into::into) {
        let (name, timing) =
            (clause.conname().map(Into::into), timing(clause.deferrable, clause.initdeferred));
        return Ok(ConstraintDefinition::KeyFromIndex { name, index, kind, timing });
    }
    let mut columns: Vec<KeyColumn> = Vec::new();
    for name in column.into_iter().chain(identifiers(clause.keys())?) {
        if columns.iter().any(|other| other.name == name) {
            let noun = if kind == IndexKind::PrimaryKey { "primary key" } else { "unique" };
            let message = format!("column \"{name}\" appears twice in {noun} constraint");
            return Err(SqlError::new(SqlState::DUPLICATE_COLUMN, message).at(location));
        }
        columns.push(KeyColumn::new(name));
    }
    index_of(clause, kind, IndexMethod::Btree, columns).map(ConstraintDefinition::Key)
}

fn index_of(
    clause: &Constraint,
    kind: IndexKind,
    method: IndexMethod,
    columns: Vec<KeyColumn>,
) -> Result<IndexDefinition> {
    check_placement(clause.indexspace(), None)?;
    Ok(IndexDefinition {
        name: clause.conname().map(Into::into),
        kind,
        method,
        columns,
        included: names(clause.including())?,
        predicate: None,
        nulls_are_equal: clause.nulls_not_distinct,
        timing: timing(clause.deferrable, clause.initdeferred),
        options: parameters(options(clause.options())?, index_parameters(method))?,
    })
}

/// Checks the keys, merges those that are alike, and orders all so that each can be added in turn.
pub(super) fn arrange(
    mut declared: Declared,
    table: &str,
    columns: &[Column],
) -> Result<Vec<ConstraintDefinition>> {
    super::not_null::merge(&mut declared, columns)?;
    declared.sort_by_key(|(constraint, _)| match constraint {
        ConstraintDefinition::Check { .. } => -1,
        ConstraintDefinition::NotNull(_) => 0,
        ConstraintDefinition::Key(key) => 1 + i8::from(key.kind != IndexKind::PrimaryKey),
        ConstraintDefinition::ForeignKey(_) | ConstraintDefinition::KeyFromIndex { .. } => 3,
    });
    let mut arranged = Vec::new();
    for (constraint, location) in declared {
        if let ConstraintDefinition::KeyFromIndex { .. } = constraint {
            let message = "cannot use an existing index in CREATE TABLE";
            return Err(SqlError::new(SqlState::FEATURE_NOT_SUPPORTED, message).at(location));
        }
        if let ConstraintDefinition::Key(key) = &constraint {
            let mut earlier = arranged.iter_mut().filter_map(|it| match it {
                ConstraintDefinition::Key(earlier) => Some(earlier),
                _ => None,
            });
            if key.kind == IndexKind::PrimaryKey && earlier.next().is_some() {
                return Err(IndexDefinition::second_primary_key(table).at(location));
            }
            let named = key.columns.iter().filter(|it| it.expression.is_none());
            for name in named.map(|it| &it.name).chain(&key.included) {
                key.position(name, columns).at(location)?;
            }
            let is_alike = |it: &IndexDefinition| {
                let (name, options) = (key.name.clone(), key.options.clone());
                IndexDefinition { name, kind: key.kind, options, ..it.clone() } == *key
            };
            if let Some(earlier) = earlier
                .find(|it| key.kind.is_constraint() && it.kind.is_constraint() && is_alike(it))
            {
                earlier.name = earlier.name.take().or(key.name.clone());
                continue;
            }
        }
        arranged.push(constraint);
    }
    Ok(arranged)
}
