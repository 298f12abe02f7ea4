import type * as vscode from "vscode";
import type { Document, Entry } from "./protocol";
import type { Session } from "./session";

const MOST_TEXT = 2 ** 21;
const MOST_ENTRIES = 5000;
const REDRAW_MS = 200;

/** A document's text, kept up with the server's across reconnections. */
export class Feed implements vscode.Disposable {
  text: string;
  readonly entries: Entry[];
  readonly id: string;
  private readonly listeners: vscode.Disposable[] = [];
  private redraw?: NodeJS.Timeout;

  constructor(
    readonly session: Session,
    { id, text, nextOffset, entries }: Document,
    onGrow: () => void,
  ) {
    this.id = id;
    this.text = text;
    this.entries = entries;
    if (nextOffset === null) return;
    let offset = nextOffset;
    const follow = () => void session.request("follow_document", { id, offset });
    this.listeners.push(
      session.onConnect(follow),
      session.on("loopd/document/appended", (push) => {
        if (push.id !== id || push.nextOffset <= offset) return;
        offset = push.nextOffset;
        this.text += this.text ? push.text : push.text.replace(/^\n+/, "");
        if (this.text.length > MOST_TEXT)
          this.text = `[Earlier text is left out]\n${this.text.slice(-MOST_TEXT / 2)}`;
        for (const entry of push.entries) {
          const last = entries.at(-1);
          if (entry.continues && last) last.text += entry.text;
          else entries.push(entry);
        }
        entries.splice(0, entries.length - MOST_ENTRIES);
        this.redraw ??= setTimeout(() => {
          this.redraw = undefined;
          onGrow();
        }, REDRAW_MS);
      }),
      { dispose: () => session.request("unfollow_document", { id }) },
    );
    follow();
  }

  dispose(): void {
    clearTimeout(this.redraw);
    for (const listener of this.listeners.splice(0)) listener.dispose();
  }
}
