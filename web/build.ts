// Bundles the playground into the files that the crate embeds. With --check it only compares them.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

const ASSETS = "../picoflow/src/server/playground/assets";

const bundle = await build({
  entryPoints: [
    { in: "playground/main.tsx", out: "app" },
    { in: "playground/styles/all.css", out: "app" },
  ],
  outdir: ASSETS,
  bundle: true,
  minify: true,
  format: "esm",
  target: "es2024",
  legalComments: "none",
  banner: { js: "// Made by web/build.ts. LICENSES.txt has the licences of the libraries in it." },
  metafile: true,
  write: false,
});

function licenceOf(folder: string): string {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((file) => /^licen[cs]e/i.test(file));
  if (!file) throw new Error(`${name} has no licence file`);
  return `==== ${name} ${version} ====\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
}

const folders = Object.keys(bundle.metafile.inputs).flatMap(
  (input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? [],
);
const files = new Map(bundle.outputFiles.map((file) => [basename(file.path), file.text]));
files.set("index.html", readFileSync("playground/index.html", "utf8"));
files.set("LICENSES.txt", [...new Set(folders)].sort().map(licenceOf).join("\n"));

for (const [name, text] of files) {
  const path = join(ASSETS, name);
  if (!process.argv.includes("--check")) writeFileSync(path, text);
  else if (readFileSync(path, "utf8") !== text) throw new Error(`${name} is stale: run npm run build`);
}
