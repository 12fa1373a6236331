//! What each pass of a form step tells the model.

use serde_json::Value;

use crate::flow::cx::{Cx, FormCall};
use crate::flow::plan::FormPlan;
use crate::provider::ModelRequest;

/// A longer message is not worth paying for twice.
const QUOTED_BYTES: usize = 500;

pub(super) fn add(cx: &mut Cx, form: &FormPlan, request: &mut ModelRequest) {
    let values = form.recall(cx.visit());
    let gaps = form.fields.gaps(&values);
    let mut lines = vec![format!("Saved so far: {}", Value::from(values))];
    if !gaps.required.is_empty() {
        lines.push(format!("Missing: {}", gaps.required.join(", ")));
    }
    if !gaps.optional.is_empty() {
        lines.push(format!("Optional: {}", gaps.optional.join(", ")));
    }
    // A model that is told to call the tool straight after a call goes round in circles.
    match cx.frame.form_call.take() {
        Some(FormCall::LeftGaps) => lines.push("Ask the user for what is missing.".into()),
        Some(FormCall::Answered) => lines.push("Do as the tool's result says.".into()),
        None => {
            lines.push(how_to_call(cx, form, gaps.required.is_empty()));
            lines.extend(quote(cx, request));
        }
    }
    request.add_context(lines.join("\n"));
}

fn how_to_call(cx: &Cx, form: &FormPlan, is_full: bool) -> String {
    let tool = form.spec.name();
    let filling = cx.visit().form.as_ref();
    if filling.is_some_and(|filling| filling.was_shown) {
        let confirmed = &form.confirmed;
        format!(
            "The user was asked to confirm. If they agree, call {tool} with `{confirmed}`: true. \
             If they correct something, call it with that. If they only refuse, ask what should change."
        )
    } else if is_full {
        format!(
            "Call {tool} with any correction, or with no arguments if the user wants to go on as it is."
        )
    } else {
        format!(
            "Call the {tool} tool with the values in the user's last message. \
             If it has none, or they are saved, ask for what is missing. Never make a value up."
        )
    }
}

/// A small model copies from what it read last, which would be the value that the user corrects.
fn quote(cx: &Cx, request: &ModelRequest) -> Option<String> {
    let said = cx.user_message()?.text();
    let is_last = request.history().last()?.text() == said;
    (is_last && (1..=QUOTED_BYTES).contains(&said.len()))
        .then(|| format!("The user's last message: {}", Value::from(said)))
}
