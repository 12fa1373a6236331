//! `shop-server STORE_URL LEDGER_FOLDER` serves the shop on a free port, and prints its URL.

use picoflow::server::Api;
use picoflow_tests::shop::{Ledger, engine};

#[tokio::main(flavor = "current_thread")]
async fn main() -> picoflow::Result<()> {
    let [_, store, ledger] = &std::env::args().collect::<Vec<_>>()[..] else { return Err("two arguments".into()) };
    let engine = engine(picoflow::store::open(store).await?, &Ledger(ledger.into()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, Api::new(engine).router::<()>()).await?)
}
