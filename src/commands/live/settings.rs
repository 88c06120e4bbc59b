//! How requests are sent.

use anyhow::ensure;
use hyper::StatusCode;
use tokio::net::TcpSocket;

use crate::units::{Nanos, counted};

/// Open files that are left for the runtimes and for reading certificates.
const SPARE_FILES: usize = 16;

#[derive(Debug, Clone)]
pub struct SendSettings {
    /// The most connections that are open at once.
    pub connections: usize,
    /// The time that a request may take, from getting a connection to the end of its response.
    pub timeout: Nanos,
    /// The statuses that mean a rejection.
    pub rejections: Vec<StatusCode>,
    /// Whether to go on in spite of sustained errors and lateness.
    pub keep_going: bool,
}

impl SendSettings {
    /// Keeps to the connections that this process can open, so that running out of files never
    /// looks like an error of the server's. Returns a note if they are fewer than were asked for.
    pub fn fit_open_files(&mut self, is_also_server: bool) -> anyhow::Result<Option<String>> {
        const ADVICE: &str =
            "That is a limit of the generator, not of the server: raise `ulimit -n`.";
        let each = 1 + usize::from(is_also_server);
        let sockets = std::iter::from_fn(|| TcpSocket::new_v4().ok());
        let held: Vec<_> = sockets
            .take(self.connections * each + SPARE_FILES)
            .collect();
        let room = held.len().saturating_sub(SPARE_FILES) / each;
        ensure!(
            room > 0,
            "limsim may open too few files to send anything. {ADVICE}"
        );
        let is_fewer = room < std::mem::replace(&mut self.connections, room);
        Ok(is_fewer.then(|| {
            let room = counted(room as u64, "connection");
            format!("limsim may open only enough files for {room}. {ADVICE}")
        }))
    }
}
