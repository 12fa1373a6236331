//! The workload through HTTP. Each replica is a process, and turns go to them in rotation.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::Request;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use picoflow::Result;
use picoflow::server::Api;
use serde_json::{Value, json};

use crate::intake::{self, Intake};
use crate::load::{CONCURRENT_SESSIONS, p99_ms};

pub async fn serve(store: &str) -> Result<()> {
    let engine = intake::builder()
        .flow::<Intake>()
        .store(picoflow::store::open(store).await?)
        .build()?;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/ai/run", listener.local_addr()?);
    Ok(axum::serve(listener, Api::new(engine).router::<()>()).await?)
}

struct Replica {
    process: Child,
    url: String,
}

impl Replica {
    fn start(store: &str) -> Result<Self> {
        let mut process = Command::new(std::env::current_exe()?)
            .args(["replica", store])
            .stdout(Stdio::piped())
            .spawn()?;
        let url = process
            .stdout
            .take()
            .and_then(|output| BufReader::new(output).lines().next());
        Ok(Self {
            url: url.ok_or("a replica did not start")??,
            process,
        })
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

async fn session(
    client: &Client<HttpConnector, Body>,
    replicas: &[Replica],
) -> Result<Vec<Duration>> {
    let mut session = Value::Null;
    let mut latencies = Vec::new();
    let rotation = replicas
        .iter()
        .cycle()
        .skip(fastrand::usize(..replicas.len()));
    for ((text, expected), replica) in harness::script().into_iter().zip(rotation) {
        let body = json!({ "flowName": "Intake", "session": session, "message": text }).to_string();
        let request = Request::post(&replica.url)
            .header("content-type", "application/json")
            .body(body.into())?;
        let started = Instant::now();
        let body = client.request(request).await?.collect().await?.to_bytes();
        latencies.push(started.elapsed());
        let mut reply: Value = serde_json::from_slice(&body)?;
        assert_eq!(reply["message"], expected);
        session = reply["session"].take();
    }
    Ok(latencies)
}

pub async fn run(store: &str, replicas: usize, sessions: usize) -> Result<Value> {
    let replicas: Vec<_> = (0..replicas.max(1))
        .map(|_| Replica::start(store))
        .collect::<Result<_>>()?;
    let client = Client::builder(TokioExecutor::new()).build_http();
    let run = |count| {
        stream::iter(0..count)
            .map(|_| session(&client, &replicas))
            .buffer_unordered(CONCURRENT_SESSIONS)
            .try_concat()
    };
    // Fills the connection pools.
    run(CONCURRENT_SESSIONS).await?;
    let started = Instant::now();
    let latencies = run(sessions).await?;
    let rate = (latencies.len() as f64 / started.elapsed().as_secs_f64()).round();
    Ok(json!({ "replicas": replicas.len(), "turns_per_second": rate, "p99_ms": p99_ms(latencies) }))
}
