//! `depot-server STORE_URL DELIVERIES_FILE` serves the depot with a worker on a free port, and prints
//! its URL. Its lease is short, so that its successor need not wait long after a kill.

use std::fs::OpenOptions;
use std::future::ready;
use std::io::Write;
use std::time::Duration;

use axum::Extension;
use picoflow::journal::Level;
use picoflow::server::{Caller, StaffApi};
use picoflow::signals::Delivery;
use picoflow::{Limits, Result};
use picoflow_tests::depot::{self, Delivered};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let store = picoflow::store::open(&arguments.next().ok_or("no store URL")?).await?;
    let path = arguments.next().ok_or("no file for deliveries")?;
    let file = OpenOptions::new().create(true).append(true).open(path)?;
    let limits = Limits::default()
        .lease(Duration::from_millis(60))
        .worker_interval(Duration::from_millis(5))
        .worker_retry_delay(Duration::from_millis(5))
        .row_bytes(2048);
    let engine = depot::builder(store)
        .limits(limits)
        .journal(Level::Transcript)
        .build()?;

    // One write, so that the two replicas' lines do not mix.
    let deliver = move |delivery: &Delivery| -> Result<()> {
        let line = format!("\n{}", serde_json::to_string(&Delivered::from(delivery))?);
        Ok((&file).write_all(line.as_bytes())?)
    };
    tokio::spawn(engine.worker(move |it| ready(deliver(&it)))?.run());
    let router = StaffApi::new(engine)
        .router::<()>()
        .layer(Extension(Caller::new().service()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, router).await?)
}
