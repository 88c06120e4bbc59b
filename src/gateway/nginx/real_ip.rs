//! The client's address behind trusted proxies, for `real_ip_header` and a `geo` with `proxy`.

use std::borrow::Cow;

use crate::gateway::inputs::Input;
use crate::gateway::lookup::{Networks, address};
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::{MemoId, RequestId, Value, Values};

#[derive(Debug)]
pub struct Proxies {
    pub trusted: Networks,
    pub header: Input,
    pub is_recursive: bool,
    pub at: Position,
    /// Two memos: whether a peer is trusted, and the address in a header.
    pub memos: MemoId,
}

impl Proxies {
    pub fn client(&self, peer: Value, request: RequestId, values: &mut Values<'_>) -> Known<Value> {
        let is_trusted =
            values.choose(self.memos, peer, |peer| Ok(self.trusted.find_text(peer)))?;
        if is_trusted.is_none() {
            return Ok(peer);
        }
        let header = values.input(self.header, request, self.at)?;
        let forwarded = values.derive(self.memos.nth(1), header, |list| self.forwarded(list));
        Ok(forwarded.unwrap_or(peer))
    }

    /// The last address, or if recursive the last that is not trusted. An entry that is
    /// not an address ends the search.
    fn forwarded(&self, list: &[u8]) -> Option<Cow<'static, [u8]>> {
        let parts = list.rsplit(|byte| b", ".contains(byte));
        let mut client = None;
        for hop in parts.filter(|part| !part.is_empty()).map_while(address) {
            client = Some(hop);
            if !self.is_recursive || self.trusted.find(&hop).is_none() {
                break;
            }
        }
        Some(client?.to_string().into_bytes().into())
    }
}
