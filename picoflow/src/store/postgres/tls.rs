//! libpq's TLS options, which tokio-postgres leaves to its users.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::error::BoxError;

/// Who may vouch for the server.
#[derive(PartialEq)]
pub(super) enum Trust {
    Anyone,
    System,
    File(String),
}

/// The paths of the client's own certificate and key.
pub(super) struct Identity {
    pub certificate: String,
    pub key: String,
}

pub(super) fn connector(
    trust: Trust,
    identity: Option<Identity>,
) -> Result<MakeRustlsConnect, BoxError> {
    let mut tls = crate::tls::client_config(trust == Trust::System)?;
    let crypto = Arc::clone(tls.crypto_provider());
    if let Some(identity) = identity {
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity.read(&crypto)?));
    }
    match trust {
        Trust::System => {}
        Trust::Anyone => tls
            .dangerous()
            .set_certificate_verifier(Arc::new(AnyCertificate(crypto))),
        Trust::File(path) => {
            let verifier =
                trusting(&path, crypto).map_err(|cause| format!("sslrootcert {path}: {cause}"))?;
            tls.dangerous().set_certificate_verifier(verifier);
        }
    }
    Ok(MakeRustlsConnect::new(tls))
}

impl Identity {
    fn read(&self, crypto: &CryptoProvider) -> Result<CertifiedKey, BoxError> {
        let Self { certificate, key } = self;
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect)
            .map_err(|cause| format!("sslcert {certificate}: {cause}"))?;
        let key =
            PrivateKeyDer::from_pem_file(key).map_err(|cause| format!("sslkey {key}: {cause}"))?;
        Ok(CertifiedKey::from_der(chain, key, crypto)
            .map_err(|cause| format!("sslcert {certificate}: {cause}"))?)
    }
}

fn trusting(
    path: &str,
    crypto: Arc<CryptoProvider>,
) -> Result<Arc<WebPkiServerVerifier>, BoxError> {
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
        verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.0.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.0.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
