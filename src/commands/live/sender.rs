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
use super::connection::{Closed, Connection, Connector, runtime};
use super::error_monitor::ErrorMonitor;
use super::prepare::round_end;
use super::recording::{CLOSED, Record, Recording, Response, Stop};
use super::request::{HttpRequest, RequestBuilder};
use super::settings::SendSettings;
use crate::request::{Batch, Request};
use crate::scenario::Scenario;
use crate::units::Nanos;

/// The longest sleep between two checks of whether the run has been stopped.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Tokio's timer can be this late, so the end of a wait is slept on a thread.
const TIMER_RESOLUTION: Duration = Duration::from_millis(3);

/// The shortest sleep. At high rates, the requests that fall due within it go out together.
const MIN_SLEEP: Duration = Duration::from_micros(150);

/// How long responses are waited for once a run has been stopped.
const GRACE: Nanos = Nanos::SECOND;

/// A run is stopped when it falls this far behind, or as far as its timeout if that is longer.
const MAX_LATENESS: Nanos = Nanos::from_secs(30);

/// Requests are generated only this many at a time, so that generating them makes no send late.
const BATCH: usize = 256;

/// Responses are read after this many consecutive sends, so that they are timed accurately. A run
/// that is behind then also reuses a few connections, whose state stays in the processor's cache.
const SENDS_BETWEEN_READS: u64 = 32;

pub struct Sender {
    pub connector: Connector,
    pub settings: SendSettings,
    /// The connections to open before the start, so that the first burst need not wait for them.
    pub early_connections: usize,
    /// Set it to stop the run.
    pub interrupted: Arc<AtomicBool>,
}

/// What the requests in flight share.
struct SendLoop {
    sender: Sender,
    start: Instant,
    /// The connections that are free, with the most recently used last.
    idle: RefCell<VecDeque<Box<Connection>>>,
    /// Requests in flight, and connections that are being opened ahead.
    busy: Cell<usize>,
    freed: Notify,
    /// When a request last got a connection that it had waited for.
    full_until: Cell<Nanos>,
    recording: RefCell<Recording>,
    errors: RefCell<ErrorMonitor>,
    stop: Cell<Option<Stop>>,
}

impl Sender {
    /// How long before the start [`Self::send`] should be called.
    pub fn lead(&self) -> Nanos {
        let staggered = Nanos::from_millis(50 + 2 * self.early_connections as u64);
        staggered + Nanos::saturating_from(2 * self.connector.connect_time.as_nanos())
    }

    /// `progress` is told the share of the scenario's duration that has been sent.
    pub fn send(
        self,
        scenario: &Scenario,
        requests: RequestBuilder<'_>,
        start: Instant,
        progress: &dyn Fn(f64),
    ) -> std::io::Result<Recording> {
        let run = Rc::new(SendLoop {
            sender: self,
            start,
            idle: RefCell::default(),
            busy: Cell::new(0),
            freed: Notify::new(),
            full_until: Cell::default(),
            recording: RefCell::default(),
            errors: RefCell::default(),
            stop: Cell::new(None),
        });
        LocalSet::new().block_on(&runtime()?, async {
            run.open_early_connections().await;
            let unsent = run.dispatch(scenario, requests, progress).await;
            let sent_until = unsent.map_or(Nanos::NEVER, |request| request.at);
            let is_cut = !run.drain().await || unsent.is_some();
            let (mut recording, now) = (run.recording.take(), run.now());
            let is_open = |record: &&mut Record| record.response == Response::CutOff;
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

impl SendLoop {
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
        if !self.sender.settings.keep_going {
            self.stop.set(self.stop.get().or(Some(why)));
        }
    }

    /// Starts `work` as a task that counts against the limit on connections.
    fn spawn_task(self: &Rc<Self>, work: impl AsyncFnOnce(&Self) + 'static) {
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
        let connection = Box::pin(self.sender.connector.open()).await?;
        self.recording.borrow_mut().connections_opened += 1;
        Ok(connection)
    }

    /// Opens the early connections one at a time, so that a server with a short accept queue drops none.
    async fn open_early_connections(self: &Rc<Self>) {
        for _ in 0..self.sender.early_connections {
            if Instant::now() + 2 * TIMER_RESOLUTION > self.start {
                break;
            }
            self.spawn_task(async |run| {
                let opened = timeout(run.sender.settings.timeout.into(), run.open()).await;
                if let Ok(Ok(connection)) = opened {
                    run.idle.borrow_mut().push_front(connection);
                }
            });
            sleep(Duration::from_millis(1)).await;
        }
    }

    /// Sends each request when it is due. Returns the first one that was not sent, if the run is
    /// stopped.
    async fn dispatch(
        self: &Rc<Self>,
        scenario: &Scenario,
        mut requests: RequestBuilder<'_>,
        progress: &dyn Fn(f64),
    ) -> Option<Request> {
        let duration = scenario.settings.duration();
        let show = |time: Nanos| progress(time.as_secs_f64() / duration.as_secs_f64());
        let mut stream = scenario.traffic.stream(duration, scenario.plan.seed, None);
        let (mut batch, mut number) = (Batch::default(), 0);
        loop {
            stream.refill(&mut batch, BATCH);
            for request in batch.iter() {
                let http = requests.build(Request { number, ..request });
                self.sleep_until(request.at, show).await;
                let Some(now) = self.wait_for_connection(request.at).await else {
                    return Some(request);
                };
                let record = Record::cut_off(request.at, now);
                self.recording.borrow_mut().records.push(record);
                self.spawn_task(async move |run| run.attempt(number as usize, http).await);
                number += 1;
                if number.is_multiple_of(SENDS_BETWEEN_READS) {
                    yield_now().await;
                }
            }
            show(*batch.times.last()?);
        }
    }

    async fn sleep_until(&self, due: Nanos, show: impl Fn(Nanos)) {
        let due = self.start + Duration::from(due);
        while let Some(wait) = due.checked_duration_since(Instant::now())
            && !self.is_stopped()
        {
            if wait > TIMER_RESOLUTION {
                show(self.now());
                sleep((wait - TIMER_RESOLUTION).min(POLL_INTERVAL)).await;
            } else {
                let wake_at = due.max(Instant::now() + MIN_SLEEP);
                let sleep = move || std::thread::sleep(wake_at.duration_since(Instant::now()));
                _ = spawn_blocking(sleep).await;
            }
        }
    }

    /// Waits until a connection may be used, and returns that time unless the run is stopped.
    async fn wait_for_connection(&self, due: Nanos) -> Option<Nanos> {
        let settings = &self.sender.settings;
        let is_full = || self.busy.get() >= settings.connections;
        let was_full = is_full();
        while is_full() && !self.is_stopped() {
            _ = timeout(POLL_INTERVAL, self.freed.notified()).await;
        }
        let now = self.now();
        if was_full {
            self.full_until.set(now);
        }
        self.recording.borrow_mut().held_back += u64::from(due < self.full_until.get());
        let behind = now.saturating_sub(due);
        if behind > MAX_LATENESS.max(settings.timeout) {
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
            _ = timeout(POLL_INTERVAL, self.freed.notified()).await;
        }
        self.busy.get() == 0
    }

    async fn attempt(&self, index: usize, http: HttpRequest) {
        let settings = &self.sender.settings;
        let response = match timeout(settings.timeout.into(), self.exchange(index, http)).await {
            Ok(Ok(status)) => Response::Status(status),
            Ok(Err(error)) => match settings.rejections.iter().find(|&&status| status == CLOSED) {
                Some(&status) if error.is::<Closed>() => Response::Status(status),
                _ => {
                    (self.recording.borrow_mut()).add_cause(error.root_cause().to_string());
                    Response::ConnectionError
                }
            },
            Err(_) => Response::Timeout,
        };
        let now = self.now();
        let record = &mut self.recording.borrow_mut().records[index];
        (record.ended, record.response) = (now, response);
        if (self.errors.borrow_mut()).record(now, response.is_server_failure(&settings.rejections))
        {
            self.give_up(Stop::Errors);
        }
    }

    async fn exchange(&self, index: usize, http: HttpRequest) -> anyhow::Result<StatusCode> {
        let mut connection = loop {
            let Some(mut connection) = self.idle.borrow_mut().pop_back() else {
                break self.open().await?;
            };
            if connection.is_usable().await {
                break connection;
            }
        };
        self.record_send(index);
        let status = connection.exchange(http).await?;
        if connection.is_open() {
            self.idle.borrow_mut().push_back(connection);
        }
        Ok(status)
    }

    fn record_send(&self, index: usize) {
        let (now, recording) = (self.now(), &mut *self.recording.borrow_mut());
        let record = &mut recording.records[index];
        record.sent = now;
        recording.lateness.record(now - record.due, 1);
    }
}
