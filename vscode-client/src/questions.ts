import * as vscode from "vscode";
import type { Message, Offer } from "./protocol";
import type { Session } from "./session";
import { inert } from "./text";

const LONGEST_TEXT = 400;
const choices = new Map<number, (offer: number) => void>();
let serial = 0;

export function registerChoices(): vscode.Disposable {
  return vscode.commands.registerCommand("loopd.choose", (notice: number, offer: number) =>
    choices.get(notice)?.(offer),
  );
}

/**
 * A notification that goes when its question is answered, wherever that happens. Only one that shows progress
 * can be taken back, and that kind has links in place of buttons.
 */
export async function askWhileOpen(session: Session, message: Message): Promise<Offer | undefined> {
  const { id, text, offers } = message;
  const notice = ++serial;
  const links = offers.map(({ title }, index) => {
    const args = encodeURIComponent(JSON.stringify([notice, index]));
    return `[${title.replace(/[[\]]/g, " ")}](command:loopd.choose?${args})`;
  });
  const words = inert(text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text);
  // Without a button, the editor shows only one line of it. Cancel leaves the question open.
  const options = { location: vscode.ProgressLocation.Notification, cancellable: true };
  let watcher: vscode.Disposable | undefined;
  let wasListed = false;
  const offer = await vscode.window.withProgress(options, (progress) => {
    // A full bar stands still. A bracket of the agent's can't open a link that one of ours would close.
    progress.report({ message: `${words.replaceAll("[", "(")} ${links.join(" · ")}`, increment: 100 });
    return new Promise<Offer | undefined>((resolve) => {
      choices.set(notice, (index) => resolve(offers[index]));
      watcher = session.onChange(() => {
        const isOpen = session.cards.get("inbox")?.nodes.get(id)?.open === "answer_question";
        if (!isOpen && wasListed) resolve(undefined);
        wasListed ||= isOpen;
      });
      // It may be answered before any card has shown it.
      setTimeout(() => wasListed || resolve(undefined), 10_000);
    });
  });
  choices.delete(notice);
  watcher?.dispose();
  return offer;
}
