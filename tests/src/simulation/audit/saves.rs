//! What must hold of each save and each delivery, and what the later laws must remember of them.

use picoflow::Message;

use super::document::{Document, order_of};
use super::{Save, SessionAudit, Verdict, demand};
use crate::simulation::actors::channels::CALLER;

pub(super) fn check_history(messages: &[Message]) -> Verdict {
    picoflow_testkit::check_transcript(messages)
        .map_err(|problem| format!("a strict provider would refuse a history: {problem}"))
}

impl SessionAudit {
    pub(super) fn saved(&mut self, save: &Save) -> Verdict {
        let document: Document = serde_json::from_str(save.whole).unwrap();
        self.had_origin |= save.has_origin && self.saves.is_empty();
        self.saves
            .push((document.journal.length, save.whole.into()));
        self.note_what_is_taken_back(&document);
        self.note_what_is_spoken(&document);
        self.note_jobs(&document);
        let earlier = std::mem::replace(&mut self.last, document);

        for history in self.last.flow.memory.values() {
            check_history(&history.messages)?;
        }
        check_visits(&self.last)?;
        self.check_records(save)?;
        let mut effects = earlier.effects.iter();
        let is_kept =
            effects.all(|(key, it)| it.get("finished").is_none() || self.has_finished(key));
        demand(is_kept, || "a save forgot a finished effect".into())?;
        earlier.outbox.iter().try_for_each(|reply| {
            let is_kept = self.last.outbox.iter().any(|it| it.id == reply.id);
            demand(is_kept || self.delivered.contains(&reply.id), || {
                format!("'{}' left the outbox undelivered", reply.reply.text)
            })
        })
    }

    fn note_what_is_taken_back(&mut self, next: &Document) {
        let was_refused = next.flow.memory.values().any(|history| history.refused);
        let was_rewound = next.journal.rewound != self.last.journal.rewound;
        if was_refused || was_rewound || next.stand_ins() > self.last.stand_ins() {
            let (before, after) = (self.last.said(), next.said());
            let gone = before.difference(&after).map(ToString::to_string);
            self.taken_back.extend(gone);
        }
    }

    fn note_what_is_spoken(&mut self, next: &Document) {
        if next.owner.as_deref() == Some(CALLER) {
            let memory = next.flow.memory.values();
            let replies = memory.filter_map(|history| history.messages.last());
            self.spoken.extend(replies.map(|it| it.text().into()));
        }
    }

    fn note_jobs(&mut self, next: &Document) {
        self.ever_parked
            .extend(next.parked_signals().map(Into::into));
        for review in next.visits().flat_map(|(_, visit)| &visit.reviews) {
            if review.decision["ruling"].get("approved").is_some() {
                self.approved
                    .insert(review.id.clone(), order_of(&review.calls[0]));
            }
        }
        for (place, reply) in next.outbox.iter().enumerate() {
            let ahead = next.outbox[..place].iter().map(|it| it.id.clone());
            let posted = (reply.reply.text.clone(), ahead.collect());
            self.posted.insert(reply.id.clone(), posted);
        }
        // An approved call follows a note of its approval, and its result follows it.
        for exchange in next
            .flow
            .memory
            .values()
            .flat_map(|it| it.messages.windows(3))
        {
            if let [call] = exchange[1].calls()
                && exchange[0].text().starts_with("[Staff have approved")
            {
                match exchange[2].text().contains("may have taken effect") {
                    true => self.cut_short.insert(call.id().into(), order_of(call)),
                    false => self.cut_short.remove(call.id()),
                };
            }
        }
    }

    pub(super) fn delivered(&mut self, id: String, text: &str) -> Verdict {
        let posted = self.posted.get(&id).filter(|(posted, _)| posted == text);
        let (_, ahead) =
            posted.ok_or_else(|| format!("'{text}' was delivered, and never saved"))?;
        if self.delivered.contains(&id) {
            return Ok(());
        }
        let is_next = ahead.iter().all(|it| self.delivered.contains(it));
        self.delivered.push(id);
        demand(is_next, || format!("'{text}' overtook an earlier reply"))
    }
}

fn check_visits(document: &Document) -> Verdict {
    let has_input = document
        .visits()
        .all(|(step, it)| step != "Safe" || it.input.is_some());
    demand(has_input, || "a step was saved without its input".into())?;
    // Once a session has ended, a step that was left may stay for the decisions that it waits for.
    if !document.is_running() {
        return Ok(());
    }
    let progress = &document.flow;
    let is_owed_entry = progress.arrival.as_ref().is_some_and(|it| it.is_string());
    for name in ["Desk", "Till", "Sort", "Aside", "Safe", "Fill"] {
        let stored = progress.steps.iter().find(|step| step.name == name);
        let state = stored.and_then(|step| step.state.as_ref());
        let (enters, exits) = state.map_or((0, 0), |it| (it.enters, it.exits));
        let is_current = name == progress.current_step && !is_owed_entry;
        let suspended = progress.suspended.iter().filter(|it| it.step == name);
        let open = u32::from(is_current) + suspended.count() as u32;
        demand(enters == exits + open && open <= 1, || {
            let current = &progress.current_step;
            format!("{name} has {enters} enters and {exits} exits, at {current}")
        })?;
    }
    Ok(())
}
