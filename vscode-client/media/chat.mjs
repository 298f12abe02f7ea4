/* global acquireVsCodeApi, document, window */
import MarkdownIt from "markdown-it";

const editor = acquireVsCodeApi();
const log = document.querySelector("main");
const form = document.querySelector("form");
const input = document.querySelector("textarea");
let drawn = [];
let asked = "";
// An agent's words can't become HTML or an image, and a link leads only to a web page.
const markdown = new MarkdownIt({ html: false }).disable("image");
markdown.validateLink = (address) => /^https?:\/\//i.test(address);

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function bubble({ role, heading, text }) {
  const article = element("article", role, role === "tool" ? `▸ ${text}` : text.trim());
  if (role === "assistant") article.innerHTML = markdown.render(text);
  if (heading) article.prepend(element("header", "", heading));
  return article;
}

/** Redraws only from the first difference, so that a selection in earlier text survives. */
function draw(entries) {
  const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  const keys = entries.map((entry) => JSON.stringify(entry));
  let same = 0;
  while (same < keys.length && keys[same] === drawn[same]) same++;
  while (log.children.length > same) log.lastChild.remove();
  log.append(...entries.slice(same).map(bubble));
  drawn = keys;
  if (atEnd) log.scrollTop = log.scrollHeight;
}

function consent({ id, text, options }) {
  const row = element("fieldset", "");
  row.ariaLabel = text;
  const buttons = options.map((answer, index) => {
    const button = element("button", index ? "" : "primary", answer);
    button.addEventListener("click", ({ detail: clicks }) => {
      // The second half of a double click could land on the next question's button.
      if (clicks < 2) editor.postMessage({ answer: { question_id: id, answer } });
    });
    return button;
  });
  row.append(element("span", "", text), ...buttons);
  return row;
}

function keep(change) {
  editor.setState({ folder: editor.getState()?.folder, draft: input.value, ...change });
}

function showState({ agent, model, busy, readOnly, question, questions, trouble }) {
  const doing = question ? "It needs your permission." : busy ? "Working…" : trouble;
  const armed = readOnly && !question && "Its loop is armed: a message from you stops the loop.";
  document.querySelector("[role=status]").textContent = [doing, armed].filter(Boolean).join(" ");
  const ids = questions.map(({ id }) => id).join();
  if (ids !== asked) document.querySelector("#questions").replaceChildren(...questions.map(consent));
  asked = ids;
  document.querySelector("[data-tool=cancel_chat_turn]").hidden = !busy;
  document.querySelector("[data-tool=switch_chat_identity]").textContent = [agent ?? "Agent", model]
    .filter(Boolean)
    .join(" · ");
}

window.addEventListener("message", ({ data }) => {
  if (data.state) showState(data.state);
  if (data.entries) draw(data.entries);
  if (data.folder) keep({ folder: data.folder });
  if (data.unsent) input.value = [data.unsent, input.value].filter(Boolean).join("\n");
});
window.addEventListener("focus", () => input.focus());
input.value = editor.getState()?.draft ?? "";
input.addEventListener("input", () => keep());
input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (input.value.trim()) editor.postMessage({ send: input.value });
  input.value = "";
  keep();
  log.scrollTop = log.scrollHeight;
});
for (const button of document.querySelectorAll("button[type=button]")) {
  button.addEventListener("click", () => editor.postMessage({ tool: button.dataset.tool }));
}
input.focus();
editor.postMessage({ ready: true });
