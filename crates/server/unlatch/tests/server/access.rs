//! Roles other than the superuser: their logins, and what outlasts a plan or a crash.

use crate::process::{Server, on_either_server};
use rustix::process::Signal;
use unlatch_harness::{Client, Message, ServerError, eventually};

const SECRET: &str = "correct horse";

fn log_in(port: u16, role: &str) -> Result<Client, ServerError> {
    Client::login(port, &[("user", role), ("database", "postgres")], SECRET).unwrap()
}

fn refusal(port: u16, role: &str) -> String {
    log_in(port, role).err().unwrap().code
}

fn failure(client: &mut Client, sql: &str) -> String {
    client.try_query(sql).unwrap().err().unwrap().code
}

#[test]
fn a_login_takes_a_valid_password_and_every_permission() {
    on_either_server(|port| {
        let mut admin = Client::connect(port);
        admin.run(&format!("CREATE ROLE ann PASSWORD '{SECRET}' VALID UNTIL '2001-01-01'"));
        assert_eq!(refusal(port, "ann"), "28P01");
        admin.run("ALTER ROLE ann VALID UNTIL 'infinity'");
        assert_eq!(refusal(port, "ann"), "28000");
        admin.run("ALTER ROLE ann LOGIN; REVOKE CONNECT ON DATABASE postgres FROM PUBLIC");
        assert_eq!(refusal(port, "ann"), "42501");
        admin.run("GRANT CONNECT ON DATABASE postgres TO PUBLIC; CREATE USER bob");
        assert_eq!(refusal(port, "bob"), "28P01");

        let verifier = admin.run("SELECT rolpassword FROM pg_authid WHERE rolname = 'ann'");
        admin.run(&format!("ALTER ROLE bob PASSWORD '{verifier}' CONNECTION LIMIT 1"));
        admin.run("ALTER ROLE bob SET lock_timeout = '3s'");
        let mut bob = log_in(port, "bob").unwrap();
        assert_eq!(bob.run("SELECT current_user, current_setting('lock_timeout')"), "bob|3s");
        assert_eq!(failure(&mut bob, "SET SESSION AUTHORIZATION postgres"), "42501");
        assert_eq!(failure(&mut bob, &format!("SELECT pg_cancel_backend({})", admin.pid)), "42501");
        assert_eq!(refusal(port, "bob"), "53300");
        drop(bob);
        eventually("bob has left", || log_in(port, "bob").is_ok());

        for setting in [("role", "postgres"), ("session_replication_role", "replica")] {
            let parameters = [("user", "ann"), ("database", "postgres"), setting];
            let outcome = Client::login(port, &parameters, SECRET).unwrap();
            assert_eq!(outcome.err().unwrap().code, "42501");
        }
    });
}

#[test]
fn a_shared_plan_follows_the_role_and_its_memberships() {
    let server = Server::start(&["worker_threads=1"]);
    let mut admin = server.connect();
    admin.run(&format!(
        "CREATE TABLE t AS SELECT 7 AS a; CREATE ROLE staff; GRANT SELECT ON t TO staff;
         CREATE USER ann PASSWORD '{SECRET}' IN ROLE staff; CREATE USER bob PASSWORD '{SECRET}'"
    ));
    let [mut ann, mut bob] = ["ann", "bob"].map(|role| log_in(server.port, role).unwrap());
    let query = "SELECT a FROM t WHERE a = 7";
    assert_eq!([admin.run(query), ann.run(query)], ["7", "7"]);
    assert_eq!(failure(&mut bob, query), "42501");

    let run = [Message::bind("", "q", 0, &[]), Message::execute("", 0), Message::sync()];
    ann.exchange(&[Message::parse("q", query, &[]), Message::sync()]);
    assert!(ann.exchange(&run).contains("D(7)"));
    admin.run("REVOKE staff FROM ann");
    assert!(ann.exchange(&run).contains("E(42501)"));
    assert_eq!(failure(&mut ann, query), "42501");
}

#[test]
fn roles_privileges_and_policies_survive_a_crash() {
    let mut server = Server::start(&[]);
    server.connect().run(&format!(
        "CREATE ROLE staff; CREATE USER ann PASSWORD '{SECRET}' IN ROLE staff;
         ALTER ROLE ann SET lock_timeout = '3s'; CREATE SCHEMA AUTHORIZATION ann;
         CREATE TABLE t AS VALUES (1, 'a'), (2, 'b'); GRANT SELECT (column1) ON t TO staff;
         ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (column2 = 'b');
         ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO staff"
    ));
    let mut unfinished = server.connect();
    unfinished.run("BEGIN; ALTER ROLE ann SUPERUSER; GRANT ALL ON t TO PUBLIC");
    server.restart(Signal::KILL);

    server.connect().run("CREATE TABLE later AS SELECT 5");
    let mut ann = log_in(server.port, "ann").unwrap();
    assert_eq!(ann.run("SELECT column1, current_setting('lock_timeout') FROM t"), "2|3s");
    assert_eq!(failure(&mut ann, "SELECT column2 FROM t"), "42501");
    assert_eq!(ann.run("TABLE later"), "5");
    ann.run("CREATE TABLE ann.own ()");
    assert_eq!(failure(&mut server.connect(), "DROP ROLE staff"), "2BP01");
    assert!(!server.log().contains(SECRET));
}
