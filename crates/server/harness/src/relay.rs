//! A TCP relay on loopback, which stands for a network that can be partitioned.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{sleep, spawn};
use std::time::Duration;

/// What becomes of the bytes that go one way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    Open,
    /// They arrive once it opens again, as TCP would have it. So does the end of the stream.
    Held,
    /// They end the connection.
    Refused,
}

/// Says how things stand now, towards the server and back.
pub type Link = Arc<dyn Fn() -> [Passage; 2] + Send + Sync>;

/// Relays from the port that it returns to `target`, for as long as this process lives. `link` is
/// given the port that a connection comes from.
pub fn start(target: u16, link: impl Fn(u16) -> Option<Link> + Send + 'static) -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let port = listener.local_addr().unwrap().port();
    spawn(move || {
        for client in listener.incoming().flatten() {
            if let Some(link) = client.peer_addr().ok().and_then(|peer| link(peer.port())) {
                spawn(move || connect(&client, target, &link));
            }
        }
    });
    port
}

/// Whether this process holds the TCP socket on loopback that goes from `port`.
pub fn is_connecting_from(process: u32, port: u16) -> bool {
    let (sockets, local) =
        (std::fs::read_to_string("/proc/net/tcp").unwrap(), format!(":{port:04X}"));
    let rows = sockets.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    let names =
        rows.filter(|row| row[1].ends_with(&local)).map(|row| format!("socket:[{}]", row[9]));
    let names = Vec::from_iter(names);
    let files = std::fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    files.flat_map(|file| file.path().read_link()).any(|it| names.iter().any(|name| it == *name))
}

fn connect(client: &TcpStream, target: u16, link: &Link) {
    let server = passes(link, 0).then(|| TcpStream::connect((Ipv4Addr::LOCALHOST, target)));
    let Some(Ok(server)) = server else { return };
    std::thread::scope(|scope| {
        scope.spawn(|| pump(client, &server, link, 0));
        pump(&server, client, link, 1);
    });
}

fn passes(link: &Link, direction: usize) -> bool {
    while link()[direction] == Passage::Held {
        sleep(Duration::from_millis(20));
    }
    link()[direction] == Passage::Open
}

fn pump(mut from: &TcpStream, mut to: &TcpStream, link: &Link, direction: usize) {
    let _ = to.set_nodelay(true);
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = from.read(&mut buffer).unwrap_or(0);
        if !passes(link, direction) || count == 0 || to.write_all(&buffer[..count]).is_err() {
            let _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
            return;
        }
    }
}
