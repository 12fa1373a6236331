//! `shop-server STORE_URL LEDGER_FOLDER [LEASE_MILLISECONDS [trace]]` serves the shop on a free
//! port, and prints its URL. Its sessions are split by their second turn.

use std::time::Duration;

use picoflow::journal::Level;
use picoflow::server::Api;
use picoflow::{EngineBuilder, Limits};
use picoflow_tests::shop::{self, Ledger};

#[tokio::main(flavor = "current_thread")]
async fn main() -> picoflow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let store = picoflow::store::open(&arguments.next().ok_or("no store URL")?).await?;
    let ledger = Ledger(arguments.next().ok_or("no ledger folder")?.into());
    let limits = match arguments.next() {
        Some(lease) => Limits::default().lease(Duration::from_millis(lease.parse()?)),
        None => Limits::default(),
    };
    let builder = shop::builder(store, &ledger).limits(limits.row_bytes(1024));
    let level = arguments.next().map(|_| Level::Trace);
    let engine = level
        .into_iter()
        .fold(builder, EngineBuilder::journal)
        .build()?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, Api::new(engine).router::<()>()).await?)
}
