use super::{assert_admits, assert_refuses, follow, printed, psql, write};
use crate::process::{Server, serve};
use rustix::process::Signal;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixListener;
use std::process::Command;
use tempfile::TempDir;

fn start(directory: &TempDir, more: &[&str]) -> (Server, String) {
    let directory = directory.path().display();
    let setting = format!("unix_socket_directories={directory}");
    (Server::start(&[&[&*setting], more].concat()), format!("host={directory} password=''"))
}

#[test]
fn the_owner_of_the_data_needs_no_password() {
    let directory = TempDir::new().unwrap();
    let (mut server, local) = start(&directory, &["unix_socket_permissions=0770"]);
    let socket = directory.path().join(format!(".s.PGSQL.{}", server.port));
    assert_eq!(socket.metadata().unwrap().mode() & 0o777, 0o770);
    let own = "SELECT client_addr, client_port FROM pg_stat_activity WHERE pid = pg_backend_pid()";
    assert_eq!(psql(&server, &local, own).unwrap(), "|-1");
    psql(&server, &local, "ALTER ROLE postgres PASSWORD 'new'; CREATE USER ada").unwrap();
    assert_admits(&server, "password=new");
    for user in ["ada", "stranger"] {
        assert_refuses(&server, &format!("{local} user={user}"), "Peer authentication failed");
    }

    // A user may have no name, in a container.
    if let Ok(name) = printed(Command::new("id").arg("-un").output().unwrap()) {
        let roles = format!("CREATE USER \"{name}_db\"; CREATE USER \"{name}\"");
        let _ = psql(&server, &local, &roles);
        assert_admits(&server, &format!("{local} user={name}"));
        write(
            &server,
            "pg_ident.conf",
            &format!("mine {name} ada\nmine /^(.*)$ \\1_db\nother x all"),
        );
        follow(&server, "local all all peer map=mine");
        assert_admits(&server, &format!("{local} user=ada"));
        assert_refuses(&server, &local, "Peer authentication failed");
        if name != "postgres" {
            assert_admits(&server, &format!("{local} user={name}_db"));
        }
    }
    server.stop(Signal::TERM);
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}

#[test]
fn only_an_abandoned_socket_is_replaced() {
    let directory = TempDir::new().unwrap();
    let alone = |home: &std::path::Path, directory: &str| {
        let mut command = serve(home);
        let directories = format!("unix_socket_directories={directory}");
        command.args(["-c", "listen_addresses=", "-c", &directories, "-p", "5555"]);
        printed(command.output().unwrap()).unwrap_err()
    };
    let (home, name) = (TempDir::new().unwrap(), directory.path().to_str().unwrap());
    let socket = directory.path().join(".s.PGSQL.5555");
    let lock = directory.path().join(".s.PGSQL.5555.lock");

    fs::write(&socket, "precious").unwrap();
    assert!(alone(home.path(), name).contains("in the way"));
    assert_eq!(fs::read_to_string(&socket).unwrap(), "precious");
    fs::remove_file(&socket).unwrap();
    let listener = UnixListener::bind(&socket).unwrap();
    assert!(alone(home.path(), name).contains("another server"));
    drop(listener);
    fs::write(&lock, format!("{}\n/elsewhere\n", std::process::id())).unwrap();
    assert!(alone(home.path(), name).contains("another server"));
    fs::remove_file(&lock).unwrap();
    assert!(alone(home.path(), &"long/".repeat(30)).contains("longer than 107 bytes"));

    let mut server = Server::start_with(|command| {
        command.args(["-c", "listen_addresses=", "-p", "5555", "-c"]);
        command.arg(format!("unix_socket_directories={name}"));
    });
    assert!(alone(home.path(), name).contains("another server"));
    server.restart(Signal::KILL);
    assert_admits(&server, &format!("host={name}"));
}
