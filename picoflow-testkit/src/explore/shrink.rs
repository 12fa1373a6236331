//! Makes a failing script as small as it can be while it fails in the same way.

use serde_json::Value;

use super::Explorer;
use super::run::{Fault, Run};
use super::script::{Act, Answer, Script};
use crate::Move;

const MOST_TRIES: usize = 2000;

/// `None` if the script does not fail that way again, as when the flow uses chance of its own.
pub(super) async fn shrink(
    explorer: &Explorer,
    script: &Script,
    first: &Fault,
) -> Option<(Script, Fault)> {
    let fails = async |script: &Script| {
        let mut run = Run::new(explorer).ok()?;
        let fault = run
            .follow(script)
            .await
            .err()
            .filter(|fault| fault.kind() == first.kind())?;
        Some((run.script, fault))
    };
    let mut best = fails(script).await?;
    let mut place = 0;
    let mut has_shrunk = false;
    for _ in 0..MOST_TRIES {
        // Going on from the same place spares trying all the earlier changes again after each success.
        match smaller(&best.0).get(place) {
            Some(candidate) => match fails(candidate).await {
                Some(failing) => {
                    best = failing;
                    has_shrunk = true;
                }
                None => place += 1,
            },
            None if std::mem::take(&mut has_shrunk) => place = 0,
            None => break,
        }
    }
    Some(best)
}

/// The largest cuts first.
fn smaller(script: &Script) -> Vec<Script> {
    let mut all = Vec::new();
    let mut add = |change: &dyn Fn(&mut Script)| {
        let mut changed = script.clone();
        change(&mut changed);
        all.extend(Some(changed).filter(|changed| changed != script));
    };
    let count = script.beats.len();
    for length in [8, 4, 3, 2, 1]
        .into_iter()
        .filter(|length| *length <= count)
    {
        for first in 0..=count - length {
            add(&|it| drop(it.beats.drain(first..first + length)));
        }
    }
    for (at, beat) in script.beats.iter().enumerate() {
        for (place, (_, answer)) in beat.answers.iter().enumerate() {
            add(&|it| drop(it.beats[at].answers.remove(place)));
            for simpler in simpler_answers(answer) {
                add(&|it| it.beats[at].answers[place].1 = simpler.clone());
            }
        }
        if let Act::Move(Move::Say(_)) = beat.act {
            add(&|it| it.beats[at].act = Act::Move(Move::say("Hello")));
        }
        if at > 0 {
            add(&|it| {
                let merged = it.beats.remove(at);
                it.beats[at - 1].answers.extend(merged.answers);
            });
        }
    }
    all
}

fn simpler_answers(answer: &Answer) -> Vec<Answer> {
    match answer {
        Answer::Calls(calls) if calls.len() > 1 => calls
            .iter()
            .map(|call| Answer::Calls(vec![call.clone()]))
            .collect(),
        Answer::Calls(calls) => {
            let with = |tool: &String, arguments: Value| {
                Answer::Calls(vec![(tool.clone(), arguments.to_string())])
            };
            let simpler = |(tool, arguments): &(String, String)| {
                let values = simpler_values(&arguments.parse().unwrap_or_default());
                values
                    .into_iter()
                    .map(|value| with(tool, value))
                    .collect::<Vec<_>>()
            };
            calls.iter().flat_map(simpler).collect()
        }
        _ => Vec::new(),
    }
}

/// Each is strictly smaller, so shrinking ends.
fn simpler_values(value: &Value) -> Vec<Value> {
    let mut all = Vec::new();
    match value {
        Value::Object(fields) => {
            for (name, field) in fields {
                let mut without = fields.clone();
                without.shift_remove(name);
                all.push(without.into());
                for simpler in simpler_values(field) {
                    let mut changed = fields.clone();
                    changed.insert(name.clone(), simpler);
                    all.push(changed.into());
                }
            }
        }
        Value::Array(items) => {
            all.extend((0..items.len()).map(|at| [&items[..at], &items[at + 1..]].concat().into()))
        }
        Value::String(text) if text.chars().count() > 40 => {
            all.push(text[..text.floor_char_boundary(text.len() / 2)].into());
        }
        Value::Number(number) if number.as_u64() > Some(1) => all.push(1.into()),
        _ => {}
    }
    all
}
