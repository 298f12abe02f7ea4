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

function bubble({ speaker, time, text }) {
  const article = element("article", speaker.toLowerCase());
  if (speaker) article.append(element("header", "", `${speaker} · ${time}`));
  for (const part of text.split(/\n?^(▸ .*)\n?/m).filter(Boolean)) {
    article.append(element("div", part.startsWith("▸ ") ? "tool" : "", part));
  }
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

window.addEventListener("message", ({ data }) => {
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
for (const button of document.querySelectorAll("[data-tool]")) {
  button.addEventListener("click", () => editor.postMessage({ tool: button.dataset.tool }));
}
input.focus();
editor.postMessage({ ready: true });
