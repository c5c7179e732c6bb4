//! Where a rule's clients come from.

use crate::Result;
use crate::lines::Fields;
use ipnet::IpNet;
use std::net::IpAddr;

#[derive(Clone, Copy)]
pub struct Subnet {
    pub address: IpAddr,
    pub mask: IpAddr,
}

impl Subnet {
    fn contains(self, other: IpAddr) -> bool {
        match (self.address, self.mask, other) {
            (IpAddr::V4(own), IpAddr::V4(mask), IpAddr::V4(other)) => own & mask == other & mask,
            (IpAddr::V6(own), IpAddr::V6(mask), IpAddr::V6(other)) => own & mask == other & mask,
            _ => false,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Address {
    All,
    SameHost,
    SameNet,
    Subnet(Subnet),
}

impl Address {
    pub(crate) fn parse(fields: &mut Fields) -> Result<Self> {
        let token = fields.one("address")?;
        let keywords =
            [("all", Self::All), ("samehost", Self::SameHost), ("samenet", Self::SameNet)];
        if let Some((_, address)) = keywords.into_iter().find(|(word, _)| token.is(word)) {
            return Ok(address);
        }
        let text = token.text;
        if text.contains('/') {
            let net: IpNet =
                text.parse().map_err(|_| format!("invalid CIDR address \"{text}\""))?;
            return Ok(Self::Subnet(Subnet { address: net.addr(), mask: net.netmask() }));
        }
        let address: IpAddr = text.parse().map_err(|_| {
            format!(
                "\"{text}\" is no IP address, and host names are not supported; \
                write one such as 127.0.0.1/32"
            )
        })?;
        let mask = fields.one("netmask")?.text;
        match mask.parse::<IpAddr>() {
            Ok(mask) if mask.is_ipv4() == address.is_ipv4() => {
                Ok(Self::Subnet(Subnet { address, mask }))
            }
            _ => Err(format!(
                "invalid IP mask \"{mask}\"; for this address alone, write {}",
                IpNet::from(address)
            )),
        }
    }

    pub(crate) fn contains(self, client: IpAddr, interfaces: &dyn Fn() -> Vec<Subnet>) -> bool {
        match self {
            Self::All => true,
            Self::SameHost => interfaces().iter().any(|own| own.address == client),
            Self::SameNet => interfaces().iter().any(|own| own.contains(client)),
            Self::Subnet(subnet) => subnet.contains(client),
        }
    }

    /// As `pg_hba_file_rules` shows them: the address, and the netmask.
    pub fn describe(self) -> (String, Option<String>) {
        match self {
            Self::All => ("all".to_owned(), None),
            Self::SameHost => ("samehost".to_owned(), None),
            Self::SameNet => ("samenet".to_owned(), None),
            Self::Subnet(Subnet { address, mask }) => (address.to_string(), Some(mask.to_string())),
        }
    }
}
