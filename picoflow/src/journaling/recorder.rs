//! Gathers a turn's entries, and turns them into the rows of its next save.

use std::borrow::Cow;
use std::sync::Arc;

use super::changed::Comparison;
use super::fact::spoken;
use super::rows::{JournalRow, Stored, TraceRow, seal};
use super::tracer::Tracer;
use super::{Attempt, Baseline, Consent, Fact, Level, Source, TurnId};
use crate::data::{ApprovalId, Attachment, File, Message, Timestamp};
use crate::document::{Barrier, Bookmark, Document, FlowState, OpenTurn};
use crate::error::BoxError;
use crate::store::split::Layout;
use crate::store::{RowChange, Shelf};

struct Noted {
    at: Timestamp,
    fact: Fact,
    source: Option<Source>,
    is_trace: bool,
}

impl Noted {
    fn now(fact: Fact, source: Option<Source>) -> Self {
        Self {
            at: Timestamp::now(),
            fact,
            source,
            is_trace: false,
        }
    }
}

/// What a turn begins with.
#[derive(Default)]
pub(crate) struct Opening<'a> {
    pub message: Option<&'a Message>,
    pub is_refused: bool,
    pub author: Option<&'a str>,
    /// A hash of its request id and content.
    pub request: Option<String>,
    /// Its request id, if its rows are to keep that.
    pub label: Option<&'a str>,
    /// An earlier attempt at the request stored its input.
    pub is_stored: bool,
}

struct Turn {
    /// A new turn gets it from its first save.
    id: Option<TurnId>,
    author: Option<String>,
    request: Option<String>,
    label: Option<Arc<str>>,
}

/// What the next save takes.
#[derive(Default)]
struct Unsaved {
    /// All of the state, where the journal starts and now and then after that. It has a row of its own, which belongs to no turn.
    snapshot: Vec<Noted>,
    notes: Vec<Noted>,
    files: Vec<Attachment>,
    tracer: Tracer,
    copied: Vec<RowChange>,
}

pub(crate) struct Recorder {
    level: Level,
    baseline: Baseline,
    /// `None` for what is no turn, such as a rewind.
    turn: Option<Turn>,
    /// This is no request, and an unfinished one may yet be repeated.
    keeps_open: bool,
    unsaved: Unsaved,
}

/// The journal's share of a save that may yet be refused.
pub(crate) struct Draft {
    pub bookmark: Box<Bookmark>,
    pub changes: Vec<RowChange>,
    pub files: Vec<Attachment>,
    baseline: Option<Baseline>,
    turn: Option<TurnId>,
    label: Option<Arc<str>>,
}

impl Recorder {
    /// Call it before anything changes the stored flow state. `known` is what the last turn left.
    pub fn open(
        level: Level,
        document: &Document,
        known: Option<Baseline>,
    ) -> Result<Self, BoxError> {
        let mut unsaved = Unsaved::default();
        let current = document.journal.as_ref().filter(|journal| !journal.lapsed);
        let baseline = current.map(|_| known.map_or_else(|| Baseline::of(&document.flow), Ok));
        let baseline = match current.zip(baseline.transpose()?) {
            Some((journal, baseline)) if !journal.needs_snapshot(baseline.items()) => baseline,
            _ => {
                let nothing = Baseline::empty();
                let all = Comparison::run(Some(&nothing), &document.flow, &[])?;
                let has_past = document.revision > 0 || document.journal.is_some();
                let gap = (has_past && current.is_none()).then_some(Fact::Gap);
                let facts = gap
                    .into_iter()
                    .chain(all.changed.if_any().map(Fact::Changed));
                unsaved
                    .snapshot
                    .extend(facts.map(|fact| Noted::now(fact, None)));
                unsaved.files = all.files;
                all.after
            }
        };
        Ok(Self {
            level,
            baseline,
            turn: None,
            keeps_open: false,
            unsaved,
        })
    }

    /// Those that the next save names.
    pub fn unsaved_files(&self) -> &[Attachment] {
        &self.unsaved.files
    }

    pub fn into_baseline(self) -> Baseline {
        self.baseline
    }

    pub fn traces(&self) -> bool {
        self.level >= Level::Trace
    }

    /// A repeat of an unfinished request goes on with its turn, and its message is not noted again.
    pub fn begin_turn(&mut self, opening: Opening<'_>, bookmark: Option<&Bookmark>) {
        let open = bookmark.and_then(|bookmark| bookmark.open.as_ref());
        let resumed = open.filter(|open| Some(&open.request) == opening.request.as_ref());
        let was_said =
            resumed.is_some() || opening.is_stored && bookmark.is_some_and(|it| !it.lapsed);
        let author = opening.author.map(String::from);
        let said = opening.message.filter(|_| !was_said).map(|message| {
            self.unsaved.files.extend_from_slice(message.attachments());
            Fact::Said {
                text: message.text().into(),
                files: message.attachments().iter().map(File::of).collect(),
                author: author.clone(),
            }
        });
        if let Some(first) = said.or(opening.is_refused.then_some(Fact::Refused)) {
            // Middleware may already have traced a model call.
            let mut noted = Noted::now(first, None);
            noted.at = self.unsaved.notes.first().map_or(noted.at, |next| next.at);
            self.unsaved.notes.insert(0, noted);
        }
        self.turn = Some(Turn {
            id: resumed.map(|open| TurnId(open.turn)),
            author,
            request: opening.request,
            label: opening.label.map(Into::into),
        });
    }

    /// `None` until a new turn's first save.
    #[cfg(feature = "server")]
    pub fn turn_id(&self) -> Option<TurnId> {
        self.turn.as_ref()?.id
    }

    /// For a worker's turn, or a save that is no turn.
    pub fn pass_open_request(&mut self) {
        self.keeps_open = true;
    }

    /// `flow` is what the journal added up to before that turn.
    pub fn rewind(&mut self, to: TurnId, flow: &FlowState) -> Result<(), BoxError> {
        self.baseline = Baseline::of(flow)?;
        self.note(Fact::Rewound { to });
        Ok(())
    }

    /// For rows that another session's journal had, that have aged out, or that are shortened.
    pub fn add_rows(&mut self, rows: Vec<RowChange>) {
        self.unsaved.copied.extend(rows);
    }

    pub fn note(&mut self, fact: Fact) {
        self.unsaved.notes.push(Noted::now(fact, None));
    }

    /// For a save that leaves out what the handlers since the last one did.
    pub fn retract_signals(&mut self) {
        let is_handling = |fact: &Fact| {
            matches!(
                fact,
                Fact::Signalled { .. } | Fact::Barrier(Barrier::Signal)
            )
        };
        self.unsaved.notes.retain(|noted| !is_handling(&noted.fact));
    }

    pub fn note_consent(&mut self, approval: ApprovalId, consent: Consent) {
        let is_spent = consent == Consent::Approved;
        self.note(Fact::Answered {
            approval,
            consent,
            author: self.turn.as_ref().and_then(|turn| turn.author.clone()),
        });
        if is_spent {
            self.note(Fact::Barrier(Barrier::Approval));
        }
    }

    pub fn trace(&mut self, fact: Fact, source: Source) {
        self.unsaved.notes.push(Noted {
            is_trace: true,
            ..Noted::now(fact, Some(source))
        });
    }

    pub fn trace_call(&mut self, attempt: Attempt<'_>, source: Source) -> Result<(), BoxError> {
        let call = self.unsaved.tracer.record(attempt, &self.baseline)?;
        self.trace(Fact::ModelCalled(call.into()), source);
        Ok(())
    }

    /// `flow` is `None` if the save keeps that of the last one.
    pub fn draft(
        &self,
        document: &Document,
        flow: Option<&FlowState>,
        ending: Option<(Fact, Option<Source>)>,
        layout: &Layout,
    ) -> Result<Draft, BoxError> {
        let unsaved = &self.unsaved;
        let ending = ending.map(|(fact, source)| Noted::now(fact, source));
        let mut draft = Draft {
            bookmark: document.journal.clone().unwrap_or_default(),
            changes: unsaved.copied.clone(),
            files: unsaved.files.clone(),
            baseline: None,
            turn: None,
            label: None,
        };
        let at = document.updated_at;
        if !unsaved.snapshot.is_empty() {
            draft.bookmark.note_snapshot();
            draft.add_rows(unsaved.snapshot.iter(), at, &Tracer::default())?;
        }

        let mut changed = None;
        if let Some(flow) = flow {
            let notes = unsaved.notes.iter().chain(&ending);
            let spoken = spoken(notes.map(|noted| &noted.fact));
            let mut comparison = Comparison::run(Some(&self.baseline), flow, &spoken)?;
            let fact = comparison.changed.if_any().map(Fact::Changed);
            changed = fact.map(|fact| Noted::now(fact, None));
            draft.files.append(&mut comparison.files);
            draft.baseline = Some(comparison.after);
        }
        let all = unsaved.notes.iter().chain(&changed).chain(&ending);
        let next = all
            .clone()
            .next()
            .map(|_| TurnId(draft.bookmark.length + 1));
        draft.turn = self.turn.as_ref().and_then(|turn| turn.id.or(next));
        draft.label = self.turn.as_ref().and_then(|turn| turn.label.clone());
        draft.add_rows(all, at, &unsaved.tracer)?;
        draft.add_texts(&unsaved.tracer, at, layout);

        let has_reply = ending.is_some_and(|noted| matches!(noted.fact, Fact::Replied { .. }));
        let request = self.turn.as_ref().and_then(|turn| turn.request.clone());
        let open = draft.turn.zip(request).filter(|_| !has_reply);
        if !self.keeps_open {
            draft.bookmark.open = open.map(|(TurnId(turn), request)| OpenTurn { turn, request });
        }
        Ok(draft)
    }

    /// The draft is being saved.
    pub fn accept(&mut self, draft: Draft) {
        self.unsaved = Unsaved::default();
        if let Some(baseline) = draft.baseline {
            self.baseline = baseline;
        }
        if let Some(turn) = &mut self.turn {
            turn.id = draft.turn;
        }
    }
}

impl Draft {
    fn add_rows<'a>(
        &mut self,
        notes: impl Iterator<Item = &'a Noted>,
        at: Timestamp,
        tracer: &Tracer,
    ) -> Result<(), BoxError> {
        let mut entries = Vec::new();
        let mut traced = Vec::new();
        for (noted, index) in notes.zip(0..) {
            self.bookmark.length += 1;
            advance(&mut self.bookmark, &noted.fact);
            let source = noted.source.as_ref().map(Cow::Borrowed);
            let stored = Stored(index, at.0 - noted.at.0, Cow::Borrowed(&noted.fact), source);
            match noted.is_trace {
                true => traced.push(stored),
                false => entries.push(stored),
            }
        }
        let key = self.bookmark.length;
        let row = JournalRow {
            at,
            turn_began: self.turn.map(|turn| key - turn.0),
            traced: traced.len() as u64,
            label: self.label.clone(),
            entries,
        };
        if row.count() > 0 {
            self.changes
                .push(RowChange::put(Shelf::Journal, key.into(), seal(key, &row)?));
        }
        if row.traced > 0 {
            let row = TraceRow {
                entries: traced,
                messages: Cow::Borrowed(&tracer.messages),
            };
            let put = RowChange::put(Shelf::Trace, key.into(), seal(key, &row)?);
            self.changes.push(put.with_date(at.into()));
        }
        Ok(())
    }

    /// Each is dated anew, so that none expires before a row that names it.
    fn add_texts(&mut self, tracer: &Tracer, at: Timestamp, layout: &Layout) {
        let is_in_journal = |file: u128| {
            layout.journal_has(file) || self.files.iter().any(|kept| kept.fingerprint() == file)
        };
        let files = tracer
            .files
            .iter()
            .map(|file| (file.fingerprint(), file.share_data()));
        let mut texts = tracer.texts.clone();
        texts.extend(files.filter(|(file, _)| !is_in_journal(*file)));
        let put = |(key, text)| RowChange::put(Shelf::TraceTexts, key, text).with_date(at.into());
        self.changes.extend(texts.into_iter().map(put));
    }
}

/// Notes what `fact`, which is the journal's last entry, means for later rewinds.
pub(super) fn advance(bookmark: &mut Bookmark, fact: &Fact) {
    let number = bookmark.length;
    match fact {
        Fact::Barrier(barrier) => bookmark.barrier = Some((number, *barrier)),
        Fact::Gap => {
            bookmark.barrier = Some((number, Barrier::Gap));
            bookmark.lapsed = false;
        }
        Fact::Forked { .. } => bookmark.forked = Some(number),
        Fact::Rewound { to } => bookmark.rewind(to.0, number - 1),
        _ => {}
    }
}
