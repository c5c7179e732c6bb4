//! INHERITS, PARTITION BY, PARTITION OF, and the forms of ALTER that change them.

use crate::binder::Binder;
use crate::error::{At, malformed, required};
use crate::expression::collation_named;
use crate::names::{Names, check_own_if_temporary, identifiers, lock_relation};
use crate::{BoundDefinition, Environment, FamilyChange, KeyPartDefinition, Lineage, Location};
use crate::{Syntax, TableName};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{AlterTableCmd, CreateStmt, PartitionBoundSpec, PartitionElem, RangeVar};
use pg_raw_parse::raw::AlterTableType as Action;
use unlatch_catalog::{Column, LimitValue, Strategy};
use unlatch_engine::LockMode;
use unlatch_types::{Oid, Result, SqlError, SqlState};

impl Binder<'_> {
    pub(super) fn lineage(&mut self, statement: &CreateStmt) -> Result<Lineage> {
        let bound = statement.partbound().map(bound).transpose()?;
        if statement.partspec().is_some()
            && bound.is_none()
            && !statement.inh_relations().is_empty()
        {
            let message = "cannot create partitioned table as inheritance child";
            return Err(SqlError::new(SqlState::INVALID_OBJECT_DEFINITION, message));
        }
        let mode = match bound {
            Some(_) => LockMode::AccessExclusive,
            None => LockMode::ShareUpdateExclusive,
        };
        let mut parents = Vec::new();
        for node in statement.inh_relations() {
            let Node::RangeVar(range) = node else { return Err(malformed()) };
            parents.push(self.lock_parent(range, mode)?);
        }
        let key = statement.partspec().map(|key| -> Result<_> {
            let strategy = match key.strategy as u8 {
                b'r' => Strategy::Range,
                b'l' => Strategy::List,
                _ => Strategy::Hash,
            };
            Ok((
                strategy,
                key.part_params()
                    .iter()
                    .map(|it| key_part(self.names(), strategy, it))
                    .collect::<Result<_>>()?,
            ))
        });
        Ok(Lineage { parents, bound, key: key.transpose()? })
    }

    fn lock_parent(&mut self, range: &RangeVar, mode: LockMode) -> Result<Oid> {
        let name = self.relation_name(range)?;
        let take = |it: &mut (dyn Environment + '_), table| {
            it.catalog().rights(it.search_path().actor().role).require_owner(table)?;
            it.lock_table(table, mode)
        };
        let found = lock_relation(self.environment, &name, take)?;
        let found = found.ok_or_else(|| name.undefined())?;
        let (oid, table) = (found.oid(), found.table().clone());
        if oid != table.oid || !table.is_table() {
            let message =
                format!("inherited relation \"{}\" is not a table or foreign table", name.name);
            return Err(SqlError::new(SqlState::WRONG_OBJECT_TYPE, message));
        }
        check_own_if_temporary(self.environment, &table).map(|()| oid)
    }

    pub(super) fn inherited_columns(&self, lineage: &Lineage) -> Vec<Column> {
        let parents = lineage.parents.iter().filter_map(|&it| self.environment.catalog().table(it));
        parents.flat_map(|parent| parent.columns.clone()).collect()
    }

    /// `None` for an action that is not about the family.
    pub(super) fn family_change(&self, command: &AlterTableCmd) -> Result<Option<FamilyChange>> {
        Ok(Some(match (command.subtype, command.def()) {
            (Action::AT_AddInherit, Node::RangeVar(parent)) => {
                FamilyChange::Inherit(self.relation_name(parent)?)
            }
            (Action::AT_DropInherit, Node::RangeVar(parent)) => {
                FamilyChange::Disinherit(self.relation_name(parent)?)
            }
            (action, Node::PartitionCmd(it)) => {
                let name = self.relation_name(required(it.name())?)?;
                match (action, it.bound()) {
                    (_, Some(stated)) => FamilyChange::Attach(name, bound(stated)?),
                    (Action::AT_AttachPartition, _) => FamilyChange::AttachIndex(name),
                    (Action::AT_DetachPartitionFinalize, _) => FamilyChange::FinishDetach(name),
                    _ => FamilyChange::Detach { name, is_concurrent: it.concurrent },
                }
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn table_name(&self, range: &RangeVar) -> Result<TableName> {
        Ok(TableName { name: self.relation_name(range)?, is_only: !range.inh })
    }

    pub(super) fn table_names(&self, list: &NodeList) -> Result<Vec<TableName>> {
        let name = |node| match node {
            Node::RangeVar(range) => self.table_name(range),
            _ => Err(malformed()),
        };
        list.iter().map(name).collect()
    }
}

fn key_part(
    names: Names<'_>,
    strategy: Strategy,
    element: &PartitionElem,
) -> Result<KeyPartDefinition> {
    let location = Location(element.location);
    let collation =
        (!element.collation().is_empty()).then(|| collation_named(names, element.collation()));
    let mut class = identifiers(element.opclass())?;
    let key_class = (!class.is_empty())
        .then(|| names.key_class(strategy.method(), &class))
        .transpose()?
        .flatten();

    let expression = element.name().is_none().then(|| Syntax::of_expression(element.expr()));
    Ok(KeyPartDefinition {
        column: element.name().unwrap_or_default().to_owned(),
        expression: expression.transpose()?,
        collation: collation.transpose().at(location)?,
        class: class.pop().filter(|_| key_class.is_none()).map(Into::into),
        key_class,
    })
}

fn bound(stated: &PartitionBoundSpec) -> Result<BoundDefinition> {
    let limit = |list: &NodeList| list.iter().map(limit_value).collect::<Result<_>>();
    Ok(match stated.strategy as u8 {
        _ if stated.is_default => BoundDefinition::Default,
        b'l' => BoundDefinition::List(
            stated.listdatums().iter().map(Syntax::of_expression).collect::<Result<_>>()?,
        ),
        b'r' => BoundDefinition::Range {
            from: limit(stated.lowerdatums())?,
            to: limit(stated.upperdatums())?,
        },
        _ => BoundDefinition::Hash { modulus: stated.modulus, remainder: stated.remainder },
    })
}

fn limit_value(node: Node<'_>) -> Result<LimitValue<Syntax>> {
    let word = match node {
        Node::ColumnRef(it) if it.fields().len() == 1 => it.fields().first().and_then(Node::as_str),
        _ => None,
    };
    Ok(match word {
        Some("minvalue") => LimitValue::Least,
        Some("maxvalue") => LimitValue::Greatest,
        _ => LimitValue::Value(Syntax::of_expression(node)?),
    })
}
