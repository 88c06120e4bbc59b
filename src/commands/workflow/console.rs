//! How a command reaches its user while it is still working.

use std::io;

/// Takes the share of the work that is done, from 0 to 1. Dropping it removes the display.
pub type Progress = Box<dyn Fn(f64) + Sync>;

pub trait Console {
    /// Says what the command is doing.
    fn tell(&self, line: &str);

    fn start_progress(&self) -> Progress;

    /// Asks a question that needs a yes. Returns `None` if nobody is there to answer.
    fn confirm(&self, question: &str) -> io::Result<Option<bool>>;

    /// Says what the user should know about how the input was read.
    fn notes(&self, lines: &[String]) {
        for line in lines {
            self.tell(&format!("note: {line}"));
        }
    }
}
