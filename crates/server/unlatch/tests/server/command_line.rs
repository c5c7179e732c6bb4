//! Starting and stopping.

use crate::process::{Server, serve};
use rustix::process::Signal;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use tempfile::TempDir;
use unlatch_harness::{Client, Message, postgres};

#[track_caller]
fn assert_refused(command: &mut Command, expected: &str) {
    let mut process = command.stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(process.stderr.take().unwrap()).lines().map(Result::unwrap);
    let complaint: String = lines.take_while(|line| !line.contains("is ready")).collect();
    process.kill().unwrap();
    assert!(!process.wait().unwrap().success() && complaint.contains(expected), "{complaint}");
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn the_start_up_message_shows_a_command_that_works() {
    let mut server = Server::start_with(|command| {
        command.env_remove("UNLATCH_PASSWORD");
    });
    assert_eq!((mode(&server.data()), mode(&server.data().join("password"))), (0o700, 0o600));
    let psql = postgres::program("psql");
    let programs = Path::new(psql.get_program()).parent().unwrap().display();
    for _ in 0..2 {
        let log = server.log();
        let line = log.lines().find(|line| line.contains("psql -h")).unwrap();
        let script = format!("PATH='{programs}':$PATH; {line} -XAtwc 'SELECT 6 * 7'");
        let output = Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(output.stdout, b"42\n", "{output:?}");
        server.restart(Signal::TERM);
    }
}

fn unlatch(arguments: &[&str]) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_unlatch")).args(arguments).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn every_command_has_help_with_examples_and_is_completed() {
    let version = format!("unlatch {}\n", env!("CARGO_PKG_VERSION"));
    assert_eq!(unlatch(&["--version"]), (Some(0), version));
    let (help, script) = (unlatch(&["--help"]).1, unlatch(&["completions", "bash"]).1);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).collect();
    assert!(commands.contains(&"serve"), "{help}");
    for command in commands.into_iter().filter(|&it| it != "help") {
        let help = unlatch(&[command, "--help"]).1;
        let (_, examples) = help.split_once("Example").expect(command);
        assert!(examples.contains(&format!("unlatch {command}")), "{help}");
        assert!(script.contains(&format!("unlatch,{command})")), "{command}");
    }
    assert!(Command::new("bash").args(["-nc", &script]).status().unwrap().success());
}

#[test]
fn a_mistake_exits_with_2_and_a_failure_with_1() {
    assert_eq!(unlatch(&["sevre"]).0, Some(2));
    assert_eq!(unlatch(&["serve", "--temp", "-D", "data"]).0, Some(2));
    assert_eq!(unlatch(&["serve", "--temp", "-c", "work_mem=lots"]).0, Some(2));
    assert_eq!(unlatch(&["serve", "-p", "0", "-D", "/dev/null/data"]).0, Some(1));
}

#[test]
fn a_service_manager_hears_of_readiness() {
    let home = TempDir::new().unwrap();
    let manager = UnixDatagram::bind(home.path().join("notify")).unwrap();
    manager.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let mut server = Server::start_with(|command| {
        command.env("NOTIFY_SOCKET", home.path().join("notify"));
    });
    assert!(server.stop(Signal::TERM).success());
    for expected in ["READY=1", "STOPPING=1"] {
        let mut state = [0; 32];
        let length = manager.recv(&mut state).unwrap();
        assert_eq!(&state[..length], expected.as_bytes());
    }
}

#[test]
fn a_given_password_is_not_stored() {
    assert!(!Server::start(&[]).data().join("password").exists());
}

#[test]
fn a_port_or_directory_in_use_is_refused() {
    let (server, home) = (Server::start(&[]), TempDir::new().unwrap());
    let port = server.port.to_string();
    assert_refused(
        serve(home.path()).args(["-p", &port]),
        &format!("port {port} is already in use"),
    );
    assert!(!home.path().join("data").exists());
    assert_refused(serve(home.path()).arg("-D").arg(server.data()), "in use by another server");
    assert_eq!(server.connect().run("SELECT 1"), "1");
}

#[test]
fn mistakes_are_named_and_leave_nothing_behind() {
    let home = TempDir::new().unwrap();
    std::fs::write(home.path().join("thesis"), "irreplaceable").unwrap();
    for (arguments, expected) in [
        (["-D", "."], "is not an Unlatch data directory"),
        (["-D", "thesis"], "could not use \"thesis\""),
        (["-c", "shared_bufers=1GB"], "unrecognized configuration parameter \"shared_bufers\""),
        (["-c", "shared_buffers=lots"], "shared_buffers"),
        (["-c", "fsync"], "expected NAME=VALUE"),
        (["-c", "listen_addresses="], "no address"),
        (["-p", "65536"], "65536"),
    ] {
        assert_refused(serve(home.path()).args(arguments), expected);
        assert_eq!(home.path().read_dir().unwrap().count(), 1);
    }
    assert_refused(serve(home.path()).env("UNLATCH_PASSWORD", ""), "UNLATCH_PASSWORD is empty");
}

#[test]
fn a_signal_ends_every_connection_and_keeps_what_was_committed() {
    for signal in [Signal::INT, Signal::TERM] {
        let mut server = Server::start(&[]);
        let [mut idle, mut holder, mut waiter, mut sleeper, mut copier] =
            [(); 5].map(|()| server.connect());
        idle.run("CREATE TABLE t (n int); INSERT INTO t VALUES (1)");
        holder.run("BEGIN; UPDATE t SET n = 2");
        waiter.send(&[Message::query("BEGIN; UPDATE t SET n = 3; SELECT pg_sleep(1000)")]);
        assert!(waiter.waits(&mut idle));
        sleeper.send(&[Message::query("SELECT pg_sleep(1000)")]);
        copier.send(&[Message::query("COPY t FROM STDIN"), Message::copy_data("4\n")]);
        assert_eq!(copier.replies_until(b'G'), "G");
        let mut stranger = Client::open(server.port).unwrap();
        stranger.send(&[Message::startup(3 << 16, &[("user", "postgres")])]);
        assert_eq!(stranger.replies_until(b'R'), "R");

        assert!(server.stop(signal).success());
        for mut client in [idle, holder, waiter, sleeper, copier, stranger] {
            let replies = client.replies_until(b'Z');
            assert!(replies.ends_with("E(57P01) EOF"), "{replies}");
        }
        server.respawn();
        server.await_ready();
        assert_eq!(server.connect().run("SELECT n FROM t"), "1");
    }
}
