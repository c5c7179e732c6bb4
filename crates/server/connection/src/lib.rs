//! One client, from its first packet to its last: login, then the protocol's state machine.
//!
//! Replies collect in a buffer. They leave in one write when the input is used up, and only after
//! the session's floor has been awaited (R3).
//!
//! It must not know what a statement does, or how a worker runs it.

mod authentication;
mod buffers;
mod channel;
mod dialogue;
mod errors;
mod exchange;
mod lobby;
mod login;
mod policy;
mod scram;
mod tls;

pub use policy::write_default_rules;
pub use scram::generate_password;

use buffers::{Buffers, Input};
use channel::Channel;
use dialogue::Dialogue;
use std::net::SocketAddr;
use std::sync::Arc;
use unlatch_base::Interrupt;
use unlatch_base::memory::{self, Account};
use unlatch_runtime::{Next, Socket};
use unlatch_session::Database;
use unlatch_types::{Encoding, Result, SqlError};

/// What the runtime asks for a [`Connection`] when a client comes.
pub struct Server {
    gate: Arc<login::Gate>,
}

impl Server {
    /// Reads the rules for logins and the certificates, now and at each reload.
    pub fn new(database: Arc<Database>) -> Result<Self> {
        Ok(Self { gate: Arc::new(login::Gate::new(database)?) })
    }

    pub fn accept(&self, peer: Option<SocketAddr>) -> Connection {
        Connection {
            stage: Stage::Login(self.gate.clone()),
            tls: None,
            interrupt: Arc::default(),
            memory: Arc::default(),
            peer,
        }
    }
}

pub struct Connection {
    stage: Stage,
    tls: Option<Box<tls::Tls>>,
    interrupt: Arc<Interrupt>,
    memory: Arc<Account>,
    peer: Option<SocketAddr>,
}

#[expect(clippy::large_enum_variant, reason = "nearly every connection becomes the large one")]
enum Stage {
    Login(Arc<login::Gate>),
    Dialogue(Dialogue),
}

impl unlatch_runtime::Connection for Connection {
    fn serve(&mut self, socket: &Socket) -> Next {
        memory::charge(&self.memory, || {
            let mut buffers = Buffers::take();
            let Buffers { input, output } = &mut *buffers;
            let mut channel = Channel::new(socket, &mut self.tls, &self.interrupt, output);
            let next = self.stage.serve(&self.peer, &self.interrupt, &mut channel, input);
            let next = next.unwrap_or_else(|error| {
                self.stage.end_with(error, &mut channel, self.peer);
                Next::Close
            });
            if next == Next::Close
                && let Some(tls) = &mut self.tls
            {
                tls.close(socket);
            }
            buffers.give_back();
            next
        })
    }

    fn interrupt(&self) -> Option<Arc<Interrupt>> {
        Some(self.interrupt.clone())
    }
}

impl Stage {
    /// An error ends the connection.
    #[inline]
    fn serve(
        &mut self,
        peer: &Option<SocketAddr>,
        interrupt: &Arc<Interrupt>,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<Next> {
        loop {
            match self {
                Self::Dialogue(dialogue) => return dialogue.serve(channel, input),
                Self::Login(gate) => {
                    match gate.admit(peer.map(|it| it.ip()), interrupt, channel, input)? {
                        Some(session) => *self = Self::Dialogue(Dialogue::new(session)),
                        None => return Ok(Next::Close),
                    }
                }
            }
        }
    }

    /// Tells the client why its connection ends, if it still listens.
    #[cold]
    fn end_with(&mut self, error: SqlError, channel: &mut Channel<'_>, peer: Option<SocketAddr>) {
        errors::log_end(&error, peer, matches!(self, Self::Login(_)));
        let encoding = match self {
            Self::Dialogue(dialogue) => dialogue.abandon(),
            Self::Login(_) => Encoding::Utf8,
        };
        channel.send_last(error, encoding);
    }
}
