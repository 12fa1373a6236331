//! Adds up a journal's first saves: to a session's flow state, a model's request, or a fork's rows.

use std::collections::{BTreeMap, BTreeSet};

use super::model_call::Offer;
use super::pieces::{Raw, apply};
use super::reader::{Save, Traced};
use super::recorder::advance;
use super::{Fact, Reader, TurnId};
use crate::data::{Contents, Message, Timestamp};
use crate::document::{Bookmark, FlowState, Item, Packed, Place, files_of};
use crate::error::{BoxError, Error, ErrorCode};
use crate::json;
use crate::provider::{ModelRequest, ToolSpec};
use crate::store::{RowChange, Shelf};

/// A journal up to the end of one save.
pub(crate) struct Past<'a> {
    reader: &'a Reader<'a>,
    pub(super) saves: Vec<Save>,
}

type Sum = BTreeMap<Place, Vec<Raw>>;

impl<'a> Reader<'a> {
    pub async fn whole(&'a self) -> Result<Past<'a>, Error> {
        self.between(self.bookmark.first(), self.bookmark.length)
            .await
    }

    /// As much as adds up to the state before a turn.
    pub async fn before(&'a self, turn: TurnId) -> Result<Past<'a>, Error> {
        self.check_turn(turn).await?;
        self.adding_up_to(turn.0 - 1).await
    }

    pub async fn all_before(&'a self, turn: TurnId) -> Result<Past<'a>, Error> {
        self.check_turn(turn).await?;
        self.start_for(turn.0 - 1)?;
        self.between(self.bookmark.first(), turn.0 - 1).await
    }

    async fn check_turn(&self, turn: TurnId) -> Result<(), Error> {
        let save = self.save_with(turn.0).await?;
        if !save.is_some_and(|save| save.first() == turn.0 && save.turn() == Some(turn)) {
            return Err(self.has_no(format!("turn {turn}")));
        }
        Ok(())
    }

    /// Up to the end of the save that has entry `number`.
    #[cfg(feature = "server")]
    pub async fn after(&'a self, number: u64) -> Result<Past<'a>, Error> {
        let absent = || self.has_no(format!("entry {number}"));
        let save = self.save_with(number).await?.ok_or_else(absent)?;
        self.adding_up_to(save.last).await
    }

    /// What a model was given for the call of entry `number`.
    pub async fn request(&'a self, number: u64) -> Result<ModelRequest, Error> {
        let absent = || self.has_no(format!("model call at entry {number}, or it has expired"));
        let corrupt = |cause| self.corrupt(cause);
        let save = self.save_with(number).await?.ok_or_else(absent)?;
        let mut traces = self.traces(std::slice::from_ref(&save)).await?;
        let trace = traces.pop().flatten().and_then(|trace| trace.row);
        let trace = trace.ok_or_else(absent)?;
        let stored = trace
            .entries
            .iter()
            .find(|stored| save.first() + stored.0 == number);
        let Some((Fact::ModelCalled(call), Some(source))) =
            stored.map(|stored| (&*stored.2, &stored.3))
        else {
            return Err(absent());
        };

        let past = self.adding_up_to(save.first() - 1).await?;
        let mut sum = past.sum().map_err(corrupt)?;
        let packed = sum.entry(call.request.of.clone()).or_default();
        apply(packed, &call.request.messages, &trace.messages).map_err(corrupt)?;
        let mut contents = Contents::new();
        for file in files_in(&*packed).map_err(corrupt)? {
            contents.insert(file, self.of_trace(file).await?.ok_or_else(absent)?);
        }
        let messages = packed
            .iter()
            .map(|message| Message::unpack(&message.0, &contents));
        let messages: Vec<_> = messages.collect::<Result<_, _>>().map_err(corrupt)?;

        let offer = self.text(call.request.offer).await?.ok_or_else(absent)?;
        let offer: Offer<String> = json::strictly(&offer).map_err(corrupt)?;
        let tools = offer.tools.into_iter();
        let tools =
            tools.map(|(name, description, schema)| ToolSpec::new(&name, &description, schema));
        ModelRequest::new(call.model.clone())
            .with_session(self.id)
            .with_step(&*source.step)
            .with_prompt(self.text(call.request.prompt).await?.ok_or_else(absent)?)
            .with_messages(messages)
            .with_tools(tools.collect::<Result<Vec<_>, _>>()?)
            .with_output_schema(offer.output)
    }

    fn has_no(&self, what: String) -> Error {
        let message = format!("Session {} has no {what}", self.id);
        Error::new(ErrorCode::EntryNotFound, message)
    }

    async fn save_with(&self, number: u64) -> Result<Option<Save>, Error> {
        if !(self.bookmark.first()..=self.bookmark.length).contains(&number) {
            return Ok(None);
        }
        Ok(self.saves(number - 1, self.bookmark.length, 1).await?.pop())
    }

    async fn adding_up_to(&'a self, last: u64) -> Result<Past<'a>, Error> {
        self.between(self.start_for(last)?, last).await
    }

    fn start_for(&self, last: u64) -> Result<u64, Error> {
        let start = self.bookmark.start_for(last);
        if start < self.bookmark.first() {
            let message = format!(
                "The state of session {} at entry {last} has aged out of its journal",
                self.id
            );
            return Err(Error::new(ErrorCode::EntryNotFound, message));
        }
        Ok(start)
    }

    pub(super) async fn between(&'a self, first: u64, last: u64) -> Result<Past<'a>, Error> {
        let saves = self.saves(first - 1, last, u32::MAX).await?;
        Ok(Past {
            reader: self,
            saves,
        })
    }
}

impl Past<'_> {
    pub fn saved_at(&self) -> Option<Timestamp> {
        self.saves.last().map(|save| save.row.at)
    }

    /// The flow state that the last of its saves stored, and the fingerprints of the files in it.
    pub async fn flow_state(&self) -> Result<(FlowState, BTreeSet<u128>), Error> {
        let corrupt = |cause| self.reader.corrupt(cause);
        let mut sum = self.sum().map_err(corrupt)?;
        let outline = sum.remove(&Place::OUTLINE).and_then(|mut only| only.pop());
        let items = |(place, items): (&Place, _)| (place.clone(), raw_values(items).collect());
        let packed = Packed(sum.iter().map(items).collect());
        let files = packed.files().map_err(corrupt)?;
        let contents = self.contents(&files).await?;

        let fill = || -> Result<FlowState, BoxError> {
            let outline = outline.ok_or("its journal has no start")?;
            let mut flow: FlowState = json::strictly(outline.0.get())?;
            let mut filler = packed.with(&contents);
            flow.visit_lists(&mut filler)?;
            filler.finish().map(|_| flow)
        };
        Ok((fill().map_err(corrupt)?, files))
    }

    /// The bookmark that its last save left.
    pub fn bookmark(&self) -> Bookmark {
        let whole = &self.reader.bookmark;
        let mut bookmark = Bookmark {
            aged_out: whole.aged_out,
            ..Bookmark::default()
        };
        for save in &self.saves {
            for stored in &save.row.entries {
                bookmark.length = save.first() + stored.0;
                advance(&mut bookmark, &stored.2);
            }
            bookmark.length = save.last;
        }
        let snapshots = whole.snapshots.iter().filter(|it| **it <= bookmark.length);
        bookmark.snapshots = snapshots.copied().collect();
        bookmark
    }

    /// Every file that its transcript names.
    pub async fn files(&self) -> Result<Contents, Error> {
        self.contents(&self.fingerprints()?).await
    }

    pub(super) fn fingerprints(&self) -> Result<BTreeSet<u128>, Error> {
        let mut files = BTreeSet::new();
        for fact in self.saves.iter().flat_map(Save::facts) {
            match fact {
                Fact::Said { files: said, .. } => {
                    files.extend(said.iter().map(|file| file.fingerprint))
                }
                Fact::Changed(changed) => {
                    let named = files_in(changed.new_items(Place::holds_messages));
                    files.extend(named.map_err(|cause| self.reader.corrupt(cause))?);
                }
                _ => {}
            }
        }
        Ok(files)
    }

    /// Its rows, for another session whose journal has `files`. The trace keeps its dates.
    pub async fn copy(&self, files: &Contents) -> Result<Vec<RowChange>, Error> {
        let put_file = |(key, body): (&u128, &_)| {
            RowChange::put(Shelf::JournalFiles, *key, Clone::clone(body))
        };
        let mut rows: Vec<_> = files.iter().map(put_file).collect();
        let mut texts = BTreeMap::new();
        let traces = self.reader.traces(&self.saves).await?;
        for (save, trace) in self.saves.iter().zip(traces) {
            let key = save.last.into();
            rows.push(RowChange::put(Shelf::Journal, key, save.body.clone()));
            let Some(Traced { row, body }) = trace else {
                continue;
            };
            let copy = RowChange::put(Shelf::Trace, key, body);
            let Some(row) = row else {
                rows.push(copy);
                continue;
            };
            rows.push(copy.with_date(save.row.at.into()));
            let mut named = files_in(&*row.messages).map_err(|cause| self.reader.corrupt(cause))?;
            named.retain(|file| !files.contains_key(file));
            for stored in &row.entries {
                if let Fact::ModelCalled(call) = &*stored.2 {
                    named.extend([call.request.prompt, call.request.offer]);
                }
            }
            texts.extend(named.into_iter().map(|key| (key, save.row.at)));
        }
        for (key, last_used) in texts {
            rows.push(match self.reader.of_trace(key).await? {
                Some(text) => {
                    RowChange::put(Shelf::TraceTexts, key, text).with_date(last_used.into())
                }
                None => RowChange::put(Shelf::TraceTexts, key, []),
            });
        }
        Ok(rows)
    }

    async fn contents(&self, files: &BTreeSet<u128>) -> Result<Contents, Error> {
        let mut contents = Contents::new();
        for file in files {
            contents.insert(*file, self.reader.file(*file).await?);
        }
        Ok(contents)
    }

    fn sum(&self) -> Result<Sum, BoxError> {
        let last = self.saves.last().map_or(0, |save| save.last);
        let start = self.reader.bookmark.start_for(last);
        let mut counted = Vec::<&Save>::new();
        for save in self.saves.iter().filter(|save| save.last >= start) {
            for fact in save.facts() {
                if let Fact::Rewound { to } = fact {
                    counted.truncate(counted.partition_point(|earlier| earlier.last < to.0));
                }
            }
            counted.push(save);
        }

        let mut sum = Sum::default();
        for save in counted {
            let spoken = save.spoken()?;
            for fact in save.facts() {
                match fact {
                    // A snapshot follows.
                    Fact::Gap => sum = Sum::default(),
                    Fact::Changed(changed) => {
                        for (place, pieces) in &changed.0 {
                            apply(sum.entry(place.clone()).or_default(), pieces, &spoken)?;
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(sum)
    }
}

fn raw_values<'a>(
    items: impl IntoIterator<Item = &'a Raw>,
) -> impl Iterator<Item = &'a serde_json::value::RawValue> {
    items.into_iter().map(|item| &*item.0)
}

fn files_in<'a>(messages: impl IntoIterator<Item = &'a Raw>) -> Result<BTreeSet<u128>, BoxError> {
    files_of(raw_values(messages))
}
