//! Reading from and writing to a client, parking only this coroutine while it is slow.

use crate::buffers::Input;
use crate::errors;
use crate::tls::{self, Tls};
use std::io::{self, ErrorKind};
use std::time::Instant;
use unlatch_base::{Error, Event, Interrupt, Reason, wait};
use unlatch_runtime::Socket;
use unlatch_session::Deadline;
use unlatch_types::{Encoding, Result, Severity, SqlError, SqlState};
use unlatch_wire::{Frame, Phase};

/// Once so much is buffered, it is sent before more is added.
const FULL_BYTES: usize = 32 << 10;

pub struct Channel<'a> {
    pub socket: &'a Socket,
    /// Once there is some, all bytes pass through it.
    pub tls: &'a mut Option<Box<Tls>>,
    interrupt: &'a Interrupt,
    /// Replies that have not been sent.
    pub output: &'a mut Vec<u8>,
    /// The client may be waiting for some of `output`: a Sync or Flush came after it.
    pub has_due: bool,
    /// Of the login, or of a statement while it waits for the client.
    pub deadline: Option<Deadline>,
}

impl<'a> Channel<'a> {
    #[inline]
    pub fn new(
        socket: &'a Socket,
        tls: &'a mut Option<Box<Tls>>,
        interrupt: &'a Interrupt,
        output: &'a mut Vec<u8>,
    ) -> Self {
        Self { socket, tls, interrupt, output, has_due: false, deadline: None }
    }

    /// Reads once, and says whether anything came.
    #[inline(always)]
    pub fn receive(&mut self, input: &mut Input) -> Result<bool> {
        match if self.tls.is_none() { input.room() } else { input.room_for(tls::MAX_GROWTH_BYTES) }
        {
            Ok(room) => self.receive_into(room),
            Err(refusal) => Err(self.refuse(input.abandon(), refusal.into())),
        }
    }

    #[inline(always)]
    fn receive_into(&mut self, room: &mut Vec<u8>) -> Result<bool> {
        let received = match self.tls {
            None => self.socket.receive(room),
            Some(tls) => tls.receive(self.socket, room),
        };
        match received.map_err(errors::lost)? {
            Some(0) => Err(self.end_of_input()),
            length => Ok(length.is_some()),
        }
    }

    /// Skips the rest of a message, since a client that is still sending would not hear the error.
    #[cold]
    fn refuse(&mut self, mut missing: usize, error: SqlError) -> SqlError {
        let mut skipped = Vec::with_capacity(FULL_BYTES);
        while missing > 0 {
            skipped.clear();
            match self.receive_into(&mut skipped) {
                Ok(true) => wait::yield_now(),
                Ok(false) if self.park().is_ok() => {}
                _ => break,
            }
            missing = missing.saturating_sub(skipped.len());
        }
        error.with_severity(Severity::Fatal)
    }

    /// Termination ends the input too, and is then the better explanation.
    #[cold]
    fn end_of_input(&self) -> SqlError {
        match self.interrupt.check() {
            Err(error @ Error::Interrupted(Reason::Terminate)) => error.into(),
            _ => errors::lost(ErrorKind::UnexpectedEof.into()),
        }
    }

    pub fn is_readable(&self) -> bool {
        self.socket.is_readable()
    }

    /// Parks until a whole message is there, and returns its tag.
    pub fn await_message(&mut self, input: &mut Input, phase: Phase) -> Result<u8> {
        loop {
            if let Some(tag) = input.peek(phase).map_err(errors::from_wire)? {
                return Ok(tag);
            }
            if !self.receive(input)? {
                let _shown = wait::show(Event::ClientRead);
                self.park()?;
            } else if self.is_readable() {
                // A client that sends without pause must not keep the worker to itself.
                wait::yield_now();
            }
        }
    }

    pub fn next_message<'i>(&mut self, input: &'i mut Input, phase: Phase) -> Result<Frame<'i>> {
        self.await_message(input, phase)?;
        let message = input.next(phase).map_err(errors::from_wire)?;
        Ok(message.expect("it has been awaited").0)
    }

    /// Parks until more has come.
    pub fn await_bytes(&mut self, input: &mut Input) -> Result<()> {
        while !self.receive(input)? {
            self.park()?;
        }
        Ok(())
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.output.len() >= FULL_BYTES
    }

    /// Sends all output. The caller has awaited the floor (R3). After an error, such as a cancel,
    /// the output holds exactly what is still to be sent.
    #[inline(always)]
    pub fn flush(&mut self) -> Result<()> {
        if !self.output.is_empty() {
            let sent = self.send_from(0).map_err(errors::lost)?.unwrap_or(0);
            if sent < self.output.len() {
                self.flush_slowly(sent)?;
            }
            self.output.clear();
        }
        self.has_due = false;
        Ok(())
    }

    #[inline(always)]
    fn send_from(&mut self, start: usize) -> io::Result<Option<usize>> {
        match self.tls {
            None => self.socket.send(&self.output[start..]),
            Some(tls) => tls.send(self.socket, &self.output[start..]),
        }
    }

    #[cold]
    fn flush_slowly(&mut self, mut sent: usize) -> Result<()> {
        let (mut outcome, _shown) = (Ok(()), wait::show(Event::ClientWrite));
        while sent < self.output.len() && outcome.is_ok() {
            match self.send_from(sent) {
                Ok(Some(length)) => sent += length,
                Ok(None) => outcome = self.park(),
                Err(error) => outcome = Err(errors::lost(error)),
            }
        }
        self.output.drain(..sent);
        outcome
    }

    /// Sends what the socket takes at once: a client that does not read cannot delay its own end.
    pub fn send_last(&mut self, error: SqlError, encoding: Encoding) {
        if error.state != SqlState::CONNECTION_FAILURE {
            errors::report(self.output, &error.with_severity(Severity::Fatal), encoding);
            let mut sent = 0;
            while let Ok(Some(length @ 1..)) = self.send_from(sent) {
                sent += length;
            }
        }
    }

    /// Fails on an interrupt, and when the deadline has passed.
    pub fn check_patience(&self) -> Result<()> {
        if let Some((_, expiry)) = self.deadline.filter(|(end, _)| *end <= wait::now()) {
            return Err(expiry());
        }
        Ok(self.interrupt.check()?)
    }

    /// Waits for the socket.
    fn park(&self) -> Result<()> {
        self.check_patience()?;
        self.park_until(self.deadline.map(|(end, _)| end))
    }

    pub fn park_until(&self, deadline: Option<Instant>) -> Result<()> {
        if unlatch_runtime::is_stopping() {
            return Err(Error::Interrupted(Reason::Terminate).into());
        }
        Ok(self.interrupt.park(deadline)?)
    }

    /// Fails if the connection is to end, and forgets a cancel that came between statements.
    #[inline]
    pub fn check_termination(&mut self) -> Result<()> {
        self.despite_cancel(|channel| Ok(channel.interrupt.check()?))
    }

    /// Runs a step between statements, where there is nothing to cancel, to its end.
    #[inline(always)]
    pub fn despite_cancel<T>(&mut self, mut step: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        loop {
            match step(self) {
                Err(error) if error.severity < Severity::Fatal => self.interrupt.clear_cancel(),
                outcome => return outcome,
            }
        }
    }
}
