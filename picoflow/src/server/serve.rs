//! Runs a server until its process is told to stop, and then drains it.

use std::io;
use std::time::Duration;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::Engine;

/// How long a request that is still arriving may take to begin its turn.
const ARRIVAL: Duration = Duration::from_secs(3);

/// Serves `app` until SIGTERM or Ctrl-C. It then takes no new connection, lets the running turns finish, stops the engine's
/// workers, and ends the streams that follow a session.
///
/// If that takes longer than `grace`, as it does for a client that has stalled, the error is [`TimedOut`](io::ErrorKind::TimedOut).
/// Set it a little below the time after which your platform kills a process. A turn that is cut off resumes from its last save.
///
/// To stop on anything else, run `axum::serve` yourself, and call [`Engine::shutdown`] before you wait for it to end.
///
/// ```no_run
/// # async fn run(engine: picoflow::Engine) -> std::io::Result<()> {
/// use picoflow::server::{Api, serve};
///
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
/// let app = Api::new(engine.clone()).router();
/// serve(listener, app, &engine, std::time::Duration::from_secs(25)).await
/// # }
/// ```
pub async fn serve(
    listener: TcpListener,
    app: Router,
    engine: &Engine,
    grace: Duration,
) -> io::Result<()> {
    let stop = stop_signal()?;
    // Or each word of a stream would wait for the one before it to be acknowledged.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let (close, closed) = oneshot::channel::<()>();
    let server = axum::serve(listener, app)
        .with_graceful_shutdown(async { closed.await.unwrap_or_default() });
    let mut server = tokio::spawn(server.into_future());
    stop.await;
    drop(close);
    let drain = async {
        let drained = timeout(ARRIVAL.min(grace / 2), &mut server).await;
        engine.shutdown().await;
        match drained {
            Ok(served) => served?,
            Err(_) => server.await?,
        }
    };
    timeout(grace, drain).await.map_err(|_| {
        let message = format!("Stopped after {grace:?}, with a client or a turn unfinished");
        io::Error::new(io::ErrorKind::TimedOut, message)
    })?
}

#[cfg(unix)]
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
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
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
