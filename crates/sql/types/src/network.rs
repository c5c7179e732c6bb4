//! `inet` and `cidr`: an address, and how many of its bits name its network.
//!
//! A value is packed so that its bytes order it: the address's length, the network's address, the
//! length of the prefix, and the whole address.

use crate::codec::{Codec, invalid_syntax, wrong_length};
use crate::{Bump, Datum, Environment, Result, SqlError, SqlState, Type};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, PartialEq)]
pub struct Network {
    pub address: u128,
    /// 32 or 128.
    pub bits: u8,
    pub prefix: u8,
}

impl From<IpAddr> for Network {
    fn from(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => Self::new(&address.octets(), 32),
            IpAddr::V6(address) => Self::new(&address.octets(), 128),
        }
    }
}

impl Network {
    pub fn from_datum(datum: Datum<'_>) -> Self {
        let packed = datum.as_bytes();
        Self::new(&packed[packed.len() / 2 + 1..], packed[packed.len() / 2])
    }

    fn new(octets: &[u8], prefix: u8) -> Self {
        let address = octets.iter().fold(0, |address, &octet| address << 8 | u128::from(octet));
        Self { address, bits: 8 * octets.len() as u8, prefix }
    }

    fn octets(self) -> impl Iterator<Item = u8> {
        self.address.to_be_bytes().into_iter().skip(16 - usize::from(self.bits / 8))
    }

    pub fn to_datum(self, arena: &Bump) -> Datum<'_> {
        let network = [self.bits].into_iter().chain(self.network().octets());
        let packed: Vec<_> = network.chain([self.prefix]).chain(self.octets()).collect();
        Datum::Bytes(arena.alloc_slice_copy(&packed))
    }

    pub fn host_mask(self) -> u128 {
        u128::MAX.unbounded_shr((128 - self.bits + self.prefix).into())
    }

    /// Without the host's bits.
    pub fn network(self) -> Self {
        Self { address: self.address & !self.host_mask(), ..self }
    }

    pub fn host(self) -> String {
        match self.bits {
            32 => Ipv4Addr::from(self.address as u32).to_string(),
            _ if self.address >> 32 == 0 && self.address >> 16 > 0 => {
                format!("::{}", Ipv4Addr::from(self.address as u32))
            }
            _ => Ipv6Addr::from(self.address).to_string(),
        }
    }

    fn parse(text: &str, is_cidr: bool) -> Option<Self> {
        let number = |digits: &str| digits.parse::<u8>().ok().filter(|_| !digits.starts_with('+'));
        let (address, prefix) = match text.split_once('/') {
            Some((address, prefix)) => (address, Some(number(prefix)?)),
            None => (text, None),
        };
        if let Ok(address) = address.parse::<Ipv6Addr>() {
            return Some(Self::new(&address.octets(), prefix.unwrap_or(128)));
        }
        let mut octets: Vec<_> = address.split('.').map(number).collect::<Option<_>>()?;
        let given = (octets.len() <= 4).then(|| 8 * octets.len() as u8)?;
        // A network without a length has that of its class, or of the octets given.
        let prefix = prefix.unwrap_or(match octets[0] {
            _ if !is_cidr => 32,
            224 if given == 8 => 4,
            ..128 | 224..240 => given,
            128..192 => given.max(16),
            192..224 => given.max(24),
            _ => 32,
        });
        octets.resize(4, 0);
        (is_cidr || prefix / 8 <= given / 8).then(|| Self::new(&octets, prefix))
    }
}

pub(crate) struct Address(pub Type);

impl Codec for Address {
    fn parse_text<'a>(
        &self,
        text: &'a str,
        _: &dyn Environment,
        arena: &'a Bump,
    ) -> Result<Datum<'a>> {
        let value = Network::parse(text, self.0 == Type::Cidr).filter(|it| it.prefix <= it.bits);
        let value = value.ok_or_else(|| invalid_syntax(self.0, text))?;
        if self.0 == Type::Cidr && value != value.network() {
            return Err(SqlError::new(
                SqlState::INVALID_TEXT_REPRESENTATION,
                format!("invalid cidr value: \"{text}\""),
            )
            .with_detail("Value has bits set to right of mask."));
        }
        Ok(value.to_datum(arena))
    }

    fn parse_binary<'a>(&self, bytes: &'a [u8], arena: &'a Bump) -> Result<Datum<'a>> {
        match *bytes {
            [2, prefix @ ..=32, _, length @ 4, ref octets @ ..]
            | [3, prefix @ ..=128, _, length @ 16, ref octets @ ..]
                if octets.len() == length.into() =>
            {
                let value = Some(Network::new(octets, prefix))
                    .filter(|it| self.0 == Type::Inet || *it == it.network());
                value.map(|value| value.to_datum(arena)).ok_or_else(|| wrong_length(bytes.len(), 0))
            }
            _ => Err(wrong_length(bytes.len(), 4)),
        }
    }

    fn write_text(&self, value: Datum<'_>, _: &dyn Environment, out: &mut Vec<u8>) {
        let value = Network::from_datum(value);
        out.extend(value.host().bytes());
        if self.0 == Type::Cidr || value.prefix < value.bits {
            out.extend(format!("/{}", value.prefix).bytes());
        }
    }

    fn write_binary(&self, value: Datum<'_>, out: &mut Vec<u8>) {
        let value = Network::from_datum(value);
        out.extend([
            2 + u8::from(value.bits == 128),
            value.prefix,
            (self.0 == Type::Cidr).into(),
            value.bits / 8,
        ]);
        out.extend(value.octets());
    }
}
