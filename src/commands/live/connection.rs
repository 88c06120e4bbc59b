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

use super::request::HttpRequest;
use super::target::Target;
use super::tls;

const FIRST_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

trait Transport: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Transport for T {}

/// Opens connections to one address.
pub struct Connector {
    address: SocketAddr,
    tls: Option<(TlsConnector, ServerName<'static>)>,
    /// How long the first connection took to open.
    pub(super) connect_time: Duration,
}

impl Connector {
    /// Finds an address of the target that accepts a connection. It sends no request.
    pub fn probe(target: &Target, authorities: Option<&Path>) -> anyhow::Result<Self> {
        ensure!(
            target.is_tls() || authorities.is_none(),
            "--ca-cert needs a --url that starts with https://"
        );
        let name = || match target.host() {
            Host::Domain(name) => ServerName::try_from(name.to_owned()),
            Host::Ipv4(address) => Ok(address.into()),
            Host::Ipv6(address) => Ok(address.into()),
        };
        let tls = if target.is_tls() {
            Some((tls::connector(authorities)?, name()?))
        } else {
            None
        };
        let (runtime, mut failure) = (runtime()?, None);
        for address in target.addresses()? {
            let (tls, connect_time, began) = (tls.clone(), Duration::ZERO, Instant::now());
            let mut connector = Self {
                address,
                tls,
                connect_time,
            };
            match runtime.block_on(connector.try_once()) {
                Ok(()) => {
                    connector.connect_time = began.elapsed();
                    return Ok(connector);
                }
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        let failure = failure.unwrap_or_else(|| anyhow!("it has no address"));
        Err(failure.context(format!("cannot connect to {target}")))
    }

    async fn try_once(&self) -> anyhow::Result<()> {
        let opened = tokio::time::timeout(FIRST_CONNECT_TIMEOUT, self.open())
            .await
            .ok();
        let opened =
            opened.with_context(|| format!("no answer within {FIRST_CONNECT_TIMEOUT:?}"))?;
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
        let transport: Box<dyn Transport> = match &self.tls {
            Some((tls, name)) => Box::new(tls.connect(name.clone(), socket).await?),
            None => Box::new(socket),
        };
        let (requests, driver) = http1::Builder::new()
            .title_case_headers(true)
            .writev(false)
            .handshake(TokioIo::new(transport))
            .await?;
        Ok(Box::new(Connection {
            requests,
            driver: Some(driver),
        }))
    }
}

/// A runtime with one thread, which leaves the other cores to a server on the same machine.
pub(super) fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
}

type Driver = http1::Connection<TokioIo<Box<dyn Transport>>, Empty<Bytes>>;

/// The server closed the connection after it got a request, and sent no response.
#[derive(Debug, thiserror::Error)]
#[error("closed without a response (if that is nginx's `return 444`, add 444 to --rejected)")]
pub(super) struct Closed;

/// A connection is polled by the request that uses it, not by a task of its own. A request is
/// thus written at the moment that is recorded for it, and costs no switch between tasks.
pub(super) struct Connection {
    requests: http1::SendRequest<Empty<Bytes>>,
    /// Does the reading and writing. It is gone once the connection has closed.
    driver: Option<Driver>,
}

impl Connection {
    /// Whether the connection can take a request. The server may have closed it while it was idle.
    pub async fn is_usable(&mut self) -> bool {
        let ready = drive(&mut self.driver, self.requests.ready()).await;
        ready.is_ok() && self.driver.is_some()
    }

    pub fn is_open(&self) -> bool {
        self.driver.is_some()
    }

    /// Sends a request, and reads the whole response without keeping its body.
    pub async fn exchange(&mut self, request: HttpRequest) -> anyhow::Result<StatusCode> {
        let response = self.requests.send_request(*request);
        drive(&mut self.driver, async {
            let mut response = match response.await {
                // A cancelled request was never written, and a parse error means that something came back.
                Err(error) if !error.is_canceled() && !error.is_parse() => {
                    return Err(Closed.into());
                }
                response => response?,
            };
            while let Some(frame) = response.frame().await {
                frame?;
            }
            Ok(response.status())
        })
        .await
    }
}

/// Awaits `work`, and meanwhile lets the `driver` read and write.
async fn drive<T>(driver: &mut Option<Driver>, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    poll_fn(|context| {
        // Dropping a driver that has ended wakes `work` with an error.
        driver.take_if(|driver| Pin::new(driver).poll(context).is_ready());
        work.as_mut().poll(context)
    })
    .await
}
