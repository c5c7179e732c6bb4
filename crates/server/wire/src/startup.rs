//! What a client sends before it has logged in.

use crate::fields::Fields;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    pub const NEWEST: Self = Self { major: 3, minor: 2 };

    /// Version 3.2 made the secret of a CancelRequest longer.
    pub fn cancel_secret_bytes(self) -> usize {
        if self >= (Self { major: 3, minor: 2 }) { 32 } else { 4 }
    }
}

/// A connection's opening packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Startup<'a> {
    Login { version: Version, parameters: Parameters<'a> },
    Cancel { process_id: u32, secret: &'a [u8] },
    SslRequest,
    GssRequest,
}

impl<'a> Startup<'a> {
    pub fn decode(body: &'a [u8]) -> Result<Self> {
        let mut fields = Fields(body);
        let version = Version { major: fields.u16()?, minor: fields.u16()? };
        match (version.major, version.minor) {
            (1234, 5678) => Ok(Self::Cancel { process_id: fields.i32()? as u32, secret: fields.0 }),
            (1234, 5679) => fields.finish(Self::SslRequest),
            (1234, 5680) => fields.finish(Self::GssRequest),
            (3, _) => {
                let parameters = Parameters(fields.0);
                while next_parameter(&mut fields)?.is_some() {}
                fields.finish(Self::Login { version, parameters })
            }
            _ => Err(Error::Version(version)),
        }
    }
}

/// Pairs of a name and a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameters<'a>(&'a [u8]);

impl<'a> Parameters<'a> {
    const EXTENSION_PREFIX: &'static str = "_pq_.";

    fn all(self) -> impl Iterator<Item = (&'a str, &'a str)> + Clone {
        let mut fields = Fields(self.0);
        std::iter::from_fn(move || next_parameter(&mut fields).ok()?)
    }

    /// The user, the database and settings.
    pub fn settings(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.all().filter(|(name, _)| !name.starts_with(Self::EXTENSION_PREFIX))
    }

    /// The names of the protocol extensions that the client asks for.
    pub fn extensions(self) -> impl Iterator<Item = &'a str> + Clone {
        self.all().map(|(name, _)| name).filter(|name| name.starts_with(Self::EXTENSION_PREFIX))
    }
}

fn next_parameter<'a>(fields: &mut Fields<'a>) -> Result<Option<(&'a str, &'a str)>> {
    match fields.name()? {
        "" => Ok(None),
        name => Ok(Some((name, fields.text()?))),
    }
}

/// The client's first SASL message. Later ones are their whole body.
pub struct SaslInitial<'a> {
    pub mechanism: &'a str,
    pub data: Option<&'a [u8]>,
}

impl<'a> SaslInitial<'a> {
    pub fn decode(body: &'a [u8]) -> Result<Self> {
        let mut fields = Fields(body);
        let message = Self { mechanism: fields.text()?, data: fields.value()? };
        fields.finish(message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extensions_are_told_from_settings() {
        let login = Startup::decode(b"\0\x03\0\x07user\0me\0_pq_.x\0\0\0");
        let Ok(Startup::Login { version, parameters }) = login else { panic!() };
        assert_eq!(version, Version { major: 3, minor: 7 });
        assert!(parameters.settings().eq([("user", "me")]));
        assert!(parameters.extensions().eq(["_pq_.x"]));
    }

    #[test]
    fn the_list_must_end_with_the_packet() {
        assert_eq!(Startup::decode(b"\0\x03\0\0user\0me\0"), Err(Error::Unterminated));
        assert_eq!(Startup::decode(b"\0\x03\0\0\0x"), Err(Error::TrailingBytes));
    }
}
