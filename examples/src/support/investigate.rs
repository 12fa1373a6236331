use picoflow::prelude::*;

use super::{CheckSource, Resolve, Source};

#[step]
pub struct Investigate;

#[step]
impl LogicStep for Investigate {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let ticket = cx.user_message().map_or("", Message::text);
        let branches = [Source::Orders, Source::Payments, Source::Outages].map(|source| {
            branch::<CheckSource>(format!("{source:?}"))
                .message(ticket)
                .input(move |step| step.source = source)
        });
        self.run_steps(cx, Parallel::keep_successes().branches(branches))
            .await?;
        Ok(go::<Resolve>())
    }
}
