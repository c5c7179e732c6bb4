//! The Prometheus endpoint.

use crate::process::{Server, serve};
use std::io::{Read, Write};
use std::net::TcpStream;

fn ask(address: &str, request: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    // A request that is refused may be cut off.
    let _ = stream.read_to_string(&mut reply);
    reply
}

#[test]
fn it_serves_counts_while_a_scraper_dawdles() {
    let server = Server::start(&["prometheus_address=0"]);
    let log = server.log();
    let address = log.split_once("http://").unwrap().1.split_once("/metrics").unwrap().0;
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let mut dawdler = TcpStream::connect(address).unwrap();
    dawdler.write_all(b"GET /met").unwrap();

    let mut client = server.connect();
    client.run("CREATE TABLE secret AS SELECT generate_series(1, 3)");
    client.run("SELECT pg_stat_reset(), pg_sleep(0.012)");
    client.run("BEGIN");
    let reply = ask(address, "GET /metrics HTTP/1.1\r\nHost: here\r\n\r\n");
    assert!(reply.starts_with("HTTP/1.1 200 OK\r\n") && reply.ends_with("# EOF\n"), "{reply}");
    for line in [
        r#"unlatch_commits_total{database="postgres"} 2.0"#,
        r#"unlatch_rows_inserted_total{database="postgres"} 3.0"#,
        r#"unlatch_statement_seconds_bucket{le="+Inf",database="postgres"} 3"#,
        r#"unlatch_connections{state="idle in transaction"} 1.0"#,
        "unlatch_cache_frames 4096.0",
        "unlatch_replica 0.0",
    ] {
        assert!(reply.lines().any(|it| it == line), "{line} is not in:\n{reply}");
    }
    assert!(!reply.contains("secret"));

    assert!(ask(address, "GET / HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404 "));
    assert!(ask(address, "POST /metrics HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 405 "));
    assert_eq!(ask(address, &"x".repeat(9000)), "");
}

#[test]
fn it_is_off_by_default_and_a_wrong_address_is_refused() {
    assert!(!Server::start(&[]).log().contains("metrics"));
    let home = tempfile::TempDir::new().unwrap();
    let output = serve(home.path()).args(["-c", "prometheus_address=yes"]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("prometheus_address \"yes\""));
    assert!(!output.status.success() && !home.path().join("data").exists());
}
