use crate::process::Server;
use unlatch_harness::Message;

#[test]
fn no_password_reaches_a_view_or_the_log() {
    let server = Server::start(&["log_statement=all", "log_min_duration_statement=0"]);
    let (mut client, mut observer) = (server.connect(), server.connect());
    let shown = format!("SELECT query FROM pg_stat_activity WHERE pid = {}", client.pid);
    let long = format!(
        "DO $$ DECLARE p text := 'hush'; BEGIN {} EXECUTE 'ALTER ROLE ada PASSWORD ' || quote_literal(p); END $$",
        " ".repeat(2000)
    );
    for statement in [
        "CREATE USER ada PASSWORD 'hush'",
        "/* a */ alter role ada encrypted Password/* hush */E'\\'hush' VALID UNTIL 'infinity'",
        "ALTER ROLE ada PASSWORD $q$hu'sh$q$; SELECT 1",
        "ALTER ROLE ada PASSWORD 'a'\n'hush'",
        "ALTER ROLE ada PASSWORD U&'hush'",
        "ALTER ROLE ada PASSWORD hush",
        "ALTER ROLE ada PASSWORD \"hush\"",
        "ALTER ROLE ada PASSWORD 'hush",
        "ALTER ROLE ada PASSWORD 'a'hush'b'",
        "ALTER ROLE ada PASSWORD = 'hush'",
        "\n ALTER ROLE ada PASWORD 'hush'",
        "ALTR ROLE ada PASSWORD 'hush'",
        "CREATE USER bob IDENTIFIED BY hush",
        "DO $$ BEGIN ALTER ROLE absent PASSWORD 'hush'; END $$",
        "DO 'BEGIN EXECUTE ''ALTER ROLE ada PASSWORD hush''; END'",
        "DO $$ BEGIN EXECUTE format('ALTER ROLE %I PASSWORD %L', 'ada', 'hush'); END $$",
        &long,
        "SELECT 'host=a password=hush'::int",
        "SELECT 'postgres://ada:hush@host/db'",
        "CREATE USER MAPPING FOR ada SERVER s OPTIONS (password 'hush')",
        "UPDATE \"users\" SET \"password\" = 'hush'",
        "UPDATE users SET new_password = crypt('hush', salt)",
        "SELECT f(password => 'hush')",
        "SELECT f(Password:='hush')",
        "PREPARE p AS SELECT 'password = hush'",
    ] {
        client.try_query(statement).unwrap().ok();
        let shown = observer.run(&shown);
        assert!(shown.contains("<redacted>") && !shown.contains("hush"), "{shown}");
    }
    let parse = Message::new(b'P').text("q").text("ALTER ROLE ada PASSWORD 'hush'").int16(0);
    client.exchange(&[parse, Message::new(b'S')]);
    let prepared = client.run("SELECT statement FROM pg_prepared_statements ORDER BY name");
    assert_eq!(prepared, "PREPARE p AS SELECT '<redacted>'\nALTER ROLE ada PASSWORD '<redacted>'");
    assert!(!server.log().contains("hush"), "{}", server.log());

    for harmless in ["SELECT 'a' AS password, 'http://a:80/b@c'", "SHOW password_encryption"] {
        client.run(harmless);
        assert_eq!(observer.run(&shown), harmless);
    }
}

#[test]
fn verifiers_and_the_servers_files_are_for_superusers() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    client.run("CREATE USER ada CREATEROLE CREATEDB PASSWORD 'x' IN ROLE pg_monitor");
    client.run("CREATE TABLE t (a text); GRANT ALL ON t TO ada; SET SESSION AUTHORIZATION ada");
    for statement in [
        "TABLE pg_authid",
        "TABLE pg_shadow",
        "TABLE pg_hba_file_rules",
        "TABLE pg_ident_file_mappings",
        "TABLE pg_file_settings",
        "COPY t FROM 'pg_hba.conf'",
        "COPY t TO '/absent/file'",
        "COPY t TO PROGRAM 'true'",
        "GRANT pg_read_server_files TO ada",
    ] {
        assert_eq!(client.try_query(statement).unwrap().unwrap_err().code, "42501", "{statement}");
    }
    let masks = "SELECT rolpassword, passwd FROM pg_roles, pg_user WHERE rolname = 'ada' AND usename = 'ada'";
    assert_eq!(client.run(masks), "********|********");
}
