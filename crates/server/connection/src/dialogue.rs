//! The protocol after login: simple and extended queries, and pipelines of them.

use crate::buffers::Input;
use crate::channel::Channel;
use crate::errors;
use crate::exchange::Exchange;
use std::ops::ControlFlow;
use unlatch_base::wait;
use unlatch_runtime::Next;
use unlatch_session::{Format, Session, TransactionStatus};
use unlatch_types::{Encoding, Result, Severity, SqlError};
use unlatch_wire::reply::{self, Signal, Status};
use unlatch_wire::{Bind, Formats, Frame, Phase, Request, Target};

pub struct Dialogue {
    session: Session,
    /// An extended query has failed, so its client's further messages rest on a false premise.
    skips_until_sync: bool,
}

impl Dialogue {
    pub fn new(session: Session) -> Self {
        Self { session, skips_until_sync: false }
    }

    /// Answers what the client has sent. Returns with both buffers empty, or to end the connection.
    #[inline]
    pub fn serve(&mut self, channel: &mut Channel<'_>, input: &mut Input) -> Result<Next> {
        channel.check_termination()?;
        if input.is_empty() {
            channel.receive(input)?;
        }
        loop {
            if self.answer_all(channel, input)?.is_break() {
                self.flush(channel)?;
                return Ok(Next::Close);
            }
            if input.is_empty() {
                self.flush(channel)?;
                channel.check_termination()?;
                if self.session.is_watchful() {
                    self.watch(channel, input)?;
                    continue;
                }
                return Ok(if self.session.in_transaction() { Next::Stay } else { Next::Roam });
            }
            // Part of a message is there. Replies wait only for input that is there too.
            if !channel.receive(input)? {
                self.flush(channel)?;
                channel.despite_cancel(|channel| channel.await_message(input, Phase::Session))?;
            } else if channel.is_readable() {
                wait::yield_now();
            }
        }
    }

    /// Waits for input without giving up the coroutine, to pass on notifications or to time out.
    #[cold]
    fn watch(&mut self, channel: &mut Channel<'_>, input: &mut Input) -> Result<()> {
        let limit = self.session.idle_limit().map(|(limit, error)| (wait::now() + limit, error));
        // A client that never pauses must not keep the worker to itself.
        if channel.is_readable() {
            wait::yield_now();
        }
        let _shown = wait::show(unlatch_base::Event::ClientRead);
        while !channel.receive(input)? {
            self.session.await_notifications(&mut Exchange::new(channel, &[]));
            if !channel.output.is_empty() {
                self.flush(channel)?;
                continue;
            }
            match &limit {
                Some((deadline, error)) if *deadline <= wait::now() => return Err(error.clone()),
                _ => channel.despite_cancel(|it| it.park_until(limit.as_ref().map(|it| it.0)))?,
            }
        }
        Ok(())
    }

    /// Rolls back, and waits until the buffered replies may be sent. Gives the encoding for the last one.
    pub fn abandon(&mut self) -> Encoding {
        self.session.fail();
        self.session.await_floor();
        self.session.client_encoding()
    }

    #[inline(always)]
    fn flush(&mut self, channel: &mut Channel<'_>) -> Result<()> {
        if channel.output.is_empty() {
            return Ok(());
        }
        self.session.await_floor();
        channel.despite_cancel(
            #[inline(always)]
            |channel| channel.flush(),
        )
    }

    /// Answers every whole message of the input. Breaks when the client says goodbye.
    #[inline]
    fn answer_all(
        &mut self,
        channel: &mut Channel<'_>,
        input: &mut Input,
    ) -> Result<ControlFlow<()>> {
        let mut converted = Vec::new();
        while let Some((frame, following)) =
            input.next(Phase::Session).map_err(errors::from_wire)?
        {
            if frame.is_terminate() {
                return Ok(ControlFlow::Break(()));
            }
            if self.skips_until_sync && !frame.is_sync() {
                continue;
            }
            let mut exchange = Exchange::new(channel, following);
            self.answer(frame, &mut converted, &mut exchange)?;
            if let Some(rest) = exchange.copy_input {
                *input = rest;
            }
            if channel.is_full() {
                self.flush(channel)?;
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Fails only with an error that ends the connection.
    #[inline(always)]
    fn answer(
        &mut self,
        frame: Frame<'_>,
        converted: &mut Vec<u8>,
        exchange: &mut Exchange<'_, '_>,
    ) -> Result<()> {
        let outcome = match decode(frame, self.session.client_encoding(), converted) {
            Ok(request) => self.perform(request, exchange),
            Err(error) => self.refuse(error),
        };
        if let Err(error) = outcome {
            self.report(error, exchange)?;
        }
        if frame.expects_ready() {
            self.skips_until_sync = false;
            announce_ready(&mut self.session, exchange);
        }
        Ok(())
    }

    #[inline(always)]
    fn perform(&mut self, request: Request<'_>, exchange: &mut Exchange<'_, '_>) -> Result<()> {
        let session = &mut self.session;
        match request {
            Request::Query(text) => session.simple_query(text, exchange)?,
            Request::Parse { statement, text, types } => {
                session.parse(statement, text, types.iter(), exchange)?;
                exchange.signal(Signal::ParseComplete);
            }
            Request::Bind(Bind { portal, statement, formats, values, result_formats }) => {
                let (formats, result_formats) = (each_of(formats), each_of(result_formats));
                session.bind(
                    portal,
                    statement,
                    formats,
                    values.iter(),
                    result_formats,
                    exchange,
                )?;
                exchange.signal(Signal::BindComplete);
            }
            Request::Describe(Target::Statement(name)) => {
                session.describe_statement(name, exchange)?
            }
            Request::Describe(Target::Portal(name)) => session.describe_portal(name, exchange)?,
            Request::Execute { portal, max_rows } => session.execute(portal, max_rows, exchange)?,
            Request::Close(target) => {
                match target {
                    Target::Statement(name) => session.close_statement(name),
                    Target::Portal(name) => session.close_portal(name),
                }
                exchange.signal(Signal::CloseComplete);
            }
            Request::Flush => exchange.channel.has_due = !exchange.channel.output.is_empty(),
            Request::Sync => session.sync(exchange)?,
            Request::FunctionCall => {
                self.refuse(SqlError::unsupported("the FunctionCall message"))?
            }
            // The rest of a COPY that has failed.
            Request::CopyData(_) | Request::CopyDone | Request::CopyFail(_) => {}
            Request::Terminate => unreachable!("answer_all ends at it"),
        }
        Ok(())
    }

    /// Aborts the transaction for an error that the session has not seen.
    #[cold]
    fn refuse(&mut self, error: SqlError) -> Result<()> {
        self.session.fail();
        Err(error)
    }

    #[cold]
    fn report(&mut self, error: SqlError, exchange: &mut Exchange<'_, '_>) -> Result<()> {
        exchange.drop_open_row();
        if error.severity == Severity::Fatal {
            return Err(error);
        }
        errors::report(exchange.channel.output, &error, self.session.client_encoding());
        // Even a Flush will be skipped now, so the error itself is due.
        exchange.channel.has_due = true;
        self.skips_until_sync = true;
        Ok(())
    }
}

#[inline(always)]
fn decode<'a>(
    mut frame: Frame<'a>,
    encoding: Encoding,
    converted: &'a mut Vec<u8>,
) -> Result<Request<'a>> {
    if encoding.converts() {
        convert(frame.tag, frame.body, encoding, converted)?;
        frame.body = converted;
    }
    Request::decode(frame).map_err(errors::from_wire)
}

/// Makes `out` a message's body with its text in UTF-8.
#[cold]
fn convert(tag: u8, body: &[u8], encoding: Encoding, out: &mut Vec<u8>) -> Result<()> {
    out.clear();
    Request::convert(Frame { tag, body }, out, |text, out| {
        encoding.decode(text).map(|text| out.extend(text.as_bytes()))
    })
}

#[inline(always)]
pub fn announce_ready(session: &mut Session, exchange: &mut Exchange<'_, '_>) {
    let status = match session.ready(exchange) {
        TransactionStatus::Idle => Status::Idle,
        TransactionStatus::InBlock => Status::InBlock,
        TransactionStatus::Failed => Status::Failed,
    };
    reply::ready_for_query(exchange.channel.output, status);
    exchange.channel.has_due = true;
}

#[inline]
fn each_of(formats: Formats<'_>) -> impl ExactSizeIterator<Item = Format> {
    formats.are_binary().map(|is_binary| if is_binary { Format::Binary } else { Format::Text })
}
