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
    /// A message whose text is not UTF-8 must first go through [`Self::convert`].
    #[inline(always)]
    pub fn decode(frame: Frame<'a>) -> Result<Self> {
        let mut fields = Fields(frame.body);
        let request = match frame.tag {
            b'Q' => Self::Query(fields.text()?),
            b'P' => Self::Parse {
                statement: fields.name()?,
                text: fields.text()?,
                types: fields.oids()?,
            },
            b'B' => Self::Bind(Bind {
                portal: fields.name()?,
                statement: fields.name()?,
                formats: fields.formats()?,
                values: fields.values()?,
                result_formats: fields.formats()?,
            }),
            b'D' => Self::Describe(Target::decode(&mut fields)?),
            b'E' => Self::Execute { portal: fields.name()?, max_rows: fields.i32()?.max(0) as u32 },
            b'C' => Self::Close(Target::decode(&mut fields)?),
            b'H' => Self::Flush,
            b'S' => Self::Sync,
            b'F' => return Ok(Self::FunctionCall),
            b'd' => return Ok(Self::CopyData(frame.body)),
            b'c' => Self::CopyDone,
            b'f' => Self::CopyFail(fields.text()?),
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
        let texts = match frame.tag {
            b'P' | b'B' => 2,
            b'Q' | b'D' | b'E' | b'C' | b'f' => 1,
            _ => 0,
        };
        for _ in 0..texts {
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
    fn decode(fields: &mut Fields<'a>) -> Result<Self> {
        match fields.array()? {
            [b'S'] => fields.name().map(Self::Statement),
            [b'P'] => fields.name().map(Self::Portal),
            [other] => Err(Error::UnknownTarget(other)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BIND: &[u8] = b"\0s1\0\0\x01\0\x01\0\x02\0\0\0\x02hi\xff\xff\xff\xff\0\0";

    fn decode(tag: u8, body: &[u8]) -> Result<Request<'_>> {
        Request::decode(Frame { tag, body })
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
    fn only_names_and_sql_are_converted() {
        let convert = |tag, body| {
            let (mut out, frame) = (Vec::new(), Frame { tag, body });
            let shout = |text: &[u8], out: &mut Vec<u8>| {
                out.extend(text.to_ascii_uppercase());
                Result::<_>::Ok(())
            };
            Request::convert(frame, &mut out, shout).map(|()| out).unwrap()
        };
        assert_eq!(convert(b'B', b"p\0s\0value\0"), b"P\0S\0value\0");
        assert_eq!(convert(b'D', b"sname\0"), b"sNAME\0");
        assert_eq!(convert(b'd', b"data\0"), b"data\0");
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
