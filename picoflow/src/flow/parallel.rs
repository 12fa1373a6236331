//! The request and the results of [`run_steps`](crate::RunSteps::run_steps).

use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::directions::{Destination, StateEdit};
use super::input::TakesInput;
use super::tables::{StepState, parse_output};
use crate::data::Message;
use crate::error::Error;

/// Children to run concurrently. Every branch runs to its end, whatever becomes of the others.
///
/// ```
/// # use picoflow::prelude::*;
/// # #[step] struct Quote { airline: String }
/// let quotes = Parallel::keep_successes()
///     .branches(["KLM", "SAS"].map(|name| branch::<Quote>(name).input(|quote| quote.airline = name.into())))
///     .at_most(4);
/// ```
#[derive(Debug)]
#[must_use]
pub struct Parallel {
    pub(crate) branches: Vec<BranchRequest>,
    pub(crate) keeps_successes: bool,
    pub(crate) concurrency: usize,
}

impl Parallel {
    /// If any branch fails, nothing is published, and the error of the first in request order is returned.
    pub fn all_or_nothing() -> Self {
        Self {
            branches: Vec::new(),
            keeps_successes: false,
            concurrency: usize::MAX,
        }
    }

    /// Successful branches are published. A failed one has its error in its [`BranchResult`], and
    /// leaves a warning in the session.
    pub fn keep_successes() -> Self {
        Self {
            keeps_successes: true,
            ..Self::all_or_nothing()
        }
    }

    /// Adds a branch.
    pub fn branch<S>(self, branch: Branch<S>) -> Self {
        self.branches([branch])
    }

    /// Adds branches of one step.
    pub fn branches<S>(mut self, branches: impl IntoIterator<Item = Branch<S>>) -> Self {
        self.branches
            .extend(branches.into_iter().map(|branch| branch.0));
        self
    }

    /// Runs at most this many branches at a time, and at least one.
    pub fn at_most(mut self, concurrency: usize) -> Self {
        self.concurrency = concurrency.max(1);
        self
    }
}

/// One run of step `S`, with a private copy of all state and memory.
#[derive(Debug)]
#[must_use]
pub struct Branch<S>(BranchRequest, PhantomData<fn(S)>);

pub(crate) struct BranchRequest {
    pub key: String,
    pub destination: Destination,
    pub message: Message,
    pub seeds: Vec<StateEdit>,
}

/// A branch that runs step `S`. Its `key` must be unique in its [`Parallel`].
pub fn branch<S: StepState>(key: impl Into<String>) -> Branch<S> {
    Branch::new(key.into(), Destination::of::<S>())
}

/// As [`branch`], for a step that [takes an input](TakesInput).
pub fn branch_with<S: TakesInput>(key: impl Into<String>, input: S::Input) -> Branch<S> {
    Branch::new(key.into(), Destination::with::<S>(input))
}

impl<S: StepState> Branch<S> {
    fn new(key: String, destination: Destination) -> Self {
        let request = BranchRequest {
            key,
            destination,
            message: "".into(),
            seeds: Vec::new(),
        };
        Self(request, PhantomData)
    }

    /// Sets the message that the step answers.
    pub fn message(mut self, message: impl Into<Message>) -> Self {
        self.0.message = message.into();
        self
    }

    /// Sets up the branch's copy of the step, before `on_enter`. This alone publishes nothing.
    pub fn input(mut self, seed: impl FnOnce(&mut S) + Send + 'static) -> Self {
        self.0.seeds.push(StateEdit::new(seed));
        self
    }
}

impl fmt::Debug for BranchRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Branch")
            .field("key", &self.key)
            .field("step", &self.destination.step.name())
            .finish_non_exhaustive()
    }
}

/// How one branch ended.
#[derive(Clone, Debug)]
pub struct BranchResult {
    pub(crate) key: String,
    pub(crate) result: Result<String, Error>,
}

impl BranchResult {
    /// The branch's key.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The branch's reply, or its error.
    pub fn text(&self) -> Result<&str, Error> {
        self.result.as_deref().map_err(Clone::clone)
    }

    /// The branch's structured output, or its error.
    pub fn output<T: DeserializeOwned + 'static>(&self) -> Result<T, Error> {
        parse_output(self.result.clone()?, &self.key)
    }
}
