import type * as vscode from "vscode";
import type { Document } from "./protocol";
import type { Session } from "./session";

const MOST_TEXT = 2 ** 21;
const REDRAW_MS = 200;

/** A document's text, kept up with the server's across reconnections. */
export class Feed implements vscode.Disposable {
  text: string;
  readonly id: string;
  private readonly listeners: vscode.Disposable[] = [];
  private redraw?: NodeJS.Timeout;

  constructor(
    readonly session: Session,
    { id, text, nextOffset }: Document,
    onGrow: () => void,
  ) {
    this.id = id;
    this.text = text;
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
