//! The relations that take their columns from a query: CREATE TABLE AS, SELECT INTO and views.

use super::create_table::{check_columns, check_placement};
use super::option::options;
use super::parameters::{TABLE_PARAMETERS, VIEW_PARAMETERS, parameters};
use crate::binder::Binder;
use crate::error::{At, malformed, refuse, required, syntax_error};
use crate::names::{identifiers, repeated_column};
use crate::{
    CreateTable, CreateView, Location, NewRelation, OutputColumn, SchemaChange, Select, Syntax,
    Utility,
};
use pg_raw_parse::Node;
use pg_raw_parse::list::NodeList;
use pg_raw_parse::nodes::{IntoClause, RefreshMatViewStmt, SelectStmt, ViewStmt};
use pg_raw_parse::raw::{ObjectType, ViewCheckOption};
use std::sync::Arc;
use unlatch_catalog::{Column, Materialized, Persistence};
use unlatch_types::{Result, SqlError, SqlState};

pub(crate) fn creates_table_from_query(node: Node<'_>) -> bool {
    match node {
        Node::SelectStmt(query) => into_clause(query).is_some(),
        Node::CreateTableAsStmt(_) => true,
        _ => false,
    }
}

/// In a set operation, the first query has it.
fn into_clause(query: &SelectStmt) -> Option<&IntoClause> {
    std::iter::successors(Some(query), |query| query.larg()).last()?.into_clause()
}

impl Binder<'_> {
    pub(crate) fn create_table_as(&mut self, node: Node<'_>) -> Result<Utility> {
        let (into, query, if_not_exists) = match node {
            Node::SelectStmt(query) => (into_clause(query), node, false),
            Node::CreateTableAsStmt(it) => (it.into(), it.query(), it.if_not_exists),
            _ => return Err(malformed()),
        };
        let into: &IntoClause = required(into)?;
        let Node::SelectStmt(query) = query else {
            return Err(SqlError::unsupported("CREATE TABLE AS EXECUTE"));
        };
        check_placement(into.table_space_name(), into.access_method())?;
        let mut relation = self.new_relation(into.rel(), if_not_exists)?;
        relation.set_on_commit(into.on_commit)?;
        relation.options = parameters(options(into.options())?, TABLE_PARAMETERS)?;
        self.into = into.rel().map(|name| name.location);
        let rows = match into.skip_data {
            true => self.unchecked(|it| it.select(query))?,
            false => self.select(query)?,
        };
        let columns = columns_of(&rows, into.col_names(), "too many column names were specified")?;
        check_columns(&columns)?;
        let columns = columns.into_iter().map(Into::into).collect();
        let is_view =
            matches!(node, Node::CreateTableAsStmt(it) if it.objtype == ObjectType::OBJECT_MATVIEW);
        let materialized =
            is_view.then(|| self.materialized(&relation, !into.skip_data)).transpose()?;
        let (constraints, lineage, of_type, models) = Default::default();
        let table =
            CreateTable { relation, columns, constraints, lineage, materialized, of_type, models };
        let rows = Some(rows).filter(|_| !into.skip_data);
        Ok(Utility::Schema(SchemaChange::CreateTableAs { table, rows }.into()))
    }

    fn materialized(&mut self, view: &NewRelation, is_populated: bool) -> Result<Materialized> {
        let refused = |problem| {
            Err(SqlError::new(
                SqlState::FEATURE_NOT_SUPPORTED,
                format!("materialized views {problem}"),
            ))
        };
        if view.persistence == Persistence::Unlogged {
            return refused("cannot be unlogged");
        }
        let (_, query) = self.record(&Syntax::of_statement(self.text), |it| it.view_text())?;
        let catalog = self.environment.catalog();
        if query.objects().filter_map(|oid| catalog.table(oid)).any(|table| table.is_temporary()) {
            return refused("must not use temporary tables or views");
        }
        Ok(Materialized { query: query.into(), is_populated })
    }

    pub(super) fn refresh(&self, statement: &RefreshMatViewStmt) -> Result<SchemaChange> {
        let name = self.relation_name(required(statement.relation())?)?;
        Ok(SchemaChange::Refresh {
            name,
            is_concurrent: statement.concurrent,
            with_data: !statement.skip_data,
        })
    }

    pub(crate) fn check_into_clause(&self, query: &SelectStmt) -> Result<()> {
        match query.into_clause().and_then(IntoClause::rel) {
            Some(name) if self.into != Some(name.location) => {
                Err(syntax_error("SELECT ... INTO is not allowed here").at(Location(name.location)))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn create_view(&mut self, statement: &ViewStmt) -> Result<SchemaChange> {
        let mut relation = self.new_relation(statement.view(), false)?;
        if relation.persistence == Persistence::Unlogged {
            return Err(syntax_error("views cannot be unlogged because they do not have storage"));
        }
        let Node::SelectStmt(query) = statement.query() else { return Err(malformed()) };
        refuse([(into_clause(query).is_some(), "SELECT INTO in a view")])?;
        relation.options = parameters(options(statement.options())?, VIEW_PARAMETERS)?;
        let check = match statement.with_check_option {
            ViewCheckOption::LOCAL_CHECK_OPTION => Some("local"),
            ViewCheckOption::CASCADED_CHECK_OPTION => Some("cascaded"),
            _ => None,
        };
        if check.is_some() && relation.options.iter().any(|(name, _)| name == "check_option") {
            return Err(SqlError::invalid_parameter(
                "parameter \"check_option\" specified more than once",
            ));
        }
        relation.options.extend(check.map(|check| ("check_option".to_owned(), check.to_owned())));
        // Bound here first, so that an error points into the statement.
        self.unchecked(|it| it.select(query))?;
        let (rows, query) = self.record(&Syntax::of_statement(self.text), |it| it.view_text())?;
        let too_many = "CREATE VIEW specifies more column names than columns";
        let columns = columns_of(&rows, statement.aliases(), too_many)?;
        let mut names: Vec<_> = columns.iter().map(|column| &column.name).collect();
        names.sort();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(repeated_column(pair[0]));
        }
        let (replace, query) = (statement.replace, Arc::new(query));
        Ok(SchemaChange::CreateView(CreateView { relation, replace, columns, query }))
    }
}

fn columns_of(query: &Select, names: &NodeList, too_many: &str) -> Result<Vec<Column>> {
    let mut names = identifiers(names)?.into_iter();
    let column = |&OutputColumn { ref name, ty, typmod, .. }: &OutputColumn| {
        // A column's collation is implicit, however its query came by it.
        let stated = ty.collation().filter(|&(_, is_explicit)| is_explicit);
        let ty = stated.map_or(ty, |(collation, _)| ty.collated(collation, false));
        Column { typmod, ..Column::new(names.next().unwrap_or(name), ty) }
    };
    let columns = query.output.columns.iter().map(column).collect();
    names.next().map_or(Ok(columns), |_| Err(syntax_error(too_many)))
}
