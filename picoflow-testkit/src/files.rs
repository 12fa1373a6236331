use std::io;
use std::path::Path;

/// The error, with the name of its file.
pub(crate) fn about(path: &Path, cause: impl Into<io::Error>) -> io::Error {
    let cause = cause.into();
    io::Error::new(cause.kind(), format!("{}: {cause}", path.display()))
}
