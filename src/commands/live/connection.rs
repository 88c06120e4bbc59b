//! HTTP/1.1 connections to the target. Nothing here follows a redirect, uses a proxy or resends.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::{Pin, pin};
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use http_body_util::{BodyExt, Empty};
use hyper::StatusCode;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use tokio_rustls::rustls::{CertificateError, Error as TlsError};
use url::Host;

use super::message::Message;
use super::{Target, tls};

const FIRST_CONTACT: Duration = Duration::from_secs(10);

trait Wire: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Wire for T {}

/// Opens connections to one address.
pub struct Dialer {
    address: SocketAddr,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    /// How long the first connection took to open.
    pub(super) setup: Duration,
}

impl Dialer {
    /// Finds an address of the target that takes a connection, and sends no request.
    pub fn reach(target: &Target, authorities: Option<&Path>) -> anyhow::Result<Self> {
        ensure!(
            target.is_tls() || authorities.is_none(),
            "--ca-cert needs a --url that starts with https://"
        );
        let name = || match target.host() {
            Host::Domain(name) => ServerName::try_from(name.to_owned()),
            Host::Ipv4(address) => Ok(address.into()),
            Host::Ipv6(address) => Ok(address.into()),
        };
        let tls = match target.is_tls() {
            true => Some((tls::connector(authorities)?, name()?)),
            false => None,
        };
        let (runtime, mut failure) = (runtime()?, None);
        for address in target.addresses()? {
            let (tls, setup, began) = (tls.clone(), Duration::ZERO, Instant::now());
            let mut dialer = Self {
                address,
                tls,
                setup,
            };
            match runtime.block_on(dialer.try_once()) {
                Ok(()) => {
                    dialer.setup = began.elapsed();
                    return Ok(dialer);
                }
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        let failure = failure.unwrap_or_else(|| anyhow!("it has no address"));
        Err(failure.context(format!("cannot connect to {target}")))
    }

    async fn try_once(&self) -> anyhow::Result<()> {
        let opened = tokio::time::timeout(FIRST_CONTACT, self.open()).await.ok();
        let opened = opened.with_context(|| format!("no answer within {FIRST_CONTACT:?}"))?;
        opened.map(drop).map_err(|error| {
            let cause = error.downcast_ref::<std::io::Error>();
            match cause.and_then(|cause| cause.get_ref()?.downcast_ref()) {
                Some(TlsError::InvalidCertificate(CertificateError::UnknownIssuer)) => anyhow!(
                    "its certificate is not from a trusted authority: name a private one with --ca-cert"
                ),
                Some(TlsError::InvalidMessage(_)) => anyhow!("it does not speak TLS: try http://"),
                _ => error,
            }
        })
    }

    pub(super) async fn open(&self) -> anyhow::Result<Box<Connection>> {
        let socket = TcpStream::connect(self.address).await?;
        socket.set_nodelay(true)?;
        let wire: Box<dyn Wire> = match &self.tls {
            Some((tls, name)) => Box::new(tls.connect(name.clone(), socket).await?),
            None => Box::new(socket),
        };
        let (requests, machine) = http1::Builder::new()
            .title_case_headers(true)
            .writev(false)
            .handshake(TokioIo::new(wire))
            .await?;
        Ok(Box::new(Connection {
            requests,
            machine: Some(machine),
        }))
    }
}

/// Everything runs on one thread, which leaves the other cores to a server on the same machine.
pub(super) fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

type Machine = http1::Connection<TokioIo<Box<dyn Wire>>, Empty<Bytes>>;

/// It is driven by whoever uses it, not by a task of its own. A request is thus written at the
/// moment that is noted as its sending, and costs no switch between tasks.
pub(super) struct Connection {
    requests: http1::SendRequest<Empty<Bytes>>,
    /// Until the connection closes.
    machine: Option<Machine>,
}

impl Connection {
    /// Whether it can take a request. The server may have closed it while it was idle.
    pub async fn is_usable(&mut self) -> bool {
        let ready = drive(&mut self.machine, self.requests.ready()).await;
        ready.is_ok() && self.machine.is_some()
    }

    pub fn is_open(&self) -> bool {
        self.machine.is_some()
    }

    /// Sends a request, and reads the whole response without keeping its body.
    pub async fn exchange(&mut self, message: Message) -> hyper::Result<StatusCode> {
        let response = self.requests.send_request(*message);
        drive(&mut self.machine, async {
            let mut response = response.await?;
            while let Some(frame) = response.frame().await {
                frame?;
            }
            Ok(response.status())
        })
        .await
    }
}

async fn drive<T>(machine: &mut Option<Machine>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        // Dropping a machine that has ended tells `work` so.
        machine.take_if(|machine| Pin::new(machine).poll(context).is_ready());
        work.as_mut().poll(context)
    })
    .await
}
