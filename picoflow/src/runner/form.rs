//! A form step's own tool: takes values, and completes the form.

use std::mem::take;
use std::sync::Arc;

use serde_json::{Value, json};

use super::hooks;
use crate::data::ToolCall;
use crate::document::Completion;
use crate::error::{Error, ErrorCode};
use crate::flow::cx::{Cx, Effect, FormCall};
use crate::flow::directions::Movement;
use crate::flow::plan::{FormPlan, Update};
use crate::flow::route::{Route, stay};
use crate::flow::step::Verdict;
use crate::hook::Hook;
use crate::schema::fields::Values;

/// Handles the form's calls of one response.
pub(super) async fn update(
    cx: &mut Cx,
    call: &ToolCall,
    arguments: Vec<Value>,
) -> Result<Route, Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let form = plan.steps[cx.frame.step]
        .form
        .as_ref()
        .expect("only a form step has this tool");
    let mut update = Update::of(form.recall(cx.visit()));
    for arguments in arguments {
        if let Value::Object(arguments) = arguments {
            form.apply(&mut update, arguments);
        }
    }
    check_fields(cx, form, &mut update).await?;
    check_together(cx, form, &mut update).await?;
    keep(cx, form, &update);
    cx.frame.form_call = Some(FormCall::Answered);
    // `keep` has forgotten the question if anything changed, so this is a bare no.
    if update.confirmed == Some(false) && take(&mut cx.visit_mut().filling().was_shown) {
        return Ok(stay("The user has not agreed. Ask what should change."));
    }
    let missing = form.fields.gaps(&update.values).required;
    // After a refused correction, the old value is not what the user wants.
    if update.problems.is_empty() && missing.is_empty() {
        let has_agreed = update.confirmed == Some(true) && cx.user_message().is_some();
        return conclude(cx, form, &update.values, has_agreed).await;
    }
    if update.problems.is_empty() {
        cx.frame.form_call = Some(FormCall::LeftGaps);
    }
    let report = report(&update, &missing);
    if update.values == update.before {
        cx.frame.invalid_calls.note(call, &report);
    }
    Ok(stay(report))
}

/// Checks what code has filled in. That completes no form, since the user may have something to add.
pub(super) async fn take_offered(cx: &mut Cx, form: &FormPlan) -> Result<(), Error> {
    let offered = cx.visit().form.as_ref().map(|filling| &filling.offered);
    let Some(offered) = offered.filter(|offered| !offered.is_empty()).cloned() else {
        return Ok(());
    };
    let mut update = Update::of(form.recall(cx.visit()));
    form.fill(&mut update, offered);
    check_fields(cx, form, &mut update).await?;
    keep(cx, form, &update);
    cx.visit_mut().filling().offered.clear();
    for problem in &update.problems {
        cx.warn(format!("A value that was filled in is left out: {problem}"));
    }
    Ok(())
}

fn keep(cx: &mut Cx, form: &FormPlan, update: &Update) {
    // They come first, so that under a later alias a newer value wins.
    let mut values = form.unknown(cx.visit());
    for name in values.keys() {
        let step = cx.step_id();
        cx.warn_once(format!(
            "The form of '{step}' has no field for the stored `{name}`, whose value is kept. \
             If it was renamed, give its successor a #[serde(alias)]"
        ));
    }
    values.extend(update.values.clone());

    let filling = cx.visit_mut().filling();
    filling.was_shown &= filling.values == values && update.problems.is_empty();
    if filling.values != values {
        filling.completion.take_if(|completion| completion.is_done);
    }
    if let Some(failed) = &mut filling.completion {
        failed.was_corrected |= update.before != update.values;
    }
    filling.values = values;
}

/// Runs `check_field` on each field that is whole and has changed.
async fn check_fields(cx: &Cx, form: &FormPlan, update: &mut Update) -> Result<(), Error> {
    if !hooks::overrides(cx, Hook::CheckField) {
        return Ok(());
    }
    // A refusal changes the draft that the others were judged by, so they are judged again.
    while let Some((name, reason)) = first_objection(cx, form, update, Fields::Changed).await? {
        update.problems.push(format!("`{name}`: {reason}"));
        update.undo(&[name]);
    }
    Ok(())
}

/// Before the form completes, judges its older values again: a new one may have made them wrong.
async fn check_together(cx: &Cx, form: &FormPlan, update: &mut Update) -> Result<(), Error> {
    if !hooks::overrides(cx, Hook::CheckField)
        || !update.problems.is_empty()
        || !form.fields.gaps(&update.values).required.is_empty()
    {
        return Ok(());
    }
    if let Some((name, reason)) = first_objection(cx, form, update, Fields::Unchanged).await? {
        let problem = format!("`{name}`, whose earlier value no longer fits: {reason}");
        update.problems.push(problem);
        update.values.shift_remove(&name);
    }
    Ok(())
}

#[derive(PartialEq)]
enum Fields {
    Changed,
    Unchanged,
}

/// The first of these whole fields that `check_field` refuses, and why.
async fn first_objection(
    cx: &Cx,
    form: &FormPlan,
    update: &Update,
    fields: Fields,
) -> Result<Option<(String, String)>, Error> {
    let before = form.fields.whole_fields(&update.before);
    let all = form.fields.whole_fields(&update.values);
    for (name, value) in &all {
        let has_changed = before.get(name) != Some(value);
        if has_changed != (fields == Fields::Changed) {
            continue;
        }
        let (field, draft) = (json!({ name: value }), all.clone().into());
        let check = form.hooks.check_field(cx.own_state(), cx, field, draft);
        let reason = match hooks::consult(cx, Hook::CheckField, check).await? {
            Verdict::Accept => continue,
            Verdict::Revise(reason) => reason.trim_end_matches('.').into(),
            Verdict::Reject(_) => "the value cannot be used".into(),
        };
        return Ok(Some((name.clone(), reason)));
    }
    Ok(None)
}

async fn conclude(
    cx: &mut Cx,
    form: &FormPlan,
    values: &Values,
    has_agreed: bool,
) -> Result<Route, Error> {
    let whole = Value::from(form.fields.whole_fields(values));
    let is_confirmed = has_agreed && cx.visit_mut().filling().was_shown;
    if !is_confirmed && hooks::overrides(cx, Hook::Confirmation) {
        let ask = form.hooks.confirmation(cx.own_state(), cx, whole.clone());
        if let Some(question) = hooks::consult(cx, Hook::Confirmation, ask).await? {
            return show(cx, question);
        }
    }
    begin_completion(cx, &whole)?;
    let hooks = form.hooks;
    let route = hooks::call(cx, Hook::OnComplete, |state, cx| {
        hooks.on_complete(state, cx, whole)
    })
    .await?;
    // One agreement is good for one completion.
    if let Some(filling) = &mut cx.visit_mut().form {
        filling.was_shown = false;
        filling.completion.iter_mut().for_each(Completion::succeed);
    }
    Ok(route)
}

/// A corrected form is another action, so it must not get the result of the attempt that failed. That
/// attempt may have booked, which only the application can find out.
fn begin_completion(cx: &mut Cx, values: &Value) -> Result<(), Error> {
    let filling = cx.visit_mut().filling();
    let corrected = filling.completion.take_if(|failed| failed.was_corrected);
    let begun = corrected.and_then(|it| cx.session.ledger().effect_with(&it.effect_key()));
    if let Some(effect) = begun {
        let message = format!(
            "The form of '{}' was corrected after a completion that failed, whose effect may stand with the \
             earlier values, under the idempotency key {}. Completing it again is a new action",
            cx.step_id(),
            Effect::key_in(cx.session_id(), &effect),
        );
        // A gateway's repost of this request must not be what completes it again.
        cx.session.ledger().open_receipt(None);
        return Err(Error::new(ErrorCode::EffectRepeated, message));
    }
    let uses = cx.session.flow.effects.iter();
    let nth = uses
        .filter(|it| it.key.contains(Completion::PREFIX))
        .count();
    // Branches may fill one form in alike, each for an action of its own.
    let place = format!("{} {:?}", cx.step_id(), cx.branch);
    let filling = cx.visit_mut().filling();
    filling
        .completion
        .get_or_insert_with(|| Completion::new(&place, nth, values));
    Ok(())
}

fn show(cx: &Cx, mut question: Route) -> Result<Route, Error> {
    let waits = question
        .0
        .ending
        .as_ref()
        .is_some_and(|ending| !ending.finishes);
    if !waits || !matches!(question.0.movement, Movement::Stay) {
        let step = cx.step_id();
        let message =
            format!("`confirmation` of '{step}' must return a `direct` reply that does not move");
        return Err(Error::new(ErrorCode::InvalidRoute, message));
    }
    question.0.extras.shows_form = true;
    Ok(question)
}

/// The call's result, when the form is not complete.
fn report(update: &Update, missing: &[String]) -> String {
    let changed = update.values != update.before;
    let mut report = match &update.problems[..] {
        [] if changed => "Saved.".to_owned(),
        [] => "Nothing new was given.".to_owned(),
        problems if changed => format!("Not saved: {}. The rest is saved.", problems.join("; ")),
        problems => format!("Not saved: {}.", problems.join("; ")),
    };
    if !update.problems.is_empty() {
        report += " Send it again if the mistake is yours, and otherwise tell the user.";
    }
    if !missing.is_empty() {
        report += &format!(" Ask the user for: {}.", missing.join(", "));
    }
    report
}
