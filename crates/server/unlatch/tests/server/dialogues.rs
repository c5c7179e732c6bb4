//! Plays the scripts in `tests/protocol` to PostgreSQL and to Unlatch, and compares their replies.
//!
//! A paragraph is one connection, which finds a table `t (id int PRIMARY KEY, name text)` with three
//! rows. A line is a message, with ` | ` between its fields and `\xff` for a byte. Nothing waits for
//! a reply but `Await`.

use crate::process::Server;
use std::net::Shutdown;
use unlatch_harness::postgres::Postgres;
use unlatch_harness::{Client, Message, PASSWORD, repository};

const SETUP: &str = "DROP SCHEMA public CASCADE; CREATE SCHEMA public;
    CREATE TABLE t (id int PRIMARY KEY, name text);
    INSERT INTO t VALUES (1, 'one'), (2, 'two'), (3, NULL)";
const FIRST_USER_OID: u32 = 16384;

fn unescaped(text: &str) -> Vec<u8> {
    let mut pieces = text.split("\\x");
    let mut bytes = Vec::from(pieces.next().unwrap());
    for piece in pieces {
        bytes.push(u8::from_str_radix(&piece[..2], 16).unwrap());
        bytes.extend(&piece.as_bytes()[2..]);
    }
    bytes
}

/// `-` stands for the empty name, and `NULL` for that value.
fn messages(verb: &str, rest: &str) -> Vec<Message> {
    let fields: Vec<_> = rest.split(" | ").map(|it| if it == "-" { "" } else { it }).collect();
    let text = |at: usize| unescaped(fields[at]);
    let message = match verb {
        "Query" => Message::query(text(0)),
        "Parse" => {
            let start = Message::new(b'P').text(text(0)).text(text(1));
            let start = start.int16(fields.len() as i16 - 2);
            fields[2..].iter().fold(start, |message, oid| message.int32(oid.parse().unwrap()))
        }
        // The portal, the statement, a digit for each format of parameters and of results, values.
        "Bind" => {
            let formats = |message: Message, at: usize| {
                let digits = fields.get(at).unwrap_or(&"").bytes();
                let start = message.int16(digits.len() as i16);
                digits.fold(start, |message, digit| message.int16((digit - b'0').into()))
            };
            let start = formats(Message::new(b'B').text(text(0)).text(text(1)), 2);
            let values = 4..fields.len();
            let add = |message: Message, at: usize| match fields[at] {
                "NULL" => message.int32(-1),
                _ => message.int32(text(at).len() as i32).bytes(text(at)),
            };
            formats(values.clone().fold(start.int16(values.len() as i16), add), 3)
        }
        "Describe" | "Close" => Message::new(verb.as_bytes()[0]).bytes(text(0)).text(text(1)),
        "Execute" => {
            let rows = fields.get(1).map_or(0, |rows| rows.parse().unwrap());
            Message::new(b'E').text(text(0)).int32(rows)
        }
        "Run" | "RunBinary" => {
            let bind = if verb == "Run" { "- | -" } else { "- | - | - | 1" };
            let parse = format!("- | {rest}");
            let steps =
                [("Parse", &*parse), ("Bind", bind), ("Describe", "P | -"), ("Execute", "-")];
            return steps.into_iter().flat_map(|(verb, rest)| messages(verb, rest)).collect();
        }
        "Sync" => Message::sync(),
        "Flush" => Message::flush(),
        "CopyData" => Message::copy_data(text(0)),
        "CopyDone" => Message::copy_done(),
        "CopyFail" => Message::new(b'f').text(text(0)),
        _ => panic!("no such message: {verb}"),
    };
    vec![message]
}

/// A reply without what two PostgreSQL servers, or two of its releases, would not agree on.
fn shown(reply: &Message) -> String {
    let hide_oid = |oid: &mut [u8]| {
        if u32::from_be_bytes(oid.try_into().unwrap()) >= FIRST_USER_OID {
            oid.copy_from_slice(b"user");
        }
    };
    let mut body = reply.body.clone();
    match reply.tag {
        b'K' => body.fill(0),
        b'A' => body[..4].fill(0),
        b'S' if body.starts_with(b"server_version\0") => body.truncate("server_version 18".len()),
        b't' => body[2..].chunks_mut(4).for_each(hide_oid),
        b'T' => {
            let mut rest = &mut body[2..];
            while let Some(end) = rest.iter().position(|&byte| byte == 0) {
                hide_oid(&mut rest[end + 1..end + 5]);
                hide_oid(&mut rest[end + 7..end + 11]);
                rest = &mut rest[end + 19..];
            }
        }
        // Of the place in the source, clients act on one name only.
        b'E' | b'N' => {
            let is_kept = |field: &&[u8]| {
                !matches!(field, [b'F' | b'L' | b'R', ..]) || *field == b"RRevalidateCachedQuery"
            };
            let mut fields: Vec<_> = reply.body.split(|&byte| byte == 0).filter(is_kept).collect();
            fields.sort();
            body = fields.join(&b'|');
        }
        _ => {}
    }
    format!("{} {}", char::from(reply.tag), body.escape_ascii())
}

/// The first line may be `Start`, with the protocol's minor version and more parameters.
fn play(paragraph: &str, port: u16) -> Vec<String> {
    let lines = paragraph.lines().filter(|line| !line.starts_with('#'));
    let mut lines = lines.map(|line| line.split_once(' ').unwrap_or((line, ""))).peekable();
    let start = lines.next_if(|line| line.0 == "Start");
    let mut fields = start.map_or("0", |line| line.1).split(" | ");
    let version = 3 << 16 | fields.next().unwrap().parse::<i32>().unwrap();
    let stated = fields.map(|field| field.split_once('=').unwrap());
    let parameters: Vec<_> = [("user", "postgres")].into_iter().chain(stated).collect();

    let mut client = Client::open(port).unwrap();
    client.send(&[Message::startup(version, &parameters)]);
    let _ = client.authenticate(PASSWORD).unwrap();
    let mut replies = std::mem::take(&mut client.greeting);
    replies.retain(|_| start.is_some());
    for (verb, rest) in lines {
        if verb != "Await" {
            client.send(&messages(verb, rest));
            continue;
        }
        replies.push(client.receive());
        while [replies.last().unwrap().tag] != rest.as_bytes() {
            replies.push(client.receive());
        }
    }
    let _ = client.try_send(&[Message::new(b'X')]);
    let _ = client.socket().shutdown(Shutdown::Write);
    replies.extend(std::iter::from_fn(|| client.try_receive().ok()));

    let mut replies: Vec<_> = replies.iter().map(shown).collect();
    // Changed settings come in no particular order.
    replies.chunk_by_mut(|a, b| a.starts_with('S') && b.starts_with('S')).for_each(<[_]>::sort);
    replies
}

#[test]
fn replies_are_postgresqls() {
    let (postgres, server) = (Postgres::start(), Server::start(&["fsync=off"]));
    let mut servers = [postgres.port, server.port].map(|port| (port, Client::connect(port)));
    let mut differences = String::new();
    for entry in repository().join("tests/protocol").read_dir().unwrap() {
        for paragraph in std::fs::read_to_string(entry.unwrap().path()).unwrap().split("\n\n") {
            let [theirs, ours] = servers.each_mut().map(|(port, administrator)| {
                administrator.run(SETUP);
                play(paragraph, *port)
            });
            if theirs != ours {
                differences += &format!("\n{}\n", paragraph.lines().next().unwrap());
                let alike = theirs.iter().zip(&ours).take_while(|(a, b)| a == b).count();
                for (name, replies) in [("PostgreSQL", theirs), ("Unlatch", ours)] {
                    differences += &format!("{name}:\n  {}\n", replies[alike..].join("\n  "));
                }
            }
        }
    }
    assert!(differences.is_empty(), "from the first reply that differs:\n{differences}");
}
