//! Three nodes and an etcd, with a relay in front of each.

use crate::process::serve;
use rustix::process::{Pid, Signal, kill_process};
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tempfile::TempDir;
use unlatch_harness::etcd::Etcd;
use unlatch_harness::history::primary_at;
use unlatch_harness::relay::{self, Link, Passage};
use unlatch_harness::{Client, PASSWORD, eventually, lasting_port};

pub const NODES: [usize; 3] = [0, 1, 2];
/// etcd's number, as one end of a link.
pub const ETCD: usize = 3;

#[derive(Default)]
struct Network {
    /// By the sender and the receiver. Any other is open.
    passages: HashMap<(usize, usize), Passage>,
    processes: [u32; 3],
}

pub struct Node {
    /// Where clients reach it, without a relay.
    pub port: u16,
    command: Command,
    process: Option<Child>,
    home: TempDir,
}

pub struct Cluster {
    pub nodes: [Node; 3],
    pub etcd: Etcd,
    network: Arc<Mutex<Network>>,
}

/// A relay to the node or the etcd of this number, which tells the nodes' connections apart.
fn relay_to(server: usize, port: u16, network: &Arc<Mutex<Network>>) -> u16 {
    let network = network.clone();
    relay::start(port, move |origin| {
        let (processes, network) = (network.lock().unwrap().processes, network.clone());
        let client = processes.iter().position(|&it| relay::is_connecting_from(it, origin))?;
        Some(Arc::new(move || {
            let passages = &network.lock().unwrap().passages;
            [(client, server), (server, client)]
                .map(|way| *passages.get(&way).unwrap_or(&Passage::Open))
        }) as Link)
    })
}

/// Like [`eventually`], for a question that costs a login or a process to ask.
#[track_caller]
pub fn at_last<T>(what: &str, mut ask: impl FnMut() -> Option<T>) -> T {
    let mut answer = None;
    eventually(what, || {
        std::thread::sleep(Duration::from_millis(100));
        answer = ask();
        answer.is_some()
    });
    answer.unwrap()
}

impl Cluster {
    /// No node runs yet.
    pub fn new(options: &[&str]) -> Self {
        let (etcd, network) = (Etcd::start(), Arc::default());
        let url = format!("http://127.0.0.1:{}", relay_to(ETCD, etcd.port, &network));
        let nodes = NODES.map(|number| {
            let (home, port) = (TempDir::new().unwrap(), lasting_port());
            let address = format!("127.0.0.1:{}", relay_to(number, port, &network));
            let mut command = serve(home.path());
            command.args(["-p", &port.to_string(), "--etcd", &url, "--cluster", "test"]);
            command
                .args(["--node", &format!("node{number}"), "--advertise", &address])
                .args(options);
            Node { port, command, process: None, home }
        });
        Self { nodes, etcd, network }
    }

    pub fn start(&mut self, number: usize) {
        let node = &mut self.nodes[number];
        let log = File::options().create(true).append(true).open(node.home.path().join("log"));
        let mut network = self.network.lock().unwrap();
        let process = node.process.insert(node.command.stderr(log.unwrap()).spawn().unwrap());
        network.processes[number] = process.id();
    }

    pub fn cut(&self, from: usize, to: usize, passage: Passage) {
        self.network.lock().unwrap().passages.insert((from, to), passage);
    }

    /// Ends every fault, and starts the nodes that are down.
    pub fn heal(&mut self) {
        self.network.lock().unwrap().passages.clear();
        self.etcd.revive();
        for number in NODES {
            match &mut self.nodes[number].process {
                Some(process) => {
                    assert_eq!(process.try_wait().unwrap(), None, "node{number} exited")
                }
                None => self.start(number),
            }
            self.nodes[number].signal(Signal::CONT);
        }
    }

    /// Waits until some node serves as the primary. None may be paused.
    #[track_caller]
    pub fn primary(&self) -> (usize, Client) {
        let running = || NODES.into_iter().filter(|&it| self.nodes[it].process.is_some());
        let serving = |number: usize| Some((number, primary_at(self.nodes[number].port)?));
        at_last("there is a primary", || running().find_map(serving))
    }

    pub fn key(&self, name: &str) -> String {
        let key = format!("/unlatch/test/{name}");
        at_last("etcd answers", || self.etcd.control(&["get", "--print-value-only", &key]))
    }

    /// Waits until the roster lists the copies of the data that these nodes have now, and no others.
    #[track_caller]
    pub fn await_roster(&self, members: &[usize]) {
        // A node shows its id in etcd before it admits clients. An earlier id may linger there.
        members.iter().for_each(|&it| drop(at_last("a node admits", || self.nodes[it].connect())));
        at_last("the roster is as expected", || {
            let keys =
                self.etcd.control(&["get", "--keys-only", "--prefix", "/unlatch/test/nodes/"])?;
            let ids = keys.lines().filter_map(|key| key.strip_prefix("/unlatch/test/nodes/"));
            let is_meant =
                |id: &&str| members.iter().any(|it| id.starts_with(&format!("node{it}/")));
            let ids = Vec::from_iter(ids.filter(is_meant));
            let roster: serde_json::Value = serde_json::from_str(&self.key("roster")).ok()?;
            (ids.len() == members.len() && roster["members"] == serde_json::json!(ids))
                .then_some(())
        });
    }

    /// Waits until every node gives this answer.
    #[track_caller]
    pub fn await_everywhere(&self, sql: &str, expected: &[Vec<Option<String>>]) {
        for node in &self.nodes {
            let rows = || Some(node.connect()?.try_query(sql).ok()?.ok()?.rows);
            at_last("every node has the same rows", || rows().filter(|it| it == expected));
        }
    }
}

impl Node {
    fn connect(&self) -> Option<Client> {
        Client::login(self.port, &[("user", "postgres")], PASSWORD).ok()?.ok()
    }

    pub fn data(&self) -> PathBuf {
        self.home.path().join("data")
    }

    /// All that it has printed, over all its starts.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.home.path().join("log")).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_log(&self, words: &str) {
        at_last(words, || self.log().contains(words).then_some(()));
    }

    pub fn signal(&self, signal: Signal) {
        self.process.iter().for_each(|it| kill_process(Pid::from_child(it), signal).unwrap());
    }

    pub fn stop(&mut self, signal: Signal) {
        self.signal(signal);
        self.signal(Signal::CONT);
        if let Some(process) = &mut self.process {
            eventually("a node exits", || process.try_wait().unwrap().is_some());
            // One that is still starting does not catch the signal.
            let status = process.wait().unwrap();
            assert!(status.success() || status.signal() == Some(signal.as_raw()), "{status}");
        }
        self.process = None;
    }

    /// Kills it, and takes its data away.
    pub fn wipe(&mut self) {
        self.stop(Signal::KILL);
        let _ = std::fs::remove_dir_all(self.data());
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Some(process) = &mut self.process {
            let _ = (process.kill(), process.wait());
        }
        let log = self.log();
        if std::thread::panicking() {
            let lines =
                Vec::from_iter(log.lines().filter(|it| !it.contains("accepting connections")));
            let last = lines[lines.len().saturating_sub(80)..].join("\n");
            eprintln!("the end of the log of the node on port {}:\n{last}", self.port);
        } else {
            assert!(!log.contains("panicked") && !log.contains(PASSWORD), "{log}");
        }
    }
}
