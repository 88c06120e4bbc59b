//! nginx's `limit_req` and `limit_conn`, and all that decides which of them a request meets.
//!
//! Where a request goes depends only on the request. So `routes` finds every request's limits and
//! keys once, and a run only does the limiters' arithmetic.

mod blocks;
mod cache;
mod check;
mod config;
mod describe;
mod explain;
mod fingerprints;
mod hosts;
mod ids;
mod instructions;
mod keys;
mod limits;
mod logged_variables;
mod needed;
mod phases;
mod reader;
mod real_ip;
mod referers;
mod request;
mod router;
mod routes;
mod run;
mod servers;
mod settings;
mod syntax;
mod tuning;
mod uri;
mod variables;
mod zones;

pub use self::check::mistakes;
pub use self::config::Config;
pub use self::limits::Limits;
pub use self::reader::read;
pub use self::routes::Routes;
pub use self::run::Nginx;
