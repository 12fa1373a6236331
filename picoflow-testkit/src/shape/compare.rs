//! What an old snapshot's sessions would lose under a new one.

use std::cmp::Ordering;

use super::{Shape, Snapshot, StepSnapshot};

pub(super) fn problems(old: &Snapshot, new: &Snapshot, has_restore: bool) -> Vec<String> {
    let mut problems = Vec::new();
    for name in old
        .aliases
        .iter()
        .chain([&old.flow])
        .filter(|name| **name != new.flow && !new.aliases.contains(name))
    {
        problems.push(format!(
            "The flow was stored as '{name}'. Add aliases(\"{name}\") to its #[flow]."
        ));
    }
    let migrate = match new.version.cmp(&old.version) {
        Ordering::Less => {
            let down = format!(
                "The flow's version went down from {}. Sessions of that version are refused.",
                old.version
            );
            problems.push(down);
            return problems;
        }
        Ordering::Greater if has_restore => return problems,
        Ordering::Greater => "migrate in Flow::restore, which the flow lacks".into(),
        Ordering::Equal => format!(
            "set version = {} and migrate in Flow::restore",
            old.version + 1
        ),
    };
    let find = |name: &String| {
        new.steps
            .iter()
            .find(|step| step.id == *name || step.aliases.contains(name))
    };
    for before in &old.steps {
        for name in before
            .aliases
            .iter()
            .chain([&before.id])
            .filter(|name| find(name).is_none())
        {
            problems.push(format!(
                "No step has the id '{name}'. Add aliases(\"{name}\") to the step that replaces it, or {migrate}."
            ));
        }
        let Some(after) = find(&before.id) else {
            continue;
        };
        let follows_alias = before.memory == before.id && after.memory == after.id;
        if before.memory != after.memory && !follows_alias && !before.is_shared && !after.is_shared
        {
            let id = &after.id;
            let memory = &before.memory;
            problems.push(format!(
                "Step '{id}' would lose its memory '{memory}'. Keep memory = \"{memory}\", or {migrate}."
            ));
        }
        let mut changes = Vec::new();
        compare(&after.id, &before.state, &after.state, &mut changes);
        compare_visits(before, after, &mut changes);
        problems.extend(
            changes
                .into_iter()
                .map(|change| format!("{change}, or {migrate}.")),
        );
    }
    let changes = compare_signals(old, new).into_iter();
    problems.extend(changes.map(|change| format!("{change}, or {migrate}.")));
    problems
}

/// What a session needs that has a timer set, or a signal waiting.
fn compare_signals(old: &Snapshot, new: &Snapshot) -> Vec<String> {
    let mut changes = Vec::new();
    for (id, before) in &old.signals {
        for name in before.aliases.iter().chain([id]) {
            let mut all = new.signals.iter();
            match all.find(|(id, after)| *id == name || after.aliases.contains(name)) {
                Some((_, after)) if name == id => compare(id, &before.data, &after.data, &mut changes),
                Some(_) => {}
                None => changes.push(format!(
                    "Nothing handles signal '{name}', so a stored one would be parked. Add aliases(\"{name}\") to the one that replaces it"
                )),
            }
        }
    }
    changes
}

/// What a session needs that is at the step, or has it suspended.
fn compare_visits(before: &StepSnapshot, after: &StepSnapshot, changes: &mut Vec<String>) {
    let id = &after.id;
    if before.is_shared {
        return;
    }
    if after.is_shared {
        return changes.push(format!(
            "'{id}' is now a #[state], and sessions may be at it. Keep it a step"
        ));
    }
    match (&before.input, &after.input) {
        (Some(old), Some(new)) => compare(&format!("{id}'s input"), old, new, changes),
        (None, Some(_)) => changes.push(format!(
            "Step '{id}' now takes an input, which sessions at it lack. Take that away"
        )),
        (_, None) => {}
    }
    match (&before.form, &after.form) {
        (Some(old), Some(new)) => compare(&format!("{id}'s form"), old, new, changes),
        (Some(_), None) => changes.push(format!(
            "Step '{id}' has lost its form, and its values would be lost. Keep it a FormStep"
        )),
        (None, _) => {}
    }
}

fn compare(path: &str, old: &Shape, new: &Shape, changes: &mut Vec<String>) {
    use Shape::*;
    match (old, new) {
        (Any, Struct { required, .. }) if required.is_empty() => {}
        (_, Any) => {}
        (Option(old), Option(new)) | (List(old), List(new)) => compare(path, old, new, changes),
        (_, Option(new)) => compare(path, old, new, changes),
        (Map(old_key, old), Map(new_key, new)) => {
            compare(path, old_key, new_key, changes);
            compare(path, old, new, changes);
        }
        (Tuple(old), Tuple(new)) if old.len() == new.len() => old
            .iter()
            .zip(new)
            .for_each(|(old, new)| compare(path, old, new, changes)),
        (Scalar(old), Scalar(new)) if old == new || widens(old, new) => {}
        (Enum(old), Enum(new)) => {
            for (name, old) in old {
                match new.get(name) {
                    Some(new) => compare(&format!("{path}.{name}"), old, new, changes),
                    None => changes.push(format!("`{path}` lost its variant `{name}`. Add #[serde(alias = \"{name}\")] to the one that replaces it (to a #[proof], aliases(\"{name}\"))")),
                }
            }
        }
        (
            Struct { fields: old, .. },
            Struct {
                fields: new,
                required,
            },
        ) => {
            let added: Vec<_> = new.keys().filter(|name| !old.contains_key(*name)).collect();
            for (name, old) in old {
                match new.get(name) {
                    Some(new) => compare(&format!("{path}.{name}"), old, new, changes),
                    // A field that is only removed is ignored on load. With one added, it looks renamed.
                    None if added.is_empty() => {}
                    None => changes.push(format!("`{path}.{name}` is gone, and its data would be lost. If it was renamed, add #[serde(alias = \"{name}\")]")),
                }
            }
            for name in added.into_iter().filter(|name| required.contains(*name)) {
                changes.push(format!(
                    "`{path}.{name}` is new, and stored sessions lack it. Add #[serde(default)]"
                ));
            }
        }
        _ => changes.push(format!(
            "`{path}` changed from {} to {}. Change it back",
            describe(old),
            describe(new)
        )),
    }
}

/// Whether every number of type `old` is one of type `new`.
fn widens(old: &str, new: &str) -> bool {
    let number = |name: &str| {
        name.split_at_checked(1)
            .and_then(|(kind, bits)| Some((kind.to_owned(), bits.parse::<u8>().ok()?)))
    };
    match (number(old), number(new)) {
        (Some((old, old_bits)), Some((new, new_bits))) => {
            new_bits > old_bits && (old == new || new == "f" || old == "u")
        }
        _ => (old, new) == ("char", "string"),
    }
}

fn describe(shape: &Shape) -> &str {
    match shape {
        Shape::Any => "any value",
        Shape::Option(_) => "an option",
        Shape::List(_) => "a list",
        Shape::Map(..) => "a map",
        Shape::Tuple(_) => "a tuple",
        Shape::Struct { .. } => "a struct",
        Shape::Enum(_) => "an enum",
        Shape::Scalar(name) => name,
    }
}
