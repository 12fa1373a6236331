//! A call's WebSocket, in the messages of Twilio's ConversationRelay.

use std::time::Duration;

use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::Response;
use futures_util::stream::{SplitSink, SplitStream, unfold};
use futures_util::{SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{Instant, timeout};

use super::Twilio;
use super::calls::{HAND_OVER, parties};
use super::webhook::{Refusal, Webhook};
use crate::Turn;
use crate::voice::{CallEnd, Heard, Say};

const MESSAGE_BYTES: usize = 64 * 1024;
const MESSAGES_A_SECOND: u32 = 100;
/// For the first message, and for each one that is sent.
const PATIENCE: Duration = Duration::from_secs(10);
/// What Twilio gives for a number that is withheld: ANONYMOUS, UNAVAILABLE and the like, on a keypad.
const WITHHELD: [&str; 5] = [
    "+266696687",
    "+86282452253",
    "+8656696",
    "+2562533",
    "+7378742833",
];

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
enum FromTwilio {
    Setup {
        from: Option<String>,
        to: Option<String>,
        direction: Option<String>,
    },
    Prompt {
        voice_prompt: Option<String>,
        last: Option<bool>,
    },
    Dtmf {
        digit: char,
    },
    Interrupt {
        utterance_until_interrupt: Option<String>,
    },
    Info {
        name: Option<String>,
        value: Option<Value>,
    },
    Error {},
    #[serde(other)]
    Unknown,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
enum ToTwilio {
    Text {
        token: String,
        last: bool,
    },
    End {
        #[serde(skip_serializing_if = "Option::is_none")]
        handoff_data: Option<String>,
    },
}

pub(super) async fn connect(
    State(twilio): State<Twilio>,
    Path(flow): Path<String>,
    head: Parts,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, Refusal> {
    Webhook::verify(&head, &[], twilio.api())?;
    let upgrade = upgrade.map_err(|cause| Refusal(cause.status(), cause.body_text()))?;
    let Ok(place) = twilio.free_calls.clone().try_acquire_owned() else {
        let message = "This process takes no more calls";
        return Err(Refusal(StatusCode::SERVICE_UNAVAILABLE, message.into()));
    };
    let upgrade = upgrade
        .max_message_size(MESSAGE_BYTES)
        .max_frame_size(MESSAGE_BYTES)
        .read_buffer_size(4096);
    Ok(upgrade.on_upgrade(move |socket| async move {
        hold(&twilio, &flow, socket).await;
        drop(place);
    }))
}

async fn hold(twilio: &Twilio, flow: &str, socket: WebSocket) {
    let (mut sink, stream) = socket.split();
    let mut reader = Reader {
        stream,
        objection: None,
        second: (Instant::now(), 0),
    };
    let setup = timeout(PATIENCE, reader.next()).await.ok().flatten();
    let Some(greeting) = setup.and_then(|setup| greeting_of(twilio, flow, setup)) else {
        let objection =
            "A call begins with a setup message, for a flow and a number that are served";
        return send(&mut sink, closing(Some(objection))).await;
    };
    let heard = unfold(&mut reader, |reader| async move {
        Some((reader.hear().await?, reader))
    });
    let (say, mut to_say) = unbounded_channel();
    let speak = async {
        while let Some(Say { words, is_last }) = to_say.recv().await {
            let text = ToTwilio::Text {
                token: words,
                last: is_last,
            };
            send(&mut sink, text.into_message()).await;
        }
    };
    let call = twilio.voice.call(&twilio.engine, greeting, heard, say);
    let (end, ()) = tokio::join!(call, speak);
    let handoff_data = match end {
        CallEnd::HandedOver(session) => {
            Some(json!({ "reasonCode": HAND_OVER, "session": session }).to_string())
        }
        _ => None,
    };
    if end != CallEnd::HungUp {
        send(&mut sink, ToTwilio::End { handoff_data }.into_message()).await;
    }
    send(&mut sink, closing(reader.objection)).await;
}

/// Anyone can fake a caller's number, so it opens no earlier session.
fn greeting_of(twilio: &Twilio, flow: &str, setup: FromTwilio) -> Option<Turn> {
    let FromTwilio::Setup {
        from,
        to,
        direction,
    } = setup
    else {
        return None;
    };
    let [from, to, direction] = [from, to, direction].map(Option::unwrap_or_default);
    let (own, caller) = parties(&direction, &from, &to);
    let line = twilio.line_for(flow, own).ok()?;
    let turn = Turn::new(flow).via(Twilio::via(own));
    let turn = line.tenant.into_iter().fold(turn, Turn::tenant);
    let turn = line.context.iter().fold(turn, Turn::context);
    let number = Some(caller).filter(|it| it.starts_with('+') && !WITHHELD.contains(it));
    Some(number.into_iter().fold(turn, Turn::reachable_at))
}

struct Reader {
    stream: SplitStream<WebSocket>,
    /// Why it has stopped reading.
    objection: Option<&'static str>,
    /// When this second began, and its messages so far.
    second: (Instant, u32),
}

impl Reader {
    async fn hear(&mut self) -> Option<Heard> {
        loop {
            let heard = match self.next().await? {
                FromTwilio::Prompt {
                    last: Some(false), ..
                } => Heard::Speaking(true),
                FromTwilio::Prompt { voice_prompt, .. } => {
                    Heard::Speech(voice_prompt.unwrap_or_default())
                }
                FromTwilio::Dtmf { digit } => Heard::Key(digit),
                FromTwilio::Interrupt {
                    utterance_until_interrupt: spoken,
                } => Heard::Interruption(spoken.unwrap_or_default()),
                FromTwilio::Info { name, value } if name.as_deref() == Some("clientSpeaking") => {
                    Heard::Speaking(value.is_some_and(|value| value == "on"))
                }
                FromTwilio::Error {} => {
                    // Its description may quote the conversation.
                    tracing::warn!("Twilio reports an error in a call. Its debugger has the cause");
                    continue;
                }
                _ => continue,
            };
            return Some(heard);
        }
    }

    async fn next(&mut self) -> Option<FromTwilio> {
        let objection = loop {
            let message = self.stream.next().await?;
            if self.is_flooded() {
                break "Too many messages";
            }
            match message {
                Ok(Message::Text(json)) => match serde_json::from_str(&json) {
                    Ok(message) => return Some(message),
                    Err(_) => break "A message is not one of ConversationRelay's",
                },
                Ok(Message::Ping(_) | Message::Pong(_)) => {}
                Ok(Message::Close(_)) => return None,
                Ok(Message::Binary(_)) | Err(_) => break "A message is not text of at most 64 KiB",
            }
        };
        self.objection = Some(objection);
        None
    }

    fn is_flooded(&mut self) -> bool {
        if self.second.0.elapsed() >= Duration::from_secs(1) {
            self.second = (Instant::now(), 0);
        }
        self.second.1 += 1;
        self.second.1 > MESSAGES_A_SECOND
    }
}

impl ToTwilio {
    fn into_message(self) -> Message {
        Message::text(json!(self).to_string())
    }
}

fn closing(objection: Option<&'static str>) -> Message {
    Message::Close(Some(CloseFrame {
        code: objection.map_or(close_code::NORMAL, |_| close_code::POLICY),
        reason: objection.unwrap_or_default().into(),
    }))
}

/// A connection that has broken also ends the reading, and thereby the call.
async fn send(sink: &mut SplitSink<WebSocket, Message>, message: Message) {
    let _ = timeout(PATIENCE, sink.send(message)).await;
}
