/* global acquireVsCodeApi, document, window */
const editor = acquireVsCodeApi();
const log = document.querySelector("main");
const form = document.querySelector("form");
const input = document.querySelector("textarea");
let drawn = [];

// Everything goes in as text: an agent's words can't become markup or a link.
function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function bubble({ kind, heading, text }) {
  const article = element("article", kind, text);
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

function showState({ agent, model, busy, readOnly, question, trouble }) {
  const doing = question ? "It needs your permission." : busy ? "Working…" : trouble;
  const armed = readOnly && !question && "Its loop is armed: a message from you stops the loop.";
  document.querySelector("[role=status]").textContent = [doing, armed].filter(Boolean).join(" ");
  for (const button of document.querySelectorAll("[data-say]")) button.hidden = !question;
  document.querySelector("[data-tool=cancel_chat_turn]").hidden = !busy;
  document.querySelector("[data-tool=switch_chat_identity]").textContent = [agent ?? "Agent", model]
    .filter(Boolean)
    .join(" · ");
}

window.addEventListener("message", ({ data }) => {
  if (data.state) showState(data.state);
  if (data.entries) draw(data.entries);
  if (data.folder) editor.setState(data.folder);
  if (data.unsent) input.value = [data.unsent, input.value].filter(Boolean).join("\n");
});
window.addEventListener("focus", () => input.focus());
input.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  form.requestSubmit();
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (input.value.trim()) editor.postMessage({ send: input.value });
  input.value = "";
  log.scrollTop = log.scrollHeight;
});
for (const button of document.querySelectorAll("button[type=button]")) {
  const { tool, say } = button.dataset;
  button.addEventListener("click", () => editor.postMessage({ tool, send: say }));
}
input.focus();
editor.postMessage({ ready: true });
