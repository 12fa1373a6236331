//! A turn as server-sent events.

use std::time::Duration;

use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};
use tracing::Instrument;

use super::failure::Failure;
use super::wire::{Call, Envelope, common_headers};
use crate::{Error, Event, TransitionKind, TurnStream};

const BUFFERED_EVENTS: usize = 32;
/// A client that takes no event for this long is cut off, so that it cannot hold its session's lock.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Audience {
    /// Text and the reply.
    Users,
    /// Also tool calls, transitions and children.
    Trusted,
    /// Everything, with errors in full.
    Developers,
}

/// The turn runs in a task of its own, so it finishes and is saved although the client leaves.
pub(super) async fn respond(mut turn: TurnStream, audience: Audience) -> Result<Response, Failure> {
    let fail = move |error: Error| {
        if audience == Audience::Developers {
            Failure::detailed(error)
        } else {
            error.into()
        }
    };
    let (sender, mut receiver) = mpsc::channel(BUFFERED_EVENTS);
    let (announce, started) = oneshot::channel();
    let pump = async move {
        let mut sender = Some(sender);
        let mut announce = Some(announce);
        while let Some(item) = turn.next().await {
            if let Some(announce) = announce.take() {
                let _ = announce.send(item.clone());
            }
            let event = item.map_or_else(
                |error| Some(frame("error", json!(fail(error).envelope))),
                |event| encode(event, audience),
            );
            if let Some((client, event)) = sender.as_ref().zip(event)
                && client.send_timeout(event, PATIENCE).await.is_err()
            {
                sender = None;
            }
        }
    };
    tokio::spawn(pump.in_current_span());

    // A request that never became a turn gets a true status, not an event.
    let first = started
        .await
        .unwrap_or_else(|_| Err(Error::cancelled()))
        .map_err(fail)?;
    let session = if let Event::Started(session) = first {
        Some(session)
    } else {
        None
    };
    let events = stream::poll_fn(move |task| receiver.poll_recv(task))
        .map(Ok::<_, std::convert::Infallible>);
    Ok((
        common_headers(session),
        [("x-accel-buffering", "no")],
        Sse::new(events).keep_alive(KeepAlive::default()),
    )
        .into_response())
}

fn frame(name: &str, data: serde_json::Value) -> sse::Event {
    sse::Event::default().event(name).data(data.to_string())
}

fn encode(event: Event, audience: Audience) -> Option<sse::Event> {
    Some(match event {
        Event::Started(session) => frame("started", json!({ "session": session })),
        Event::Text(text) => frame("text", json!({ "text": text })),
        Event::Discard => frame("discard", json!({})),
        Event::Remark(text) => frame("remark", json!({ "text": text })),
        Event::Reply(reply) => frame("reply", json!(Envelope::from(reply))),
        _ if audience == Audience::Users => return None,
        Event::ToolCalled { step, call } => frame(
            "toolCall",
            json!({ "step": step, "call": Call::from(&call) }),
        ),
        Event::ToolReturned { step, call, result } => frame(
            "toolResult",
            json!({ "step": step, "call": Call::from(&call), "result": result }),
        ),
        Event::Transition {
            from,
            to,
            kind: TransitionKind::Go,
        } => frame("transition", json!({ "from": from, "to": to })),
        Event::Transition { from, to, kind } => frame(
            "transition",
            json!({ "from": from, "to": to, "kind": kind }),
        ),
        Event::ChildStarted { step, branch } => {
            frame("childStarted", json!({ "step": step, "branch": branch }))
        }
        Event::ChildFinished {
            step,
            branch,
            succeeded,
        } => frame(
            "childFinished",
            json!({ "step": step, "branch": branch, "succeeded": succeeded }),
        ),
        Event::Warning { step, message } => {
            frame("warning", json!({ "step": step, "message": message }))
        }
        Event::HookFired { owner, hook } => {
            frame("hook", json!({ "owner": owner, "hook": hook.as_str() }))
        }
        Event::ModelCalled {
            step,
            model,
            prompt,
            context,
            tools,
            usage,
            elapsed,
            error,
        } => {
            let model = model.to_string();
            let milliseconds = elapsed.as_secs_f64() * 1000.0;
            let error = error.as_ref().map(ToString::to_string);
            let mut call = json!({ "step": step, "model": model, "prompt": prompt, "tools": tools, "usage": usage, "milliseconds": milliseconds, "error": error });
            if let Some(context) = context {
                call["context"] = context.into();
            }
            frame("modelCall", call)
        }
    })
}
