//! What a session achieves, and which variant of its flow it has.

use super::Cx;
use crate::document::Count;
use crate::flow::config::Variant;

impl Cx {
    /// Marks an outcome, such as `booked`, for the [reports](crate::Engine::report). A session counts once for each, and has then
    /// not given up. A failure that undoes the hook's other changes undoes this too, and a rewind does not.
    ///
    /// The name is a constant, since reports are kept for ever and must hold nothing personal.
    pub fn outcome(&mut self, name: &'static str) {
        self.note_milestone(Count::Outcome(name));
    }

    /// The session's [variant](crate::FlowConfig::variant), or else `control`.
    pub fn variant(&self) -> &'static str {
        self.own_variant().map_or(Variant::CONTROL, |it| it.name)
    }

    /// `None` also if the flow no longer has it.
    pub(crate) fn own_variant(&self) -> Option<&Variant> {
        let is_own = |variant: &&Variant| {
            self.read_document(|it| it.variant.as_deref() == Some(variant.name))
        };
        self.turn.plan.variants.iter().find(is_own)
    }

    pub(crate) fn note_milestone(&mut self, milestone: Count<'static>) {
        let is_reached = self.read_document(|it| Some(it.funnel.as_ref()?.has(milestone)));
        if is_reached == Some(false) {
            self.session.flow.milestones.push(milestone);
        }
    }
}
