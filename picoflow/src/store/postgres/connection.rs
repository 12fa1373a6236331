//! A libpq URL, with the TLS options that tokio-postgres leaves to its users.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::{BoxError, Error, ErrorCode};

pub(super) struct Settings {
    pub config: Config,
    pub tls: MakeRustlsConnect,
    pub pool_size: usize,
}

impl Settings {
    pub fn parse(url: &str) -> Result<Self, Error> {
        Self::read(url.trim())
            .map_err(|cause| Error::caused_by(ErrorCode::InvalidConfig, "The PostgreSQL URL is invalid", cause))
    }

    fn read(url: &str) -> Result<Self, BoxError> {
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (mut mode, mut roots, mut pool_size, mut others) = (None, None, 16, Vec::new());
        for pair in query.split('&') {
            match form_urlencoded::parse(pair.as_bytes()).next() {
                Some((name, value)) if name == "sslmode" => mode = Some(value),
                Some((name, value)) if name == "sslrootcert" => roots = Some(value),
                Some((name, value)) if name == "pool_size" => {
                    pool_size = value.parse::<std::num::NonZeroUsize>()?.get()
                }
                Some(_) => others.push(pair),
                None => {}
            }
        }
        let mut config: Config =
            if others.is_empty() { base.parse() } else { format!("{base}?{}", others.join("&")).parse() }?;
        config.ssl_mode(match mode.as_deref() {
            // A `key=value` string has no query, and may have set its own.
            None => config.get_ssl_mode(),
            Some("disable") => SslMode::Disable,
            Some("allow" | "prefer") => SslMode::Prefer,
            Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(other) => return Err(format!("there is no sslmode '{other}'").into()),
        });

        let verifies = mode.is_some_and(|mode| mode.starts_with("verify"));
        let trusts_system = roots.as_deref().map_or(verifies, |roots| roots == "system");
        let mut tls = crate::tls::client_config(trusts_system)?;
        let crypto = Arc::clone(tls.crypto_provider());
        match roots {
            _ if trusts_system => {}
            Some(path) => tls.dangerous().set_certificate_verifier(
                trusting(&path, crypto).map_err(|cause| format!("sslrootcert {path}: {cause}"))?,
            ),
            None => tls.dangerous().set_certificate_verifier(Arc::new(AnyCertificate(crypto))),
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(tls), pool_size })
    }
}

fn trusting(path: &str, crypto: Arc<CryptoProvider>) -> Result<Arc<WebPkiServerVerifier>, BoxError> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    Ok(WebPkiServerVerifier::builder_with_provider(roots.into(), crypto).build()?)
}

/// What `sslmode=require` means: encryption, with no proof of who the server is.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
