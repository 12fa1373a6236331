use picoflow::prelude::*;

use super::{CheckSource, Resolve, Source, Verified};

/// Reads the customer's records, so nothing can reach it before they are verified.
#[step(input = Verified)]
pub struct Investigate;

#[step]
impl LogicStep for Investigate {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let said = cx.messages().last().map_or("", Message::text);
        let ticket = format!("{} writes: {said}", cx.input::<Self>()?.email());
        let branches = [Source::Orders, Source::Payments, Source::Outages].map(|source| {
            branch::<CheckSource>(format!("{source:?}"))
                .message(&ticket)
                .input(move |step| step.source = source)
        });
        self.run_steps(cx, Parallel::keep_successes().branches(branches))
            .await?;
        Ok(go::<Resolve>())
    }
}
