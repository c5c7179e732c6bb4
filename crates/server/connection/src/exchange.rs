//! The client as a session sees it while it handles one message.

use crate::buffers::Input;
use crate::channel::Channel;
use crate::errors;
use std::sync::OnceLock;
use std::time::Duration;
use unlatch_runtime::Liveness;
use unlatch_session::{Client, Deadline, Encryption, Fields, Format, Values};
use unlatch_types::{Encoding, Result, SqlError, SqlState};
use unlatch_wire::reply::{self, Column, Flow, Signal};
use unlatch_wire::{Phase, Request};

pub struct Exchange<'a, 'c> {
    pub channel: &'a mut Channel<'c>,
    /// What had been received after the message.
    following: &'a [u8],
    /// COPY reads on while its own message still borrows the input buffer. It does so here, and
    /// this then replaces that buffer.
    pub copy_input: Option<Input>,
    /// Where in the output the DataRow starts that is being written.
    open_row: Option<usize>,
}

impl<'a, 'c> Exchange<'a, 'c> {
    #[inline]
    pub fn new(channel: &'a mut Channel<'c>, following: &'a [u8]) -> Self {
        Self { channel, following, copy_input: None, open_row: None }
    }

    #[inline]
    pub fn signal(&mut self, signal: Signal) {
        reply::signal(self.channel.output, signal);
    }

    /// Takes back a row that an error or a panic has cut short.
    #[cold]
    pub fn drop_open_row(&mut self) {
        if let Some(start) = self.open_row.take() {
            self.channel.output.truncate(start);
        }
    }
}

impl Client for Exchange<'_, '_> {
    fn parameter_description(&mut self, type_oids: &mut dyn ExactSizeIterator<Item = u32>) {
        reply::parameter_description(self.channel.output, type_oids);
    }

    fn row_description(&mut self, fields: Fields<'_, '_>, memo: &OnceLock<Box<[u8]>>) {
        self.channel.output.extend_from_slice(memo.get_or_init(|| describe(fields)));
    }

    fn no_data(&mut self) {
        self.signal(Signal::NoData);
    }

    fn start_row(&mut self, columns: u16) -> &mut Vec<u8> {
        self.open_row = Some(self.channel.output.len());
        reply::start_data_row(self.channel.output, columns);
        self.channel.output
    }

    fn end_row(&mut self, written: Result<()>) -> Result<()> {
        let row = &mut self.channel.output[self.open_row.expect("a row is open")..];
        if written.is_err() || row.len() > reply::MAX_BYTES {
            self.drop_open_row();
            return written.and(Err(too_big()));
        }
        reply::finish(row);
        self.open_row = None;
        Ok(())
    }

    fn command_complete(&mut self, command: &str, rows: Option<u64>) {
        reply::command_complete(self.channel.output, command, rows);
    }

    fn empty_query(&mut self) {
        self.signal(Signal::EmptyQuery);
    }

    fn portal_suspended(&mut self) {
        self.signal(Signal::PortalSuspended);
    }

    fn notice(&mut self, notice: &SqlError, encoding: Encoding) {
        errors::report(self.channel.output, notice, encoding);
        // It leaves before any wait, and within a time slice.
        self.channel.has_due = true;
    }

    fn parameter_status(&mut self, name: &str, value: &[u8]) {
        reply::parameter_status(self.channel.output, name, value);
    }

    fn notification(&mut self, sender: u32, channel: &[u8], payload: &[u8]) {
        reply::notification(self.channel.output, sender, channel, payload);
    }

    fn copy_in(&mut self, columns: u16, is_binary: bool) {
        reply::start_copy(self.channel.output, Flow::In, columns, is_binary);
    }

    fn copy_out(&mut self, columns: u16, is_binary: bool) {
        reply::start_copy(self.channel.output, Flow::Out, columns, is_binary);
    }

    fn send_copy_data(&mut self, data: Option<&[u8]>) -> Result<()> {
        match data {
            Some(data) if data.len() > reply::MAX_BYTES => return Err(too_big()),
            Some(data) => reply::copy_data(self.channel.output, data),
            None => self.signal(Signal::CopyDone),
        }
        Ok(())
    }

    fn copy_data(&mut self) -> Result<Option<&[u8]>> {
        let input = self.copy_input.get_or_insert_with(|| Input::holding(self.following));
        let awaited = await_copy_message(self.channel, input);
        self.channel.deadline = None;
        awaited?;
        let frame = self.channel.next_message(input, Phase::Session)?;
        match Request::decode(frame).map_err(errors::from_wire)? {
            Request::CopyData(data) => Ok(Some(data)),
            Request::CopyDone => Ok(None),
            Request::CopyFail(reason) => {
                let message = format!("COPY from stdin failed: {reason}");
                Err(SqlError::new(SqlState::QUERY_CANCELED, message))
            }
            _ => Err(errors::violation(format!(
                "unexpected message type 0x{:02X} during COPY from stdin",
                frame.tag
            ))),
        }
    }

    fn addresses(&self) -> Option<[std::net::SocketAddr; 2]> {
        self.channel.socket.addresses()
    }

    fn encryption(&self) -> Option<Encryption> {
        self.channel.tls.as_ref().map(|tls| tls.describe())
    }

    fn follow_settings(&mut self, settings: &Values) {
        let time = |setting| Duration::from_micros(setting as u64);
        self.channel.socket.set_liveness(Liveness {
            idle: time(settings.tcp_keepalives_idle),
            interval: time(settings.tcp_keepalives_interval),
            probes: settings.tcp_keepalives_count as u32,
            unacknowledged: time(settings.tcp_user_timeout),
            grace: time(settings.client_connection_check_interval),
        });
    }

    fn is_full(&self) -> bool {
        self.channel.is_full()
    }

    fn flush(&mut self) -> Result<()> {
        let outcome = self.channel.flush();
        self.channel.deadline = None;
        outcome
    }

    fn give_up_at(&mut self, deadline: Deadline) {
        self.channel.deadline = Some(deadline);
    }

    fn has_due(&self) -> bool {
        self.channel.has_due
    }

    fn flush_due(&mut self) -> Result<()> {
        if self.channel.has_due { self.flush() } else { Ok(()) }
    }
}

/// A client may have sent Flush or Sync before it learned that its statement is a COPY.
fn await_copy_message(channel: &mut Channel<'_>, input: &mut Input) -> Result<()> {
    while let b'H' | b'S' = channel.await_message(input, Phase::Session)? {
        channel.next_message(input, Phase::Session)?;
    }
    Ok(())
}

fn describe(fields: Fields<'_, '_>) -> Box<[u8]> {
    let columns = fields.map(|field| Column {
        name: field.name,
        table_oid: field.table_oid,
        column_number: field.column_number,
        type_oid: field.type_oid,
        type_size: field.type_size,
        type_modifier: field.type_modifier,
        is_binary: field.format == Format::Binary,
    });
    let mut message = Vec::new();
    reply::row_description(&mut message, columns);
    message.into()
}

#[cold]
fn too_big() -> SqlError {
    SqlError::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "row is too big to send")
}
