import { Inputs, type Question } from "./inputs";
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
  const names = (operation.binding?.asks ?? []).filter((name) => !(name in given));
  const answers: Args = {};
  const asked: number[] = [];
  let step = 0;

  function gathered(): Args {
    const answered = names.slice(0, step).filter((name) => answers[name] !== null);
    return {
      ...given,
      ...Object.fromEntries(answered.map((name) => [name, fitted(answers[name], properties[name])])),
    };
  }

  for (let name = names[step]; name !== undefined; name = names[step]) {
    const property = properties[name] ?? {};
    const { options, closed, prompt } = await choicesFor(session, property, gathered());
    if (inputs.dismissed) return undefined;
    if (closed && options.length < 2) {
      answers[name] = options[0]?.value ?? null;
      step++;
      continue;
    }
    const words = prompt ?? property.title ?? name;
    const isRequired = required.includes(name);
    const question: Question = {
      title: words.length > LONGEST_TITLE ? words : `${operation.title} · ${words}`,
      hint: (words.length > LONGEST_TITLE ? words : (property.description ?? "")).replaceAll("`", ""),
      required: isRequired,
      canGoBack: asked.length > 0,
      prefill: answers[name] ?? prefills[name],
      read: (text) => read(text, property, isRequired),
    };
    const answer = await (options.length ? inputs.pick(question, options, closed) : inputs.type(question));
    if (!answer) return undefined;
    if (answer === "back") {
      step = asked.pop() ?? 0;
    } else {
      answers[name] = answer.value;
      asked.push(step++);
    }
  }
  return gathered();
}

async function choicesFor(session: Session, property: Property, args: Args): Promise<Choices> {
  const source = property["x-choices"];
  if (source) return session.call("list_choices", { source, args });
  const values = property.enum ?? (property.type === "boolean" ? [true, false] : []);
  const label = (value: unknown) => (value === true ? "Yes" : value === false ? "No" : String(value));
  const options = values.map((value) => ({ value, label: label(value), description: "" }));
  return { ok: true, options, closed: options.length > 0, prompt: null };
}

/** An argument that is a list takes one value. */
function fitted(value: unknown, property: Property | undefined): unknown {
  return property?.type === "array" && typeof value === "string" ? [value] : value;
}

/** A null value leaves the argument out. */
function read(text: string, { type }: Property, required: boolean): ReturnType<Question["read"]> {
  const value = Number(text);
  if (!text.trim()) return required ? "This can't be left empty." : { value: null };
  if (type === "integer") return Number.isInteger(value) ? { value } : "Give a whole number.";
  if (type === "number") return Number.isFinite(value) ? { value } : "Give a number.";
  return { value: text };
}
