//! The fields of a message's body. Lists are checked whole, so iterating them cannot fail.

use crate::{Error, Result};
use std::fmt;

#[derive(Clone, Debug)]
pub(crate) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn bytes(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or(Error::Truncated)
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(Error::Truncated)?;
        self.0 = rest;
        Ok(*array)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn i32(&mut self) -> Result<i32> {
        self.array().map(i32::from_be_bytes)
    }

    /// A statement's or portal's name: short, and often empty.
    #[inline(always)]
    pub fn name(&mut self) -> Result<&'a str> {
        if let [0, rest @ ..] = self.0 {
            self.0 = rest;
            return Ok("");
        }
        let plain = self.0.iter().take_while(|&&byte| byte.cast_signed() > 0).count();
        let (name, [0, rest @ ..]) = self.0.split_at(plain) else {
            return self.text();
        };
        self.0 = rest;
        #[allow(unsafe_code)]
        // SAFETY: every byte is ASCII.
        Ok(unsafe { str::from_utf8_unchecked(name) })
    }

    #[inline]
    pub fn terminated(&mut self) -> Result<&'a [u8]> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.0).map_err(|_| Error::Unterminated)?;
        self.0 = &self.0[text.count_bytes() + 1..];
        Ok(text.to_bytes())
    }

    #[inline(always)]
    pub fn text(&mut self) -> Result<&'a str> {
        // Lending itself to the call would keep it out of registers, for every message.
        let text = self.clone().leading_text()?;
        self.0 = &self.0[text.len() + 1..];
        Ok(text)
    }

    fn leading_text(mut self) -> Result<&'a str> {
        let text = self.terminated()?;
        str::from_utf8(text).map_err(|error| BadSequence::starting(&text[error.valid_up_to()..]))
    }

    /// Bytes after their length, or NULL.
    #[inline]
    pub fn value(&mut self) -> Result<Option<&'a [u8]>> {
        match self.i32()? {
            -1 => Ok(None),
            length => self.bytes(length as u32 as usize).map(Some),
        }
    }

    #[inline]
    fn list<const N: usize>(&mut self) -> Result<&'a [[u8; N]]> {
        let count = usize::from(self.u16()?);
        Ok(self.bytes(count * N)?.as_chunks().0)
    }

    pub fn oids(&mut self) -> Result<Oids<'a>> {
        self.list().map(Oids)
    }

    #[inline(always)]
    pub fn formats(&mut self) -> Result<Formats<'a>> {
        let codes = self.list()?;
        match codes.iter().map(|&code| u16::from_be_bytes(code)).find(|&code| code > 1) {
            Some(code) => Err(Error::UnknownFormat(code)),
            None => Ok(Formats(codes)),
        }
    }

    #[inline(always)]
    pub fn values(&mut self) -> Result<Values<'a>> {
        let values = Values { count: self.u16()?, bytes: self.0 };
        (0..values.count).try_for_each(|_| self.value().map(drop))?;
        Ok(values)
    }

    #[inline]
    pub fn finish<T>(self, message: T) -> Result<T> {
        if self.0.is_empty() { Ok(message) } else { Err(Error::TrailingBytes) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Oids<'a>(&'a [[u8; 4]]);

impl Oids<'_> {
    pub fn iter(self) -> impl ExactSizeIterator<Item = u32> {
        self.0.iter().map(|&oid| u32::from_be_bytes(oid))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Formats<'a>(&'a [[u8; 2]]);

impl Formats<'_> {
    #[inline]
    pub fn are_binary(self) -> impl ExactSizeIterator<Item = bool> {
        self.0.iter().map(|code| code[1] == 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Values<'a> {
    count: u16,
    bytes: &'a [u8],
}

impl<'a> Values<'a> {
    #[inline]
    pub fn iter(self) -> impl ExactSizeIterator<Item = Option<&'a [u8]>> {
        let mut fields = Fields(self.bytes);
        (0..self.count).map(move |_| fields.value().expect("checked when it was decoded"))
    }
}

/// The bytes of a character that is not valid UTF-8: as many as its first one announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadSequence {
    bytes: [u8; 4],
    length: u8,
}

impl BadSequence {
    #[cold]
    fn starting(text: &[u8]) -> Error {
        let announced = text.first().map(|first| first.leading_ones() as usize);
        let length = announced.filter(|ones| (2..=4).contains(ones)).unwrap_or(1).min(text.len());
        let mut bytes = [0; 4];
        bytes[..length].copy_from_slice(&text[..length]);
        Error::Encoding(Self { bytes, length: length as u8 })
    }
}

impl fmt::Display for BadSequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bytes[..self.length.into()].iter().try_for_each(|byte| write!(f, " {byte:#04x}"))
    }
}
