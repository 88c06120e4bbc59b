//! Network addresses as logs spell them.

use std::io::Write;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use memchr::{memchr, memrchr};

use crate::logs::config::Network;

/// The address in `1.2.3.4`, `1.2.3.4:80`, `::1`, `[::1]:80` or `::ffff:1.2.3.4`.
#[inline]
pub fn parse(text: &[u8]) -> Option<IpAddr> {
    plain_v4(text).map(IpAddr::V4).or_else(|| parse_any(text))
}

/// Behind a proxy each line has several addresses to read, and the standard library's parser
/// would take an eighth of a whole replay.
#[inline]
fn plain_v4(text: &[u8]) -> Option<Ipv4Addr> {
    let digit = |byte: u8| byte - b'0';
    let (mut octets, mut rest) = ([0; 4], text);
    for (place, octet) in octets.iter_mut().enumerate() {
        if place > 0 {
            rest = rest.strip_prefix(b".")?;
        }
        (*octet, rest) = match *rest {
            [
                a @ b'1'..=b'2',
                b @ b'0'..=b'9',
                c @ b'0'..=b'9',
                ref after @ ..,
            ] => (
                (100 * digit(a)).checked_add(10 * digit(b) + digit(c))?,
                after,
            ),
            [a @ b'1'..=b'9', b @ b'0'..=b'9', ref after @ ..] => (10 * digit(a) + digit(b), after),
            [a @ b'0'..=b'9', ref after @ ..] => (digit(a), after),
            _ => return None,
        };
    }
    rest.is_empty().then(|| octets.into())
}

fn parse_any(text: &[u8]) -> Option<IpAddr> {
    let text = str::from_utf8(text.trim_ascii()).ok()?;
    let is_port = |port: &str| port.parse::<u16>().is_ok();
    let host = match text.split_once(':') {
        _ if text.starts_with('[') => text[1..].split_once(']')?.0,
        None => return text.parse::<Ipv4Addr>().ok().map(IpAddr::V4),
        Some((host, port)) if is_port(port) => host,
        Some(_) => text,
    };
    host.parse().ok().map(|ip: IpAddr| ip.to_canonical())
}

/// Whether `text` is an address that only a server's own socket has: `:8080` or `0.0.0.0`.
pub fn is_listening(text: &[u8]) -> bool {
    match text {
        [b':' | b'*', ..] if matches!(without_port(text), b"" | b"*") => true,
        [b'0' | b':' | b'[', ..] => parse(text).is_some_and(|address| address.is_unspecified()),
        _ => false,
    }
}

/// Whether `text` is an address that the internet does not route.
pub fn is_internal(text: &[u8]) -> bool {
    parse(text).is_some_and(|address| match address {
        IpAddr::V4(v4) => v4.is_private() || v4.is_loopback(),
        IpAddr::V6(v6) => v6.is_unique_local() || v6.is_loopback(),
    })
}

/// The port in `1.2.3.4:80` or `[::1]:80`.
pub fn port(text: &[u8]) -> Option<&[u8]> {
    let host = without_port(text);
    let port = text.get(host.len() + 1..)?;
    (host.ends_with(b"]") || host.contains(&b'.')).then_some(port)
}

/// The text up to its last colon, if a port follows that.
pub fn without_port(text: &[u8]) -> &[u8] {
    match memrchr(b':', text) {
        Some(colon) if text[colon + 1..].iter().all(u8::is_ascii_digit) => &text[..colon],
        _ => text,
    }
}

pub fn write(address: IpAddr, out: &mut Vec<u8>) {
    match address {
        IpAddr::V4(v4) => {
            for octet in v4.octets() {
                out.extend_from_slice(itoa::Buffer::new().format(octet).as_bytes());
                out.push(b'.');
            }
            out.pop();
        }
        IpAddr::V6(v6) => _ = write!(out, "{v6}"),
    }
}

/// Whether `text` is an IPv6 address in its standard spelling, which spares parsing it. Such an
/// address is in lower case, starts no group with 0, and has `::` for two groups or more.
#[inline]
pub fn is_standard_v6(text: &[u8]) -> bool {
    let (mut previous, mut colons, mut is_shortened, mut is_plain) = (b':', 0, false, true);
    for &byte in text {
        let starts_group = previous == b':';
        is_plain &=
            matches!(byte, b'1'..=b'9' | b'a'..=b'f' | b':') | ((byte == b'0') & !starts_group);
        is_shortened |= starts_group & (byte == b':');
        colons += u32::from(byte == b':');
        previous = byte;
    }
    is_plain && !text.starts_with(b":") && (colons <= 6 || !is_shortened)
}

/// Writes an address in its standard spelling and without a port. Other text stays as it is.
#[inline]
pub fn write_standard(text: &[u8], out: &mut Vec<u8>) {
    match memchr(b':', text)
        .filter(|_| !is_standard_v6(text))
        .and_then(|_| parse(text))
    {
        Some(address) => write(address, out),
        None => out.extend_from_slice(text),
    }
}

pub fn write_subnet(address: IpAddr, v4: u8, v6: u8, out: &mut Vec<u8>) {
    let length = if address.is_ipv4() { v4 } else { v6 };
    let network = IpNet::new(address, length).map_or(address, |net| net.network());
    write(network, out);
    out.push(b'/');
    out.extend_from_slice(itoa::Buffer::new().format(length).as_bytes());
}

/// The addresses of an `X-Forwarded-For` header, the nearest hop first.
pub fn hops(header: &[u8]) -> impl Iterator<Item = IpAddr> {
    header.rsplit(|&c| c == b',' || c == b' ').filter_map(parse)
}

pub fn is_trusted(address: IpAddr, trusted: &[Network]) -> bool {
    trusted.iter().any(|proxy| proxy.contains(address))
}

/// The nearest hop that is not a `trusted` proxy. If all are, it is the farthest hop.
pub fn forwarded_client(header: &[u8], trusted: &[Network]) -> Option<IpAddr> {
    let untrusted = hops(header).find(|&hop| !is_trusted(hop, trusted));
    untrusted.or_else(|| hops(header).last())
}

/// Whether the logged address, `peer`, seems to be a proxy: `header` has addresses, but not it.
pub fn is_behind_proxy(header: &[u8], peer: &[u8]) -> bool {
    // The usual cases need no parsing: the peer comes first, or is the header with a port.
    if matches!(header.strip_prefix(peer), Some([] | [b',', ..])) || header == without_port(peer) {
        return false;
    }
    let peer = parse(peer);
    let mut hops = hops(header).peekable();
    hops.peek().is_some() && hops.all(|hop| Some(hop) != peer)
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn a_plain_address_is_read_as_the_standard_library_reads_it() {
        let parts = [
            "", "0", "00", "07", "9", "10", "199", "255", "256", "300", "1000", "1.2", "a",
        ];
        for (first, second, last) in iproduct!(parts, parts, parts) {
            let text = format!("{first}.{second}.3.{last}");
            assert_eq!(plain_v4(text.as_bytes()), text.parse().ok(), "{text}");
        }
    }
}
