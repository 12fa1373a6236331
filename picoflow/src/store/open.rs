use super::{AnyStore, MemoryStore};
use crate::error::Error;

/// Opens the store that a URL names.
///
/// | URL | Store | Feature |
/// |---|---|---|
/// | `memory:` | [`MemoryStore`] | |
/// | `sqlite:sessions.db`, `sqlite:///var/lib/app/sessions.db` | `SqliteStore` | `sqlite` |
/// | `postgres://user:password@host/database`, `postgresql://…` | `PostgresStore` | `postgres` |
pub async fn open(url: &str) -> Result<AnyStore, Error> {
    let url = url.trim();
    // No message quotes the URL, which may hold a password.
    let needs = |feature| {
        Err(Error::config(format!(
            "This store URL needs picoflow's `{feature}` feature"
        )))
    };
    match url
        .split_once(':')
        .map(|(scheme, rest)| (scheme, rest.strip_prefix("//").unwrap_or(rest)))
    {
        Some(("memory", "")) => Ok(AnyStore::new(MemoryStore::new())),
        Some(("memory", _)) => Err(Error::config("The URL `memory:` takes no path or options")),
        Some(("sqlite", path)) if path.contains('?') => Err(Error::config(
            "A `sqlite:` URL takes no options. The file is created if it is missing",
        )),
        #[cfg(feature = "sqlite")]
        Some(("sqlite", path)) => Ok(AnyStore::new(super::SqliteStore::open(path).await?)),
        #[cfg(feature = "postgres")]
        Some(("postgres" | "postgresql", _)) => {
            Ok(AnyStore::new(super::PostgresStore::connect(url).await?))
        }
        Some((scheme, _)) if scheme == "sqlite" => needs("sqlite"),
        Some((scheme, _)) if scheme == "postgres" || scheme == "postgresql" => needs("postgres"),
        _ => Err(Error::config(
            "A store URL starts with `memory:`, `sqlite:` or `postgres://`",
        )),
    }
}
