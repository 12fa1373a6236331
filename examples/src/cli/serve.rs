use std::net::Ipv4Addr;
use std::time::Duration;

use axum::response::Redirect;
use axum::routing::get;
use picoflow::server::{Api, Playground};
use picoflow::{Engine, Result};
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;

/// How long turns and clients get after a signal. Docker kills a process after 10 seconds.
const GRACE: Duration = Duration::from_secs(8);

pub async fn run(engine: Engine, port: u16, banner: &str) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|cause| format!("Port {port} cannot be used: {cause}"))?;
    let app = Api::new(engine.clone())
        .always_envelope()
        .serve_transcripts()
        .router()
        .merge(Playground::new(engine.clone()).router());
    let app = app.route("/", get(async || Redirect::temporary("/playground/")));
    let stop = stop_signal()?;
    println!("{banner}\nListening on http://{}", listener.local_addr()?);

    let (close, closed) = oneshot::channel::<()>();
    let server = axum::serve(listener, app)
        .with_graceful_shutdown(async { closed.await.unwrap_or_default() });
    let server = tokio::spawn(server.into_future());
    stop.await;
    drop(close);
    let drain = async {
        server.await??;
        // A turn whose client has left is still running.
        engine.shutdown().await;
        Ok(())
    };
    timeout(GRACE, drain).await.unwrap_or_else(|_| {
        eprintln!("Stopped after {GRACE:?}, with a client or a turn unfinished");
        Ok(())
    })
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
