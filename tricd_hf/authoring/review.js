"use strict";
// A question's text reaches the page only through textContent and value, so it stays text.
const byId = (id) => document.getElementById(id);
const { formatVersion, storageKey, fileName, types, items } = JSON.parse(byId("data").textContent);
const [video, editor] = [byId("video"), byId("editor")];
let decisions = new Map(); // id -> {valid, changes}
let position = 0;
let playing = null;

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function notice(text) {
  Object.assign(byId("notice"), { textContent: text, hidden: !text });
}

function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    notice("This browser does not keep your progress. Download the decisions before you leave.");
  }
}

function load() {
  // The tab's own copy, for a reload that comes before the browser has stored the last write.
  decisions = new Map(history.state?.[storageKey] ?? decisions);
  withStorage((storage) => (decisions = new Map(JSON.parse(storage.getItem(storageKey)) ?? decisions)));
}

const current = () => ({ ...items[position], ...decisions.get(items[position].id)?.changes });

function verdictOf(decision) {
  if (!decision) return "undecided";
  if (!decision.valid) return "rejected";
  return Object.keys(decision.changes).length ? "corrected" : "accepted";
}

function play({ clip, problem }) {
  if (clip === playing) return;
  playing = clip;
  URL.revokeObjectURL(video.src);
  Object.assign(byId("problem"), { textContent: problem, hidden: !problem });
  video.hidden = Boolean(problem);
  const bytes = Uint8Array.from(atob(byId(`clip-${clip}`).textContent), (c) => c.charCodeAt(0));
  video.src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
}

function show() {
  const item = current();
  const verdict = verdictOf(decisions.get(item.id));
  const answers = (item.labels.length ? item.labels : [item.answer]).map((label, place) =>
    element("li", {
      textContent: item.options.length ? `${label}. ${item.options[place]}` : label,
      className: label === item.answer ? "answer" : "",
    }),
  );
  play(item);
  byId("place").textContent = `${position + 1} of ${items.length} · ${item.id}`;
  Object.assign(byId("verdict"), { textContent: verdict, className: verdict });
  byId("question").textContent = item.question;
  byId("answers").replaceChildren(...answers);
  byId("types").textContent = item.types.join(", ") || "none";
  byId("rationale").textContent = item.rationale || "none";
  Object.assign(byId("bar"), { max: items.length, value: decisions.size });
  const done = decisions.size === items.length ? ". Now download them." : "";
  byId("progress").textContent = `${decisions.size} of ${items.length} decided${done}`;
  [editor.hidden, byId("view").hidden] = [true, false];
}

function go(place) {
  position = Math.min(Math.max(place, 0), items.length - 1);
  show();
}

function nextUndecided(from) {
  const open = items.flatMap((item, place) => (decisions.has(item.id) ? [] : [place]));
  go(open.find((place) => place >= from) ?? open[0] ?? from);
}

function decide(decision) {
  if (decision) decisions.set(items[position].id, decision);
  else decisions.delete(items[position].id);
  history.replaceState({ [storageKey]: [...decisions] }, "");
  withStorage((storage) => storage.setItem(storageKey, JSON.stringify([...decisions])));
  go(position + (decision ? 1 : 0));
}

function edit() {
  const item = current();
  const text = (name, value) => element("input", { type: "text", name, value, required: true });
  const tick = (type, name, value, checked) =>
    element("label", {}, element("input", { type, name, value, checked }), ` ${value}`);
  const answers = item.labels.map((label, place) => {
    const row = tick("radio", "answer", label, label === item.answer);
    if (item.options.length) row.append(text("options", item.options[place]));
    return row;
  });
  const kinds = [...new Set([...items[position].types, ...types])];
  byId("edit-answers").replaceChildren(...(answers.length ? answers : [text("answer", item.answer)]));
  byId("edit-types").replaceChildren(
    ...kinds.map((kind) => tick("checkbox", "types", kind, item.types.includes(kind))),
  );
  editor.elements.question.value = item.question;
  editor.elements.rationale.value = item.rationale;
  [editor.hidden, byId("view").hidden] = [false, true];
  editor.elements.question.focus();
}

function saveEdit(event) {
  event.preventDefault();
  const form = new FormData(editor);
  const changes = {};
  for (const name of ["question", "options", "answer", "types", "rationale"]) {
    const original = items[position][name];
    const values = form.getAll(name).map((value) => value.trim());
    if (name !== "rationale" && values.includes("")) return;
    const value = Array.isArray(original) ? values : values[0];
    if (JSON.stringify(value) !== JSON.stringify(original)) changes[name] = value;
  }
  decide({ valid: true, changes });
}

function download() {
  const lines = items.filter(({ id }) => decisions.has(id)).map(({ id, fingerprint }) => {
    const { valid, changes } = decisions.get(id);
    const row = { id, valid, fingerprint, format_version: formatVersion };
    for (const [name, value] of Object.entries(changes)) row[`corrected_${name}`] = value;
    return `${JSON.stringify(row)}\n`;
  });
  element("a", { href: URL.createObjectURL(new Blob(lines)), download: fileName }).click();
}

const actions = {
  a: () => decide({ valid: true, changes: decisions.get(items[position].id)?.changes ?? {} }),
  r: () => decide({ valid: false, changes: {} }),
  u: () => decide(null),
  c: edit,
  d: download,
  n: () => nextUndecided(position + 1),
  arrowleft: () => go(position - 1),
  arrowright: () => go(position + 1),
  " ": () => (video.paused ? video.play() : video.pause()),
};

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  // On a Cyrillic or Greek keyboard, the key's place stands in for its letter.
  const key = (/^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  const editing = { escape: show, enter: event.target.type !== "reset" && (() => editor.requestSubmit()) };
  const action = (editor.hidden ? actions : editing)[key];
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not decide questions that nobody has seen.
  if (!event.repeat || key.startsWith("arrow")) action();
}

document.addEventListener("keydown", onKey, { capture: true });
for (const button of document.querySelectorAll("[data-key]")) {
  button.addEventListener("click", actions[button.dataset.key]);
}
editor.addEventListener("submit", saveEdit);
editor.addEventListener("reset", show);
// The same page in another tab must not undo this one's work.
window.addEventListener("storage", () => (load(), editor.hidden && show()));
load();
nextUndecided(0);
