//! A loopback server that plays one recorded reply at a time, and the providers that call it.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::http::StatusCode;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use picoflow::Result;
use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use serde_json::Value;

use super::recording::Recording;
use crate::api::{Adapter, Api};

pub struct Player {
    pub random: fastrand::Rng,
    adapters: BTreeMap<Api, Adapter>,
    deck: Arc<Mutex<Deck>>,
}

#[derive(Default)]
struct Deck {
    status: StatusCode,
    pieces: Vec<Vec<u8>>,
    received: Value,
}

pub struct Played {
    pub response: Result<ModelResponse, ProviderError>,
    pub streamed: String,
    pub sent: Value,
}

impl Player {
    pub async fn start(seed: u64) -> Result<Self> {
        let deck = Arc::<Mutex<Deck>>::default();
        let shared = Arc::clone(&deck);
        let answer = async move |Json(request): Json<Value>| {
            let mut deck = shared.lock();
            deck.received = request;
            let pieces = deck.pieces.clone().into_iter().map(Ok::<_, Infallible>);
            (
                deck.status,
                Body::from_stream(futures_util::stream::iter(pieces)),
            )
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let origin = format!("http://{}", listener.local_addr()?);
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let adapters = Api::ALL
            .into_iter()
            .map(|api| Ok((api, api.adapter(&origin, "", None)?)));
        Ok(Self {
            random: fastrand::Rng::with_seed(seed),
            adapters: adapters.collect::<Result<_>>()?,
            deck,
        })
    }

    /// Answers `request` with the first `length` bytes of the recording, in HTTP chunks of random sizes.
    pub async fn play(
        &mut self,
        api: Api,
        request: &ModelRequest,
        recording: &Recording,
        length: usize,
    ) -> Result<Played> {
        let mut rest = &recording.body.as_bytes()[..length];
        let mut pieces = Vec::new();
        while !rest.is_empty() {
            let longest = 1 << self.random.u8(..10);
            let (piece, later) = rest.split_at(self.random.usize(1..=longest).min(rest.len()));
            pieces.push(piece.to_vec());
            rest = later;
        }
        *self.deck.lock() = Deck {
            status: StatusCode::from_u16(recording.status)?,
            pieces,
            received: Value::Null,
        };

        let streamed = Mutex::new(String::new());
        let read = |text: &str| streamed.lock().push_str(text);
        let sink = if recording.is_stream() {
            TextSink::new(&read)
        } else {
            TextSink::default()
        };
        let response = self.adapters[&api].complete(request, sink).await;
        Ok(Played {
            response,
            streamed: streamed.into_inner(),
            sent: self.deck.lock().received.take(),
        })
    }
}
