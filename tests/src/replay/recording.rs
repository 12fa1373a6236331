//! The files: JSON Lines, with one exchange a line.

use std::fs;
use std::path::Path;

use picoflow::Result;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
pub struct Recording {
    /// Exchanges of one conversation share it, and follow each other.
    pub source: String,
    pub url: String,
    pub request: Value,
    pub status: u16,
    pub body: String,
}

pub fn read_folder(folder: &Path) -> Result<Vec<Recording>> {
    let unreadable = |path: &Path, cause| format!("{} cannot be read: {cause}", path.display());
    let entries = fs::read_dir(folder).map_err(|cause| unreadable(folder, cause))?;
    let mut files: Vec<_> = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<_>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "jsonl")
    });
    files.sort();

    let mut recordings = Vec::new();
    for file in files {
        let content = fs::read_to_string(&file).map_err(|cause| unreadable(&file, cause))?;
        let lines = content.trim_start_matches('\u{feff}').lines().zip(1..);
        for (line, number) in lines.filter(|(line, _)| !line.trim().is_empty()) {
            let recording = serde_json::from_str(line);
            recordings.push(
                recording.map_err(|cause| format!("{}, line {number}: {cause}", file.display()))?,
            );
        }
    }
    if recordings.is_empty() {
        return Err(format!("{} has no exchanges in .jsonl files", folder.display()).into());
    }
    Ok(recordings)
}

impl Recording {
    pub fn is_stream(&self) -> bool {
        self.request["stream"] == true || self.url.contains(":streamGenerateContent")
    }

    pub fn model(&self) -> &str {
        let in_url = || self.url.rsplit_once("models/")?.1.split(':').next();
        self.request["model"]
            .as_str()
            .or_else(in_url)
            .unwrap_or("unnamed")
    }

    /// The JSON of each event, or of the whole body.
    pub fn documents(&self) -> Vec<Value> {
        if let Ok(whole) = serde_json::from_str(&self.body) {
            return vec![whole];
        }
        self.body
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data:")?).ok())
            .collect()
    }
}
