//! HTTPS, with certificates always verified.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, ensure};
use itertools::Itertools;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::danger::{
    HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier,
};
use tokio_rustls::rustls::client::{WebPkiServerVerifier, verify_server_name};
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};

/// The Graviola cryptography provider, which needs no C compiler. It is `None` on a processor that
/// lacks a feature without which Graviola panics.
fn provider() -> Option<CryptoProvider> {
    cfg_select! {
        target_arch = "x86_64" => {
            use std::arch::is_x86_feature_detected as has;
            let has_ciphers = has!("aes") && has!("pclmulqdq") && has!("avx") && has!("avx2");
            let has_arithmetic = has!("bmi1") && has!("bmi2") && has!("adx");
            (has_ciphers && has_arithmetic).then(rustls_graviola::default_provider)
        }
        target_arch = "aarch64" => {
            use std::arch::is_aarch64_feature_detected as has;
            (has!("neon") && has!("aes") && has!("pmull") && has!("sha2"))
                .then(rustls_graviola::default_provider)
        }
        _ => { None }
    }
}

/// Trusts the system's authorities, and those in the PEM file `authorities`.
pub(super) fn connector(authorities: Option<&Path>) -> anyhow::Result<TlsConnector> {
    let provider = Arc::new(provider().context(
        "HTTPS needs an x86-64 processor with AVX2 and ADX, or an ARM64 one with AES and SHA-2",
    )?);
    let mut trusted = rustls_native_certs::load_native_certs().certs;
    if let Some(path) = authorities {
        let own = read_certificates(path);
        trusted.extend(own.with_context(|| format!("cannot use --ca-cert {}", path.display()))?);
    }
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
        .build()
        .context("this system trusts no certificate authority: name one with --ca-cert")?;
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { chains, trusted }))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    Ok(Arc::new(config).into())
}

fn read_certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let text = crate::config::read_text(path)?;
    let found: Vec<_> = CertificateDer::pem_slice_iter(text.as_bytes()).try_collect()?;
    ensure!(!found.is_empty(), "it holds no certificate in PEM format");
    Ok(found)
}

/// Makes the usual checks, but also accepts a server whose own certificate is trusted. `openssl req
/// -x509` marks a self-signed certificate as an authority, which webpki refuses from a server.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match (self.chains).verify_server_cert(shown, intermediates, name, ocsp, now) {
            // webpki has checked the dates by the time that it says this.
            Err(Error::InvalidCertificate(CertificateError::Other(cause)))
                if cause.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                if !self.trusted.contains(shown) {
                    return Err(CertificateError::UnknownIssuer.into());
                }
                verify_server_name(&shown.try_into()?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        (self.chains).verify_tls12_signature(message, shown, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        (self.chains).verify_tls13_signature(message, shown, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
