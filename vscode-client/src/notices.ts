import * as vscode from "vscode";
import { NotInstalled } from "./program";
import type { Message, Offer } from "./protocol";
import { inert, reason } from "./text";

const SLOW_MS = 1000;

export function whisper(text: string): void {
  vscode.window.setStatusBarMessage(inert(text), 6000);
}

/** Shows whatever goes wrong as one line. */
export async function reporting(work: Promise<unknown>): Promise<void> {
  try {
    await work;
  } catch (error) {
    const cures = error instanceof NotInstalled ? ["Set its path"] : [];
    if (await vscode.window.showErrorMessage(inert(reason(error)), ...cures)) {
      await vscode.commands.executeCommand("workbench.action.openSettings", "loopd.path");
    }
  }
}

export async function notify(
  level: Message["level"],
  text: string,
  offers: Offer[],
): Promise<Offer | undefined> {
  const {
    showInformationMessage: info,
    showWarningMessage: warning,
    showErrorMessage: error,
  } = vscode.window;
  return { info, warning, error }[level](inert(text), ...offers);
}

/** For a step that the user is waiting for: a notification would cut its text short. */
export async function insist(text: string, offers: Offer[]): Promise<Offer | undefined> {
  const [first = "", ...rest] = text.replaceAll("`", "").split(/(?<=\.) /);
  const buttons = offers.map((offer) => ({ ...offer, title: offer.title.replaceAll("`", "") }));
  return vscode.window.showInformationMessage(first, { modal: true, detail: rest.join(" ") }, ...buttons);
}

export async function withProgress<T>(title: string, work: Promise<T>): Promise<T> {
  const options = { location: vscode.ProgressLocation.Notification, title: `${inert(title)}…` };
  const timer = setTimeout(
    () => void vscode.window.withProgress(options, () => work.catch(() => undefined)),
    SLOW_MS,
  );
  return work.finally(() => clearTimeout(timer));
}

/** A result's one line, quietly. What was armed is worth a notification, with its limits and what is guarded. */
export async function showMessage(result: {
  message?: string;
  details?: string[];
  guarded?: string[];
}): Promise<void> {
  const { message = "", details = [], guarded = [] } = result;
  const detail = [...details, ...guarded.map((it) => `Guarded: ${it}`)].join("\n");
  if (!detail) whisper(message);
  else if (await vscode.window.showInformationMessage(inert(message), "Details")) {
    await vscode.window.showInformationMessage(message, { modal: true, detail });
  }
}
