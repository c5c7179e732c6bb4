use super::{assert_admits, assert_refuses, follow, printed, psql, reload, write};
use crate::process::Server;
use rustix::process::{Pid, Signal, kill_process};
use std::fs::{self, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use unlatch_harness::{Client, Message, eventually, postgres};

const OWN_ENCRYPTION: &str = "SELECT ssl, version FROM pg_stat_ssl WHERE pid = pg_backend_pid()";
const CURVE: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256";

fn openssl(server: &Server, arguments: &str) {
    let mut openssl = postgres::program("openssl");
    openssl.current_dir(server.data()).env("OPENSSL_CONF", "/dev/null");
    printed(openssl.args(arguments.split_whitespace()).output().unwrap()).unwrap();
}

/// Makes `file.crt` and `file.key`.
fn certify(server: &Server, file: &str, name: &str, options: &str) {
    let files = format!("-keyout {file}.key -out {file}.crt");
    openssl(server, &format!("req -x509 -noenc -subj /O=Test/CN={name} {files} {options}"));
}

fn authority(server: &Server, file: &str) {
    certify(server, file, file, &format!("{CURVE} -addext basicConstraints=critical,CA:TRUE"));
}

fn ssl_request() -> Message {
    Message::new(0).int16(1234).int16(5679)
}

#[test]
fn loopback_has_no_tls_until_it_is_asked_for() {
    let server = Server::start(&[]);
    assert_eq!(psql(&server, "", OWN_ENCRYPTION).unwrap(), "f|");
    assert_refuses(&server, "sslmode=require", "does not support SSL");
    assert!(!server.data().join("server.key").exists());

    server.connect().run("ALTER SYSTEM SET ssl = on");
    reload(&server).unwrap();
    assert!(server.log().contains("self-signed"));
    let verified = "sslmode=verify-full sslrootcert=server.crt channel_binding=require";
    for (options, version) in [
        ("", "t|TLSv1.3"),
        ("host=localhost sslnegotiation=direct", "t|TLSv1.3"),
        ("ssl_max_protocol_version=TLSv1.2", "t|TLSv1.2"),
    ] {
        assert_eq!(
            psql(&server, &format!("{verified} {options}"), OWN_ENCRYPTION).unwrap(),
            version
        );
    }
    assert_admits(&server, "sslmode=require channel_binding=disable");
    assert_admits(&server, "sslmode=disable");

    server.connect().run("ALTER SYSTEM SET ssl_min_protocol_version = 'TLSv1.3'");
    reload(&server).unwrap();
    assert_refuses(&server, "sslmode=require ssl_max_protocol_version=TLSv1.2", "protocol version");
}

#[test]
fn listening_beyond_loopback_turns_tls_on() {
    let mut server = Server::start(&["listen_addresses=*"]);
    let certificate = fs::read(server.data().join("server.crt")).unwrap();
    server.restart(Signal::TERM);
    assert_eq!(fs::read(server.data().join("server.crt")).unwrap(), certificate);
    // With the default's last rule alone, this client counts as one from elsewhere.
    let rules = fs::read_to_string(server.data().join("pg_hba.conf")).unwrap();
    follow(&server, rules.lines().last().unwrap());
    assert_eq!(psql(&server, "", "SHOW ssl").unwrap(), "on");
    assert_refuses(&server, "sslmode=disable", "need TLS");
}

#[test]
fn a_given_certificate_is_checked_and_reloaded() {
    let server = Server::start(&["ssl=on"]);
    authority(&server, "ca");
    let verified = "host=localhost sslmode=verify-full sslrootcert=ca.crt channel_binding=require";
    assert_refuses(&server, verified, "verify failed");
    certify(&server, "rsa", "rsa", "-newkey rsa:2048 -addext basicConstraints=CA:TRUE");
    let issued = format!("{CURVE} -CA ca.crt -CAkey ca.key");
    for options in ["-sha384 -addext subjectAltName=DNS:localhost", "-sha512 -x509v1", "-sha256"] {
        certify(&server, "server", "localhost", &format!("{issued} {options}"));
        reload(&server).unwrap();
        assert_admits(&server, verified);
    }

    let key = server.data().join("server.key");
    fs::set_permissions(&key, Permissions::from_mode(0o644)).unwrap();
    assert!(reload(&server).unwrap_err().contains("group or world access"));
    fs::copy(server.data().join("rsa.key"), &key).unwrap();
    assert!(reload(&server).unwrap_err().contains("does not belong"));
    openssl(&server, "pkey -in rsa.key -aes128 -passout pass:word -out server.key");
    assert!(reload(&server).unwrap_err().contains("passphrase"));
    assert_admits(&server, verified);

    fs::copy(server.data().join("rsa.key"), &key).unwrap();
    openssl(
        &server,
        "req -x509 -key rsa.key -subj /CN=x -sha384 -sigopt rsa_padding_mode:pss -out pss.crt",
    );
    let certificate = fs::read_to_string(server.data().join("pss.crt")).unwrap();
    write(&server, "server.crt", &format!("\u{feff}{}", certificate.replace('\n', "\r\n")));
    reload(&server).unwrap();
    assert_admits(&server, "sslmode=require channel_binding=require");
}

#[test]
fn clients_prove_themselves_with_certificates() {
    let server = Server::start(&["ssl=on"]);
    let mut administrator = server.connect();
    administrator.run("CREATE USER ada; CREATE USER bob; CREATE USER cy PASSWORD 'cy'");
    authority(&server, "ca");
    authority(&server, "other");
    // It has the real one's name, but not its key.
    certify(&server, "fake", "ca", &format!("{CURVE} -addext basicConstraints=critical,CA:TRUE"));
    let versions = [("new", "-addext basicConstraints=CA:FALSE"), ("old", "-x509v1")];
    for (serial, (file, version)) in (4660..).zip(versions) {
        for signer in ["ca", "other", "fake"] {
            let issued = format!("{CURVE} {version} -CA {signer}.crt -CAkey {signer}.key");
            certify(
                &server,
                &format!("{file}-{signer}"),
                "ada",
                &format!("{issued} -set_serial {serial}"),
            );
        }
        let dates = "-not_before 20200101000000Z -not_after 20210101000000Z";
        certify(
            &server,
            &format!("{file}-late"),
            "ada",
            &format!("{CURVE} {version} -CA ca.crt -CAkey ca.key {dates}"),
        );
    }
    administrator.run("ALTER SYSTEM SET ssl_ca_file = 'ca.crt'");
    write(&server, "pg_ident.conf", "staff \"CN=ada,O=Test\" bob");
    follow(
        &server,
        "hostssl all bob all cert map=staff clientname=DN
         hostssl all cy all scram-sha-256 clientcert=verify-ca
         hostssl all postgres all trust clientcert=verify-full
         hostssl all all all cert",
    );
    let with = |file: &str, user| {
        format!("sslmode=require sslcert={file}.crt sslkey={file}.key user={user}")
    };
    let shown = "SELECT client_dn, client_serial, issuer_dn FROM pg_stat_ssl WHERE ssl";
    let expected = "/O=Test/CN=ada|4660|/O=Test/CN=ca";
    assert_eq!(psql(&server, &with("new-ca", "ada"), shown).unwrap(), expected);
    assert_admits(&server, &with("new-ca", "bob"));
    assert_admits(&server, &with("new-ca", "cy password=cy"));
    assert_refuses(&server, &with("new-ca", "cy"), "password authentication failed");
    assert_refuses(
        &server,
        "sslmode=require user=cy password=cy",
        "requires a valid client certificate",
    );
    for user in ["postgres", "nobody"] {
        assert_refuses(&server, &with("new-ca", user), "certificate authentication failed");
    }
    for (file, _) in versions {
        for ada in ["ada", "ada ssl_max_protocol_version=TLSv1.2"] {
            assert_admits(&server, &with(&format!("{file}-ca"), ada));
        }
        for flaw in ["other", "fake", "late"] {
            assert_refuses(&server, &with(&format!("{file}-{flaw}"), "ada"), "alert");
        }
    }

    write(&server, "ca.conf", "[ca]\ndatabase = index\ncrlnumber = number\ndefault_md = sha256\n");
    write(&server, "index", "");
    write(&server, "number", "01\n");
    administrator.run("ALTER SYSTEM SET ssl_crl_file = 'ca.crl'");
    let ca = "ca -config ca.conf -name ca -cert ca.crt -keyfile ca.key";
    for (file, _) in versions {
        assert_admits(&server, &with(&format!("{file}-ca"), "ada"));
        openssl(&server, &format!("{ca} -revoke {file}-ca.crt"));
        openssl(&server, &format!("{ca} -gencrl -crldays 1 -out ca.crl"));
        reload(&server).unwrap();
        assert_refuses(&server, &with(&format!("{file}-ca"), "ada"), "revoked");
    }
}

#[test]
fn a_handshake_must_be_clean_and_prompt() {
    let server = Server::start(&["ssl=on", "authentication_timeout=1s"]);
    let mut stalled = Client::open(server.port).unwrap();
    stalled.send(&[ssl_request()]);
    stalled.socket().read_exact(&mut [0]).unwrap();
    stalled.socket().write_all(b"\x16\x03\x01\x01").unwrap();

    let mut eager = Client::open(server.port).unwrap();
    let startup = Message::startup(3 << 16, &[("user", "postgres")]);
    assert_eq!(eager.exchange(&[ssl_request(), startup]), "E(08P01) EOF");

    let mut nameless = postgres::program("openssl");
    nameless.args(["s_client", "-quiet", "-connect", &format!("127.0.0.1:{}", server.port)]);
    let answer = nameless.stdin(Stdio::null()).output().unwrap().stdout;
    assert!(String::from_utf8_lossy(&answer).contains("without ALPN"));
    assert_eq!(stalled.replies_until(b'Z'), "E(57014) EOF");
}

#[test]
fn large_messages_and_cancels_pass_through() {
    let server = Server::start(&["ssl=on"]);
    let rows: String = (0..40_000).map(|it| format!("{it}\t{}\n", "x".repeat(it % 200))).collect();
    write(&server, "rows", &rows);
    write(&server, "long.sql", &format!("SELECT length('{}')", "y".repeat(3_000_000)));
    server.connect().run("CREATE TABLE t (a int, b text)");
    assert_eq!(psql(&server, "sslmode=require", "\\copy t FROM rows").unwrap(), "COPY 40000");
    assert!(psql(&server, "sslmode=require", "COPY t TO STDOUT").unwrap() == rows.trim());
    assert_eq!(psql(&server, "sslmode=require", "\\i long.sql").unwrap(), "3000000");
    assert_eq!(
        psql(&server, "sslmode=require", "SELECT repeat('z', 20000000)").unwrap().len(),
        20_000_000
    );

    follow(&server, "hostssl all all all trust");
    let mut sleeper = postgres::client("psql", server.port);
    let sleeper =
        sleeper.args(["-Xc", "SELECT pg_sleep(100)"]).stderr(Stdio::piped()).spawn().unwrap();
    let sleeping = "SELECT count(*) FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(100)'";
    eventually("it sleeps", || psql(&server, "", sleeping).unwrap() == "1");
    kill_process(Pid::from_child(&sleeper), Signal::INT).unwrap();
    assert!(
        printed(sleeper.wait_with_output().unwrap()).unwrap_err().contains("due to user request")
    );
}
