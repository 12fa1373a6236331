//! Hashes that sessions store, so none may ever change.

use sha2::{Digest, Sha256};

/// The first 128 bits of SHA-256 over length-prefixed parts.
pub(crate) fn fingerprint(parts: &[impl AsRef<[u8]>]) -> u128 {
    let mut hasher = Sha256::new();
    for part in parts.iter().map(AsRef::as_ref) {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    u128::from_be_bytes(std::array::from_fn(|i| hash[i]))
}

/// The [`fingerprint`], in hex.
pub(crate) fn digest(parts: &[&str]) -> String {
    format!("{:032x}", fingerprint(parts))
}

/// Shows damage to a row, or a row under another's key.
pub(crate) fn checksum(key: u128, body: &[u8]) -> u32 {
    let mut crc = crc32fast::Hasher::new();
    crc.update(&key.to_be_bytes());
    crc.update(body);
    crc.finalize()
}

/// A fingerprint in JSON, where a number so large would not survive.
pub(crate) mod hex {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(number: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{number:032x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(Error::custom)
    }
}
