//! Finding what is to be printed, and binding its text.

use super::phrase::Phrase;
use super::query::Names;
use super::{Printer, finished, partition, routine, table};
use crate::binder::Binder;
use crate::error::required;
use crate::query::{Clause, Range};
use crate::stored::{Pins, under_pinned_names, view_query};
use crate::{Environment, Expr, ExprKind, Parsed, Syntax, Variables, parse};
use std::sync::Arc;
use unlatch_catalog::{NodeTree, Relation, Routine, Rule, StoredSql, Table, TreeOf};
use unlatch_functions::{Definition, RoutinePart, Style};
use unlatch_types::{Collation, Domain, Oid, Result, Type, Typmod};

/// `None` if there is no such thing.
pub fn definition(
    environment: &mut dyn Environment,
    wanted: Definition<'_>,
    style: Style,
) -> Result<Option<String>> {
    let mut writer = Writer::new(environment, style);
    let text = match wanted {
        Definition::Expression(tree) => {
            NodeTree::parse(tree).map_or(Ok(None), |it| writer.tree(it))
        }
        Definition::Constraint(oid) => table::constraint(&mut writer, oid),
        Definition::Index(oid, column) => table::index(&mut writer, oid, column),
        Definition::PartitionKey(oid) => partition::key(&mut writer, oid),
        Definition::PartitionConstraint(oid) => partition::constraint(&mut writer, oid),
        Definition::Routine(oid, part) => {
            let found = writer.binder.environment.catalog().routine(oid).cloned();
            found.map_or(Ok(None), |it| routine::routine(&mut writer, &it, part))
        }
        Definition::Trigger(oid) => routine::trigger(&mut writer, oid),
        Definition::Statistics(oid) => table::statistics(&mut writer, oid, true),
        Definition::StatisticsColumns(oid) => table::statistics(&mut writer, oid, false),
        Definition::Rule(oid) => writer.rule(oid),
        Definition::View(oid) => Ok(writer.view(oid)?.map(|query| query + ";")),
    };
    Ok(text?.as_deref().map(finished))
}

/// Likewise, for a routine that the catalog does not hold.
pub fn routine_definition(
    environment: &mut dyn Environment,
    of: &Routine,
    part: RoutinePart,
) -> Result<Option<String>> {
    routine::routine(&mut Writer::new(environment, Style::PLAIN), of, part)
}

/// An expression over a table's row, in the names that are current.
pub(crate) fn restated(
    environment: &mut dyn Environment,
    table: &Table,
    sql: &Arc<StoredSql>,
) -> Result<Syntax> {
    let mut writer = Writer::new(environment, Style::PLAIN);
    let text = finished(&writer.expression(sql, Over::Row(table), None)?.text);
    Ok(Syntax::of_statement(&format!("SELECT {text}")))
}

/// Prints the texts that one object has.
pub(super) struct Writer<'e> {
    pub binder: Binder<'e>,
    pub style: Style,
}

/// What the names in a stored expression refer to.
#[derive(Clone, Copy)]
pub(super) enum Over<'a> {
    Nothing,
    Row(&'a Table),
    /// The rows `old` and `new`.
    Change(&'a Table),
    Value(&'a Domain),
}

impl Over<'_> {
    fn introduce(self, binder: &mut Binder<'_>, sql: &StoredSql) {
        let row = |table| Range::of_table(&under_pinned_names(table, sql).with_system_columns());
        match self {
            Self::Nothing => {}
            Self::Row(table) => binder.scope().add(row(table)),
            Self::Change(table) => {
                for name in ["old", "new"] {
                    binder.scope().add(Range { name: Some(name.to_owned()), ..row(table) });
                }
            }
            Self::Value(domain) => {
                let value = Expr::new(ExprKind::Subject, domain.base);
                binder.domain_value = Some(Expr { typmod: domain.typmod, ..value });
            }
        }
    }
}

pub(super) const CONDITION: Option<(Type, Typmod)> = Some((Type::Bool, Typmod::NONE));

impl<'e> Writer<'e> {
    fn new(environment: &'e mut dyn Environment, style: Style) -> Self {
        Self { binder: Binder::inspecting(environment, ""), style }
    }

    pub fn table(&self, oid: Oid) -> Option<Arc<Table>> {
        self.binder.environment.catalog().table(oid).cloned()
    }

    /// The name of a key's collation, unless its value has that anyway.
    pub fn other_collation(&self, value: &Phrase, collation: Option<Collation>) -> Option<String> {
        let other = collation.filter(|&it| it != value.collation.unwrap_or(Collation::DEFAULT))?;
        Some(other.sql_name(self.binder.environment.context().names()))
    }

    /// `wanted` is the type that its place converts it to.
    pub fn expression(
        &mut self,
        sql: &Arc<StoredSql>,
        over: Over<'_>,
        wanted: Option<(Type, Typmod)>,
    ) -> Result<Phrase> {
        let bind = |binder: &mut Binder<'_>, parsed: &Parsed<'_>| {
            // Any clause would do that allows all that a stored expression may hold.
            binder.in_scope(None, Clause::Where, |binder| {
                over.introduce(binder, sql);
                binder.expression(parsed.target()?.val()).map(drop)
            })
        };
        self.replay(sql, None, bind, |printer, parsed| {
            printer.in_level(|printer| {
                let level = printer.level()?;
                level.count = if let Over::Change(_) = over { 2 } else { 1 };
                if let Over::Row(table) = over {
                    level.names.insert(table.name.clone());
                    level.subject = Some((sql.table_name.clone(), table.name.clone()));
                }
                let phrase = printer.expression(parsed.target()?.val())?;
                match wanted {
                    Some((ty, typmod)) => printer.quietly(phrase, ty, typmod),
                    None => printer.resolved(phrase),
                }
            })
        })
    }

    /// Binds a stored text while notes are taken, and then prints it.
    pub fn replay<T>(
        &mut self,
        sql: &Arc<StoredSql>,
        variables: Option<&dyn Variables>,
        bind: impl FnOnce(&mut Binder<'_>, &Parsed<'_>) -> Result<()>,
        print: impl FnOnce(&mut Printer<'_, '_>, &Parsed<'_>) -> Result<T>,
    ) -> Result<T> {
        let (parsed, style) = (parse(&sql.text)?, self.style);
        let printed = self.binder.within_routine(
            &sql.text,
            Pins::Replaying(sql.clone()),
            variables,
            |binder| binder.deparse(style, |it| bind(it, &parsed), |it| print(it, &parsed)),
        );
        Ok(printed?.0)
    }

    pub fn on_one_line<T>(&mut self, print: impl FnOnce(&mut Self) -> T) -> T {
        let had_lines = std::mem::replace(&mut self.style.has_lines, false);
        let printed = print(self);
        self.style.has_lines = had_lines;
        printed
    }

    /// For what is printed from the catalog's values alone.
    pub fn without_text<T>(
        &mut self,
        print: impl FnOnce(&mut Printer<'_, '_>) -> Result<T>,
    ) -> Result<T> {
        self.binder.deparse(self.style, |_| Ok(()), print)
    }

    /// The only rules are those that stand for views, under the views' OIDs.
    fn rule(&mut self, oid: Oid) -> Result<Option<String>> {
        let (Some(view), Some(query)) = (self.table(oid), self.view(oid)?) else { return Ok(None) };
        let name = table::table_name(self, &view)?;
        Ok(Some(format!("CREATE RULE \"_RETURN\" AS\n    ON SELECT TO {name} DO INSTEAD {query};")))
    }

    fn view(&mut self, oid: Oid) -> Result<Option<String>> {
        let Some(view) = self.table(oid) else { return Ok(None) };
        let Some(sql) = view.query() else { return Ok(None) };
        let names: Vec<_> = view.columns.iter().map(|column| column.name.clone()).collect();
        let text = self.replay(
            sql,
            None,
            |binder, parsed| binder.select(view_query(parsed.node(0)?)?).map(drop),
            |it, parsed| it.select(view_query(parsed.node(0)?)?, Names::OfView(&names), None),
        );
        text.map(Some)
    }

    fn tree(&mut self, NodeTree { kind, owner, number }: NodeTree) -> Result<Option<String>> {
        let catalog = self.binder.environment.catalog();
        if let Some(of) = catalog.routine(owner).cloned() {
            let defaults = of.parameters.iter().map(|it| routine::default(self, it));
            let defaults = defaults.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?;
            return Ok(Some(defaults.join(", ")));
        }
        if let Some(policy) = catalog.policy(owner).cloned() {
            let sql = if kind == TreeOf::PolicyUsing { &policy.using } else { &policy.check };
            let table = required(self.table(policy.table))?;
            return self.list(sql, Over::Row(&table), CONDITION);
        }
        if let Some(ty) = catalog.user_type(owner).cloned() {
            let Some(domain) = ty.ty().domain() else { return Ok(None) };
            let check = ty.constraints.iter().find(|it| it.number == number);
            return match kind {
                TreeOf::Check => self.list(
                    check.and_then(|it| it.condition.as_ref()),
                    Over::Value(domain),
                    CONDITION,
                ),
                _ => self.list(&ty.default, Over::Nothing, Some((domain.base, domain.typmod))),
            };
        }
        let (table, index) = match catalog.relation(owner) {
            Some(Relation::Table(table)) => (table.clone(), None),
            Some(Relation::Index(index, table)) => (table.clone(), Some(index.clone())),
            None => return Ok(None),
        };
        let over = Over::Row(&table);
        match (kind, index) {
            (TreeOf::Default, _) if let Some(at) = table.position_of_number(number) => {
                let column = &table.columns[at];
                self.list(&column.default, over, Some((column.ty, column.typmod)))
            }
            (TreeOf::Check, _)
                if let Some(Rule::Check(sql)) = table.constraint(number).map(|it| &it.rule) =>
            {
                self.list([sql], over, CONDITION)
            }
            (TreeOf::IndexKeys, Some(index)) => {
                self.list(index.columns.iter().flat_map(|it| &it.expression), over, None)
            }
            (TreeOf::PartitionBound, _) => partition::bound(self, &table),
            (TreeOf::PartitionKeys, _) if let Some(key) = &table.family.key => {
                self.list(key.parts.iter().flat_map(|it| &it.expression), over, None)
            }
            (TreeOf::IndexPredicate, Some(index)) => self.list(&index.predicate, over, CONDITION),
            _ => Ok(None),
        }
    }

    fn list<'s>(
        &mut self,
        all: impl IntoIterator<Item = &'s Arc<StoredSql>>,
        over: Over<'_>,
        wanted: Option<(Type, Typmod)>,
    ) -> Result<Option<String>> {
        let texts = all.into_iter().map(|sql| Ok(self.expression(sql, over, wanted)?.text));
        let texts = texts.collect::<Result<Vec<_>>>()?;
        Ok((!texts.is_empty()).then(|| texts.join(", ")))
    }
}
