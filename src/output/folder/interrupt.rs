//! The process's one handler of Ctrl-C.

use std::sync::{Mutex, Once};

use crate::collections::locked;

/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

type Hook = Box<dyn FnOnce() + Send>;

static HOOK: Mutex<Option<Hook>> = Mutex::new(None);

/// Makes the next Ctrl-C call `hook`, on another thread, instead of ending the process.
/// The one after that discards whatever is staged and exits with status 130, as usual.
pub fn on_interrupt(hook: impl FnOnce() + Send + 'static) {
    *locked(&HOOK) = Some(Box::new(hook));
    install_handler();
}

pub(super) fn install_handler() {
    static INSTALLED: Once = Once::new();
    // This fails in a program that has its own handler. The next run then clears up.
    INSTALLED.call_once(|| _ = ctrlc::set_handler(interrupted));
}

fn interrupted() {
    let hook = locked(&HOOK).take();
    if let Some(hook) = hook {
        return hook();
    }
    super::workspace::remove_all();
    std::process::exit(INTERRUPTED);
}
