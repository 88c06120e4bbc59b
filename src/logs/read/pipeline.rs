//! Reading in turn, parsing in parallel and collecting in order.
//!
//! Each thread parses the block that it read itself, while that is still in its cache. The thread
//! that finishes the next block in order collects it, and any later ones that are waiting.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex};

use crate::collections::locked;

/// More threads than this would only wait for their turn to read or collect.
const MAX_THREADS: usize = 8;
/// How many parsed blocks may wait, for each thread.
const BACKLOG: usize = 2;

struct Queue<Parsed, Collect> {
    waiting: BTreeMap<usize, anyhow::Result<Parsed>>,
    /// The number of the next block to collect.
    due: usize,
    spare: Vec<Parsed>,
    /// A thread takes this out while it collects.
    collect: Option<Collect>,
    failure: Option<anyhow::Error>,
}

struct Shared<Parsed, Collect> {
    queue: Mutex<Queue<Parsed, Collect>>,
    moved: Condvar,
}

impl<Parsed: Default, Collect: FnMut(&Parsed) -> anyhow::Result<()>> Shared<Parsed, Collect> {
    /// A buffer to parse into, once the backlog allows. `None` after a failure.
    fn buffer(&self, backlog: usize) -> Option<Parsed> {
        let is_full =
            |queue: &mut Queue<_, _>| queue.failure.is_none() && queue.waiting.len() >= backlog;
        let mut queue = self.moved.wait_while(locked(&self.queue), is_full).ok()?;
        queue
            .failure
            .is_none()
            .then(|| queue.spare.pop().unwrap_or_default())
    }

    fn submit(&self, number: usize, parsed: anyhow::Result<Parsed>, backlog: usize) {
        let mut queue = locked(&self.queue);
        queue.waiting.insert(number, parsed);
        let Some(mut collect) = queue.collect.take() else {
            return;
        };
        while let due = queue.due
            && let Some(parsed) = queue.waiting.remove(&due)
        {
            let was_full = queue.waiting.len() + 1 >= backlog;
            drop(queue);
            if was_full {
                self.moved.notify_all();
            }
            let collected = parsed.and_then(|parsed| collect(&parsed).map(|()| parsed));
            queue = locked(&self.queue);
            match collected {
                Ok(parsed) => queue.spare.push(parsed),
                Err(error) => {
                    queue.failure = Some(error);
                    return self.moved.notify_all();
                }
            }
            queue.due += 1;
        }
        queue.collect = Some(collect);
    }
}

/// Keeps the other threads from waiting for one that has panicked.
struct PanicGuard<'a, Parsed, Collect>(&'a Shared<Parsed, Collect>);

impl<Parsed, Collect> Drop for PanicGuard<'_, Parsed, Collect> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            locked(&self.0.queue).failure = Some(anyhow::anyhow!("a reading thread stopped"));
            self.0.moved.notify_all();
        }
    }
}

/// Calls `read` until it gives false. The error, if any, is that of the earliest block.
pub fn run<Block: Default, Parsed: Default + Send>(
    read: impl FnMut(&mut Block) -> anyhow::Result<bool> + Send,
    parse: impl Fn(&Block, &mut Parsed) + Sync,
    collect: impl FnMut(&Parsed) -> anyhow::Result<()> + Send,
) -> anyhow::Result<()> {
    let threads = rayon::current_num_threads().min(MAX_THREADS);
    let backlog = BACKLOG * threads;
    let reader = Mutex::new((read, 0));
    let shared = Shared {
        queue: Mutex::new(Queue {
            waiting: BTreeMap::new(),
            due: 0,
            spare: Vec::new(),
            collect: Some(collect),
            failure: None,
        }),
        moved: Condvar::new(),
    };
    let work = || {
        let _guard = PanicGuard(&shared);
        let mut block = Block::default();
        while let Some(mut parsed) = shared.buffer(backlog) {
            let (has_read, number) = {
                let (read, count) = &mut *locked(&reader);
                (read(&mut block), std::mem::replace(count, *count + 1))
            };
            match has_read {
                Ok(true) => parse(&block, &mut parsed),
                Ok(false) => return,
                Err(error) => return shared.submit(number, Err(error), backlog),
            }
            shared.submit(number, Ok(parsed), backlog);
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads {
            // If the system has no thread to give, the others do the work.
            _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    locked(&shared.queue).failure.take().map_or(Ok(()), Err)
}
