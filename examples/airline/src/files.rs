//! Reads the data folder, with errors that name the file and the place.

use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

#[derive(Debug, thiserror::Error)]
pub enum DataError {
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable {
        file: PathBuf,
        cause: std::io::Error,
    },
    #[error("{} is malformed at {place}: {problem}", file.display())]
    Malformed {
        file: PathBuf,
        place: String,
        problem: String,
    },
}

impl DataError {
    pub(crate) fn malformed(file: &Path, place: impl ToString, problem: impl ToString) -> Self {
        Self::Malformed {
            file: file.into(),
            place: place.to_string(),
            problem: problem.to_string(),
        }
    }
}

pub fn read_text(file: &Path) -> Result<String, DataError> {
    std::fs::read_to_string(file).map_err(|cause| DataError::Unreadable {
        file: file.into(),
        cause,
    })
}

pub fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T, DataError> {
    let text = read_text(file)?;
    let mut reader = serde_json::Deserializer::from_str(&text);
    let value = serde_path_to_error::deserialize(&mut reader)
        .map_err(|error| DataError::malformed(file, error.path(), error.inner()))?;
    reader
        .end()
        .map_err(|error| DataError::malformed(file, "its end", error))?;
    Ok(value)
}
