//! Finding the most specific of many prefixes or networks in logarithmic time.

use std::net::{IpAddr, SocketAddr};

use ipnet::{IpNet, Ipv4Subnets, Ipv6Subnets};

/// A set of points that either holds another such set or shares nothing with it.
/// An outer one sorts before those within it.
pub trait Nested: Ord {
    type Point: ?Sized;

    fn starts_by(&self, point: &Self::Point) -> bool;
    fn contains(&self, point: &Self::Point) -> bool;
    fn encloses(&self, other: &Self) -> bool;
}

/// The texts with this prefix.
impl Nested for Vec<u8> {
    type Point = [u8];

    fn starts_by(&self, text: &[u8]) -> bool {
        self.as_slice() <= text
    }

    fn contains(&self, text: &[u8]) -> bool {
        text.starts_with(self)
    }

    fn encloses(&self, other: &Self) -> bool {
        other.starts_with(self)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AddressRange {
    first: IpAddr,
    last: std::cmp::Reverse<IpAddr>,
}

impl AddressRange {
    pub fn networks(self) -> Vec<IpNet> {
        match (self.first, self.last.0) {
            (IpAddr::V4(first), IpAddr::V4(last)) => {
                Ipv4Subnets::new(first, last, 0).map(IpNet::V4).collect()
            }
            (IpAddr::V6(first), IpAddr::V6(last)) => {
                Ipv6Subnets::new(first, last, 0).map(IpNet::V6).collect()
            }
            _ => Vec::new(),
        }
    }

    /// An address, a network with a prefix length or a mask, or `first-last`.
    pub fn parse(text: &str) -> Option<Self> {
        let (first, last) = if let Some((first, last)) = text.split_once('-') {
            (first.parse().ok()?, last.parse().ok()?)
        } else if let Some((address, size)) = text.split_once('/') {
            let address = address.parse().ok()?;
            let network = match size.parse() {
                Ok(length) => IpNet::new(address, length).ok()?,
                Err(_) => IpNet::with_netmask(address, size.parse().ok()?).ok()?,
            };
            (network.network(), network.broadcast())
        } else {
            (text.parse().ok()?, text.parse().ok()?)
        };
        Some(Self {
            first,
            last: std::cmp::Reverse(last),
        })
    }
}

impl Nested for AddressRange {
    type Point = IpAddr;

    fn starts_by(&self, address: &IpAddr) -> bool {
        self.first <= *address
    }

    fn contains(&self, address: &IpAddr) -> bool {
        (self.first..=self.last.0).contains(address)
    }

    fn encloses(&self, other: &Self) -> bool {
        self.contains(&other.first) && self.contains(&other.last.0)
    }
}

#[derive(Debug, Clone)]
pub struct Lookup<K> {
    /// In sorted order: a key, its value, and the place of the nearest key that encloses it.
    entries: Vec<(K, usize, Option<usize>)>,
}

pub type Prefixes = Lookup<Vec<u8>>;
pub type Networks = Lookup<AddressRange>;

impl<K> Default for Lookup<K> {
    fn default() -> Self {
        Self {
            entries: Vec::new(),
        }
    }
}

/// Of equal keys, the first counts.
impl<K: Nested> FromIterator<(K, usize)> for Lookup<K> {
    fn from_iter<I: IntoIterator<Item = (K, usize)>>(pairs: I) -> Self {
        let mut pairs: Vec<(K, usize)> = pairs.into_iter().collect();
        pairs.sort_by(|a, b| a.0.cmp(&b.0));
        pairs.dedup_by(|a, b| a.0 == b.0);
        let mut lookup = Self::default();
        for (key, value) in pairs {
            let before = lookup.entries.len().checked_sub(1);
            let outer = lookup.outwards(before, |outer| outer.encloses(&key));
            lookup.entries.push((key, value, outer));
        }
        lookup
    }
}

impl<K: Nested> Lookup<K> {
    pub fn values(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().map(|(_, value, _)| *value)
    }

    /// The value of the innermost key that contains `point`.
    pub fn find(&self, point: &K::Point) -> Option<usize> {
        let started = self
            .entries
            .partition_point(|(key, ..)| key.starts_by(point));
        let found = self.outwards(started.checked_sub(1), |key| key.contains(point))?;
        Some(self.entries[found].1)
    }

    fn outwards(&self, from: Option<usize>, fits: impl Fn(&K) -> bool) -> Option<usize> {
        std::iter::successors(from, |&place| self.entries[place].2)
            .find(|&place| fits(&self.entries[place].0))
    }
}

pub fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}

/// An address with or without a port. One that maps IPv4 into IPv6 is the IPv4 address.
pub fn address(text: &[u8]) -> Option<IpAddr> {
    let text = std::str::from_utf8(text).ok()?;
    let with_port = || Some(text.parse::<SocketAddr>().ok()?.ip());
    Some(text.parse().ok().or_else(with_port)?.to_canonical())
}

impl Networks {
    pub fn find_text(&self, text: &[u8]) -> Option<usize> {
        self.find(&address(text)?)
    }
}
