//! What a turn gathers for its reply, besides the text.

use serde_json::Value;

use super::Cx;
use crate::data::{Answer, ReplyExtras, Source};
use crate::event::Event;
use crate::flow::middleware::PendingReply;
use crate::journaling::Fact;

impl Cx {
    /// Adds a document to the [sources](crate::Reply::sources) of this turn's reply, unless it is among them.
    /// A reply that middleware refuses has none, and a parallel branch adds none.
    pub fn cite(&mut self, source: Source) {
        if !self.cited().contains(&source) {
            self.extras_mut().sources.push(source);
        }
    }

    /// What this turn has [cited](Self::cite) so far.
    pub fn cited(&self) -> &[Source] {
        self.extras().map_or(&[], |extras| &extras.sources)
    }

    /// Shows a search in the [trace](crate::journal::Level::Trace), with the score of each hit.
    pub fn trace_search(&self, query: &str, hits: impl IntoIterator<Item = (Source, f32)>) {
        // JSON has no such numbers, and the entry could not be read.
        let finite =
            |(source, score): (_, f32)| (source, if score.is_finite() { score } else { 0.0 });
        self.trace(|| Fact::Searched {
            query: query.into(),
            hits: hits.into_iter().map(finite).collect(),
        });
    }

    /// The data that earlier routes of this turn attached. A child has none.
    pub(crate) fn gathered_data(&self) -> Option<Value> {
        self.extras().filter(|_| !self.is_child())?.data.clone()
    }

    pub(crate) fn gather_data(&mut self, data: Option<Value>) {
        if !self.is_child() && (data.is_some() || self.extras().is_some()) {
            self.extras_mut().data = data;
        }
    }

    /// Its data stays gathered until the turn ends.
    pub(crate) fn answer_with(&mut self, reply: PendingReply) -> Answer {
        self.gather_data(reply.data);
        if reply.is_refused
            && let Some(extras) = &mut self.session.flow.extras
        {
            extras.sources.clear();
        }
        Answer {
            text: reply.text,
            content_type: reply.content_type,
            ..Answer::default()
        }
    }

    pub(crate) fn remark(&mut self, text: String) {
        self.emit(|| Event::Remark(text.clone()));
        self.keep_remark(text);
    }

    /// Takes the streamed text back, and says whether it stands as a remark instead, since it was spoken.
    pub(crate) fn discard_text(&mut self) -> bool {
        let spoken = self.text_reader().and_then(|reader| reader.discard());
        spoken.map(|text| self.keep_remark(text)).is_some()
    }

    fn keep_remark(&mut self, text: String) {
        let remarked = || Fact::Remarked { text: text.clone() };
        self.session
            .ledger()
            .journal(|recorder| recorder.note(remarked()));
        self.extras_mut().remarks.push(text);
    }

    fn extras(&self) -> Option<&ReplyExtras> {
        self.session.flow.extras.as_deref()
    }

    fn extras_mut(&mut self) -> &mut ReplyExtras {
        self.session.flow.extras.get_or_insert_default()
    }

    pub(crate) fn take_reply_extras(&mut self) -> Option<Box<ReplyExtras>> {
        let mut extras = self.session.flow.extras.take()?;
        extras.drop_sources_of_failed_run();
        (*extras != ReplyExtras::default()).then_some(extras)
    }

    /// What a logic step cites from here on stands only once it is [settled](Self::settle_sources). A save may come before that.
    pub(crate) fn begin_run(&mut self) {
        if !self.is_child() {
            let extras = self.extras_mut();
            extras.drop_sources_of_failed_run();
            extras.sources_before_run = Some(extras.sources.len());
        }
    }

    /// Call it before a turn's first hook, whose route would otherwise settle them.
    pub(crate) fn drop_sources_of_failed_run(&mut self) {
        if self.extras().is_some() {
            self.extras_mut().drop_sources_of_failed_run();
        }
    }

    /// What a logic step has cited stands, now that its route has been followed.
    pub(crate) fn settle_sources(&mut self) {
        self.session.flow.extras.take_if(|extras| {
            extras.sources_before_run = None;
            **extras == ReplyExtras::default()
        });
    }
}
