//! Sends each request when it is due, whether or not earlier ones have been answered.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use hyper::StatusCode;
use tokio::sync::Notify;
use tokio::task::{LocalSet, spawn_blocking, spawn_local, yield_now};
use tokio::time::{sleep, timeout};

use super::clock::since;
use super::connection::{Connection, runtime};
use super::message::Message;
use super::prepare::round_end;
use super::recording::{Answer, Record};
use super::tripwire::Tripwire;
use super::{Dialer, Limits, Messages, Recording, Stop};
use crate::request::{Batch, Request};
use crate::scenario::Scenario;
use crate::units::Nanos;

/// The longest sleep between two looks at whether to stop.
const GLANCE: Duration = Duration::from_millis(50);

/// Tokio's timer can be this late, so the end of a wait is slept on a thread.
const COARSE: Duration = Duration::from_millis(3);

/// The shortest sleep. At high rates, the requests that fall due within it go out together.
const TICK: Duration = Duration::from_micros(150);

/// How long answers are waited for once a run has been stopped.
const GRACE: Nanos = Nanos::SECOND;

/// A run may fall this far behind, or as far as its timeout.
const FURTHEST_BEHIND: Nanos = Nanos::from_secs(30);

/// Drawn at a time: few, so that drawing them makes no send late.
const BATCH: usize = 256;

/// Answers are read after this many sends in a row. That times them truly, and keeps a run that
/// is behind on few connections, whose state stays in the processor's cache.
const IN_A_ROW: u64 = 32;

pub struct Sender {
    pub dialer: Dialer,
    pub limits: Limits,
    /// The connections to open before the start, so that the first burst need not wait for them.
    pub warm: usize,
    /// Set it to stop the run.
    pub interrupted: Arc<AtomicBool>,
}

/// What the requests in flight share.
struct Run {
    sender: Sender,
    start: Instant,
    /// The most recently used is last.
    idle: RefCell<VecDeque<Box<Connection>>>,
    /// Requests in flight, and connections that are being opened ahead.
    busy: Cell<usize>,
    freed: Notify,
    /// When a request last got a connection that it had waited for.
    full_until: Cell<Nanos>,
    recording: RefCell<Recording>,
    tripwire: RefCell<Tripwire>,
    stop: Cell<Option<Stop>>,
}

impl Sender {
    /// How long before the start [`Self::send`] should be called.
    pub fn lead(&self) -> Nanos {
        let staggered = Nanos::from_millis(50 + 2 * self.warm as u64);
        staggered + Nanos::saturating_from(2 * self.dialer.setup.as_nanos())
    }

    /// `progress` is told the share of the scenario's duration that has been sent.
    pub fn send(
        self,
        scenario: &Scenario,
        messages: Messages<'_>,
        start: Instant,
        progress: &dyn Fn(f64),
    ) -> std::io::Result<Recording> {
        let run = Rc::new(Run {
            sender: self,
            start,
            idle: RefCell::default(),
            busy: Cell::new(0),
            freed: Notify::new(),
            full_until: Cell::default(),
            recording: RefCell::default(),
            tripwire: RefCell::default(),
            stop: Cell::new(None),
        });
        LocalSet::new().block_on(&runtime()?, async {
            run.warm_up().await;
            let unsent = run.dispatch(scenario, messages, progress).await;
            let sent_until = unsent.map_or(Nanos::NEVER, |request| request.at);
            let is_cut = !run.drain().await || unsent.is_some();
            let (mut recording, now) = (run.recording.take(), run.now());
            let is_open = |record: &&mut Record| record.answer == Answer::CutOff;
            (recording.records.iter_mut().filter(is_open)).for_each(|record| record.ended = now);
            let last = recording
                .records
                .last()
                .map_or(Nanos::ZERO, |last| last.due);
            let end = round_end(last + Nanos(1)..=sent_until, now);
            recording.stop = run.stop.get().filter(|_| is_cut).map(|stop| (stop, end));
            Ok(recording)
        })
    }
}

impl Run {
    fn now(&self) -> Nanos {
        since(self.start)
    }

    fn is_stopped(&self) -> bool {
        if self.sender.interrupted.load(Ordering::Relaxed) {
            self.stop.set(Some(Stop::Interrupted));
        }
        self.stop.get().is_some()
    }

    fn give_up(&self, why: Stop) {
        if !self.sender.limits.keep_going {
            self.stop.set(self.stop.get().or(Some(why)));
        }
    }

    /// Runs `work` beside the rest, with the right to one connection.
    fn occupy(self: &Rc<Self>, work: impl AsyncFnOnce(&Self) + 'static) {
        self.busy.update(|busy| busy + 1);
        let run = self.clone();
        spawn_local(async move {
            work(&run).await;
            run.busy.update(|busy| busy - 1);
            run.freed.notify_one();
        });
    }

    async fn open(&self) -> anyhow::Result<Box<Connection>> {
        // Boxed, because a TLS handshake would make every request's task much larger.
        let connection = Box::pin(self.sender.dialer.open()).await?;
        self.recording.borrow_mut().connections_opened += 1;
        Ok(connection)
    }

    /// One at a time, so that a server with a short accept queue drops none.
    async fn warm_up(self: &Rc<Self>) {
        for _ in 0..self.sender.warm {
            if Instant::now() + 2 * COARSE > self.start {
                break;
            }
            self.occupy(async |run| {
                let opened = timeout(run.sender.limits.timeout.into(), run.open()).await;
                if let Ok(Ok(connection)) = opened {
                    run.idle.borrow_mut().push_front(connection);
                }
            });
            sleep(Duration::from_millis(1)).await;
        }
    }

    /// Returns the first request that was not sent, if the run is stopped.
    async fn dispatch(
        self: &Rc<Self>,
        scenario: &Scenario,
        mut messages: Messages<'_>,
        progress: &dyn Fn(f64),
    ) -> Option<Request> {
        let duration = scenario.settings.duration();
        let show = |time: Nanos| progress(time.as_secs_f64() / duration.as_secs_f64());
        let mut stream = scenario.traffic.stream(duration, scenario.plan.seed, None);
        let (mut batch, mut number) = (Batch::default(), 0);
        loop {
            stream.refill(&mut batch, BATCH);
            for request in batch.iter() {
                let message = messages.of(Request { number, ..request });
                self.sleep_until(request.at, show).await;
                let Some(now) = self.turn(request.at).await else {
                    return Some(request);
                };
                let record = Record::cut_off(request.at, now);
                self.recording.borrow_mut().records.push(record);
                self.occupy(async move |run| run.attempt(number as usize, message).await);
                number += 1;
                if number.is_multiple_of(IN_A_ROW) {
                    yield_now().await;
                }
            }
            show(*batch.times.last()?);
        }
    }

    async fn sleep_until(&self, due: Nanos, show: impl Fn(Nanos)) {
        let due = self.start + due.into();
        while let Some(wait) = due.checked_duration_since(Instant::now())
            && !self.is_stopped()
        {
            if wait > COARSE {
                show(self.now());
                sleep((wait - COARSE).min(GLANCE)).await;
            } else {
                let alarm = due.max(Instant::now() + TICK);
                let doze = move || std::thread::sleep(alarm.duration_since(Instant::now()));
                _ = spawn_blocking(doze).await;
            }
        }
    }

    /// Waits until a connection may be used, and returns that time unless the run is stopped.
    async fn turn(&self, due: Nanos) -> Option<Nanos> {
        let limits = &self.sender.limits;
        let is_full = || self.busy.get() >= limits.connections;
        let was_full = is_full();
        while is_full() && !self.is_stopped() {
            _ = timeout(GLANCE, self.freed.notified()).await;
        }
        let now = self.now();
        if was_full {
            self.full_until.set(now);
        }
        self.recording.borrow_mut().held_back += u64::from(due < self.full_until.get());
        let behind = now.saturating_sub(due);
        if behind > FURTHEST_BEHIND.max(limits.timeout) {
            self.give_up(Stop::Behind(behind));
        }
        (!self.is_stopped()).then_some(now)
    }

    /// Waits for the requests in flight, and says whether all of them ended.
    async fn drain(&self) -> bool {
        let mut deadline = Nanos::NEVER;
        while self.busy.get() > 0 && self.now() < deadline {
            if self.is_stopped() {
                deadline = deadline.min(self.now() + GRACE);
            }
            _ = timeout(GLANCE, self.freed.notified()).await;
        }
        self.busy.get() == 0
    }

    async fn attempt(&self, index: usize, message: Message) {
        let limits = &self.sender.limits;
        let answer = match timeout(limits.timeout.into(), self.exchange(index, message)).await {
            Ok(Ok(status)) => Answer::Status(status),
            Ok(Err(error)) => {
                (self.recording.borrow_mut()).note_cause(error.root_cause().to_string());
                Answer::ConnectionError
            }
            Err(_) => Answer::Timeout,
        };
        let now = self.now();
        let record = &mut self.recording.borrow_mut().records[index];
        (record.ended, record.answer) = (now, answer);
        if (self.tripwire.borrow_mut()).trips(now, answer.is_trouble(&limits.rejections)) {
            self.give_up(Stop::Errors);
        }
    }

    async fn exchange(&self, index: usize, message: Message) -> anyhow::Result<StatusCode> {
        let mut connection = loop {
            let Some(mut connection) = self.idle.borrow_mut().pop_back() else {
                break self.open().await?;
            };
            if connection.is_usable().await {
                break connection;
            }
        };
        self.note_sending(index);
        let status = connection.exchange(message).await?;
        if connection.is_open() {
            self.idle.borrow_mut().push_back(connection);
        }
        Ok(status)
    }

    fn note_sending(&self, index: usize) {
        let (now, recording) = (self.now(), &mut *self.recording.borrow_mut());
        let record = &mut recording.records[index];
        record.sent = now;
        recording.lateness.record(now - record.due, 1);
    }
}
