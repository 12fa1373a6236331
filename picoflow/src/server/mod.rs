//! Flows over HTTP, as axum routers to mount in your own application, behind your own layers.
//! It needs the feature `server`.
//!
//! ```no_run
//! use picoflow::server::{Api, Playground};
//!
//! # async fn serve(engine: picoflow::Engine) -> std::io::Result<()> {
//! let app = Api::new(engine.clone()).router().merge(Playground::new(engine).router());
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await
//! # }
//! ```

mod address;
mod api;
mod caller;
mod chat;
mod events;
mod failure;
mod file;
mod follow;
mod playground;
mod resume;
mod serve;
mod sse;
mod staff;
mod transcript;
mod turns;
mod wire;

pub use api::Api;
pub use caller::Caller;
pub use playground::Playground;
pub use serve::serve;
pub use staff::StaffApi;
