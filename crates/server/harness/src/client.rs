//! A blocking client for a server on loopback.
//!
//! Methods that return no `io::Result` panic when the connection fails.

use crate::message::Fields;
use crate::{Message, PATIENCE, eventually};
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpStream};

/// The password of `postgres` on every server that tests start.
pub const PASSWORD: &str = "correct horse";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServerError {
    pub code: String,
    pub message: String,
}

impl From<&Message> for ServerError {
    fn from(reply: &Message) -> Self {
        let field = |code| reply.field(code).unwrap_or_default();
        Self { code: field(b'C'), message: field(b'M') }
    }
}

/// What a simple query's last statement returned.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The columns' type OIDs, if the statement returns rows.
    pub types: Option<Vec<i32>>,
    pub rows: Vec<Vec<Option<String>>>,
    pub tag: String,
}

pub struct Client {
    stream: BufReader<TcpStream>,
    pub pid: i32,
    pub secret: Vec<u8>,
    /// What the server said at login, other than to authenticate.
    pub greeting: Vec<Message>,
}

impl Client {
    /// A connection on which nothing has been said yet.
    pub fn open(port: u16) -> io::Result<Self> {
        let stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self {
            stream: BufReader::new(stream),
            pid: 0,
            secret: Vec::new(),
            greeting: Vec::new(),
        })
    }

    #[track_caller]
    pub fn connect(port: u16) -> Self {
        Self::login(port, &[("user", "postgres")], PASSWORD).unwrap().unwrap()
    }

    pub fn login(
        port: u16,
        parameters: &[(&str, &str)],
        password: &str,
    ) -> io::Result<Result<Self, ServerError>> {
        let mut client = Self::open(port)?;
        client.try_send(&[Message::startup(3 << 16, parameters)])?;
        Ok(client.authenticate(password)?.map(|()| client))
    }

    /// Everything from the server's request for a password up to its first ReadyForQuery.
    pub fn authenticate(&mut self, password: &str) -> io::Result<Result<(), ServerError>> {
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        loop {
            let reply = self.try_receive()?;
            self.greeting.extend((reply.tag != b'R').then(|| reply.clone()));
            let mut fields = Fields(&reply.body);
            match reply.tag {
                b'R' => match fields.int32() {
                    10 => {
                        let first = Message::new(b'p').text(SCRAM_SHA_256);
                        let length = scram.message().len() as i32;
                        self.try_send(&[first.int32(length).bytes(scram.message())])?;
                    }
                    11 => {
                        scram.update(fields.0)?;
                        self.try_send(&[Message::new(b'p').bytes(scram.message())])?;
                    }
                    12 => scram.finish(fields.0)?,
                    request => assert_eq!(request, 0, "an unknown authentication request"),
                },
                b'K' => (self.pid, self.secret) = (fields.int32(), fields.0.to_vec()),
                b'E' => return Ok(Err((&reply).into())),
                b'Z' => return Ok(Ok(())),
                _ => {}
            }
        }
    }

    /// The socket, for bytes that are no message.
    pub fn socket(&self) -> &TcpStream {
        self.stream.get_ref()
    }

    /// Sends the messages in one write.
    pub fn try_send(&mut self, messages: &[Message]) -> io::Result<()> {
        self.socket().write_all(&messages.iter().flat_map(Message::encode).collect::<Vec<_>>())
    }

    pub fn try_receive(&mut self) -> io::Result<Message> {
        let mut header = [0; 5];
        self.stream.read_exact(&mut header)?;
        let mut body = vec![0; Fields(&header[1..]).int32() as usize - 4];
        self.stream.read_exact(&mut body)?;
        Ok(Message { tag: header[0], body })
    }

    #[track_caller]
    pub fn send(&mut self, messages: &[Message]) {
        self.try_send(messages).unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Message {
        self.try_receive().unwrap()
    }

    /// The [summaries](Message::summary) of the replies up to one with this tag, or up to the
    /// connection's end, which shows as `EOF`.
    #[track_caller]
    pub fn replies_until(&mut self, tag: u8) -> String {
        let mut replies = Vec::new();
        loop {
            let reply = self.try_receive();
            let is_timeout = |error: &io::Error| error.kind() == io::ErrorKind::WouldBlock;
            assert!(!reply.as_ref().is_err_and(is_timeout), "no reply after {replies:?}");
            replies.push(reply.as_ref().map_or("EOF".to_owned(), Message::summary));
            if !reply.is_ok_and(|reply| reply.tag != tag) {
                return replies.join(" ");
            }
        }
    }

    /// Sends the messages, and sums up the replies up to the next ReadyForQuery.
    #[track_caller]
    pub fn exchange(&mut self, messages: &[Message]) -> String {
        self.send(messages);
        self.replies_until(b'Z')
    }

    /// Collects the replies to a simple query that has been sent.
    pub fn outcome(&mut self) -> io::Result<Result<Outcome, ServerError>> {
        let (mut current, mut last) = (Outcome::default(), Ok(Outcome::default()));
        let text = |value: &[u8]| String::from_utf8_lossy(value).into_owned();
        loop {
            let reply = self.try_receive()?;
            match reply.tag {
                b'T' => current.types = Some(reply.columns().iter().map(|it| it.1).collect()),
                b'D' => current.rows.push(reply.values().iter().map(|it| it.map(text)).collect()),
                b'C' => {
                    current.tag = Fields(&reply.body).text();
                    last = Ok(std::mem::take(&mut current));
                }
                b'E' => last = Err((&reply).into()),
                b'Z' => return Ok(last),
                _ => {}
            }
        }
    }

    pub fn try_query(&mut self, sql: &str) -> io::Result<Result<Outcome, ServerError>> {
        self.try_send(&[Message::query(sql)])?;
        self.outcome()
    }

    /// Runs SQL that must succeed. Rows come back as lines, with `|` between values.
    #[track_caller]
    pub fn run(&mut self, sql: &str) -> String {
        let rows = match self.try_query(sql) {
            Ok(Ok(outcome)) => outcome.rows,
            failure => panic!("{sql}: {failure:?}"),
        };
        let line = |row: &Vec<Option<String>>| {
            row.iter().map(|value| value.as_deref().unwrap_or("NULL")).collect::<Vec<_>>().join("|")
        };
        rows.iter().map(line).collect::<Vec<_>>().join("\n")
    }

    pub fn has_reply(&mut self) -> bool {
        self.socket().set_nonblocking(true).unwrap();
        let peeked = self.socket().peek(&mut [0]);
        self.socket().set_nonblocking(false).unwrap();
        peeked.is_ok() || !self.stream.buffer().is_empty()
    }

    /// Returns once the statement in progress either waits for a lock (true) or has replied.
    #[track_caller]
    pub fn waits(&mut self, observer: &mut Client) -> bool {
        let sql = format!("SELECT count(*) FROM pg_locks WHERE pid = {} AND NOT granted", self.pid);
        eventually("a statement waits or replies", || {
            self.has_reply() || observer.run(&sql) != "0"
        });
        !self.has_reply()
    }
}
