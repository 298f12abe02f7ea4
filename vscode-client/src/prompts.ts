import * as vscode from "vscode";
import type { Choices, OperationInfo } from "./protocol";
import type { Args, Session } from "./session";
import { inert } from "./text";

interface Property {
  title?: string;
  description?: string;
  type?: string;
  enum?: unknown[];
  anyOf?: Property[];
  "x-choices"?: string;
}

export interface Schema {
  properties: Record<string, Property>;
  required?: string[];
}

interface Question {
  title: string;
  property: Property;
  required: boolean;
  canGoBack: boolean;
  prefill: unknown;
}

interface Item extends vscode.QuickPickItem {
  value: unknown;
}

/** Undefined when the user gave up. A null value leaves the argument out. */
type Answer = { value: unknown } | "back" | undefined;

export function schemaOf(operation: OperationInfo): Schema {
  return operation.params as unknown as Schema;
}

/** Asks for each of the operation's arguments that `given` lacks. */
export async function gather(
  session: Session,
  operation: OperationInfo,
  given: Args,
  prefills: Args,
): Promise<Args | undefined> {
  const schema = schemaOf(operation);
  const names = (operation.binding?.asks ?? []).filter((name) => !(name in given));
  const answers: Args = {};
  const asked: number[] = [];
  const gathered = (count: number): Args => ({
    ...given,
    ...Object.fromEntries(
      names.slice(0, count).flatMap((name) => (answers[name] === null ? [] : [[name, answers[name]]])),
    ),
  });
  let step = 0;
  for (let name = names[step]; name !== undefined; name = names[step]) {
    const property = schema.properties[name] ?? {};
    const choices = await choicesFor(session, property, gathered(step));
    if (choices.closed && choices.options.length < 2) {
      answers[name] = fitted(choices.options[0]?.value ?? null, property);
      step++;
      continue;
    }
    const question = {
      title: `${operation.title} · ${choices.prompt ?? property.title ?? name}`,
      property,
      required: schema.required?.includes(name) ?? false,
      canGoBack: asked.length > 0,
      prefill: answers[name] ?? prefills[name],
    };
    const answer = await (choices.options.length ? pick(question, choices) : type(question));
    if (!answer) return undefined;
    if (answer === "back") {
      step = asked.pop() ?? 0;
    } else {
      answers[name] = answer.value;
      asked.push(step++);
    }
  }
  return gathered(names.length);
}

async function choicesFor(
  session: Session,
  property: Property,
  args: Args,
): Promise<Partial<Choices> & Pick<Choices, "options">> {
  const source = property["x-choices"];
  if (source) {
    const looking = session.call("list_choices", { source, args });
    return vscode.window.withProgress(
      { location: vscode.ProgressLocation.Window, title: "Loopd" },
      () => looking,
    );
  }
  const values = property.enum ?? (property.type === "boolean" ? [true, false] : []);
  const label = (value: unknown) => (value === true ? "Yes" : value === false ? "No" : String(value));
  return {
    options: values.map((value) => ({ value, label: label(value), description: "" })),
    closed: values.length > 0,
  };
}

/** An argument that is a list takes one value. */
function fitted(value: unknown, { type }: Property): unknown {
  return type === "array" && typeof value === "string" ? [value] : value;
}

function fromText(text: string, property: Property): unknown {
  if (!text.trim()) return null;
  return property.type === "integer" || property.type === "number" ? Number(text) : fitted(text, property);
}

function toText(value: unknown): string {
  if (Array.isArray(value)) return toText(value[0]);
  return typeof value === "string" || typeof value === "number" ? String(value) : "";
}

function complaint(text: string, { property, required }: Question): string | undefined {
  const value = fromText(text, property);
  if (value === null) return required ? "This can't be left empty." : undefined;
  if (property.type === "integer" && !Number.isInteger(value)) return "Give a whole number.";
  return property.type === "number" && !Number.isFinite(value) ? "Give a number." : undefined;
}

function hint({ property }: Question): string {
  return inert((property.description ?? "").replaceAll("`", "").replace(/\s+/g, " "));
}

function show(
  input: vscode.InputBox | vscode.QuickPick<Item>,
  question: Question,
  accept: () => Answer,
): Promise<Answer> {
  input.title = inert(question.title);
  input.ignoreFocusOut = true;
  input.buttons = question.canGoBack ? [vscode.QuickInputButtons.Back] : [];
  return new Promise<Answer>((resolve) => {
    input.onDidTriggerButton(() => resolve("back"));
    input.onDidHide(() => resolve(undefined));
    input.onDidAccept(() => {
      const answer = accept();
      if (answer) resolve(answer);
    });
    input.show();
  }).finally(() => input.dispose());
}

function type(question: Question): Promise<Answer> {
  const box = vscode.window.createInputBox();
  box.prompt = hint(question);
  box.placeholder = question.required ? "" : "Optional";
  box.value = toText(question.prefill);
  box.onDidChangeValue(() => (box.validationMessage = undefined));
  return show(box, question, () => {
    box.validationMessage = complaint(box.value, question);
    return box.validationMessage ? undefined : { value: fromText(box.value, question.property) };
  });
}

function pick(
  question: Question,
  { options, closed }: Pick<Choices, "options"> & { closed?: boolean },
): Promise<Answer> {
  const list = vscode.window.createQuickPick<Item>();
  const items: Item[] = options.map(({ value, label, description }) => ({
    value,
    label: inert(label),
    description: inert(description),
  }));
  const typed: Item = { value: null, label: "", description: "as typed", alwaysShow: true };
  const offer = (text: string) => {
    const isNew = !closed && text.trim() && !options.some((option) => option.label === text);
    list.items = isNew ? [{ ...typed, label: inert(text) }, ...items] : items;
  };
  const earlier = items.find(
    (item) => item.value === question.prefill || item.value === toText(question.prefill),
  );
  list.placeholder = closed ? hint(question) : `${hint(question)} Pick one, or type your own.`.trim();
  list.value = earlier || closed ? "" : toText(question.prefill);
  offer(list.value);
  if (earlier) list.activeItems = [earlier];
  if (!closed) list.onDidChangeValue(offer);
  return show(list, question, () => {
    const chosen = list.selectedItems[0];
    if (chosen && items.includes(chosen)) return { value: fitted(chosen.value, question.property) };
    // Enter can come before the list has caught up with the keys, so the text is read afresh.
    return closed || complaint(list.value, question)
      ? undefined
      : { value: fromText(list.value, question.property) };
  });
}
