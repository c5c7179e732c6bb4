//! What a client sends once it has logged in.

use crate::fields::Fields;
use crate::{Error, Formats, Frame, Oids, Result, Values};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request<'a> {
    Query(&'a str),
    Parse {
        statement: &'a str,
        text: &'a str,
        types: Oids<'a>,
    },
    Bind(Bind<'a>),
    Describe(Target<'a>),
    /// `max_rows` of zero means all.
    Execute {
        portal: &'a str,
        max_rows: u32,
    },
    Close(Target<'a>),
    Flush,
    Sync,
    FunctionCall,
    CopyData(&'a [u8]),
    CopyDone,
    CopyFail(&'a str),
    Terminate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bind<'a> {
    pub portal: &'a str,
    pub statement: &'a str,
    pub formats: Formats<'a>,
    pub values: Values<'a>,
    pub result_formats: Formats<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target<'a> {
    Statement(&'a str),
    Portal(&'a str),
}

impl<'a> Request<'a> {
    /// An error concerns this message only: the next one can still be read.
    ///
    /// `is_utf8` is asked only for SQL and for names beyond ASCII. If it says no, the message must
    /// first go through [`Self::convert`].
    #[inline(always)]
    pub fn decode(frame: Frame<'a>, is_utf8: impl Fn() -> bool) -> Result<Self> {
        let mut fields = Fields(frame.body);
        let request = match frame.tag {
            b'Q' => Self::Query(fields.client_text(&is_utf8)?),
            b'P' => Self::Parse {
                statement: fields.name(&is_utf8)?,
                text: fields.client_text(&is_utf8)?,
                types: fields.oids()?,
            },
            b'B' => Self::Bind(Bind {
                portal: fields.name(&is_utf8)?,
                statement: fields.name(&is_utf8)?,
                formats: fields.formats()?,
                values: fields.values()?,
                result_formats: fields.formats()?,
            }),
            b'D' => Self::Describe(Target::decode(&mut fields, &is_utf8)?),
            b'E' => Self::Execute {
                portal: fields.name(&is_utf8)?,
                max_rows: fields.i32()?.max(0) as u32,
            },
            b'C' => Self::Close(Target::decode(&mut fields, &is_utf8)?),
            b'H' => Self::Flush,
            b'S' => Self::Sync,
            b'F' => return Ok(Self::FunctionCall),
            b'd' => return Ok(Self::CopyData(frame.body)),
            b'c' => Self::CopyDone,
            b'f' => Self::CopyFail(fields.client_text(&is_utf8)?),
            b'X' => return Ok(Self::Terminate),
            tag => return Err(Error::UnknownType(tag)),
        };
        fields.finish(request)
    }

    /// Appends a message's body, with what `convert` appends in place of its names and its SQL.
    /// What is malformed stays so.
    pub fn convert<E>(
        frame: Frame<'_>,
        out: &mut Vec<u8>,
        convert: impl Fn(&[u8], &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut fields = Fields(frame.body);
        if let b'D' | b'C' = frame.tag {
            out.extend(fields.bytes(1).unwrap_or_default());
        }
        for _ in 0..if matches!(frame.tag, b'P' | b'B') { 2 } else { 1 } {
            let Ok(text) = fields.terminated() else { break };
            convert(text, out)?;
            out.push(0);
        }
        out.extend(fields.0);
        Ok(())
    }
}

impl<'a> Target<'a> {
    #[inline(always)]
    fn decode(fields: &mut Fields<'a>, is_utf8: impl Fn() -> bool) -> Result<Self> {
        match fields.array()? {
            [b'S'] => fields.name(&is_utf8).map(Self::Statement),
            [b'P'] => fields.name(&is_utf8).map(Self::Portal),
            [other] => Err(Error::UnknownTarget(other)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BIND: &[u8] = b"\0s1\0\0\x01\0\x01\0\x02\0\0\0\x02hi\xff\xff\xff\xff\0\0";

    fn decode(tag: u8, body: &[u8]) -> Result<Request<'_>> {
        Request::decode(Frame { tag, body }, || true)
    }

    #[test]
    fn bind_yields_its_lists() {
        let Ok(Request::Bind(bind)) = decode(b'B', BIND) else { panic!() };
        assert_eq!((bind.portal, bind.statement), ("", "s1"));
        assert!(bind.formats.are_binary().eq([true]));
        assert!(bind.values.iter().eq([Some(&b"hi"[..]), None]));
        assert_eq!(bind.result_formats.are_binary().len(), 0);
    }

    #[test]
    fn no_cut_or_changed_byte_causes_a_panic() {
        for position in 0..BIND.len() {
            assert!(decode(b'B', &BIND[..position]).is_err());
            for byte in 0..=255 {
                let changed = [&BIND[..position], &[byte], &BIND[position + 1..]].concat();
                if let Ok(Request::Bind(bind)) = decode(b'B', &changed) {
                    assert_eq!(bind.values.iter().count(), bind.values.iter().len());
                }
            }
        }
    }

    #[test]
    fn errors_say_what_is_wrong() {
        let message = |tag, body| decode(tag, body).unwrap_err().to_string();
        assert_eq!(message(b'Q', b"select"), "invalid string in message");
        assert_eq!(message(b'S', b"\0"), "invalid message format");
        assert_eq!(message(b'D', b"X\0"), "invalid message subtype 88");
        assert_eq!(message(b'B', b"\0\0\0\x01\0\x02"), "unsupported format code: 2");
        assert!(message(b'Q', b"a\xffb\0").ends_with("\"UTF8\": 0xff"));
        assert!(message(b'Q', b"a\xe2\x28\0").ends_with("\"UTF8\": 0xe2 0x28"));
    }
}
