//! Host names with wildcards, as `server_name` and a `map` with `hostnames` take them.

use foldhash::HashMap;

#[derive(Debug, Default)]
pub struct HostNames {
    exact: HashMap<Vec<u8>, usize>,
    /// `*.example.com` as `.example.com`.
    endings: HashMap<Vec<u8>, usize>,
    /// `mail.*` as `mail.`.
    beginnings: HashMap<Vec<u8>, usize>,
}

impl HostNames {
    /// Of equal names, the first counts.
    pub fn insert_exact(&mut self, name: &str, value: usize) {
        (self.exact.entry(name.to_ascii_lowercase().into())).or_insert(value);
    }

    pub fn insert(&mut self, name: &str, value: usize) {
        let name = name.to_ascii_lowercase();
        if let Some(ending) = name.strip_prefix('*') {
            self.endings.entry(ending.into()).or_insert(value);
        } else if let Some(beginning) = name.strip_suffix('*') {
            self.beginnings.entry(beginning.into()).or_insert(value);
        } else if let Some(bare) = name.strip_prefix('.') {
            self.insert_exact(bare, value);
            self.endings.entry(name.into()).or_insert(value);
        } else {
            self.insert_exact(&name, value);
        }
    }

    /// The exact name, else the longest ending, else the longest beginning. `host` is lower case.
    pub fn find(&self, host: &[u8]) -> Option<usize> {
        let dots = || memchr::memchr_iter(b'.', host);
        let ending = || dots().find_map(|dot| self.endings.get(&host[dot..]));
        let beginning = || {
            dots()
                .rev()
                .find_map(|dot| self.beginnings.get(&host[..=dot]))
        };
        (self.exact.get(host).or_else(ending).or_else(beginning)).copied()
    }
}
