//! The built-in server: one layer of the scenario, on a loopback port and a real clock.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use http_body_util::Empty;
use hyper::body::{Bytes, Incoming};
use hyper::header::HeaderValue;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use itertools::Itertools;
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Runtime;
use tokio::sync::{mpsc, oneshot};

use super::clock::since;
use super::connection::runtime;
use super::request::{ID_HEADER, read_id};
use super::target::Target;
use crate::request::Request;
use crate::rng::Seed;
use crate::scenario::Scenario;
use crate::sim::{Action, Call, Context, Layer, StageSpec};
use crate::units::Nanos;

const ACCEPT_QUEUE: u32 = 4_096;

/// A connection's request for a verdict. `reply` is dropped if the label is not valid.
struct VerdictRequest {
    id: HeaderValue,
    reply: oneshot::Sender<Action>,
}

/// The channel for requests for a verdict. Sending `None` ends the server.
type VerdictRequests = mpsc::UnboundedSender<Option<VerdictRequest>>;

pub struct Server {
    runtime: Runtime,
    listener: TcpListener,
    pub target: Target,
}

impl Server {
    pub fn bind() -> anyhow::Result<Self> {
        let (runtime, socket) = (runtime()?, TcpSocket::new_v4()?);
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let listener = runtime.block_on(async { socket.listen(ACCEPT_QUEUE) })?;
        Ok(Self {
            target: format!("http://{}/", listener.local_addr()?).parse()?,
            runtime,
            listener,
        })
    }

    /// The first layer that decides without hearing from a backend, which this server lacks.
    fn limiter(scenario: &Scenario) -> Option<&[StageSpec]> {
        let policies = scenario.plan.policies.iter();
        let mut layers = policies.flat_map(|policy| &policy.layers);
        layers
            .find(|stages| stages[0].is_batchable())
            .map(Vec::as_slice)
    }

    /// Says what the server will run for `scenario`.
    pub fn describe(scenario: &Scenario) -> String {
        let names =
            Self::limiter(scenario).map(|stages| stages.iter().map(|stage| &stage.name).join("+"));
        format!(
            "the built-in server, which runs {} and no backend",
            names.as_deref().unwrap_or("no limiter")
        )
    }

    /// Serves on a thread of its own while `work` runs. Its clock reads time 0 at `start`.
    pub fn during<T>(
        self,
        scenario: &Scenario,
        start: Instant,
        rejection: StatusCode,
        work: impl FnOnce() -> T,
    ) -> T {
        struct Closer(VerdictRequests);
        impl Drop for Closer {
            fn drop(&mut self) {
                _ = self.0.send(None);
            }
        }
        let (ask, asked) = mpsc::unbounded_channel();
        std::thread::scope(|scope| {
            let _closer = Closer(ask.clone());
            scope.spawn(move || {
                self.runtime.spawn(accept(self.listener, ask, rejection));
                self.runtime.block_on(decide(scenario, start, asked));
            });
            work()
        })
    }
}

async fn decide(
    scenario: &Scenario,
    start: Instant,
    mut asked: mpsc::UnboundedReceiver<Option<VerdictRequest>>,
) {
    let traffic = &*scenario.traffic;
    let (seed, mut context) = (Seed::new(scenario.plan.seed), Context::default());
    let mut layer =
        Server::limiter(scenario).map(|stages| Layer::start(stages, traffic, seed, Nanos::HORIZON));
    while let Some(VerdictRequest { id, reply }) = asked.recv().await.flatten() {
        if let Some(request) = read_id(&id, traffic) {
            let cost = traffic.table.costs.get(request.entry as usize);
            let call = Call::first(
                Request {
                    at: since(start),
                    ..request
                },
                cost,
            );
            let action = layer
                .as_mut()
                .map(|layer| layer.on_request(&call, &mut context));
            _ = reply.send(action.unwrap_or(Action::Forward));
        }
    }
}

async fn accept(listener: TcpListener, ask: VerdictRequests, rejection: StatusCode) {
    loop {
        let Ok((socket, _)) = listener.accept().await else {
            // The process is out of file descriptors until some connection ends.
            tokio::time::sleep(Duration::from_millis(10)).await;
            continue;
        };
        _ = socket.set_nodelay(true);
        let ask = ask.clone();
        let service = service_fn(move |request| {
            let ask = ask.clone();
            async move {
                let status = answer(request, &ask, rejection).await;
                let mut response = Response::new(Empty::<Bytes>::new());
                *response.status_mut() = status.unwrap_or(StatusCode::BAD_REQUEST);
                Ok::<_, Infallible>(response)
            }
        });
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(socket), service));
    }
}

async fn answer(
    mut request: hyper::Request<Incoming>,
    ask: &VerdictRequests,
    rejection: StatusCode,
) -> Option<StatusCode> {
    let (id, (reply, action)) = (request.headers_mut().remove(ID_HEADER)?, oneshot::channel());
    ask.send(Some(VerdictRequest { id, reply })).ok()?;
    match action.await.ok()? {
        Action::Forward => {}
        Action::Delay(wait) => tokio::time::sleep(wait.into()).await,
        _ => return Some(rejection),
    }
    Some(StatusCode::OK)
}
