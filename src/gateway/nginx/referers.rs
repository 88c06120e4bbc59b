//! `valid_referers`, which sets `$invalid_referer`.

use super::hosts::HostNames;
use crate::gateway::http::lowercase;
use crate::gateway::inputs::Input;
use crate::gateway::regex::RegexList;
use crate::gateway::sources::Position;
use crate::gateway::unknown::Known;
use crate::gateway::values::{MemoId, RequestId, Value, Values};

#[derive(Debug)]
pub struct Referers {
    pub header: Input,
    pub allows_none: bool,
    pub allows_blocked: bool,
    pub hosts: HostNames,
    /// What must follow each of `hosts`.
    pub paths: Vec<String>,
    pub host_regexes: RegexList,
    pub regexes: RegexList,
    pub at: Position,
    pub memo: MemoId,
}

impl Referers {
    /// The value of `$invalid_referer`.
    pub fn value(&self, request: RequestId, values: &mut Values<'_>) -> Known<Value> {
        let header = values.input(self.header, request, self.at)?;
        let valid = values.choose(self.memo, header, |text| {
            Ok(self.allows(text)?.then_some(0))
        })?;
        Ok(valid.map_or_else(|| values.intern(b"1"), |_| Value::EMPTY))
    }

    fn allows(&self, referer: &[u8]) -> Known<bool> {
        if referer.is_empty() {
            return Ok(self.allows_none);
        }
        let lower = lowercase(referer);
        let scheme = ["http://", "https://"]
            .into_iter()
            .find(|own| lower.starts_with(own.as_bytes()));
        // nginx takes anything shorter than `http://i.ru` for blocked.
        let Some(start) = scheme.map(str::len).filter(|_| referer.len() >= 11) else {
            return Ok(self.allows_blocked);
        };
        let rest = &referer[start..];
        let host = &lower[start..][..memchr::memchr2(b'/', b':', rest).unwrap_or(rest.len())];
        if let Some(place) = self.hosts.find(host) {
            let path = &rest[memchr::memchr(b'/', rest).unwrap_or(rest.len())..];
            return Ok(path.starts_with(self.paths[place].as_bytes()));
        }
        Ok(self.host_regexes.first_match(host)?.is_some()
            || self.regexes.first_match(rest)?.is_some())
    }
}
