//! A config bound to the traffic that it runs on.

use std::sync::{OnceLock, Weak};

use super::inputs::Binding;
use super::nginx;
use crate::traffic::Traffic;

#[derive(Debug)]
pub struct Prepared {
    pub traffic: Weak<Traffic>,
    pub bindings: Vec<Binding>,
    /// Only nginx's can be found ahead.
    pub routes: Option<nginx::Routes>,
    /// Whether a request lasts until the simulated backend answers, and not as long as was logged.
    pub awaits_backend: bool,
    /// The same for other traffic, as at each load of a sweep.
    pub next: OnceLock<Box<Prepared>>,
}

impl Prepared {
    pub fn is_for(&self, traffic: &Traffic) -> bool {
        std::ptr::eq(self.traffic.as_ptr(), traffic)
    }
}
