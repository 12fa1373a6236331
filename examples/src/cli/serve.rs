use std::net::Ipv4Addr;

use axum::response::Redirect;
use axum::routing::get;
use picoflow::server::{Api, Playground};
use picoflow::{Engine, Result};
use tokio::net::TcpListener;

pub async fn run(engine: Engine, port: u16, banner: &str) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .map_err(|cause| format!("Port {port} cannot be used: {cause}"))?;
    let app = Api::new(engine.clone()).router().merge(Playground::new(engine.clone()).router());
    let app = app.route("/", get(async || Redirect::temporary("/playground/")));
    let stop = stop_signal()?;
    println!("{banner}\nListening on http://{}", listener.local_addr()?);

    axum::serve(listener, app).with_graceful_shutdown(stop).await?;
    // A turn whose client has left is still running.
    engine.shutdown().await;
    Ok(())
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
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
