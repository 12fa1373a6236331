use sha2::{Digest, Sha256};

/// The first 128 bits of SHA-256 over length-prefixed parts, in hex. Sessions store the result,
/// so it must never change.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    format!(
        "{:032x}",
        u128::from_be_bytes(std::array::from_fn(|i| hash[i]))
    )
}
