//! As much of S3 as a store uses, in memory, for one bucket.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

/// Every object is long in the store, as far as a listing tells.
const MODIFIED: &str = "<LastModified>2020-01-01T00:00:00Z</LastModified>";

#[derive(Default)]
struct State {
    objects: BTreeMap<String, Vec<u8>>,
    stall_at: Option<&'static str>,
}

pub struct Bucket {
    port: u16,
    state: Arc<Mutex<State>>,
}

impl Bucket {
    pub fn start() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let bucket = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = bucket.state.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                std::thread::spawn(move || drop(converse(&client, &state)));
            }
        });
        bucket
    }

    /// Even a request for credentials could only come here.
    pub fn variables(&self) -> [(&'static str, String); 4] {
        let url = format!("http://127.0.0.1:{}", self.port);
        [
            ("AWS_ENDPOINT_URL", url.clone()),
            ("AWS_METADATA_ENDPOINT", url),
            ("AWS_ACCESS_KEY_ID", "id".to_owned()),
            ("AWS_SECRET_ACCESS_KEY", "secret".to_owned()),
        ]
    }

    /// A PUT of a key that contains this is neither carried out nor answered.
    pub fn stall_at(&self, part: Option<&'static str>) {
        self.state.lock().unwrap().stall_at = part;
    }

    pub fn count(&self, part: &str) -> usize {
        self.state.lock().unwrap().objects.keys().filter(|key| key.contains(part)).count()
    }
}

fn converse(mut client: &TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut input = BufReader::new(client);
    loop {
        let head = (&mut input).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head: Vec<_> = head.collect();
        let Some(request) = head.first() else { return Ok(()) };
        let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
        let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
        input.read_exact(&mut body)?;
        let only_new = header("if-none-match: ").is_some();
        let reply = state.lock().unwrap().answer(request, body, only_new);
        if let Some((status, body)) = reply {
            let facts = "ETag: \"1\"\r\nLast-Modified: Wed, 01 Jan 2020 00:00:00 GMT";
            let head =
                format!("HTTP/1.1 {status} -\r\n{facts}\r\nContent-Length: {}\r\n\r\n", body.len());
            client.write_all(&[head.into_bytes(), body].concat())?;
        }
    }
}

impl State {
    fn answer(&mut self, request: &str, body: Vec<u8>, only_new: bool) -> Option<(u16, Vec<u8>)> {
        let mut words = request.split(' ');
        let (method, target) = (words.next()?, words.next()?.replace("%2F", "/"));
        let (path, query) = target.split_once('?').unwrap_or((&target, ""));
        let key = path.strip_prefix("/bucket")?.trim_start_matches('/');
        Some(match (method, key) {
            ("GET", "") => {
                (200, self.list(query.split('&').find_map(|it| it.strip_prefix("prefix="))?))
            }
            ("POST", "") => (200, self.delete(&String::from_utf8_lossy(&body))),
            ("GET", _) => self.objects.get(key).map_or((404, vec![]), |it| (200, it.clone())),
            ("PUT", _) if self.stall_at.is_some_and(|part| key.contains(part)) => return None,
            ("PUT", _) if only_new && self.objects.contains_key(key) => (412, vec![]),
            ("PUT", _) => {
                self.objects.insert(key.to_owned(), body);
                (200, vec![])
            }
            _ => (400, vec![]),
        })
    }

    fn list(&self, prefix: &str) -> Vec<u8> {
        let mut xml = String::new();
        for (key, bytes) in self.objects.iter().filter(|(key, _)| key.starts_with(prefix)) {
            xml += &format!(
                "<Contents><Key>{key}</Key><Size>{}</Size>{MODIFIED}</Contents>",
                bytes.len()
            );
        }
        format!("<ListBucketResult>{xml}</ListBucketResult>").into()
    }

    fn delete(&mut self, request: &str) -> Vec<u8> {
        let mut xml = String::new();
        for (key, _) in request.split("<Key>").filter_map(|rest| rest.split_once("</Key>")) {
            self.objects.remove(key);
            xml += &format!("<Deleted><Key>{key}</Key></Deleted>");
        }
        format!("<DeleteResult>{xml}</DeleteResult>").into()
    }
}
