import DOMPurify from "dompurify";
import MarkdownIt from "markdown-it";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { indented } from "../server/json.ts";

// HTML in Markdown is shown as it was written. An image would be a request that a model chose.
const markdown = new MarkdownIt({ html: false, breaks: true }).disable("image");

markdown.core.ruler.push("attributes", ({ tokens }) => {
  for (const token of tokens.flatMap((block) => [block, ...(block.children ?? [])])) {
    // The page's policy forbids inline styles.
    const side = String(token.attrGet("style")).split("text-align:")[1];
    if (side) token.attrs = [["class", side]];
    if (token.type === "link_open") token.attrs?.push(["target", "_blank"], ["rel", "noreferrer"]);
  }
});

/** Only a reply that says it is Markdown is read as that. All else is shown letter for letter. */
export function Text({ text, contentType = "" }: { text: string; contentType?: string }): JSX.Element {
  const essence = contentType.split(";")[0]?.trim().toLowerCase();
  const html = useMemo(
    () => essence === "text/markdown" && DOMPurify.sanitize(markdown.render(text), { ADD_ATTR: ["target"] }),
    [essence, text],
  );
  // biome-ignore lint/security/noDangerouslySetInnerHtml: DOMPurify has cleaned it
  if (html !== false) return <div class="markdown" dangerouslySetInnerHTML={{ __html: html }} />;
  if (essence?.endsWith("json")) return <pre>{indented(text)}</pre>;
  return <div class="plain">{text}</div>;
}
