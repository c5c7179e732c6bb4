//! The session's view of its client. `connection` implements it over a socket.

use std::net::SocketAddr;
use std::sync::OnceLock;
use unlatch_types::{Encoding, SqlError};

/// How a value travels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Text,
    Binary,
}

/// One column of a RowDescription.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a> {
    pub name: &'a [u8],
    pub table_oid: u32,
    pub column_number: i16,
    pub type_oid: u32,
    pub type_size: i16,
    pub type_modifier: i32,
    pub format: Format,
}

pub type Fields<'i, 'a> = &'i mut dyn ExactSizeIterator<Item = Field<'a>>;

/// What ReadyForQuery reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransactionStatus {
    Idle,
    InBlock,
    Failed,
}

/// When to stop waiting for a client, and the error to give then.
pub type Deadline = (std::time::Instant, fn() -> SqlError);

/// Text that it gets as bytes is in the client's encoding.
///
/// Replies are only buffered. Nothing may reach the socket except in [`flush`](Self::flush) and
/// [`flush_due`](Self::flush_due), or after [`Session::await_floor`](crate::Session::await_floor),
/// because a reply may depend on a commit that is not durable yet (R3).
pub trait Client {
    fn parameter_description(&mut self, type_oids: &mut dyn ExactSizeIterator<Item = u32>);
    /// It may keep its encoding of the fields in `memo`, which comes again only with the same fields.
    fn row_description(&mut self, fields: Fields<'_, '_>, memo: &OnceLock<Box<[u8]>>);
    fn no_data(&mut self);
    /// Opens a DataRow. The caller appends its values to the buffer: for each its length as a
    /// big-endian `i32`, or -1 for NULL, and then its bytes.
    fn start_row(&mut self, columns: u16) -> &mut Vec<u8>;
    /// Completes the open DataRow, or takes it back and fails if its values were not `written`.
    fn end_row(&mut self, written: Result<(), SqlError>) -> Result<(), SqlError>;
    /// The tag is `command`, then a space and `rows` if there are any.
    fn command_complete(&mut self, command: &str, rows: Option<u64>);
    fn empty_query(&mut self);
    fn portal_suspended(&mut self);
    fn notice(&mut self, notice: &SqlError, encoding: Encoding);
    fn parameter_status(&mut self, name: &str, value: &[u8]);
    fn notification(&mut self, sender: u32, channel: &[u8], payload: &[u8]);

    /// Buffers a CopyOutResponse.
    fn copy_out(&mut self, columns: u16, is_binary: bool);
    /// Buffers a CopyData, or CopyDone for `None`.
    fn send_copy_data(&mut self, data: Option<&[u8]>) -> Result<(), SqlError>;
    /// Buffers a CopyInResponse.
    fn copy_in(&mut self, columns: u16, is_binary: bool);
    /// Parks until the next CopyData, or `None` at CopyDone. CopyFail is an error (57014).
    fn copy_data(&mut self) -> Result<Option<&[u8]>, SqlError>;

    /// True if so much is buffered that it should be sent before more is added.
    fn is_full(&self) -> bool;
    /// Sends all that is buffered, parking while the client is slow.
    fn flush(&mut self) -> Result<(), SqlError>;
    /// True if the client may be waiting for something buffered: a Sync or Flush came after it.
    fn has_due(&self) -> bool;
    /// Sends at least what is due. Called before a long wait, or a pipeline could deadlock with
    /// its own client.
    fn flush_due(&mut self) -> Result<(), SqlError>;

    /// Holds for the next call that may wait: a flush, or [`copy_data`](Self::copy_data).
    fn give_up_at(&mut self, _: Deadline) {}

    /// The client's end of the connection, and the server's.
    fn addresses(&self) -> Option<[SocketAddr; 2]> {
        None
    }

    fn encryption(&self) -> Option<crate::Encryption> {
        None
    }

    /// Comes at the start, and after any setting has changed.
    fn follow_settings(&mut self, _: &crate::Values) {}
}

/// Stands in for the client during work that has nothing to say to it.
#[derive(Default)]
pub(crate) struct Absent(Vec<u8>);

impl Client for Absent {
    fn parameter_description(&mut self, _: &mut dyn ExactSizeIterator<Item = u32>) {}
    fn row_description(&mut self, _: Fields<'_, '_>, _: &OnceLock<Box<[u8]>>) {}
    fn no_data(&mut self) {}
    fn command_complete(&mut self, _: &str, _: Option<u64>) {}
    fn empty_query(&mut self) {}
    fn portal_suspended(&mut self) {}
    fn notice(&mut self, _: &SqlError, _: Encoding) {}
    fn parameter_status(&mut self, _: &str, _: &[u8]) {}
    fn notification(&mut self, _: u32, _: &[u8], _: &[u8]) {}
    fn copy_out(&mut self, _: u16, _: bool) {}
    fn copy_in(&mut self, _: u16, _: bool) {}

    fn send_copy_data(&mut self, _: Option<&[u8]>) -> Result<(), SqlError> {
        Ok(())
    }

    fn start_row(&mut self, _: u16) -> &mut Vec<u8> {
        self.0.clear();
        &mut self.0
    }

    fn end_row(&mut self, written: Result<(), SqlError>) -> Result<(), SqlError> {
        written
    }

    fn copy_data(&mut self) -> Result<Option<&[u8]>, SqlError> {
        Ok(None)
    }

    fn is_full(&self) -> bool {
        false
    }

    fn flush(&mut self) -> Result<(), SqlError> {
        Ok(())
    }

    fn has_due(&self) -> bool {
        false
    }

    fn flush_due(&mut self) -> Result<(), SqlError> {
        Ok(())
    }
}
