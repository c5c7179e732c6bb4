//! The runtime under a toy protocol: each byte is a command, and is answered with one byte.

use super::*;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use unlatch_base::stack;
use unlatch_base::sync::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use unlatch_base::wait::{self, Waker};

const FLOOD_BYTES: usize = 32 << 20;

#[derive(Default)]
struct World {
    is_open: AtomicBool,
    waiting: Mutex<Vec<Waker>>,
    dropped: AtomicUsize,
}

impl World {
    fn open(&self) {
        self.is_open.store(true, SeqCst);
        self.waiting.lock().unwrap().drain(..).for_each(Waker::wake);
    }

    fn await_opening(&self, mut pause: impl FnMut()) {
        self.waiting.lock().unwrap().push(wait::waker());
        while !self.is_open.load(SeqCst) {
            pause();
        }
    }

    fn await_waiter(&self) {
        while self.waiting.lock().unwrap().is_empty() {
            std::thread::yield_now();
        }
    }
}

struct Toy(Arc<World>);

impl Toy {
    fn obey(&self, command: u8, socket: &Socket) -> u8 {
        match command {
            b'p' => self.0.await_opening(|| wait::park(None)),
            b'y' => self.0.await_opening(wait::yield_now),
            b'o' => wait::offload(|| self.0.await_opening(|| wait::park(None))),
            b'!' => self.0.open(),
            b's' => wait::sleep(Duration::from_millis(2)),
            b'f' => send_all(socket, &vec![0; FLOOD_BYTES]),
            b'x' => wait::offload(|| std::panic::resume_unwind(Box::new(()))),
            b'r' => return recurse(),
            b'a' => return wait::is_alone().into(),
            b'w' => return wait::worker() as u8,
            _ => {}
        }
        command
    }
}

fn recurse() -> u8 {
    let frame = std::hint::black_box([b'r'; 1 << 16]);
    wait::yield_now();
    if stack::is_exhausted() { frame[0] } else { recurse() & std::hint::black_box(&frame)[1] }
}

fn send_all(socket: &Socket, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        match socket.send(bytes).unwrap() {
            Some(sent) => bytes = &bytes[sent..],
            None => wait::park(None),
        }
    }
}

impl Connection for Toy {
    fn serve(&mut self, socket: &Socket) -> Next {
        let mut commands = Vec::with_capacity(4);
        if !matches!(socket.receive(&mut commands), Ok(None | Some(1..))) {
            return Next::Close;
        }
        for command in commands {
            send_all(socket, &[self.obey(command, socket)]);
        }
        Next::Roam
    }
}

impl Drop for Toy {
    fn drop(&mut self) {
        wait::yield_now();
        self.0.dropped.fetch_add(1, SeqCst);
    }
}

fn start<const CLIENTS: usize>(workers: usize) -> (Runtime, Arc<World>, [TcpStream; CLIENTS]) {
    let listener = Listener::bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
    let (address, world) = (listener.address().unwrap(), Arc::<World>::default());
    let shared = world.clone();
    let runtime = Runtime::start(workers, vec![listener], move |_| Box::new(Toy(shared.clone())));
    let clients = std::array::from_fn(|_| {
        let client = TcpStream::connect(address).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        assert_eq!(ask(&client, b'.'), b'.');
        client
    });
    (runtime.unwrap(), world, clients)
}

fn tell(mut client: &TcpStream, command: u8) {
    client.write_all(&[command]).unwrap();
}

fn answer(mut client: &TcpStream) -> u8 {
    let mut answer = [0];
    client.read_exact(&mut answer).unwrap();
    answer[0]
}

fn ask(client: &TcpStream, command: u8) -> u8 {
    tell(client, command);
    answer(client)
}

#[test]
fn a_task_that_waits_holds_up_no_other() {
    for (command, wakes_on_worker) in [(b'p', true), (b'p', false), (b'y', true), (b'o', true)] {
        let (runtime, world, [waiter, other]) = start(1);
        tell(&waiter, command);
        world.await_waiter();
        assert_eq!(ask(&other, b's'), b's');
        if wakes_on_worker {
            ask(&other, b'!');
        } else {
            world.open();
        }
        assert_eq!(answer(&waiter), command);
        runtime.stop();
    }
}

#[test]
fn a_slow_reader_parks_only_its_own_task() {
    let (_runtime, _, [mut slow, other]) = start(1);
    assert_eq!(ask(&slow, b'f'), 0);
    assert_eq!(ask(&other, b'.'), b'.');
    let mut rest = vec![0; FLOOD_BYTES];
    slow.read_exact(&mut rest).unwrap();
    assert_eq!(rest.last(), Some(&b'f'));
}

#[test]
fn input_and_its_end_are_not_lost_behind_one_edge() {
    let (_runtime, world, [mut client]) = start(1);
    tell(&client, b'p');
    world.await_waiter();
    client.write_all(b"0123456789").unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    world.open();
    assert_eq!(io::read_to_string(client).unwrap(), "p0123456789");
}

#[test]
fn each_task_keeps_its_own_stack_limit() {
    let (_runtime, _, clients) = start::<3>(1);
    clients.iter().for_each(|client| tell(client, b'r'));
    assert_eq!(clients.each_ref().map(answer), *b"rrr");
}

#[test]
fn a_panic_closes_one_connection() {
    let (_runtime, world, [victim, other]) = start(1);
    tell(&victim, b'x');
    assert_eq!(io::read_to_string(victim).unwrap(), "");
    assert_eq!(world.dropped.load(SeqCst), 1);
    assert_eq!(ask(&other, b'.'), b'.');
}

#[test]
fn a_task_is_alone_only_while_the_others_are_quiet() {
    let (_runtime, world, [first, second]) = start(1);
    assert_eq!([&first, &second, &first].map(|client| ask(client, b'a')), [0; 3]);
    assert_eq!((0..20).map(|_| ask(&first, b'a')).collect::<Vec<_>>()[19], 1);
    tell(&second, b'p');
    world.await_waiter();
    assert!((0..20).all(|_| ask(&first, b'a') == 0));
}

#[test]
fn connections_are_spread_and_busy_ones_part() {
    let (_runtime, _, clients) = start::<4>(2);
    let on_first: Vec<_> = clients.iter().filter(|client| ask(client, b'w') == 0).collect();
    assert_eq!(on_first.len(), 2);
    assert!((0..1_000_000).any(|_| ask(on_first[0], b'w') != ask(on_first[1], b'w')));
}

#[test]
fn stopping_drops_every_connection() {
    let (runtime, world, clients) = start::<5>(2);
    runtime.stop();
    assert_eq!(world.dropped.load(SeqCst), 5);
    assert!(TcpStream::connect(clients[0].peer_addr().unwrap()).is_err());
}
