//! Where COPY's bytes come from and go to: the client, or a file on the server.

use crate::Host;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use unlatch_base::Event;
use unlatch_base::wait::{offload, offload_as};
use unlatch_binder::{CopyFormat, CopyOptions};
use unlatch_types::{Result, SqlError, SqlState};

const FILE_PIECE_BYTES: usize = 256 << 10;

pub struct Stream<'a> {
    file: Option<(File, &'a str)>,
    buffer: Vec<u8>,
}

impl<'a> Stream<'a> {
    pub fn for_reading(options: &'a CopyOptions, host: &mut dyn Host) -> Result<Self> {
        let file = match options.file.as_deref() {
            Some(path) if !path.starts_with('/') => {
                return Err(SqlError::unsupported("COPY from a relative path"));
            }
            Some(path) => Some((open(path, "reading", || File::open(path))?, path)),
            None => {
                host.start_copy(options.forced.len(), options.format == CopyFormat::Binary)?;
                None
            }
        };
        Ok(Self { file, buffer: Vec::new() })
    }

    pub fn for_writing(options: &'a CopyOptions, host: &mut dyn Host) -> Result<Self> {
        let file = match options.file.as_deref() {
            Some(path) if !path.starts_with('/') => {
                let message = "relative path not allowed for COPY to file";
                return Err(SqlError::new(SqlState::INVALID_NAME, message));
            }
            Some(path) => Some((open(path, "writing", || File::create(path))?, path)),
            None => {
                host.start_copy_out(options.forced.len(), options.format == CopyFormat::Binary);
                None
            }
        };
        Ok(Self { file, buffer: Vec::new() })
    }

    /// The next piece, or `None` at the end.
    pub fn read<'s>(&'s mut self, host: &'s mut dyn Host) -> Result<Option<&'s [u8]>> {
        let Self { file: Some((file, path)), buffer } = self else { return host.copy_data() };
        host.check_interrupts()?;
        buffer.clear();
        offload_as(Event::CopyRead, || file.take(FILE_PIECE_BYTES as u64).read_to_end(buffer))
            .map_err(|cause| failure(format!("could not read from file \"{path}\""), &cause))?;
        Ok((!buffer.is_empty()).then_some(&buffer[..]))
    }

    /// Clients count on getting each row in a message of its own.
    pub fn write(&mut self, row: &[u8], host: &mut dyn Host) -> Result<()> {
        if self.file.is_none() {
            return host.send_copy_data(Some(row));
        }
        self.buffer.extend_from_slice(row);
        if self.buffer.len() >= FILE_PIECE_BYTES { self.flush(host) } else { Ok(()) }
    }

    pub fn finish_writing(mut self, host: &mut dyn Host) -> Result<()> {
        if self.file.is_some() { self.flush(host) } else { host.send_copy_data(None) }
    }

    fn flush(&mut self, host: &mut dyn Host) -> Result<()> {
        let Self { file: Some((file, path)), buffer } = self else { return Ok(()) };
        // Like a reply, the file must not show a commit that a crash could undo (R3).
        host.storage().await_floor();
        offload_as(Event::CopyWrite, || file.write_all(buffer))
            .map_err(|cause| failure(format!("could not write to file \"{path}\""), &cause))?;
        buffer.clear();
        Ok(())
    }
}

fn open(path: &str, purpose: &str, how: impl FnOnce() -> io::Result<File> + Send) -> Result<File> {
    offload(how).map_err(|cause| {
        failure(format!("could not open file \"{path}\" for {purpose}"), &cause).with_hint(
            "COPY opens files on the server. For a file of the client, use psql's \\copy.",
        )
    })
}

fn failure(what: String, cause: &io::Error) -> SqlError {
    let state = match cause.kind() {
        ErrorKind::NotFound => SqlState::UNDEFINED_FILE,
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => {
            SqlState::INSUFFICIENT_PRIVILEGE
        }
        ErrorKind::IsADirectory | ErrorKind::NotADirectory => SqlState::WRONG_OBJECT_TYPE,
        ErrorKind::StorageFull => SqlState::DISK_FULL,
        _ => SqlState::IO_ERROR,
    };
    SqlError::new(state, format!("{what}: {cause}"))
}
