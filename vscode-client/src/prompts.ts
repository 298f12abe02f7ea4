import { type Answer, Inputs, type Question } from "./inputs";
import type { Choices, OperationInfo } from "./protocol";
import type { Args, Session } from "./session";

interface Property {
  title?: string;
  description?: string;
  type?: string;
  enum?: unknown[];
  "x-choices"?: string;
}

interface Schema {
  properties: Record<string, Property>;
  required?: string[];
}

const LONGEST_TITLE = 50;

export function schemaOf(operation: OperationInfo): Schema {
  return operation.params as unknown as Schema;
}

/** Asks for each of the operation's arguments that `given` lacks. Undefined when the user gives up. */
export async function gather(
  session: Session,
  operation: OperationInfo,
  given: Args,
  prefills: Args,
): Promise<Args | undefined> {
  using inputs = new Inputs();
  const { properties, required = [] } = schemaOf(operation);
  const lacking = (all: string[] = []) => all.filter((name) => !(name in given));
  const [names, more] = [lacking(operation.binding?.asks), lacking(operation.binding?.more)];
  const answers: Args = Object.fromEntries(more.map((name) => [name, prefills[name] ?? null]));
  const asked: number[] = [];
  let step = 0;

  function gathered(): Args {
    const answered = [...names.slice(0, step), ...more].filter((name) => answers[name] !== null);
    return {
      ...given,
      ...Object.fromEntries(answered.map((name) => [name, fitted(answers[name], properties[name])])),
    };
  }

  async function ask(name: string, isMain: boolean): Promise<Answer | "needless"> {
    const property = properties[name] ?? {};
    const { options, closed, prompt } = await choicesFor(session, property, gathered());
    if (inputs.dismissed) return undefined;
    if (closed && options.length < (isMain ? 2 : 1)) {
      answers[name] = options[0]?.value ?? null;
      return "needless";
    }
    const words = prompt ?? titleOf(name);
    const isRequired = required.includes(name);
    const question: Question = {
      title: words.length > LONGEST_TITLE ? words : `${operation.title} · ${words}`,
      hint: words.length > LONGEST_TITLE ? words : hintOf(name),
      required: isRequired,
      canGoBack: !isMain || asked.length > 0,
      hasMore: isMain && more.length > 0,
      prefill: answers[name] ?? prefills[name],
      read: (text) => read(text, property, isRequired, prefills[name]),
    };
    const answer = await (options.length ? inputs.pick(question, options, closed) : inputs.type(question));
    if (typeof answer === "object") answers[name] = answer.value;
    return answer;
  }

  function titleOf(name: string): string {
    const title = properties[name]?.title ?? name;
    return title.charAt(0) + title.slice(1).toLowerCase();
  }

  function hintOf(name: string): string {
    return (properties[name]?.description ?? "").replaceAll("`", "");
  }

  /** False when the user gives up. */
  async function askForMore(): Promise<boolean> {
    for (;;) {
      const rows = more.map((name) => ({
        name,
        title: titleOf(name),
        hint: hintOf(name),
        value: answers[name],
      }));
      const chosen = await inputs.menu(`${operation.title} · More options`, rows);
      if (typeof chosen !== "object") return chosen !== undefined;
      if (!(await ask(String(chosen.value), false))) return false;
    }
  }

  for (let name = names[step]; name !== undefined; name = names[step]) {
    const answer = await ask(name, true);
    if (!answer) return undefined;
    if (answer === "back") step = asked.pop() ?? 0;
    else if (answer === "needless") step++;
    else if (typeof answer === "object") asked.push(step++);
    else {
      answers[name] = inputs.typed || answers[name];
      if (!(await askForMore())) return undefined;
    }
  }
  return gathered();
}

async function choicesFor(session: Session, property: Property, args: Args): Promise<Choices> {
  const source = property["x-choices"];
  const result = source ? await session.request<Choices>("list_choices", { source, args }) : undefined;
  if (result?.ok) return result;
  // With nothing typed yet, a refusal costs nothing. Later, the operation itself says what is wrong.
  if (result && Object.keys(args).every((name) => name.endsWith("_id"))) throw new Error(result.message);
  const values = property.enum ?? (property.type === "boolean" ? [true, false] : []);
  const label = (value: unknown) => (value === true ? "Yes" : value === false ? "No" : String(value));
  const options = values.map((value) => ({ value, label: label(value), description: "" }));
  return { ok: true, options, closed: options.length > 0, prompt: null };
}

/** An argument that is a list takes one value. */
function fitted(value: unknown, property: Property | undefined): unknown {
  return property?.type === "array" && typeof value === "string" ? [value] : value;
}

/** A null value leaves the argument out. Text that may be empty, and was not, is emptied. */
function read(
  text: string,
  property: Property,
  required: boolean,
  was: unknown,
): ReturnType<Question["read"]> {
  const value = Number(text);
  const isEmptied = was && "x-clearable" in property;
  if (!text.trim()) return required ? "This can't be left empty." : { value: isEmptied ? "" : null };
  if (property.type === "integer") return Number.isInteger(value) ? { value } : "Give a whole number.";
  if (property.type === "number") return Number.isFinite(value) ? { value } : "Give a number.";
  return { value: text };
}
