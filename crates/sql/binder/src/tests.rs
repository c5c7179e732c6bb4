//! What scripts cannot see: parameters, column names, locks and refusals.

use crate::{Bound, Environment, Parameters, parse};
use unlatch_catalog::{
    Catalog, Change, Column, PG_CATALOG, PUBLIC, Rows, Schema, SearchPath, Table,
};
use unlatch_engine::{LockMode, TreeId};
use unlatch_types::Type::{Bool, Int2, Int4, Int8, Numeric, Text, Varchar};
use unlatch_types::{DefaultEnvironment, Oid, Result, SqlState, Type};

const T: Oid = Oid(20000);

#[derive(Default)]
struct Connection {
    catalog: Catalog,
    path: SearchPath,
    locks: Vec<(Oid, LockMode)>,
    /// What others commit during the next wait for a lock.
    meanwhile: Vec<Change>,
}

impl Environment for Connection {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn search_path(&self) -> &SearchPath {
        &self.path
    }

    fn lock_table(&mut self, table: Oid, mode: LockMode) -> Result<()> {
        self.locks.push((table, mode));
        self.meanwhile.drain(..).for_each(|change| self.catalog.apply(&change));
        Ok(())
    }

    fn parameters_of(&self, _: &str) -> Result<Vec<Type>> {
        Ok(Vec::new())
    }

    fn context(&self) -> &dyn unlatch_types::Environment {
        &DefaultEnvironment
    }
}

impl Connection {
    fn new() -> Self {
        let mut connection = Self::default();
        let built_in = Schema { oid: PG_CATALOG, name: "pg_catalog".into() };
        connection.catalog.apply(&Change::PutSchema(built_in));
        connection.catalog.apply(&table_t(T));
        connection
    }

    fn bind(&mut self, sql: &str) -> Result<Bound> {
        parse(sql)?.bind(0, Parameters::Declared(&[]), self)
    }
}

fn table_t(oid: Oid) -> Change {
    let columns = vec![Column::new("a", Int4), Column::new("b", Varchar)];
    let rows = Rows::Stored { tree: TreeId::ROOT, overflow: TreeId::ROOT };
    Change::PutTable(Table::new(oid, PUBLIC, "t".to_owned(), columns, rows))
}

fn bind(sql: &str) -> Result<Bound> {
    Connection::new().bind(sql)
}

#[test]
fn parameters_take_the_type_of_their_place() {
    let cases: [(&str, &[Type]); 5] = [
        ("SELECT $1 FROM t WHERE a = $2 AND b = $3 LIMIT $4", &[Text, Int4, Text, Int8]),
        ("INSERT INTO t VALUES ($1, $2)", &[Int4, Varchar]),
        ("INSERT INTO t (b, a) SELECT $1, $2 WHERE $3", &[Varchar, Int4, Bool]),
        ("UPDATE t SET a = a + $1 WHERE $2 BETWEEN a AND 9", &[Int4, Int4]),
        ("SELECT $1::int2 IN ($2, 1.5), $1", &[Int2, Numeric]),
    ];
    for (sql, types) in cases {
        assert_eq!(bind(sql).unwrap().parameters, types, "{sql}");
    }
    let state = |sql| bind(sql).unwrap_err().state;
    assert_eq!(state("SELECT $2::int"), SqlState::INDETERMINATE_DATATYPE);
    assert_eq!(state("SELECT $1 IS NULL OR a = $1 FROM t"), SqlState::AMBIGUOUS_PARAMETER);
    assert_eq!(state("INSERT INTO t VALUES ($1, $1)"), SqlState::AMBIGUOUS_PARAMETER);
}

#[test]
fn columns_are_named_as_in_postgresql() {
    let sql = "SELECT a, a::text, 1::int8::text, -a, length(b), CASE WHEN true THEN 1 END, \
        CASE WHEN true THEN 1 ELSE a END, (SELECT * FROM (SELECT 1 x) s), EXISTS (SELECT) FROM t";
    let bound = bind(sql).unwrap();
    let columns = bound.statement.columns().unwrap();
    let names: Vec<_> = columns.iter().map(|column| &column.name).collect();
    assert_eq!(names, ["a", "a", "text", "?column?", "length", "case", "a", "x", "exists"]);
    assert_eq!([columns[0].origin, columns[1].origin], [Some((T, 1)), None]);
}

#[test]
fn a_name_is_sought_again_after_a_wait() {
    let new = Oid(20001);
    let mut connection = Connection::new();
    connection.meanwhile = vec![Change::Remove(T), table_t(new)];
    let bound = connection.bind("DELETE FROM t").unwrap();
    assert_eq!(connection.locks, [T, new].map(|table| (table, LockMode::RowExclusive)));
    assert_eq!(bound.dependencies.iter().map(|each| each.table).collect::<Vec<_>>(), [new]);
}

#[test]
fn what_is_not_built_is_refused_by_name() {
    for (sql, feature) in [
        ("SELECT * FROM t TABLESAMPLE system (1) FOR SHARE", "TABLESAMPLE"),
        ("SELECT NULL::money", "money"),
        ("COPY t FROM PROGRAM 'true'", "program"),
        ("/* first */ create rule r as on insert to t do nothing", "CREATE RULE"),
    ] {
        let error = bind(sql).unwrap_err();
        assert_eq!(error.state, SqlState::FEATURE_NOT_SUPPORTED, "{sql}");
        assert!(error.message.contains(feature), "{sql}: {error}");
    }
}

#[test]
fn trees_are_bounded_in_height_and_in_size() {
    let deep = |terms| format!("SELECT 1{}", " + 1".repeat(terms));
    let doubling = format!("SELECT {}1{}", "nullif(".repeat(60), ", 2)".repeat(60));
    let check = move || {
        assert!(bind(&deep(500)).is_ok());
        for sql in [deep(100_000), doubling] {
            assert_eq!(bind(&sql).unwrap_err().state, SqlState::STATEMENT_TOO_COMPLEX);
        }
    };
    std::thread::Builder::new().stack_size(8 << 20).spawn(check).unwrap().join().unwrap();
}
