use picoflow::Proof;
use serde_json::{Value, json};

/// Makes a proof from the JSON of its fields, so that a test can begin behind it.
///
/// ```
/// # use picoflow_testkit::{forge, json};
/// #[picoflow::proof]
/// struct Verified {
///     email: String,
/// }
///
/// let ada: Verified = forge(json!({ "email": "ada@example.com" }));
/// assert_eq!(ada.email, "ada@example.com");
/// ```
#[track_caller]
pub fn forge<P: Proof>(fields: Value) -> P {
    serde_json::from_value(json!({ P::ID: fields })).expect("the fields fit the proof")
}
