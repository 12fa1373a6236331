// What is typed and attached, and not yet answered. Each conversation has its own.

import { effect, signal } from "@preact/signals";
import type { Input, Upload } from "../server/types.ts";

export type Content = { text: string; files: File[] };

export class Draft {
  readonly text;
  readonly files = signal<File[]>([]);

  constructor(key: string) {
    const name = `picoflow draft ${key}`;
    this.text = signal(sessionStorage.getItem(name) ?? "");
    // A draft that is too long for the storage still stands in the page.
    effect(() => sessionStorage.setItem(name, this.text.value.slice(0, 100_000)));
  }

  get content(): Content {
    return { text: this.text.value, files: this.files.value };
  }

  get isEmpty(): boolean {
    return !this.text.value.trim() && this.files.value.length === 0;
  }

  has({ text, files }: Content): boolean {
    const own = this.files.value;
    return (
      this.text.value === text && own.length === files.length && own.every((file, at) => file === files[at])
    );
  }

  set({ text, files }: Content): void {
    this.text.value = text;
    this.files.value = files;
  }

  take(): Content {
    const { content } = this;
    this.set({ text: "", files: [] });
    return content;
  }

  /** The limit counts files in base64. */
  sizeProblem(limit: number): string | undefined {
    const files = this.files.value;
    const encoded = files.reduce((sum, file) => sum + Math.ceil(file.size / 3) * 4 + file.name.length, 0);
    if (encoded + new Blob([this.text.value]).size <= limit) return undefined;
    if (files.length === 0) return `This text is too long. A message may have ${sizeOf(limit)}.`;
    const total = sizeOf(files.reduce((sum, file) => sum + file.size, 0));
    const subject = files.length === 1 ? `${files[0]?.name} has` : "These files have";
    return `${subject} ${total}. A message's files may have ${sizeOf((limit * 3) / 4)} (Limits::message_bytes).`;
  }
}

export function sizeOf(bytes: number): string {
  if (bytes < 2 ** 10) return `${bytes} B`;
  const isLarge = bytes >= 2 ** 20;
  return `${Number((bytes / (isLarge ? 2 ** 20 : 2 ** 10)).toFixed(1))} ${isLarge ? "MiB" : "KiB"}`;
}

export async function inputOf({ text, files }: Content): Promise<Input> {
  return { type: "message", text, files: await Promise.all(files.map(upload)) };
}

function upload(file: File): Promise<Upload> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    const mediaType = file.type || "application/octet-stream";
    reader.onload = () => resolve({ name: file.name, mediaType, data: String(reader.result) });
    reader.onerror = () => reject(new Error(`${file.name} can no longer be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}
