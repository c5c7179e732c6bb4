//! What the server sends. Each function appends one message.

use crate::Version;

/// The messages that have no body.
#[derive(Clone, Copy)]
pub enum Signal {
    ParseComplete = b'1' as isize,
    BindComplete = b'2' as isize,
    CloseComplete = b'3' as isize,
    NoData = b'n' as isize,
    CopyDone = b'c' as isize,
    EmptyQuery = b'I' as isize,
    PortalSuspended = b's' as isize,
}

pub enum Authentication<'a> {
    Done,
    Password,
    /// The mechanisms, the best first.
    Sasl(&'a [&'a str]),
    SaslContinue(&'a str),
    SaslFinal(&'a str),
}

#[derive(Clone, Copy)]
pub enum Status {
    Idle = b'I' as isize,
    InBlock = b'T' as isize,
    Failed = b'E' as isize,
}

#[derive(Clone, Copy)]
pub enum Report {
    Error = b'E' as isize,
    Notice = b'N' as isize,
}

/// One column of a RowDescription.
pub struct Column<'a> {
    pub name: &'a [u8],
    pub table_oid: u32,
    pub column_number: i16,
    pub type_oid: u32,
    pub type_size: i16,
    pub type_modifier: i32,
    pub is_binary: bool,
}

/// Appends a message whose length is known only once `body` has written it.
#[inline(always)]
fn message(out: &mut Vec<u8>, tag: u8, body: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.extend_from_slice(&[tag, 0, 0, 0, 0]);
    body(out);
    finish(&mut out[start..]);
}

/// Fills in the length of a message that is now whole.
#[inline(always)]
pub fn finish(message: &mut [u8]) {
    let length = message.len() as u32 - 1;
    message[1..5].copy_from_slice(&length.to_be_bytes());
}

#[inline]
fn put_text(out: &mut Vec<u8>, text: impl AsRef<[u8]>) {
    out.extend_from_slice(text.as_ref());
    out.push(0);
}

#[inline]
fn put_count(out: &mut Vec<u8>, count: usize) {
    out.extend_from_slice(&(count as u16).to_be_bytes());
}

#[inline]
pub fn signal(out: &mut Vec<u8>, signal: Signal) {
    out.extend_from_slice(&[signal as u8, 0, 0, 0, 4]);
}

/// The answer to a request for SSL or GSSAPI: one byte, and no message.
pub fn encryption(out: &mut Vec<u8>, agrees: bool) {
    out.push(if agrees { b'S' } else { b'N' });
}

pub fn negotiate_version<'a>(
    out: &mut Vec<u8>,
    version: Version,
    unknown_extensions: impl Iterator<Item = &'a str> + Clone,
) {
    message(out, b'v', |out| {
        out.extend([version.major, version.minor].map(u16::to_be_bytes).as_flattened());
        out.extend((unknown_extensions.clone().count() as u32).to_be_bytes());
        unknown_extensions.for_each(|name| put_text(out, name));
    });
}

pub fn authentication(out: &mut Vec<u8>, step: Authentication<'_>) {
    let (code, data): (u32, _) = match step {
        Authentication::Done => (0, ""),
        Authentication::Password => (3, ""),
        Authentication::Sasl(_) => (10, ""),
        Authentication::SaslContinue(data) => (11, data),
        Authentication::SaslFinal(data) => (12, data),
    };
    message(out, b'R', |out| {
        out.extend(code.to_be_bytes());
        out.extend(data.as_bytes());
        if let Authentication::Sasl(mechanisms) = step {
            mechanisms.iter().chain([&""]).for_each(|name| put_text(out, name));
        }
    });
}

pub fn backend_key(out: &mut Vec<u8>, process_id: u32, secret: &[u8]) {
    message(out, b'K', |out| {
        out.extend(process_id.to_be_bytes());
        out.extend(secret);
    });
}

pub fn parameter_status(out: &mut Vec<u8>, name: &str, value: &[u8]) {
    message(out, b'S', |out| {
        put_text(out, name);
        put_text(out, value);
    });
}

#[inline]
pub fn ready_for_query(out: &mut Vec<u8>, status: Status) {
    out.extend_from_slice(&[b'Z', 0, 0, 0, 5, status as u8]);
}

pub fn parameter_description(out: &mut Vec<u8>, types: impl ExactSizeIterator<Item = u32>) {
    message(out, b't', |out| {
        put_count(out, types.len());
        out.extend(types.flat_map(u32::to_be_bytes));
    });
}

#[inline]
pub fn row_description<'a>(out: &mut Vec<u8>, columns: impl ExactSizeIterator<Item = Column<'a>>) {
    message(out, b'T', |out| {
        put_count(out, columns.len());
        for column in columns {
            out.extend_from_slice(column.name);
            // The name's terminator, then the fields of fixed size.
            let mut rest = [0; 19];
            rest[1..5].copy_from_slice(&column.table_oid.to_be_bytes());
            rest[5..7].copy_from_slice(&column.column_number.to_be_bytes());
            rest[7..11].copy_from_slice(&column.type_oid.to_be_bytes());
            rest[11..13].copy_from_slice(&column.type_size.to_be_bytes());
            rest[13..17].copy_from_slice(&column.type_modifier.to_be_bytes());
            rest[18] = column.is_binary.into();
            out.extend_from_slice(&rest);
        }
    });
}

/// The longest message that clients can read: they take its length for signed.
pub const MAX_BYTES: usize = i32::MAX as usize;

/// The caller appends each value after its length, and then calls [`finish`].
#[inline(always)]
pub fn start_data_row(out: &mut Vec<u8>, columns: u16) {
    let [high, low] = columns.to_be_bytes();
    out.extend_from_slice(&[b'D', 0, 0, 0, 0, high, low]);
}

#[inline(always)]
pub fn command_complete(out: &mut Vec<u8>, command: &str, rows: Option<u64>) {
    // The commonest tags, such as `SELECT 1`, have one length, and so are copied without a call.
    if let (Ok(name), Some(digit @ 0..10)) = (<&[u8; 6]>::try_from(command.as_bytes()), rows) {
        let mut whole = *b"C\0\0\0\x0d______ 0\0";
        whole[5..11].copy_from_slice(name);
        whole[12] += digit as u8;
        return out.extend_from_slice(&whole);
    }
    any_command_complete(out, command, rows);
}

#[inline(never)]
fn any_command_complete(out: &mut Vec<u8>, command: &str, rows: Option<u64>) {
    message(out, b'C', |out| {
        out.extend_from_slice(command.as_bytes());
        if let Some(rows) = rows {
            out.push(b' ');
            out.extend_from_slice(itoa::Buffer::new().format(rows).as_bytes());
        }
        out.push(0);
    });
}

/// Which way the data of a COPY is to flow.
#[derive(Clone, Copy)]
pub enum Flow {
    In = b'G' as isize,
    Out = b'H' as isize,
}

/// A CopyInResponse or a CopyOutResponse.
pub fn start_copy(out: &mut Vec<u8>, flow: Flow, columns: u16, is_binary: bool) {
    message(out, flow as u8, |out| {
        out.push(is_binary.into());
        put_count(out, columns.into());
        (0..columns).for_each(|_| put_count(out, is_binary.into()));
    });
}

pub fn copy_data(out: &mut Vec<u8>, data: &[u8]) {
    message(out, b'd', |out| out.extend_from_slice(data));
}

pub fn notification(out: &mut Vec<u8>, sender: u32, channel: &[u8], payload: &[u8]) {
    message(out, b'A', |out| {
        out.extend(sender.to_be_bytes());
        put_text(out, channel);
        put_text(out, payload);
    });
}

/// An ErrorResponse or a NoticeResponse, from the fields' codes and texts.
pub fn report(
    out: &mut Vec<u8>,
    kind: Report,
    fields: impl Iterator<Item = (u8, impl AsRef<[u8]>)>,
) {
    message(out, kind as u8, |out| {
        for (code, text) in fields {
            out.push(code);
            // A message may quote a client's bytes, and a zero among them would end the field.
            out.extend(text.as_ref().iter().filter(|&&byte| byte != 0));
            out.push(0);
        }
        out.push(0);
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_counts_itself_but_not_the_tag() {
        let mut out = Vec::new();
        start_data_row(&mut out, 1);
        out.extend(b"\0\0\0\x01a");
        finish(&mut out);
        command_complete(&mut out, "INSERT 0", Some(12));
        assert_eq!(out, b"D\0\0\0\x0b\0\x01\0\0\0\x01aC\0\0\0\x10INSERT 0 12\0");
    }

    #[test]
    fn a_quoted_zero_does_not_end_a_field() {
        let mut out = Vec::new();
        report(&mut out, Report::Error, [(b'M', "a\0b")].into_iter());
        assert_eq!(out, b"E\0\0\0\x09Mab\0\0");
    }
}
