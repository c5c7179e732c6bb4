//! TLS on one connection, through rustls.
//!
//! Records are read and written in a buffer that belongs to the worker. A connection keeps bytes
//! only while a record is split, or its client is slow. Every whole record is decrypted as soon as
//! it is read, so whether there is more to read remains the socket's to say.

mod certificate;
mod clients;
mod credentials;
mod self_signed;

pub use certificate::Subject;
pub use credentials::Credentials;

use crate::buffers::Input;
use crate::channel::Channel;
use crate::errors::violation;
use crate::lobby::Lobby;
use rustls::ProtocolVersion;
use rustls::server::{ServerConnectionData, UnbufferedServerConnection};
use rustls::unbuffered::{ConnectionState, EncodeError, UnbufferedStatus, WriteTraffic};
use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use unlatch_runtime::Socket;
use unlatch_session::Encryption;
use unlatch_types::{Result, SqlError};

/// The first byte of a handshake, and of no start-up packet.
pub const HANDSHAKE_RECORD: u8 = 0x16;
/// The most that is read, or encrypted, at a time.
const BATCH_BYTES: usize = 64 << 10;
/// Covers a batch's headers and tags, and a key update.
const OVERHEAD_BYTES: usize = 1 << 10;
/// Of a record or a handshake message that is not whole yet.
const MAX_PARTIAL_BYTES: usize = 96 << 10;
/// The most plaintext that one read can yield.
pub const MAX_GROWTH_BYTES: usize = MAX_PARTIAL_BYTES + BATCH_BYTES;

thread_local! {
    // Neither is borrowed while a task parks.
    static INCOMING: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
    static OUTGOING: RefCell<Vec<u8>> = RefCell::new(vec![0; BATCH_BYTES + OVERHEAD_BYTES]);
}

pub struct Tls {
    session: UnbufferedServerConnection,
    /// The start of a record.
    partial: Vec<u8>,
    /// Records that the socket has not taken yet.
    unsent: Vec<u8>,
    /// How much of the caller's output they stand for.
    unsent_plaintext: usize,
    has_client_closed: bool,
    /// After an error, the session must be left alone.
    is_broken: bool,
    /// The hash of the certificate that this client was shown, for channel binding.
    pub end_point: Option<Arc<[u8]>>,
}

impl Tls {
    /// Shakes hands, starting with what `input` holds. Leaves there what the client sent next,
    /// decrypted.
    pub fn accept(
        credentials: &Credentials,
        lobby: &Lobby,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<Box<Self>> {
        let mut tls = Box::new(Self {
            session: UnbufferedServerConnection::new(credentials.config.clone())
                .map_err(refusal)?,
            partial: Vec::new(),
            unsent: Vec::new(),
            unsent_plaintext: 0,
            has_client_closed: false,
            is_broken: false,
            end_point: credentials.end_point.clone(),
        });
        let (mut plaintext, mut seen) = (Vec::new(), 0);
        while tls.session.is_handshaking() {
            if input.rest().len() == seen {
                channel.await_bytes(input)?;
            }
            let outcome = lobby.compute(channel, || tls.take_in(input.rest(), &mut plaintext))?;
            channel.output.extend(std::mem::take(&mut tls.unsent));
            let sent = channel.flush();
            input.skip(outcome.map_err(refusal)?);
            sent?;
            seen = input.rest().len();
        }
        tls.partial = input.rest().to_vec();
        *input = Input::holding(&plaintext);
        Ok(tls)
    }

    /// Like [`Socket::receive`], but the buffer grows if it must.
    #[inline(never)]
    pub fn receive(&mut self, socket: &Socket, buffer: &mut Vec<u8>) -> io::Result<Option<usize>> {
        let before = buffer.len();
        INCOMING.with_borrow_mut(|records| {
            while buffer.len() == before && !self.has_client_closed {
                records.clear();
                records.extend_from_slice(&self.partial);
                records.reserve_exact(BATCH_BYTES);
                if let outcome @ (None | Some(0)) = socket.receive(records)? {
                    return Ok(outcome);
                }
                let used = self.take_in(records, buffer).map_err(io::Error::other)?;
                self.partial = records[used..].to_vec();
            }
            Ok(Some(buffer.len() - before))
        })
    }

    /// Like [`Socket::send`]. Bytes count as sent only once all of their records are, so the next
    /// call must start with those that did not.
    #[inline(never)]
    pub fn send(&mut self, socket: &Socket, bytes: &[u8]) -> io::Result<Option<usize>> {
        if self.unsent_plaintext == 0 {
            let batch = &bytes[..bytes.len().min(BATCH_BYTES)];
            OUTGOING.with_borrow_mut(|records| {
                let length = self.traffic()?.encrypt(batch, records).map_err(io::Error::other)?;
                let records = &records[..length];
                let sent = if self.unsent.is_empty() { socket.send(records)? } else { None };
                self.unsent.extend_from_slice(&records[sent.unwrap_or(0)..]);
                io::Result::Ok(())
            })?;
            self.unsent_plaintext = batch.len();
        }
        while !self.unsent.is_empty() {
            let Some(sent) = socket.send(&self.unsent)? else { return Ok(None) };
            self.unsent = self.unsent.split_off(sent);
        }
        Ok(Some(std::mem::take(&mut self.unsent_plaintext)))
    }

    /// Tells the client that nothing has been cut off, if the socket takes that at once.
    #[cold]
    pub fn close(&mut self, socket: &Socket) {
        let mut record = [0; OVERHEAD_BYTES];
        if self.unsent.is_empty()
            && let Ok(mut traffic) = self.traffic()
            && let Ok(length) = traffic.queue_close_notify(&mut record)
        {
            let _ = socket.send(&record[..length]);
        }
    }

    fn traffic(&mut self) -> io::Result<WriteTraffic<'_, ServerConnectionData>> {
        let status = (!self.is_broken).then(|| self.session.process_tls_records(&mut self.partial));
        match status.map(|status| status.state) {
            Some(Ok(ConnectionState::WriteTraffic(traffic))) => Ok(traffic),
            _ => Err(ErrorKind::BrokenPipe.into()),
        }
    }

    /// Deals with every whole record, and says how many bytes are no longer needed. Replies, such
    /// as the alert that explains an error, join `unsent`.
    fn take_in(
        &mut self,
        records: &mut [u8],
        plaintext: &mut Vec<u8>,
    ) -> Result<usize, rustls::Error> {
        let (length, mut used, mut failure) = (records.len(), 0, None);
        while failure.is_none() || self.session.wants_write() {
            let UnbufferedStatus { discard, state } =
                self.session.process_tls_records(&mut records[used..]);
            match state {
                Ok(ConnectionState::ReadTraffic(mut traffic)) => {
                    while let Some(Ok(record)) = traffic.next_record() {
                        plaintext.extend_from_slice(record.payload);
                    }
                }
                Ok(ConnectionState::EncodeTlsData(mut reply)) => {
                    if let Err(EncodeError::InsufficientSize(size)) = reply.encode(&mut []) {
                        let start = self.unsent.len();
                        self.unsent.resize(start + size.required_size, 0);
                        reply.encode(&mut self.unsent[start..]).expect("it has the size it asked");
                    }
                }
                Ok(ConnectionState::TransmitTlsData(replies)) => replies.done(),
                Ok(ConnectionState::PeerClosed) => self.has_client_closed = true,
                Ok(_) if length - used - discard <= MAX_PARTIAL_BYTES => return Ok(used + discard),
                Ok(_) => failure = Some(rustls::Error::PeerSentOversizedRecord),
                Err(error) => failure = Some(error),
            }
            used += discard;
        }
        self.is_broken = true;
        failure.map_or(Ok(used), Err)
    }

    pub fn has_named_protocol(&self) -> bool {
        self.session.alpn_protocol().is_some()
    }

    /// The client's, which the handshake has verified.
    pub fn subject(&self) -> Option<Subject> {
        Subject::of(self.session.peer_certificates()?.first()?)
    }

    pub fn describe(&self) -> Encryption {
        let is_newest = self.session.protocol_version() == Some(ProtocolVersion::TLSv1_3);
        let suite = self.session.negotiated_cipher_suite().and_then(|it| it.suite().as_str());
        let suite = suite.unwrap_or_default();
        Encryption {
            version: if is_newest { "TLSv1.3" } else { "TLSv1.2" },
            cipher: openssl_name(suite),
            bits: if suite.contains("AES_128") { 128 } else { 256 },
            certificate: self.subject().map(|subject| subject.shown),
        }
    }
}

/// A cipher suite as PostgreSQL and psql call it.
fn openssl_name(suite: &str) -> String {
    match suite.strip_prefix("TLS13_") {
        Some(cipher) => format!("TLS_{cipher}"),
        None => {
            let suite =
                suite.trim_start_matches("TLS_").replace("_WITH", "").replace("AES_", "AES");
            suite.replace("POLY1305_SHA256", "POLY1305").replace('_', "-")
        }
    }
}

fn refusal(error: rustls::Error) -> SqlError {
    violation(format!("could not accept SSL connection: {error}"))
}
