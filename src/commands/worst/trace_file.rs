//! Writes a witness, which is a trace that reaches the worst case, as a CSV file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use crate::limiter::worst_case::Request;
use crate::units::Nanos;

/// The first line of a witness, which tells an earlier witness from a user's own trace.
const WITNESS_HEADER: &str = "time,witness_delay_s\n";

/// Writes the witness. It replaces only an earlier witness or an empty file.
pub fn write_trace(path: &Path, requests: &[Request]) -> io::Result<()> {
    if path.exists() && !is_empty_or_witness(path)? {
        let cause = "it exists and is not a witness: choose another name, or remove it";
        return Err(io::Error::other(cause));
    }
    let mut out = BufWriter::new(File::create(path)?);
    out.write_all(WITNESS_HEADER.as_bytes())?;
    for Request {
        time,
        delay,
        is_admitted,
    } in requests
    {
        let (seconds, nanos) = (time.0 / Nanos::SECOND.0, time.0 % Nanos::SECOND.0);
        let delay = is_admitted.then(|| delay.as_secs_decimal().to_string());
        writeln!(out, "{seconds}.{nanos:09},{}", delay.unwrap_or_default())?;
    }
    out.flush()
}

fn is_empty_or_witness(path: &Path) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?
        .take(WITNESS_HEADER.len() as u64)
        .read_to_end(&mut start)?;
    Ok(start.is_empty() || start == WITNESS_HEADER.as_bytes())
}
