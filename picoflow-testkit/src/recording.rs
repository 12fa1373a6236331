//! Records a real provider once, and replays it offline.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use parking_lot::Mutex;
use picoflow::Attachment;
use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use similar::TextDiff;

use crate::mock::fatal;

#[derive(Debug, Serialize, Deserialize)]
struct Exchange {
    request: Value,
    response: Result<ModelResponse, ProviderError>,
}

/// All that decides an answer. Call ids are left out, since the engine makes random ones.
fn essence(request: &ModelRequest) -> Value {
    let tools = request
        .tools()
        .iter()
        .map(|tool| json!({ "name": tool.name(), "description": tool.description(), "parameters": tool.parameters() }));
    let attachments: Vec<&Attachment> = request
        .messages()
        .iter()
        .flat_map(|message| message.attachments())
        .collect();
    json!({
        "step": request.step(),
        "model": request.model(),
        "prompt": request.prompt().lines().collect::<Vec<_>>(),
        "messages": request.messages().iter().map(ToString::to_string).collect::<Vec<_>>(),
        "attachments": attachments,
        "tools": tools.collect::<Vec<_>>(),
        "output": request.output_schema(),
    })
}

/// Passes requests to a provider, and writes each exchange to a JSON file for [`Replay`].
///
/// It sees requests before they become HTTP, so it has no key or header to write.
#[derive(Clone, Debug)]
pub struct Recorder<P> {
    provider: P,
    path: PathBuf,
    exchanges: Arc<Mutex<Vec<Exchange>>>,
}

impl<P> Recorder<P> {
    /// The first exchange replaces whatever is at `path`.
    pub fn new(provider: P, path: impl Into<PathBuf>) -> Self {
        Self {
            provider,
            path: path.into(),
            exchanges: Arc::default(),
        }
    }

    fn append(&self, exchange: Exchange) -> io::Result<()> {
        let mut exchanges = self.exchanges.lock();
        exchanges.push(exchange);
        self.path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(
            &self.path,
            serde_json::to_string_pretty(&*exchanges)? + "\n",
        )
    }
}

impl<P: Provider> Provider for Recorder<P> {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let response = self.provider.complete(request, sink).await;
        let written = self.append(Exchange {
            request: essence(request),
            response: response.clone(),
        });
        written.map_err(|cause| {
            fatal(format!(
                "the recording {} cannot be written: {cause}",
                self.path.display()
            ))
        })?;
        response
    }
}

/// Answers from a [`Recorder`]'s file. Each exchange is used once, in whatever order concurrent
/// steps ask. A request that was not recorded fails the turn with a diff.
#[derive(Clone, Debug)]
pub struct Replay(Arc<Mutex<Vec<Exchange>>>);

impl Replay {
    /// Reads a recording.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let read = || {
            Ok(Self(Arc::new(Mutex::new(serde_json::from_slice(
                &fs::read(&path)?,
            )?))))
        };
        read().map_err(|cause: io::Error| {
            io::Error::new(
                cause.kind(),
                format!("the recording {}: {cause}", path.as_ref().display()),
            )
        })
    }

    /// Panics if a recorded exchange was never asked for.
    #[track_caller]
    pub fn assert_used_up(&self) {
        let left = self.0.lock().len();
        assert!(
            left == 0,
            "the recording was not used up: {left} exchanges are left"
        );
    }
}

impl Provider for Replay {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let asked = essence(request);
        let mut exchanges = self.0.lock();
        if let Some(index) = exchanges
            .iter()
            .position(|exchange| exchange.request == asked)
        {
            return exchanges
                .remove(index)
                .response
                .inspect(|response| sink.push(response.text()));
        }
        let nearest = exchanges
            .iter()
            .find(|exchange| exchange.request["step"] == asked["step"])
            .or(exchanges.first());
        let nearest = nearest.ok_or_else(|| {
            fatal(format!(
                "the recording has no more exchanges for this request:\n{request}"
            ))
        })?;
        let recorded = format!("{:#}\n", nearest.request);
        let asked = format!("{asked:#}\n");
        let diff = TextDiff::from_lines(&recorded, &asked)
            .unified_diff()
            .header("recorded", "requested")
            .to_string();
        Err(fatal(format!(
            "the request differs from the recording. Record it again if that is intended.\n{diff}"
        )))
    }
}
