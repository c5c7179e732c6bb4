//! What a follower and its server say to each other.
//!
//! A message is the protocol's version and its kind, as two little-endian 64-bit words. Its fields
//! follow in order, each a word or two, and last whatever has no fixed length.

use super::BaseCopy;
use crate::{History, Lsn, Piece, Point};
use bytemuck::{Pod, cast_slice};
use std::time::Duration;
use unlatch_base::{Error, Result};

/// A follower keeps what it gets as it is, so both need the same format.
const VERSION: u64 = crate::control::FORMAT_VERSION as u64;
const NONE: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub enum Request {
    Describe,
    /// Pins a new checkpoint, and keeps the log that it needs. For the slot, see [`Poll`].
    BeginCopy {
        slot: u64,
    },
    /// The copy's next pages. The reply that has none ends the pin.
    Pages,
    Log(Poll),
}

/// Asks for more of the log, and acknowledges what came before.
#[derive(Clone, Copy, Debug)]
pub struct Poll {
    /// Where the log that the follower has read ends.
    pub after: Point,
    /// How far it has stored that durably. The server keeps the rest.
    pub stored: Lsn,
    /// How far it has applied it, if it is a replica. Commits wait only for replicas.
    pub applied: Option<Lsn>,
    /// Unless zero, a number of the follower's choice under which the log is kept while it is away.
    pub slot: u64,
    /// How long the server may wait if it has nothing new.
    pub wait: Duration,
}

#[derive(Debug)]
pub enum Reply {
    Description(Description),
    Copy(BaseCopy),
    /// For [`Assembly::put_pages`](super::Assembly::put_pages).
    Pages(Vec<u8>),
    Log(Delivery),
    /// The follower's log is the start of the server's, but what comes next is no longer kept.
    Gone,
    /// The follower has log that the server does not, and never will.
    Diverged,
}

#[derive(Clone, Debug)]
pub struct Description {
    /// Drawn when the first data directory was made. Copies keep it.
    pub cluster: u64,
    pub is_replica: bool,
    /// Of the durable log.
    pub end: Point,
    pub history: History,
}

#[derive(Debug)]
pub struct Delivery {
    /// Of the server's durable log.
    pub end: Lsn,
    /// How far no failover can take the log back.
    pub settled: Lsn,
    /// The cut of the server's latest checkpoint. No later commit needs log from before `kept`.
    pub cut: Lsn,
    pub kept: Lsn,
    /// Empty if the wait ran out.
    pub piece: Piece,
}

fn message(kind: u64, words: &[u64], rest: &[u8]) -> Vec<u8> {
    [cast_slice(&[VERSION, kind]), cast_slice(words), rest].concat()
}

fn malformed() -> Error {
    Error::refused("a message of the replication stream is malformed")
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// Also gives the kind.
    fn of(bytes: &'a [u8]) -> Result<(u64, Self)> {
        let mut fields = Self(bytes);
        match fields.take()? {
            VERSION => Ok((fields.take()?, fields)),
            other => Err(Error::refused(format!(
                "one side of the replication stream has format version {other}, and the other {VERSION}"
            ))),
        }
    }

    fn take<T: Pod>(&mut self) -> Result<T> {
        self.0.split_off(..size_of::<T>()).map(bytemuck::pod_read_unaligned).ok_or_else(malformed)
    }
}

impl Request {
    pub fn encode(&self) -> Vec<u8> {
        match *self {
            Self::Describe => message(1, &[], &[]),
            Self::BeginCopy { slot } => message(2, &[slot], &[]),
            Self::Pages => message(3, &[], &[]),
            Self::Log(Poll { after, stored, applied, slot, wait }) => {
                let (applied, wait) = (applied.map_or(NONE, |it| it.0), wait.as_micros() as u64);
                message(
                    4,
                    &[after.position.0, after.incarnation, stored.0, applied, slot, wait],
                    &[],
                )
            }
        }
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (kind, mut fields) = Fields::of(bytes)?;
        Ok(match kind {
            1 => Self::Describe,
            2 => Self::BeginCopy { slot: fields.take()? },
            3 => Self::Pages,
            4 => Self::Log(Poll {
                after: fields.take()?,
                stored: fields.take()?,
                applied: Some(fields.take()?).filter(|&it| it != Lsn(NONE)),
                slot: fields.take()?,
                wait: Duration::from_micros(fields.take()?),
            }),
            _ => return Err(malformed()),
        })
    }
}

impl Reply {
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::Description(Description { cluster, is_replica, end, history }) => {
                let words = [*cluster, (*is_replica).into(), end.position.0, end.incarnation];
                message(1, &words, cast_slice(history.eras()))
            }
            Self::Copy(copy) => message(2, &[], &copy.encode()),
            Self::Pages(entries) => message(3, &[], entries),
            Self::Log(Delivery { end, settled, cut, kept, piece }) => {
                let mut bytes = message(4, &[end.0, settled.0, cut.0, kept.0], &[]);
                piece.encode(&mut bytes);
                bytes
            }
            Self::Gone => message(5, &[], &[]),
            Self::Diverged => message(6, &[], &[]),
        }
    }

    /// Verifies every checksum in it.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (kind, mut fields) = Fields::of(bytes)?;
        Ok(match kind {
            1 => Self::Description(Description {
                cluster: fields.take()?,
                is_replica: fields.take::<u64>()? != 0,
                end: fields.take()?,
                history: History::from_eras(std::iter::from_fn(|| fields.take().ok()).collect())
                    .ok_or_else(malformed)?,
            }),
            2 => Self::Copy(BaseCopy::decode(fields.0)?),
            3 => {
                unlatch_pages::visit_copied(fields.0, |_, _| Ok(()))?;
                Self::Pages(fields.0.to_vec())
            }
            4 => Self::Log(Delivery {
                end: fields.take()?,
                settled: fields.take()?,
                cut: fields.take()?,
                kept: fields.take()?,
                piece: Piece::decode(fields.0)?,
            }),
            5 => Self::Gone,
            6 => Self::Diverged,
            _ => return Err(malformed()),
        })
    }
}
