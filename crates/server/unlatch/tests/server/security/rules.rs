use super::{assert_admits, assert_refuses, follow, psql, reload, write};
use crate::process::{Server, serve};
use rustix::process::Signal;
use std::fs;
use unlatch_harness::Client;

/// The SQLSTATE, or `ok`.
fn outcome(server: &Server, user: &str, database: &str) -> String {
    let login = Client::login(server.port, &[("user", user), ("database", database)], "wrong");
    login.unwrap().map_or_else(|error| error.code, |_| "ok".to_owned())
}

#[test]
fn the_first_rule_that_matches_decides() {
    let server = Server::start(&[]);
    let mut administrator = server.connect();
    administrator.run(
        r#"CREATE ROLE staff; CREATE ROLE team IN ROLE staff; CREATE USER ada IN ROLE team;
        CREATE USER bob; CREATE USER app_1; CREATE USER "all"; CREATE USER "a ""b"",#c""#,
    );
    for database in ["staff", "bob"] {
        administrator.run(&format!("CREATE DATABASE {database}"));
    }
    write(&server, "names", "nobody, # a comment\n@more\n");
    write(&server, "more", "bob");
    write(&server, "last.conf", "host all bob all trust");
    fs::create_dir(server.data().join("rules.d")).unwrap();
    write(&server, "rules.d/2.conf", "host all all all trust");
    write(&server, "rules.d/1.conf", "host all bob all reject");
    write(&server, "rules.d/0.txt", "nonsense");
    for (rules, admitted, refused) in [
        ("host all +staff all trust", ("ada", "postgres"), ("postgres", "postgres")),
        ("host sameuser all samehost trust", ("bob", "bob"), ("ada", "bob")),
        ("host samerole all samenet trust", ("ada", "staff"), ("bob", "staff")),
        ("host all \"all\" 127.0.0.0 255.0.0.0 trust", ("all", "bob"), ("bob", "bob")),
        (r#"host all "a ""b"",#c" all trust"#, ("a \"b\",#c", "bob"), ("ada", "bob")),
        (
            "host staff, bob /^app_\\d+$,ada 127.0.0.1/32 trust",
            ("app_1", "bob"),
            ("app_1", "postgres"),
        ),
        (
            "\u{feff}# a\r\n\r\nhost all \\\r\n @names all trust # b\r\n",
            ("bob", "bob"),
            ("ada", "bob"),
        ),
        ("include_if_exists absent\ninclude last.conf", ("bob", "bob"), ("ada", "bob")),
        ("include_dir rules.d", ("ada", "bob"), ("bob", "bob")),
        (
            "host replication all all trust\nlocal all all trust\nhostssl all all all trust
             host all all 127.0.0.2/32 trust\nhost all all ::/0 trust\nhostnossl all ada all trust",
            ("ada", "bob"),
            ("bob", "bob"),
        ),
    ] {
        follow(&server, rules);
        assert_eq!(outcome(&server, admitted.0, admitted.1), "ok", "{rules}");
        assert_eq!(outcome(&server, refused.0, refused.1), "28000", "{rules}");
    }
    let stream = "options='-c unlatch.stream=on'";
    follow(&server, "host replication all all trust");
    assert_admits(&server, stream);
    follow(&server, "host replication all all reject\nhost all all all trust");
    assert_refuses(&server, stream, "rejects");
}

#[test]
fn a_mistake_names_its_line_and_changes_nothing() {
    let mut server = Server::start(&[]);
    let mut administrator = server.connect();
    write(&server, "empty", "# nobody");
    for (line, cause) in [
        ("host all all all", "ends before its authentication method"),
        ("host all all all ldap", "unsupported authentication method"),
        ("host all all all Trust", "invalid authentication method"),
        ("hostgssenc all all all trust", "unsupported connection type"),
        ("host all all example.com trust", "host names are not supported"),
        ("host all all 10.0.0.0/33 trust", "invalid CIDR address"),
        ("host all all 10.0.0.1 trust", "10.0.0.1/32"),
        ("host all all all peer", "local"),
        ("host all all all cert", "hostssl"),
        ("host all all all trust clientcert=verify-ca", "hostssl"),
        ("host all all all trust map=a", "only for the methods"),
        ("host all all all trust colour=red", "unrecognized"),
        ("host all \"all all trust", "not closed"),
        ("host all /( all trust", "regular expression"),
        ("host all @empty all all trust", "names nothing"),
        ("host all @absent all trust", "could not read"),
    ] {
        write(&server, "pg_hba.conf", &format!("host all all all trust\n\n{line}\n"));
        let complaint = reload(&server).unwrap_err();
        assert!(complaint.contains("line 3 of") && complaint.contains(cause), "{complaint}");
        let shown = "SELECT rule_number, line_number, error IS NULL FROM pg_hba_file_rules";
        assert_eq!(administrator.run(shown), "1|1|t\nNULL|3|f");
    }
    write(&server, "pg_hba.conf", &"include pg_hba.conf\n".repeat(9));
    assert!(reload(&server).unwrap_err().contains("nested too deeply"));
    write(&server, "pg_hba.conf", "# nothing");
    assert!(reload(&server).unwrap_err().contains("has no rules"));
    fs::remove_file(server.data().join("pg_hba.conf")).unwrap();
    assert!(reload(&server).unwrap_err().contains("does not exist"));
    assert_eq!(outcome(&server, "postgres", "postgres"), "28P01");

    server.restart(Signal::TERM);
    let shown = "SELECT type, database, user_name, address, netmask, auth_method, options
        FROM pg_hba_file_rules WHERE rule_number IN (1, 3)";
    let expected = "local|{all}|{postgres}|||peer|{map=owner}\n\
        host|{all}|{all}|127.0.0.0|255.0.0.0|scram-sha-256|";
    assert_eq!(psql(&server, "", shown).unwrap(), expected);

    server.stop(Signal::TERM);
    write(&server, "pg_hba.conf", "host all");
    let start = serve(server.data().parent().unwrap()).output().unwrap();
    assert!(
        !start.status.success() && String::from_utf8_lossy(&start.stderr).contains("line 1 of")
    );
}

#[test]
fn no_method_tells_whether_a_role_or_a_database_exists() {
    let server = Server::start(&[]);
    server.connect().run("CREATE ROLE known PASSWORD 'x'");
    for method in ["scram-sha-256", "md5", "password", "reject", "trust"] {
        follow(&server, &format!("host all all all {method}"));
        let refusal = |user, database| {
            let error = psql(&server, &format!("user={user} dbname={database}"), "").unwrap_err();
            error.replace(user, "?").replace(database, "?")
        };
        assert_eq!(refusal("known", "template1"), refusal("stranger", "nowhere"), "{method}");
    }
    follow(&server, "host all all all password");
    assert_admits(&server, "require_auth=password");
    assert_refuses(&server, "password=wrong", "password authentication failed");
    assert!(server.log().contains("matched line 1 of"));
    follow(&server, "host all all all md5");
    assert_admits(&server, "require_auth=scram-sha-256");
}
