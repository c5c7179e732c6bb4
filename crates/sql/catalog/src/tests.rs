use crate::*;
use std::sync::Arc;
use unlatch_base::fs::MemoryFileSystem;
use unlatch_engine::{Durability, Engine, Options, Session};
use unlatch_types::{Oid, Type, Typmod};

struct Server {
    engine: Engine,
    shared: Arc<SharedCatalog>,
}

struct Connection {
    view: CatalogView,
    storage: Session,
}

impl Server {
    fn open(files: &Arc<MemoryFileSystem>, verifier: &str) -> Self {
        let options = Options { cache_bytes: 4 << 20, ..Options::default() };
        let engine = Engine::open(files.clone(), options).unwrap();
        let shared = SharedCatalog::open(&engine, [], &mut [], || Ok(verifier.to_owned())).unwrap();
        Self { engine, shared: Arc::new(shared) }
    }

    fn connect(&self, id: u32) -> Connection {
        let storage = self.engine.session(id, Arc::default());
        Connection { view: CatalogView::new(self.shared.clone(), Oid(5), id), storage }
    }
}

impl Connection {
    fn claim(&mut self, name: &str) -> Claim {
        self.view.claim_name(&mut self.storage, PUBLIC, name).unwrap()
    }

    fn change(&mut self, change: Change) {
        self.view.change(&mut self.storage, change).unwrap();
    }

    fn create_table(&mut self, name: &str, columns: Vec<Column>) -> Oid {
        assert!(matches!(self.claim(name), Claim::Granted));
        let oid = self.view.allocate_oid().unwrap();
        let [tree, overflow] = [(); 2].map(|()| self.storage.create_tree().unwrap());
        let rows = Rows::Stored { tree, overflow };
        self.change(Change::PutTable(Table::new(oid, PUBLIC, name.to_owned(), columns, rows)));
        oid
    }

    fn create_index(&mut self, name: &str, table: Oid) -> Index {
        let (oid, tree) = (self.view.allocate_oid().unwrap(), self.storage.create_tree().unwrap());
        let columns = vec![IndexColumn::new(0, "a", Type::Int4)];
        let index =
            Index { kind: IndexKind::Unique, ..Index::new(oid, table, name, columns, tree) };
        self.change(Change::PutIndex(index.clone()));
        index
    }

    fn commit(&mut self) {
        let publish = || self.view.publish(&self.view.shared().lock_publication());
        self.storage.commit(Durability::Synchronous, publish).unwrap();
        self.storage.await_floor();
        self.view.end_transaction();
    }

    fn rollback(&mut self) {
        self.storage.rollback();
        self.view.end_transaction();
    }
}

fn one_column() -> Vec<Column> {
    vec![Column::new("a", Type::Int4)]
}

#[test]
fn a_restart_keeps_what_was_committed_and_reuses_no_oid() {
    let files = Arc::default();
    let column = |number| Column {
        typmod: Typmod(14),
        not_null: true,
        number,
        default: Some(Arc::new(StoredSql {
            text: "'t'::regclass".to_owned(),
            pins: vec![(0, Pin::Object(Oid(1259)))],
            table_name: String::new(),
            columns: Vec::new(),
        })),
        ..Column::new(&format!("column_{number}"), Type::Varchar)
    };
    let columns: Vec<_> = (1..=1600).map(column).collect();
    let (index, dropped, rolled_back) = {
        let server = Server::open(&files, "first");
        let mut connection = server.connect(1);
        let wide = connection.create_table("wide", columns.clone());
        let index = connection.create_index("wide_key", wide);
        let dropped = connection.create_table("dropped", columns.clone());
        connection.commit();
        connection.change(Change::Remove(dropped));
        connection.commit();
        let rolled_back = connection.create_table("rolled_back", one_column());
        connection.rollback();
        server.engine.close().unwrap();
        (index, dropped, rolled_back)
    };

    let server = Server::open(&files, "second");
    let mut connection = server.connect(1);
    let table = connection.view.relation_in(PUBLIC, "wide_key").unwrap().table();
    assert_eq!((&table.columns, &*table.indexes[0]), (&columns, &index));
    assert_eq!(connection.view.tables().count(), 1);
    assert_eq!(
        connection.view.role(SUPERUSER_NAME).unwrap().password,
        Some(Password("first".into()))
    );
    assert!(connection.create_table("dropped", one_column()) > dropped.max(rolled_back));
    assert!(matches!(connection.claim("wide"), Claim::Taken));
    connection.rollback();
    server.engine.close().unwrap();
}

#[test]
fn concurrent_changes_all_take_effect_and_touch_no_other_version() {
    let server = Server::open(&Arc::default(), "");
    let [mut a, mut b, mut old] = [1, 2, 3].map(|id| server.connect(id));
    let [table, other] = ["t", "other"].map(|name| a.create_table(name, one_column()));
    assert!(matches!(b.claim("t"), Claim::Blocked(_)));
    a.commit();
    b.view.refresh();
    old.view.refresh();
    old.view.keep_snapshot();
    let versions = [table, other].map(|oid| old.view.table(oid).unwrap().version);

    let indexes = [a.create_index("first", table), b.create_index("second", table)];
    b.commit();
    a.commit();
    old.view.refresh();
    let stored = old.view.table(table).unwrap().indexes.clone();
    assert!(stored.iter().map(|it| it.tree).eq(indexes.iter().map(|it| it.tree)));
    assert!(!old.view.is_current(table, versions[0]));
    assert!(old.view.is_current(other, versions[1]));
    assert!(!old.view.can_read(&indexes[0]));
    old.commit();
    assert!(old.view.can_read(&indexes[0]));
    server.engine.close().unwrap();
}
