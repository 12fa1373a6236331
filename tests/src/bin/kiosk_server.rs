//! Serves the kiosk with a worker, and prints its URL.

use std::time::Duration;

use clap::Parser;
use picoflow::journal::Level;
use picoflow::{EngineBuilder, Limits};
use picoflow_tests::kiosk::{self, Puppet};

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value = "memory:")]
    store: String,
    #[arg(long, default_value_t = 0)]
    port: u16,
    #[arg(long)]
    no_journal: bool,
}

#[tokio::main]
async fn main() -> picoflow::Result<()> {
    let arguments = Arguments::parse();
    let puppet = Puppet::default();
    let builder = kiosk::builder(&puppet)
        .store(picoflow::store::open(&arguments.store).await?)
        .limits(Limits::default().lease(Duration::from_secs(3)));
    let level = (!arguments.no_journal).then_some(Level::Trace);
    let engine = level
        .into_iter()
        .fold(builder, EngineBuilder::journal)
        .build()?;
    tokio::spawn(engine.worker(async |_| Ok(()))?.run());
    let listener = tokio::net::TcpListener::bind(("127.0.0.1", arguments.port)).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, kiosk::router(&engine, &puppet)).await?)
}
