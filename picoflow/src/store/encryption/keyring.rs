//! The record that makes a store an encrypted one, and the passes that encrypt it in place.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::cipher::{self, Cipher, Lookups};
use crate::error::{Error, ErrorCode};
use crate::store::{AnyStore, CustomerQuery, CustomerRecord, KEYRING, Store, StoreError, Stored};

const PLACE: Stored<'_> = Stored::Customer(KEYRING);

/// It is encrypted too, so that nobody without a key can have plain values taken in.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Keyring {
    lookup_key: [u8; 32],
    /// Where the first pass goes on, while the store may have plain values.
    cursor: Option<String>,
}

/// Makes the keyring if there is none, and encrypts what the store had before that. Replicas may
/// do this together, and after a kill the next goes on from the last batch.
pub(super) async fn open(
    store: &AnyStore,
    cipher: &Arc<Cipher>,
) -> Result<Arc<Lookups>, StoreError> {
    loop {
        let Some(record) = stored(store).await? else {
            let keyring = Keyring {
                lookup_key: cipher::random()?,
                cursor: Some(String::new()),
            };
            store.put_customer(keyring.to_record(cipher)?, None).await?;
            continue;
        };
        let mut keyring = Keyring::of(&record, cipher)?;
        let lookups = Arc::new(Lookups::new(&keyring.lookup_key));
        let Some(cursor) = &keyring.cursor else {
            return Ok(lookups);
        };
        let pass = Pass {
            cipher: Arc::clone(cipher),
            lookups,
            takes_plain: true,
        };
        keyring.cursor = pass.batch(store, cursor).await?;
        store
            .put_customer(keyring.to_record(cipher)?, Some(record.version))
            .await?;
    }
}

/// Puts every value under the current key.
pub(super) async fn rotate(
    store: &AnyStore,
    cipher: &Arc<Cipher>,
    lookups: &Arc<Lookups>,
) -> Result<(), StoreError> {
    let pass = Pass {
        cipher: Arc::clone(cipher),
        lookups: Arc::clone(lookups),
        takes_plain: false,
    };
    let mut next = Some(String::new());
    while let Some(cursor) = next {
        next = pass.clone().batch(store, &cursor).await?;
    }
    // This write makes the batches durable, before anyone throws the older key away.
    if let Some(mut record) = stored(store).await? {
        let read = std::mem::replace(&mut record.version, CustomerRecord::new_version());
        store.put_customer(record, Some(read)).await?;
    }
    Ok(())
}

async fn stored(store: &AnyStore) -> Result<Option<CustomerRecord>, StoreError> {
    let query = CustomerQuery::Id(KEYRING.into());
    Ok(store.customers(&query).await?.pop())
}

impl Keyring {
    fn of(record: &CustomerRecord, cipher: &Cipher) -> Result<Self, StoreError> {
        match cipher.open_text(PLACE, &record.body) {
            Ok(json) => serde_json::from_str(&json).map_err(StoreError::backend),
            Err(StoreError::Undecryptable(error))
                if error.code() == ErrorCode::SessionUnreadable =>
            {
                let sealed = cipher::from_text(record.body.as_bytes()).unwrap_or_default();
                let message = match cipher::key_name(&sealed) {
                    Some(name) => format!(
                        "The encryption key '{name}' is not the one that the store was encrypted with under that name"
                    ),
                    None => format!("The store's record '{KEYRING}' was changed"),
                };
                Err(StoreError::Undecryptable(Error::config(message)))
            }
            Err(error) => Err(error),
        }
    }

    fn to_record(&self, cipher: &Cipher) -> Result<CustomerRecord, StoreError> {
        let json = serde_json::to_vec(self).map_err(StoreError::backend)?;
        Ok(CustomerRecord {
            id: KEYRING.into(),
            version: CustomerRecord::new_version(),
            body: cipher.seal_text(PLACE, &json)?,
            ..CustomerRecord::default()
        })
    }
}

#[derive(Clone)]
struct Pass {
    cipher: Arc<Cipher>,
    lookups: Arc<Lookups>,
    /// Only the first pass does. To any other, a value that does not open has been changed.
    takes_plain: bool,
}

impl Pass {
    async fn batch(self, store: &AnyStore, cursor: &str) -> Result<Option<String>, StoreError> {
        store
            .rewrite(cursor, &move |place, value| self.edit(place, value))
            .await
    }

    fn edit(&self, place: Stored<'_>, value: &[u8]) -> Result<Option<Vec<u8>>, StoreError> {
        match place {
            Stored::Lookup => {
                let is_plain = self.takes_plain
                    && value != KEYRING.as_bytes()
                    && self.lookups.open(value).is_err();
                Ok(is_plain.then(|| self.lookups.seal(value).into()))
            }
            // It has expired.
            Stored::Row(..) if value.is_empty() => Ok(None),
            Stored::Row(..) => self.seal_anew(place, value, value),
            Stored::Document(_) => self.seal_text_anew(place, value),
            Stored::Customer(id) => {
                let plain_id = self.lookups.open(id).unwrap_or_else(|_| id.into());
                self.seal_text_anew(Stored::Customer(&plain_id), value)
            }
        }
    }

    fn seal_text_anew(
        &self,
        place: Stored<'_>,
        text: &[u8],
    ) -> Result<Option<Vec<u8>>, StoreError> {
        let sealed = self.seal_anew(place, &cipher::from_text(text).unwrap_or_default(), text)?;
        Ok(sealed.map(|sealed| cipher::to_text(&sealed).into()))
    }

    /// `sealed` is what the stored value holds, if it is encrypted at all.
    fn seal_anew(
        &self,
        place: Stored<'_>,
        sealed: &[u8],
        stored: &[u8],
    ) -> Result<Option<Vec<u8>>, StoreError> {
        match self.cipher.open(place, sealed) {
            Ok(_) if self.cipher.is_current(sealed) => Ok(None),
            Ok(plain) => self.cipher.seal(place, &plain).map(Some),
            Err(_) if self.takes_plain => self.cipher.seal(place, stored).map(Some),
            Err(error) => Err(error),
        }
    }
}
