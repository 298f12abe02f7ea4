import { copyFile } from "node:fs/promises";
import { build } from "esbuild";

await build({
  entryPoints: ["src/extension.ts"],
  outdir: "dist",
  bundle: true,
  minify: true,
  platform: "node",
  target: "node20",
  external: ["vscode"],
});
await build({
  entryPoints: ["media/chat.mjs", "media/chat.css"],
  outdir: "dist",
  bundle: true,
  minify: true,
});
await copyFile("../LICENSE", "dist/LICENSE");
