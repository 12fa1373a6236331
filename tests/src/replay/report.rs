use std::collections::BTreeMap;
use std::fmt;

use super::recording::Recording;
use crate::api::Api;

#[derive(Debug, Default)]
pub struct Report {
    pub tallies: BTreeMap<Api, Tally>,
    /// Exchanges that are of none of the four APIs.
    pub other_routes: usize,
    /// Where a provider misread a reply, or lost reasoning that the real client sent back.
    pub faults: Vec<String>,
    /// Where the real client sent back other text or calls. Clients do edit their histories.
    pub notes: Vec<String>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Tally {
    pub exchanges: usize,
    pub errors: usize,
    pub cuts: usize,
    pub second_requests: usize,
    /// Pieces of reasoning that the real client sent back.
    pub signatures: usize,
    /// Second requests in which we send reasoning that the real client dropped.
    pub with_more_reasoning: usize,
}

impl Report {
    pub(super) fn tally(&mut self, api: Api) -> &mut Tally {
        self.tallies.entry(api).or_default()
    }

    pub(super) fn fault(&mut self, recording: &Recording, problem: String) {
        self.faults.push(format!("{}: {problem}", recording.source));
    }

    pub(super) fn note(&mut self, recording: &Recording, difference: String) {
        self.notes
            .push(format!("{}: {difference}", recording.source));
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.notes
            .iter()
            .try_for_each(|note| writeln!(f, "note: {note:.600}"))?;
        self.faults
            .iter()
            .try_for_each(|fault| writeln!(f, "FAULT: {fault:.1200}"))?;
        writeln!(
            f,
            "API        exchanges  errors  cuts  second requests  signatures  we send more"
        )?;
        for (
            api,
            Tally {
                exchanges,
                errors,
                cuts,
                second_requests,
                signatures,
                with_more_reasoning,
            },
        ) in &self.tallies
        {
            let api = format!("{api:?}");
            write!(f, "{api:9}  {exchanges:9}  {errors:6}  {cuts:4}  ")?;
            writeln!(
                f,
                "{second_requests:15}  {signatures:10}  {with_more_reasoning:12}"
            )?;
        }
        writeln!(
            f,
            "{} exchanges of other routes were not replayed.",
            self.other_routes
        )?;
        writeln!(
            f,
            "{} faults, {} notes",
            self.faults.len(),
            self.notes.len()
        )
    }
}
