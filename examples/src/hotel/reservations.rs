use std::collections::HashMap;
use std::sync::Mutex;

/// Stands in for a booking system that honours idempotency keys.
#[derive(Default)]
pub struct Reservations(Mutex<HashMap<String, String>>);

impl Reservations {
    /// Books `stay`, unless this key already has, and returns the confirmation code.
    pub async fn reserve(&self, idempotency_key: &str, stay: &str) -> Result<String, String> {
        self.0
            .lock()
            .map_err(|poisoned| poisoned.to_string())?
            .entry(idempotency_key.into())
            .or_insert_with(|| stay.into());
        Ok(idempotency_key
            .chars()
            .take(6)
            .collect::<String>()
            .to_uppercase())
    }
}
