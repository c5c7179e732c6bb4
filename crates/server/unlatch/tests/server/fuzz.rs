//! Damaged messages and COPY data must get an answer, and never a panic or a hang.
//!
//! `SOAK=n` makes each test n times as long.

use crate::process::Server;
use fastrand::Rng;
use std::io::{Read, Write};
use std::net::Shutdown;
use unlatch_harness::Message;

const TABLE: &str = "CREATE TABLE t (n int, s text, d numeric)";

fn rounds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("SOAK").map_or(1, |factor| factor.parse().unwrap())
}

fn spoil(random: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    const TELLING: &[u8] = b"\0\x01\x7f\x80\xff\\.\"\t,\r\nNx7";
    for _ in 0..random.usize(1..4) {
        let (at, byte) = (random.usize(..=bytes.len()), TELLING[random.usize(..TELLING.len())]);
        match random.u8(..8) {
            0 => bytes.truncate(at),
            1..3 => bytes.insert(at, byte),
            _ if at == bytes.len() => {}
            3 => _ = bytes.remove(at),
            4 => bytes[at] = random.u8(..),
            _ => bytes[at] = byte,
        }
    }
    bytes
}

#[test]
fn damaged_messages_harm_nobody_else() {
    let server = Server::start(&[]);
    let mut bystander = server.connect();
    bystander.run(TABLE);
    let dialogue = [
        Message::parse("s", "SELECT $1::int, $2::numeric FROM generate_series(1, 3)", &[23, 0]),
        Message::describe(b'S', "s"),
        Message::bind("p", "s", 1, &[Some(&[0, 0, 0, 7]), Some(&[0, 1, 0, 0, 0, 0, 0, 2, 0, 9])]),
        Message::execute("p", 2),
        Message::close(b'P', "p"),
        Message::sync(),
        Message::query("COPY t FROM STDIN"),
        Message::copy_data("1\ta\t2\n"),
        Message::copy_done(),
    ];
    for seed in rounds(30) {
        let (random, client) = (&mut Rng::with_seed(seed), server.connect());
        // Damage to a body leaves the connection usable; damage to the framing comes last.
        let mut bytes = Vec::new();
        for _ in 0..20 {
            let mut messages = dialogue.clone();
            let victim = &mut messages[random.usize(..6)];
            victim.body = spoil(random, victim.body.clone());
            bytes.extend(messages.iter().flat_map(Message::encode));
        }
        bytes.extend(spoil(random, dialogue.iter().flat_map(Message::encode).collect()));
        let (mut socket, mut replies) = (client.socket(), Vec::new());
        // The server may rightly hang up early, but it must hang up.
        let _ = socket.write_all(&bytes).and_then(|()| socket.shutdown(Shutdown::Write));
        let ending = socket.read_to_end(&mut replies).map_err(|error| error.kind());
        assert!(matches!(ending, Ok(_) | Err(std::io::ErrorKind::ConnectionReset)), "seed {seed}");
        assert!(!replies.windows(5).any(|code| code == b"XX000"), "seed {seed}");
    }
    assert_eq!(bystander.run("SELECT count(*) > 0 FROM t"), "t");
}

#[test]
fn damaged_copy_data_loads_whole_or_not_at_all() {
    let samples: [(&str, &[u8]); 3] = [
        ("text", b"1\tone\\ttwo\\101\\x42\t1.5\n2\t\\N\t-3e2\n\\.\n"),
        ("csv", b"1,\"a,\"\"b\"\"\r\nc\",1.5\r\n2,,\r\n"),
        ("binary", b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0\0\x03\0\0\0\x04\0\0\0\x01\0\0\0\x01a\xff\xff\xff\xff\xff\xff"),
    ];
    let server = Server::start(&["synchronous_commit=off"]);
    let (mut client, mut loaded) = (server.connect(), 0);
    client.run(TABLE);
    for seed in rounds(1500) {
        let (random, (format, sample)) = (&mut Rng::with_seed(seed), samples[seed as usize % 3]);
        let data = spoil(random, sample.to_vec());
        let mut messages = vec![Message::query(format!("COPY t FROM STDIN (FORMAT {format})"))];
        messages.extend(data.chunks(random.usize(1..50)).map(Message::copy_data));
        messages.push(Message::copy_done());
        client.send(&messages);
        match client.outcome().unwrap() {
            Ok(outcome) => loaded += outcome.tag["COPY ".len()..].parse::<u64>().unwrap(),
            Err(error) => assert!(error.code.starts_with("22"), "seed {seed}: {error:?}"),
        }
    }
    assert!(loaded > 0);
    assert_eq!(client.run("SELECT count(*) FROM t"), loaded.to_string());
}
