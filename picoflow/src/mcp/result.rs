//! A tool's result, as the model is told it.

use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

pub(super) fn text_of(result: CallToolResult) -> String {
    let mut lines: Vec<_> = result.content.into_iter().map(line).collect();
    if let Some(structured) = result.structured_content
        && !lines.iter().any(|line| repeats(line, &structured))
    {
        lines.push(structured.to_string());
    }
    let text = lines.join("\n");
    if result.is_error == Some(true) {
        format!("Error: {text}")
    } else {
        text
    }
}

fn line(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(ref embedded)
            if let ResourceContents::TextResourceContents { text, .. } = &embedded.resource =>
        {
            text.clone()
        }
        _ => "[content that is not text]".into(),
    }
}

/// Most servers send the data as text too. The Python SDK puts a plain value under `result`.
fn repeats(line: &str, structured: &Value) -> bool {
    let is_same = |value: &Value| value == structured || json!({ "result": value }) == *structured;
    is_same(&line.into()) || serde_json::from_str(line).is_ok_and(|value| is_same(&value))
}
