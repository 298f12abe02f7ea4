import * as vscode from "vscode";
import type { Option } from "./protocol";
import { inert } from "./text";

export interface Question {
  title: string;
  hint: string;
  required: boolean;
  canGoBack: boolean;
  hasMore: boolean;
  prefill: unknown;
  /** The argument's value, or what is wrong with the text. */
  read(text: string): { value: unknown } | string;
}

/** Undefined when the user gave up. */
export type Answer = { value: unknown } | "back" | "more" | undefined;

interface Item extends vscode.QuickPickItem {
  value?: unknown;
}

const MORE = { iconPath: new vscode.ThemeIcon("gear"), tooltip: "More options" };
const LONGEST_TITLE = 80;

function asText(value: unknown): string {
  if (Array.isArray(value)) return asText(value[0]);
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}

/** Questions in a row. Each stays up until the next is ready, so that keys never stray into the editor. */
export class Inputs implements Disposable {
  private current?: vscode.InputBox | vscode.QuickPick<Item>;
  /** Also when the user closed a question while the next was being fetched. */
  dismissed = false;

  /** What is in the box now. */
  get typed(): string {
    return this.current?.value ?? "";
  }

  /** Gives the name of the row that was picked, or "back". */
  menu(
    title: string,
    rows: { name: string; title: string; hint: string; value: unknown }[],
  ): Promise<Answer> {
    const list = vscode.window.createQuickPick<Item>();
    const shown = (value: unknown) => (typeof value === "boolean" ? (value ? "Yes" : "No") : asText(value));
    list.items = [
      { label: "$(check) Done" },
      ...rows.map((it) => ({
        value: it.name,
        label: it.title,
        description: inert(shown(it.value)),
        detail: it.hint,
      })),
    ];
    return this.show(list, { title, canGoBack: true, hasMore: false }, () => {
      const value = list.selectedItems[0]?.value;
      return value ? { value } : "back";
    });
  }

  type(question: Question): Promise<Answer> {
    const box = vscode.window.createInputBox();
    box.prompt = inert(question.hint);
    box.placeholder = question.required ? "" : "Optional";
    box.value = asText(question.prefill);
    box.onDidChangeValue(() => (box.validationMessage = undefined));
    return this.show(box, question, () => {
      const answer = question.read(box.value);
      if (typeof answer !== "string") return answer;
      box.validationMessage = answer;
    });
  }

  async pick(question: Question, options: Option[], closed: boolean): Promise<Answer> {
    if (question.title.length > LONGEST_TITLE) return this.pickAfterReading(question, options, closed);
    const list = vscode.window.createQuickPick<Item>();
    const items = options.map(({ value, label, description }): Item => ({
      value,
      label: inert(label),
      description: inert(description),
    }));
    const more: Item[] = question.hasMore ? [{ label: `$(gear) ${MORE.tooltip}` }] : [];
    const offer = (text: string) => {
      const isNew = text.trim() && !options.some((option) => option.label === text);
      list.items = isNew
        ? [{ label: inert(text), description: "as typed", alwaysShow: true }, ...items]
        : [...items, ...more];
    };
    const earlier = items.find(
      ({ value }) => value === question.prefill || value === asText(question.prefill),
    );
    list.placeholder = closed ? "Pick one" : "Pick one, or type your own";
    list.value = earlier || closed ? "" : asText(question.prefill);
    offer(list.value);
    if (earlier) list.activeItems = [earlier];
    if (!closed) list.onDidChangeValue(offer);
    return this.show(list, question, () => {
      const chosen = list.selectedItems[0];
      if (chosen && items.includes(chosen)) return { value: chosen.value };
      if (chosen && more.includes(chosen)) return "more";
      // Enter can come before the list has caught up with the keys, so the text is read afresh.
      const answer = question.read(list.value);
      return closed || typeof answer === "string" ? undefined : answer;
    });
  }

  [Symbol.dispose](): void {
    this.current?.dispose();
  }

  /** A list has room for only one line of a question. */
  private async pickAfterReading(question: Question, options: Option[], closed: boolean): Promise<Answer> {
    const own = { title: "Type an answer" };
    const buttons = [
      ...options.map(({ label, value }) => ({ title: label, value })),
      ...(closed ? [] : [own]),
    ];
    const chosen = await vscode.window.showInformationMessage(
      "The agent asks",
      { modal: true, detail: question.title },
      ...buttons,
    );
    return chosen && ("value" in chosen ? { value: chosen.value } : this.type(question));
  }

  private show(
    input: vscode.InputBox | vscode.QuickPick<Item>,
    question: Pick<Question, "title" | "canGoBack" | "hasMore">,
    accept: () => Answer,
  ): Promise<Answer> {
    const previous = this.current;
    this.current = input;
    input.title = inert(question.title);
    input.ignoreFocusOut = true;
    input.buttons = [
      ...(question.canGoBack ? [vscode.QuickInputButtons.Back] : []),
      ...(question.hasMore ? [MORE] : []),
    ];
    return new Promise((resolve) => {
      input.onDidTriggerButton((button) => resolve(button === MORE ? "more" : "back"));
      input.onDidHide(() => {
        if (this.current === input) this.dismissed = true;
        resolve(undefined);
      });
      input.onDidAccept(() => {
        const answer = accept();
        input.busy = answer !== undefined;
        if (answer) resolve(answer);
      });
      input.show();
      previous?.dispose();
    });
  }
}
