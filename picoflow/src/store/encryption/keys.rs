use std::fmt;

use aws_lc_rs::aead::{AES_256_GCM_SIV, LessSafeKey, UnboundKey};

use crate::error::Error;

const NAME_BYTES: usize = 32;

/// The keys that [encrypt](crate::EngineBuilder::encrypt) a store. Each has 32 random bytes, and a name
/// that is stored with what it encrypts. It needs the feature `encryption`.
///
/// Each value is bound to its place. One that was changed or moved is `SESSION_UNREADABLE`, and a wrong or missing key
/// is `INVALID_CONFIG`. Neither overwrites anything. Someone who can write to the database can still put back an older
/// value of the same place.
///
/// ```
/// # let (new, old) = ([2; 32], [1; 32]);
/// let keys = picoflow::store::Keys::new("2027", new).with_older("2026", old);
/// ```
#[derive(Clone)]
#[must_use]
pub struct Keys(Vec<(String, [u8; 32])>);

impl Keys {
    /// The key that encrypts. Its name has 1 to 32 letters, digits, `-`, `_` or `.`.
    pub fn new(name: impl Into<String>, key: [u8; 32]) -> Self {
        Self(vec![(name.into(), key)])
    }

    /// Adds a key that only decrypts.
    pub fn with_older(mut self, name: impl Into<String>, key: [u8; 32]) -> Self {
        self.0.push((name.into(), key));
        self
    }

    /// The one that encrypts is first.
    pub(super) fn prepare(self) -> Result<Vec<(String, LessSafeKey)>, Error> {
        let mut prepared: Vec<(String, _)> = Vec::new();
        for (name, key) in self.0 {
            if !is_name(name.as_bytes()) {
                // Not quoted, since it may be the key itself.
                let rule = format!(
                    "An encryption key's name has 1 to {NAME_BYTES} letters, digits, '-', '_' or '.'"
                );
                return Err(Error::config(rule));
            }
            if prepared.iter().any(|(earlier, _)| *earlier == name) {
                return Err(Error::config(format!(
                    "Two encryption keys have the name '{name}'"
                )));
            }
            prepared.push((name, aes(&key)));
        }
        Ok(prepared)
    }
}

pub(super) fn is_name(name: &[u8]) -> bool {
    let is_allowed = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte);
    (1..=NAME_BYTES).contains(&name.len()) && name.iter().all(is_allowed)
}

/// GCM-SIV, since one key may encrypt more values than GCM allows with random nonces.
pub(super) fn aes(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, key).expect("the key has 32 bytes"))
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = Vec::from_iter(self.0.iter().map(|(name, _)| name));
        f.debug_tuple("Keys").field(&names).finish()
    }
}
