//! The Prometheus endpoint: just enough HTTP to answer `GET /metrics`.
//!
//! Each request has a thread and a deadline of its own, and the reply is complete before any of it
//! is sent. So a slow scraper holds nothing that anyone else needs.

mod families;

use anyhow::{Context, Result};
use prometheus_client::registry::Registry;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};
use unlatch_base::descriptors;
use unlatch_session::Database;

const MOST_REQUESTS: usize = 32;
const MOST_REQUEST_BYTES: usize = 8 << 10;
const TIME_PER_REQUEST: Duration = Duration::from_secs(5);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// `None` if the setting is empty.
pub fn bind(address: &str) -> Result<Option<TcpListener>> {
    let bound = match address.trim() {
        "" => return Ok(None),
        port if let Ok(port) = port.parse::<u16>() => {
            TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        }
        address => TcpListener::bind(address),
    };
    let failure =
        || format!("could not listen on prometheus_address \"{address}\" (a port, or host:port)");
    bound.map(Some).with_context(failure)
}

/// Answers in the background, until the process ends.
pub fn serve(listener: Option<TcpListener>, database: &Arc<Database>) -> Result<()> {
    let Some(listener) = listener else { return Ok(()) };
    tracing::info!("metrics are at http://{}/metrics", listener.local_addr()?);
    let mut registry = Registry::with_prefix("unlatch");
    registry.register_collector(Box::new(families::Families(database.clone())));
    let registry = Arc::new(registry);
    let accept = move || {
        for stream in listener.incoming() {
            match stream.and_then(descriptors::outside_reserve) {
                // Each request that is being answered has a reference.
                Ok(stream) if Arc::strong_count(&registry) <= MOST_REQUESTS => {
                    let registry = registry.clone();
                    // Nobody is to be told of a scraper's failure.
                    let _ = thread().spawn(move || answer(stream, &registry));
                }
                Ok(_) => {}
                // Perhaps there are no descriptors for now.
                Err(_) => std::thread::sleep(Duration::from_millis(100)),
            }
        }
    };
    thread().spawn(accept).map(drop).context("could not start the Prometheus endpoint")
}

fn thread() -> std::thread::Builder {
    std::thread::Builder::new().name("metrics".to_owned())
}

fn answer(stream: TcpStream, registry: &Registry) -> io::Result<()> {
    let mut stream = Hurried { stream, deadline: Instant::now() + TIME_PER_REQUEST };
    let head = read_head(&mut stream)?;
    let mut words = head.split(' ');
    let (method, target) = (words.next(), words.next().and_then(|it| it.split('?').next()));
    let mut body = String::new();
    let (status, kind) = match (method, target) {
        (Some("GET" | "HEAD"), Some("/metrics")) => {
            prometheus_client::encoding::text::encode(&mut body, registry)
                .map_err(io::Error::other)?;
            ("200 OK", OPEN_METRICS)
        }
        (method, _) => {
            body.push_str("The metrics are at GET /metrics.\n");
            let is_known = matches!(method, Some("GET" | "HEAD"));
            (if is_known { "404 Not Found" } else { "405 Method Not Allowed" }, "text/plain")
        }
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {kind}\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         Connection: close\r\n\r\n{}",
        body.len(),
        if method == Some("HEAD") { "" } else { &body }
    );
    stream.write_all(reply.as_bytes())?;
    stream.stream.shutdown(Shutdown::Write)
}

/// Up to the empty line.
fn read_head(stream: &mut impl Read) -> io::Result<String> {
    let (mut head, mut length) = (vec![0; MOST_REQUEST_BYTES], 0);
    loop {
        let text = String::from_utf8_lossy(&head[..length]);
        if text.contains("\n\r\n") || text.contains("\n\n") {
            return Ok(text.into_owned());
        }
        match stream.read(&mut head[length..])? {
            0 => return Err(ErrorKind::UnexpectedEof.into()),
            more => length += more,
        }
    }
}

/// A socket whose calls all end by one deadline.
struct Hurried {
    stream: TcpStream,
    deadline: Instant,
}

impl Hurried {
    /// A timeout of zero is refused, which is the failure that is wanted then.
    fn left(&self) -> Option<Duration> {
        Some(self.deadline.saturating_duration_since(Instant::now()))
    }
}

impl Read for Hurried {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.left())?;
        self.stream.read(buffer)
    }
}

impl Write for Hurried {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.left())?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
