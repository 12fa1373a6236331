//! Replays recorded exchanges through the built-in providers, over loopback HTTP.
//!
//! Each reply arrives in random pieces, and is compared with a plain reading of the recording. A
//! stream is also cut short, and must then fail or lose nothing. If the recording has the client's
//! next request, what we send back is compared with what that client did.

mod echo;
mod expected;
mod player;
mod recording;
mod report;

use std::path::Path;

use picoflow::provider::{ModelRequest, ModelResponse};
use picoflow::{Message, Model, Result};

pub use report::{Report, Tally};

use crate::api::Api;
use echo::Echo;
use expected::Outcome;
use player::Player;
use recording::Recording;

const PROVIDER: &str = "recorded";
const CUTS: usize = 3;

pub async fn run(folder: &Path, seed: u64) -> Result<Report> {
    let recordings = recording::read_folder(folder)?;
    let mut replay = Replay {
        player: Player::start(seed).await?,
        report: Report::default(),
    };
    for (index, recording) in recordings.iter().enumerate() {
        match Api::of_url(&recording.url) {
            Some(api) => {
                replay
                    .exchange(api, recording, recordings.get(index + 1))
                    .await?
            }
            None => replay.report.other_routes += 1,
        }
    }
    Ok(replay.report)
}

struct Replay {
    player: Player,
    report: Report,
}

impl Replay {
    async fn exchange(
        &mut self,
        api: Api,
        recording: &Recording,
        next: Option<&Recording>,
    ) -> Result<()> {
        let request = ModelRequest::new(Model::new(PROVIDER, recording.model()))
            .with_messages(["Hello".into()]);
        let played = self
            .player
            .play(api, &request, recording, recording.body.len())
            .await?;
        let outcome = Outcome::of(&played.response);
        let expected = expected::outcome(api, recording);

        let tally = self.report.tally(api);
        tally.exchanges += 1;
        tally.errors += usize::from(matches!(outcome, Outcome::Error(_)));
        if outcome != expected {
            self.report
                .fault(recording, format!("read as {outcome:?}, not {expected:?}"));
        }
        let Ok(response) = played.response else {
            return Ok(());
        };
        if recording.is_stream() {
            if !outcome.fits_streamed(&played.streamed) {
                self.report.fault(
                    recording,
                    format!("streamed {:?}, but answered {outcome:?}", played.streamed),
                );
            }
            self.cut_short(api, &request, recording, &outcome).await?;
        }
        match next.and_then(|next| echo::of_client(api, recording, next)) {
            Some(theirs) => {
                self.send_back(api, request, response, recording, theirs)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn cut_short(
        &mut self,
        api: Api,
        request: &ModelRequest,
        recording: &Recording,
        whole: &Outcome,
    ) -> Result<()> {
        for _ in 0..CUTS {
            let length = self.player.random.usize(..recording.body.len());
            self.report.tally(api).cuts += 1;
            match self
                .player
                .play(api, request, recording, length)
                .await?
                .response
            {
                Err(error) if error.is_retryable() => {}
                response if Outcome::of(&response).says_the_same(whole) => {}
                response => self.report.fault(
                    recording,
                    format!("cut at byte {length}, it gave {response:?}"),
                ),
            }
        }
        Ok(())
    }

    async fn send_back(
        &mut self,
        api: Api,
        request: ModelRequest,
        response: ModelResponse,
        recording: &Recording,
        theirs: Echo,
    ) -> Result<()> {
        let results: Vec<_> = response
            .calls()
            .iter()
            .map(|call| Message::tool_result(call.id(), "Done."))
            .collect();
        // As a session would store it.
        let said = serde_json::from_str(&serde_json::to_string(&response.into_message(PROVIDER))?)?;
        let request = request.with_messages(["Hello".into(), said].into_iter().chain(results));
        let sent = self
            .player
            .play(api, &request, recording, recording.body.len())
            .await?
            .sent;
        let ours = Echo::read(api, &api.history(&sent)[1..]);

        let tally = self.report.tally(api);
        tally.second_requests += 1;
        tally.signatures += theirs.reasoning.len();
        if let Some(lost) = theirs
            .reasoning
            .iter()
            .find(|reasoning| !ours.reasoning.contains(reasoning))
        {
            self.report.fault(
                recording,
                format!(
                    "the client sent back {lost:?}, and we send {:?}",
                    ours.reasoning
                ),
            );
        } else if let Some(difference) = ours.difference(&theirs) {
            self.report.note(recording, difference);
        } else if ours.reasoning != theirs.reasoning {
            tally.with_more_reasoning += 1;
        }
        Ok(())
    }
}
