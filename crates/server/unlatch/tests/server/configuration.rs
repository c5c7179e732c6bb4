//! Configuration files, ALTER SYSTEM and reloading.

use crate::process::{Server, serve, write_files};
use rustix::process::Signal;
use tempfile::TempDir;
use unlatch_harness::{Client, Message, PASSWORD, eventually, repository};

const FILE: &str = "postgresql.conf";

#[track_caller]
fn failure(client: &mut Client, sql: &str) -> String {
    client.try_query(sql).unwrap().expect_err(sql).code
}

/// What a server says that refuses to start on these files.
#[track_caller]
fn complaint(files: &[(&str, impl AsRef<[u8]>)]) -> String {
    let home = TempDir::new().unwrap();
    write_files(&home.path().join("data"), files);
    // Should the files be accepted, this ends the server all the same.
    let output = serve(home.path()).args(["-c", "listen_addresses=no host"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    let directory = format!("{}/data/", home.path().canonicalize().unwrap().display());
    String::from_utf8(output.stderr).unwrap().replace(&directory, "")
}

fn origin(client: &mut Client, name: &str) -> String {
    client.run(&format!(
        "SELECT setting, source, substring(sourcefile FROM '[^/]*$'), sourceline, reset_val
         FROM pg_settings WHERE name = '{name}'"
    ))
}

#[test]
fn the_reference_page_is_current() {
    let (file, page) =
        (repository().join("docs/settings.md"), unlatch_session::Config::reference_page());
    if std::env::var_os("REWRITE").is_some() {
        std::fs::write(&file, &page).unwrap();
    }
    assert!(std::fs::read_to_string(file).unwrap() == page, "it is stale: run `make settings`");
}

#[test]
fn every_line_of_a_new_directorys_file_works_without_its_hash() {
    let server = Server::start(&[]);
    let mut client = server.connect();
    let all = "SELECT name, setting FROM pg_settings";
    let before = client.run(all);
    let sample = std::fs::read_to_string(server.data().join(FILE)).unwrap();
    assert!(sample.contains("before it spills.\n#work_mem = 4MB\n"), "{sample}");
    let is_setting = |line: &&str| line.starts_with(char::is_alphabetic);
    let lines: Vec<_> =
        sample.lines().filter_map(|it| it.strip_prefix('#').filter(is_setting)).collect();
    write_files(&server.data(), &[(FILE, lines.join("\n"))]);
    assert_eq!(client.run("SELECT pg_reload_conf()"), "t");
    assert_eq!(client.run("SELECT count(*) FROM pg_file_settings"), lines.len().to_string());
    assert_eq!(client.run(all), before);
}

#[test]
fn files_have_postgresqls_syntax() {
    let main = "\u{feff}# Windows wrote this\r\n\r\nWORK_MEM 8MB # no equals sign\r\n\
        lock_timeout=nonsense\r\nlock_timeout = '1.5 min'\r\n\tjit\t=\tTrue\r\n\
        my.text = 'it''s \\'#1\\'\\t\\101\\\\ é'\r\nmy.word = a/b-c:1.5\r\n\
        extra_float_digits = -2\r\nfrom_collapse_limit = 010\r\n\
        include 'more/first.conf'\r\ninclude_if_exists = 'absent.conf'\r\ninclude_dir conf.d";
    let files = [
        (FILE, main),
        ("more/first.conf", "my.first = 1\rinclude = 'second.conf'"),
        ("more/second.conf", "\nmaintenance_work_mem = 0x400"),
        ("conf.d/10.conf", "my.order = ten"),
        ("conf.d/20.conf", "my.order = twenty"),
        ("conf.d/.hidden.conf", "not a setting at all"),
    ];
    let server = Server::start_with_files(&files, &[]);
    let mut client = server.connect();
    for (name, expected) in [
        ("work_mem", "8MB"),
        ("lock_timeout", "90s"),
        ("jit", "on"),
        ("my.text", "it's '#1'\tA\\ é"),
        ("my.word", "a/b-c:1.5"),
        ("extra_float_digits", "-2"),
        ("from_collapse_limit", "8"),
        ("my.first", "1"),
        ("my.order", "twenty"),
    ] {
        assert_eq!(client.run(&format!("SELECT current_setting('{name}')")), expected, "{name}");
    }
    let included = origin(&mut client, "maintenance_work_mem");
    assert_eq!(included, "1024|configuration file|second.conf|2|1024");
    let lines = "SELECT sourceline, applied FROM pg_file_settings WHERE name = 'lock_timeout'";
    assert_eq!(client.run(lines), "4|f\n5|t");
}

#[test]
fn each_mistake_is_named_with_its_line() {
    for (line, expected) in [
        ("shared_bufers = 1GB", "\"shared_bufers\". Perhaps you meant \"shared_buffers\"."),
        ("work_mem = 64mb", "\"64mb\". Perhaps you meant \"64MB\"."),
        ("lock_timeout = '5 seconds'", "Perhaps you meant \"5s\"."),
        ("bytea_output = escaped", "Perhaps you meant \"escape\"."),
        ("fsync = flase", "Perhaps you meant \"false\"."),
        ("timezone = Europe/Pariss", "Perhaps you meant \"Europe/Paris\"."),
        ("timezone = tokyo", "Perhaps you meant \"Asia/Tokyo\"."),
        ("log_destination = json", "Perhaps you meant \"jsonlog\"."),
        ("work_mem = 1", "1 kB is outside the valid range"),
        ("work_mem = 64 MB", "must be in 'single quotes'"),
        ("search_path = \"public\"", "must be in 'single quotes'"),
        ("work_mem = 64MB;", "semicolon"),
        ("work_mem =", "the value is missing"),
        ("my.password = 'hunter2", "the closing quote is missing"),
        ("[server]", "must start with a setting's name"),
        ("server_version = 17", "cannot be changed"),
        ("role = postgres", "cannot be changed"),
        ("exit_on_error = on", "setting \"exit_on_error\" to \"on\" is not supported"),
        ("include 'absent.conf'", "could not read \"absent.conf\""),
        ("include_dir '.'", "includes itself"),
    ] {
        let complaint = complaint(&[(FILE, format!("# first\n\n{line}\n"))]);
        assert!(complaint.starts_with("unlatch: postgresql.conf, line 3: "), "{complaint}");
        assert!(complaint.contains(expected) && !complaint.contains("hunter2"), "{complaint}");
    }
    assert_eq!(complaint(&[(FILE, "one = 1\nport = x\n")]).lines().count(), 2);
    assert!(complaint(&[(FILE, b"\xff\xfej\0i\0t\0")]).contains("UTF-16"));
    assert!(
        complaint(&[(FILE, b"# caf\xe9\nmy.x = 'caf\xe9'")])
            .contains("line 2: the value is not in UTF-8")
    );
    let names: Vec<_> =
        (0..12).map(|n| if n == 0 { FILE.into() } else { format!("{n}.conf") }).collect();
    let chain: Vec<_> =
        (names.iter().zip(1..)).map(|(name, n)| (&**name, format!("include '{n}.conf'"))).collect();
    assert!(complaint(&chain).contains("10.conf, line 1: includes are nested more than 10 deep"));
}

#[test]
fn a_file_that_was_tuned_for_postgresql_is_accepted() {
    let file = "max_connections = 100\nshared_buffers = 128MB\ndynamic_shared_memory_type = posix
        max_wal_size = 1GB\nmin_wal_size = 80MB\nwal_buffers = -1\nwal_level = replica
        log_timezone = 'Etc/UTC'\nautovacuum_worker_slots = 16\ndatestyle = 'iso, mdy'
        timezone = 'Etc/UTC'\nlc_messages = 'en_US.utf8'\nlc_monetary = 'en_US.utf8'
        lc_numeric = 'en_US.utf8'\nlc_time = 'en_US.utf8'\nhuge_pages = off\nlog_file_mode = 0600
        default_text_search_config = 'pg_catalog.english'\ncheckpoint_completion_target = 0.9
        random_page_cost = 1.1\nmax_worker_processes = 8\nlog_line_prefix = '%m [%p] '
        shared_preload_libraries = 'pg_stat_statements'\narchive_mode = off";
    let server = Server::start_with_files(&[(FILE, file)], &[]);
    assert_eq!(server.connect().run("SELECT to_char(1234.5, 'L9G999D99')"), "$ 1,234.50");
    let log = server.log();
    let line = log.lines().find(|it| it.contains("have no effect")).unwrap();
    assert!(line.contains("huge_pages") && !line.contains("max_connections"), "{line}");
}

#[test]
fn each_source_outranks_those_before_it() {
    let files = [
        (FILE, "work_mem = 101\nlock_timeout = 101\nstatement_timeout = 1000101"),
        ("postgresql.auto.conf", "lock_timeout = 102\nstatement_timeout = 1000102"),
    ];
    let server = Server::start_with_files(&files, &["statement_timeout=1000103"]);
    let mut admin = server.connect();
    assert_eq!(origin(&mut admin, "jit"), "off|default|NULL|NULL|off");
    assert_eq!(origin(&mut admin, "work_mem"), "101|configuration file|postgresql.conf|1|101");
    let automatic = "102|configuration file|postgresql.auto.conf|1|102";
    assert_eq!(origin(&mut admin, "lock_timeout"), automatic);
    assert_eq!(origin(&mut admin, "statement_timeout"), "1000103|command line|NULL|NULL|1000103");
    for (owner, value, source) in [
        ("DATABASE postgres", 104, "database"),
        ("ROLE postgres", 105, "user"),
        ("ROLE postgres IN DATABASE postgres", 106, "database user"),
    ] {
        admin.run(&format!("ALTER {owner} SET work_mem = {value}"));
        let expected = format!("{value}|{source}|NULL|NULL|{value}");
        assert_eq!(origin(&mut server.connect(), "work_mem"), expected);
    }
    let parameters = [("user", "postgres"), ("work_mem", "107")];
    let mut client = Client::login(server.port, &parameters, PASSWORD).unwrap().unwrap();
    client.run("SET work_mem = 108");
    assert_eq!(origin(&mut client, "work_mem"), "108|session|NULL|NULL|107");
    client.run("RESET work_mem");
    assert_eq!(origin(&mut client, "work_mem"), "107|client|NULL|NULL|107");
}

#[test]
fn a_reload_reaches_what_a_session_has_not_overridden() {
    let server = Server::start_with_files(&[(FILE, "lock_timeout = 7\nmy.gone = 1")], &[]);
    let [mut follower, mut rebel, mut busy] = [(); 3].map(|()| server.connect());
    rebel.run("SET work_mem = 4096; SET my.x = own; SET jit = off; RESET jit");
    follower.run("BEGIN; SET work_mem = 300; ROLLBACK");
    busy.run("BEGIN; SET LOCAL work_mem = 400");
    let loaded = follower.run("SELECT pg_conf_load_time()");

    let file =
        "work_mem = 200\nmy.x = file\njit = on\ntimezone = 'Asia/Tokyo'\nmax_connections = 9";
    write_files(&server.data(), &[(FILE, file)]);
    server.signal(Signal::HUP);
    eventually("it has reloaded", || server.log().contains("was reloaded"));
    assert!(follower.exchange(&[Message::query("")]).contains('S'), "it is told of the zone");
    let shown = "SELECT array_agg(current_setting(name)) FROM
        unnest('{work_mem, my.x, jit, lock_timeout, my.gone}'::text[]) name";
    assert_eq!(follower.run(shown), "{200kB,file,on,0,\"\"}");
    assert_eq!(rebel.run(shown), "{4MB,own,on,0,\"\"}");
    rebel.run("RESET ALL");
    busy.run("COMMIT");
    assert_eq!([rebel.run(shown), busy.run(shown)], [follower.run(shown), follower.run(shown)]);
    assert_eq!(follower.run(&format!("SELECT pg_conf_load_time() > '{loaded}'")), "t");

    let pending = "SELECT name, setting FROM pg_settings WHERE pending_restart";
    assert_eq!(follower.run(pending), "max_connections|1000");
    write_files(&server.data(), &[(FILE, "")]);
    follower.run("SELECT pg_reload_conf()");
    assert_eq!(follower.run(pending), "");
}

#[test]
fn a_bad_file_changes_nothing() {
    let server = Server::start_with_files(&[(FILE, "work_mem = 100")], &[]);
    let mut client = server.connect();
    write_files(&server.data(), &[(FILE, "work_mem = 200\nlock_timout = 1")]);
    assert_eq!(client.run("SELECT pg_reload_conf()"), "f");
    assert_eq!(
        [&mut client, &mut server.connect()].map(|it| it.run("SHOW work_mem")),
        ["100kB"; 2]
    );
    assert!(server.log().contains("postgresql.conf, line 2: unrecognized"));
    assert_eq!(
        client.run("SELECT sourceline, applied, error FROM pg_file_settings"),
        "1|f|NULL\n2|f|unrecognized configuration parameter \"lock_timout\""
    );
}

#[test]
fn alter_system_outlasts_a_kill_and_keeps_text_as_text() {
    let mut server = Server::start(&[]);
    let mut client = server.connect();
    let text = "a'\\\r\nfsync = off # é";
    client.run(&format!("ALTER SYSTEM SET my.text = $${text}$$"));
    for change in
        ["SET max_connections = 7", "SET search_path = a, \"B\"", "SET jit = on", "RESET jit"]
    {
        client.run(&format!("ALTER SYSTEM {change}"));
    }
    assert_eq!(client.run("SHOW search_path"), "\"$user\", public");
    server.restart(Signal::KILL);
    let mut client = server.connect();
    let shown = ["my.text", "max_connections", "search_path", "jit", "fsync"];
    let shown = shown.map(|name| client.run(&format!("SELECT current_setting('{name}')")));
    assert_eq!(shown, [text, "7", "a, \"B\"", "off", "on"]);
    client.run("ALTER SYSTEM RESET ALL");
    assert_eq!(client.run("SELECT count(*) FROM pg_file_settings"), "0");
}

#[test]
fn wrong_changes_are_refused() {
    let server = Server::start_with_files(&[(FILE, "work_mem = 100")], &[]);
    let mut client = server.connect();
    for (sql, code) in [
        ("ALTER SYSTEM SET work_mme = 1", "42704"),
        ("ALTER SYSTEM RESET work_mme", "42704"),
        ("ALTER SYSTEM SET work_mem = 'lots'", "22023"),
        ("ALTER SYSTEM SET server_version = '17'", "55P02"),
        ("ALTER SYSTEM SET \"my.a b\" = 1", "42602"),
        ("ALTER SYSTEM SET \"my.a\u{a0}b\" = 1", "42602"),
        ("SELECT 1; ALTER SYSTEM SET jit = on", "25001"),
        ("DO 'BEGIN ALTER SYSTEM SET jit = on; END'", "25001"),
        ("SET max_connections = 5", "55P02"),
        ("SET authentication_timeout = 5", "55P02"),
    ] {
        assert_eq!(failure(&mut client, sql), code, "{sql}");
    }
    client.run("CREATE ROLE guest; SET ROLE guest");
    for sql in [
        "ALTER SYSTEM SET jit = on",
        "ALTER SYSTEM RESET ALL",
        "SELECT pg_reload_conf()",
        "TABLE pg_file_settings",
        "SET log_statement = none",
        "SHOW data_directory",
        "SELECT current_setting('config_file', true)",
    ] {
        assert_eq!(failure(&mut client, sql), "42501", "{sql}");
    }
    assert_eq!(origin(&mut client, "work_mem"), "100|configuration file|NULL|NULL|100");
    assert_eq!(origin(&mut client, "data_directory"), "");
    assert!(!server.data().join("postgresql.auto.conf").exists());
}
