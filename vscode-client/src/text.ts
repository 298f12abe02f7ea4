/** Notifications and prompts turn `[words](command:…)` into a link, and labels `$(name)` into an icon. */
export function inert(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function lastLine(text: string): string {
  return text.trim().split("\n").at(-1) ?? "";
}
