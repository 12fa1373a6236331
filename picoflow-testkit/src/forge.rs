use picoflow::__private::as_stored;
use picoflow::traits::Proof;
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
    let stored = json!({ P::ID: fields });
    as_stored(|| serde_json::from_value(stored)).expect("the fields fit the proof")
}
