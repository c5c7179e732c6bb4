//! `unlatch import`, from a real PostgreSQL.

use crate::dump::{assert_same, dump, load};
use crate::process::{Server, serve};
use crate::tool::{self, Outcome};
use rustix::process::{Pid, Signal, kill_process};
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;
use unlatch_harness::postgres::{self, Postgres};
use unlatch_harness::{Client, PASSWORD, eventually, repository};

const DATABASES: &str = "SELECT string_agg(datname, ',' ORDER BY datname) FROM pg_database";
const AT_FIRST: &str = "postgres,template0,template1";

fn import(home: &Path, source: &Postgres, database: &str) -> Command {
    let mut command = tool::command(home, "import");
    command.arg(format!("{}/{database}", tool::url(source.port)));
    command.arg("--pg-dump").arg(postgres::program("pg_dump").get_program());
    command
}

fn connect(port: u16, database: &str) -> Client {
    let parameters = [("user", "postgres"), ("database", database)];
    Client::login(port, &parameters, PASSWORD).unwrap().unwrap()
}

/// The parts share one PostgreSQL, which takes long to make.
#[test]
fn databases_move_in() {
    let source = Postgres::start();
    everything_arrives(&source);
    obstacles_are_listed_together(&source);
    a_failure_leaves_nothing(&source);
    existing_roles_get_no_members(&source);
    one_snapshot_is_copied_and_an_interruption_leaves_nothing(&source);
}

fn everything_arrives(source: &Postgres) {
    let server = Server::start(&[]);
    for script in ["shop", "awkward"] {
        load(source.port, "postgres", &repository().join(format!("tests/dump/{script}.sql")));
    }
    let mut command = import(server.home(), source, "postgres");
    let report = tool::succeed(&mut command);
    assert!(report.contains("15 tables with 820 rows") && !report.contains("warning"), "{report}");

    let sorted = |port| {
        let text = dump("pg_dump", port, "--create --exclude-table-data=by_state_* postgres");
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort_unstable();
        lines.join("\n")
    };
    assert_same(&sorted(server.port), &sorted(source.port));
    let roles = |port| dump("pg_dumpall", port, "--roles-only");
    let brought = |line: &&str| !line.contains("stranger") && !line.contains("ROLE postgres");
    let [ours, theirs] = [server.port, source.port].map(roles);
    assert!(!ours.contains("stranger"));
    assert_eq!(
        ours.lines().filter(brought).collect::<Vec<_>>(),
        theirs.lines().filter(brought).collect::<Vec<_>>()
    );
    let mut client = server.connect();
    assert_eq!(client.run("SELECT count(*) FROM by_state WHERE state IN ('new', 'paid')"), "2");
    assert_eq!(client.run("SELECT count(*) FROM shop.ranking"), "2");
    assert_eq!(client.run(DATABASES), AT_FIRST);

    assert!(tool::fail(&mut command).contains("the database \"postgres\" is not empty"));
}

fn obstacles_are_listed_together(source: &Postgres) {
    let home = TempDir::new().unwrap();
    Client::connect(source.port).run("CREATE DATABASE old TEMPLATE template0 ENCODING 'LATIN1'");
    connect(source.port, "old").run(
        "CREATE TABLE fine AS SELECT 'Zo' || chr(235) AS name, repeat('x', 3000) AS long;
        CREATE INDEX ON fine (name) INCLUDE (long);
        ALTER TABLE fine ADD UNIQUE (long);
        CREATE TABLE shapes (id int PRIMARY KEY, outline polygon, centre circle);
        CREATE VIEW ids AS SELECT id FROM shapes;
        CREATE RULE silent AS ON DELETE TO fine DO INSTEAD NOTHING;
        SELECT lo_create(0)",
    );
    for flags in [&["--check"][..], &[]] {
        let report = tool::fail(import(home.path(), source, "old").args(flags));
        for line in [
            "table public.shapes: column outline has the type polygon; column centre has the type circle",
            "view public.ids: needs table public.shapes",
            "rule public.fine silent: ",
            "constraint public.fine fine_long_key: a key is longer than 2696 bytes",
            "1 large object",
            "text is stored as UTF8, not as LATIN1",
        ] {
            assert!(report.contains(line), "{report}");
        }
        assert_eq!(home.path().read_dir().unwrap().count(), 0);
    }
    let report = tool::succeed(import(home.path(), source, "old").arg("--skip-unsupported"));
    assert!(report.contains("1 table with 1 row into the database \"old\", without"), "{report}");
    let command = serve(home.path());
    let server = Server::start_in(home, command);
    assert_eq!(connect(server.port, "old").run("SELECT name FROM fine"), "Zoë");

    let report = tool::fail(import(server.home(), source, "old").args(["--pg-dump", "absent"]));
    assert!(report.contains("absent was not found: install"), "{report}");
}

fn a_failure_leaves_nothing(source: &Postgres) {
    let server = Server::start(&[]);
    Client::connect(source.port)
        .run("CREATE DATABASE bytes TEMPLATE template0 ENCODING 'SQL_ASCII'");
    connect(source.port, "bytes").run(
        r"CREATE TABLE t AS SELECT convert_from('\xff', 'SQL_ASCII'); GRANT SELECT ON t TO clerk",
    );
    let mut command = import(server.home(), source, "bytes");
    let report = tool::fail(command.args(["--to", &tool::url(server.port)]));
    assert!(report.contains("could not copy public.t: invalid byte sequence"), "{report}");
    assert_eq!(server.connect().run(DATABASES), AT_FIRST);
    assert_eq!(server.connect().run("SELECT count(*) FROM pg_roles WHERE rolname = 'clerk'"), "0");
}

fn existing_roles_get_no_members(source: &Postgres) {
    let server = Server::start(&[]);
    server.connect().run("CREATE ROLE admins; CREATE ROLE bob");
    let mut owner = Client::connect(source.port);
    owner.run("CREATE ROLE admins; CREATE ROLE bob IN ROLE admins; CREATE ROLE eve IN ROLE admins, pg_monitor");
    owner.run("CREATE DATABASE teams OWNER admins CONNECTION LIMIT 7");
    let report = tool::succeed(&mut import(server.home(), source, "teams"));
    for member in ["bob", "eve"] {
        assert!(report.contains(&format!("GRANT \"admins\" TO \"{member}\" WITH")), "{report}");
    }
    let facts = "SELECT pg_has_role('bob', 'admins', 'MEMBER'), pg_has_role('eve', 'admins', 'MEMBER'),
        pg_has_role('eve', 'pg_monitor', 'MEMBER'), datconnlimit FROM pg_database WHERE datname = 'teams'";
    assert_eq!(server.connect().run(facts), "f|f|t|7");
}

fn one_snapshot_is_copied_and_an_interruption_leaves_nothing(source: &Postgres) {
    let server = Server::start(&[]);
    Client::connect(source.port).run("CREATE DATABASE busy");
    let mut writer = connect(source.port, "busy");
    writer.run("CREATE TABLE t AS SELECT 1 AS n");
    let mut occupant = server.connect();
    let start = || {
        let mut command = import(server.home(), source, "busy");
        tool::spawn(command.args(["--database", "postgres"]))
    };

    // The import cannot end while the empty database that it replaces is in use.
    let running = start();
    eventually("the copy is begun", || occupant.run(DATABASES).contains("unfinished import"));
    let limit = "SELECT datconnlimit FROM pg_database WHERE datname LIKE 'unfinished%'";
    assert_eq!(occupant.run(limit), "0");
    let arguments = std::fs::read_to_string(format!("/proc/{}/cmdline", running.id())).unwrap();
    assert!(arguments.contains("postgres:***@") && !arguments.contains(PASSWORD), "{arguments}");
    kill_process(Pid::from_child(&running), Signal::INT).unwrap();
    assert!(Outcome::of(running).failure().contains("interrupted"));
    assert_eq!(occupant.run(DATABASES), AT_FIRST);

    // With the server frozen it cannot get to the data, but has taken its snapshot.
    drop(occupant);
    server.signal(Signal::STOP);
    let running = start();
    let has_snapshot = "SELECT count(*) > 0 FROM pg_stat_activity
        WHERE application_name = 'unlatch' AND state = 'idle in transaction' AND backend_xmin IS NOT NULL";
    eventually("the snapshot is taken", || writer.run(has_snapshot) == "t");
    writer.run("UPDATE t SET n = 2");
    server.signal(Signal::CONT);
    Outcome::of(running).success();
    assert_eq!(server.connect().run("TABLE t"), "1");
}
