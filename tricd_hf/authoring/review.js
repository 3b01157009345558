"use strict";
// A question's text reaches the page only through textContent and value, so it stays text.
const byId = (id) => document.getElementById(id);
const { formatVersion, pages, page, fileName, types, items } = JSON.parse(byId("data").textContent);
const [video, editor] = [byId("video"), byId("editor")];
// A decision is stored under its question's fingerprint, so it outlasts a page that is written
// again, and never lands on another clip. Reviews with other names keep their decisions apart.
const storageKey = `tricd-review:${pages[0]}`;
// This tab's own copy serves a reload that comes before the browser has stored the last write.
const { ownDecisions = {}, undoStack = [] } = history.state?.[storageKey] ?? {};
let lastClicked = null;
let position = 0;
let playing = null;
let storageWarning = "";

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function notice(text) {
  const textContent = `${storageWarning} ${text}`.trim();
  Object.assign(byId("notice"), { textContent, hidden: !textContent });
}

function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    storageWarning = "This browser does not keep your progress. Download the decisions before you leave.";
    notice("");
  }
}

// {valid, changes}, or null if undecided. A rejected question keeps its changes.
function decisionOn({ fingerprint }) {
  const stored = withStorage((storage) => storage.getItem(`${storageKey}:${fingerprint}`));
  return stored ? JSON.parse(stored) : (ownDecisions[fingerprint] ?? null);
}

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const current = () => ({ ...items[position], ...decisionOn(items[position])?.changes });

function verdictOf(decision) {
  if (!decision) return "undecided";
  if (!decision.valid) return "rejected";
  return Object.keys(decision.changes).length ? "corrected" : "accepted";
}

function play({ clip, unreadable }) {
  if (clip === playing) return;
  playing = clip;
  const problem = unreadable === null ? "" : `The video ${unreadable} could not be read.`;
  URL.revokeObjectURL(video.src);
  Object.assign(byId("problem"), { textContent: problem, hidden: !problem });
  video.hidden = Boolean(problem);
  const bytes = Uint8Array.from(atob(byId(`clip-${clip}`).textContent), (c) => c.charCodeAt(0));
  video.src = URL.createObjectURL(new Blob([bytes], { type: "video/mp4" }));
}

function show() {
  const item = current();
  const verdict = verdictOf(decisionOn(item));
  const answer = item.kind === "description" ? `Objects: ${item.objects.join(", ")}` : item.answer;
  const answers = (item.labels.length ? item.labels : [answer]).map((label, place) =>
    element("li", {
      textContent: item.options.length ? `${label}. ${item.options[place]}` : label,
      className: label === answer ? "answer" : "",
    }),
  );
  play(item);
  byId("place").textContent = `${position + 1} of ${items.length} · ${item.id}`;
  Object.assign(byId("verdict"), { textContent: verdict, className: verdict });
  byId("question").textContent = item.question;
  byId("answers").replaceChildren(...answers);
  byId("types").textContent = item.types.join(", ") || "none";
  byId("rationale").textContent = item.rationale || "none";
  showProgress();
  [editor.hidden, byId("view").hidden] = [true, false];
}

const pageLink = (number, text) => element("a", { href: encodeURIComponent(pages[number]) }, text);

function showProgress() {
  const decided = items.filter(decisionOn).length;
  const parts = [`${decided} of ${items.length} decided`];
  if (pages.length > 1) parts.push(` on page ${page + 1} of ${pages.length}`);
  if (decided === items.length) {
    parts.push(pages.length > 1 ? ". Download this page's decisions" : ". Now download them");
    if (page + 1 < pages.length) parts.push(", then ", pageLink(page + 1, `go on to page ${page + 2}`));
    parts.push(".");
  }
  byId("progress").replaceChildren(...parts);
  Object.assign(byId("bar"), { max: items.length, value: decided });
  byId("undo").disabled = !undoStack.length;
  byId("download").disabled = !decided;
}

function go(place) {
  position = Math.min(Math.max(place, 0), items.length - 1);
  notice("");
  show();
  window.scrollTo(0, 0); // Otherwise the new question may lie under the clip.
}

// When all are decided, the question in view stays.
function nextUndecided(from) {
  const open = items.flatMap((item, place) => (decisionOn(item) ? [] : [place]));
  go(open.find((place) => place >= from) ?? open[0] ?? position);
}

function store({ fingerprint }, decision) {
  ownDecisions[fingerprint] = decision;
  history.replaceState({ [storageKey]: { ownDecisions, undoStack } }, "");
  withStorage((storage) => storage.setItem(`${storageKey}:${fingerprint}`, JSON.stringify(decision)));
}

function decide(after) {
  const item = items[position];
  const before = decisionOn(item);
  if (!same(before, after)) undoStack.push({ fingerprint: item.fingerprint, before, after });
  store(item, after);
  if (after) nextUndecided(position + 1);
  else go(position);
}

function judge(valid) {
  decide({ valid, changes: decisionOn(items[position])?.changes ?? {} });
}

function undo() {
  const step = undoStack.pop();
  if (!step) return;
  const place = items.findIndex(({ fingerprint }) => fingerprint === step.fingerprint);
  if (place < 0) return undo(); // The page was written again without this question.
  const now = decisionOn(step);
  const isNewest = same(now, step.after);
  store(step, isNewest ? step.before : now);
  go(place);
  if (!isNewest) notice("Not undone: this question was decided again in another tab.");
}

function fitToText() {
  for (const field of editor.querySelectorAll("textarea")) {
    field.style.height = "auto";
    field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
  }
}

let opened = null; // What the editor's fields held when it opened.

function readEditor() {
  const values = (name) =>
    [...editor.querySelectorAll(`textarea[name=${name}], [name=${name}]:checked`)].map(({ value }) => value);
  const [[question], [answer], [rationale]] = ["question", "answer", "rationale"].map(values);
  return { question, options: values("options"), answer, types: values("types"), rationale };
}

function edit() {
  const item = current();
  const text = (name, value, ariaLabel) => element("textarea", { name, value, ariaLabel, rows: 1, dir: "auto" });
  const tick = (type, name, value, checked) =>
    element("label", {}, element("input", { type, name, value, checked }), ` ${value}`);
  const choices = item.labels.map((label, place) => {
    const row = element("div", { className: "option" }, tick("radio", "answer", label, label === item.answer));
    if (item.options.length) row.append(text("options", item.options[place], `Option ${label}`));
    return row;
  });
  const legend = element("legend", {}, item.options.length ? "Options, with the right one marked" : "Answer");
  byId("edit-answers").replaceChildren(
    choices.length
      ? element("fieldset", {}, legend, ...choices)
      : element("label", { hidden: item.kind === "description" }, "Answer", text("answer", item.answer, "Answer")),
  );
  const kinds = [...new Set([...items[position].types, ...types])];
  byId("edit-types").replaceChildren(
    ...kinds.map((kind) => tick("checkbox", "types", kind, item.types.includes(kind))),
  );
  editor.elements.question.value = item.question;
  editor.elements.rationale.value = item.rationale;
  opened = readEditor();
  [editor.hidden, byId("view").hidden, byId("fault").hidden] = [false, true, true];
  fitToText();
  editor.elements.question.focus();
}

// Why the changes would not leave a valid question; nothing if they do.
function faultOf({ kind, labels }, { question, options = [], answer }) {
  if (question === "") return "The question is empty.";
  if (options.includes("")) return `Option ${labels[options.indexOf("")]} is empty.`;
  const plain = options.map((text) =>
    text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ").replace(/[.。!]+$/, ""),
  );
  const repeat = plain.findIndex((text, place) => plain.indexOf(text) < place);
  if (repeat >= 0) return `Options ${labels[plain.indexOf(plain[repeat])]} and ${labels[repeat]} are the same.`;
  if (answer === "") return "The answer is empty.";
  if (kind === "number" && answer && !/^[+-]?(\d+\.?\d*|\.\d+)$/.test(answer)) {
    return "The answer must be a number in digits, such as 1200 or 2.5.";
  }
  return "";
}

function saveEdit(event) {
  event.preventDefault();
  // A field changes line ends, so what was not touched is not taken from the editor. It may also
  // have been corrected in another tab meanwhile.
  const [item, typed] = [current(), readEditor()];
  const edited = (now, before, kept) => (same(now, before) ? kept : (now.trim?.() ?? now));
  const changes = {};
  for (const name of Object.keys(typed)) {
    const value =
      name === "options"
        ? typed.options.map((text, place) => edited(text, opened.options[place], item.options[place]))
        : edited(typed[name], opened[name], item[name]);
    if (!same(value, items[position][name])) changes[name] = value;
  }
  const fault = faultOf(items[position], changes);
  Object.assign(byId("fault"), { textContent: `Not saved. ${fault}`, hidden: !fault });
  if (fault) byId("fault").scrollIntoView({ block: "nearest" });
  else decide({ valid: true, changes });
}

function download() {
  const lines = items.filter(decisionOn).map((item) => {
    const { valid, changes } = decisionOn(item);
    const row = { id: item.id, valid, fingerprint: item.fingerprint, format_version: formatVersion };
    for (const [name, value] of Object.entries(valid ? changes : {})) row[`corrected_${name}`] = value;
    return `${JSON.stringify(row)}\n`;
  });
  if (!lines.length) return notice("There is nothing to download yet. Decide on a question first.");
  element("a", { href: URL.createObjectURL(new Blob(lines)), download: fileName }).click();
}

const actions = {
  a: () => judge(true),
  r: () => judge(false),
  x: () => decide(null),
  u: undo,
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
  if (key === " " && event.target.matches("button")) return; // Space presses the button.
  const saves = event.target.type !== "reset" && !event.target.matches("a") && !event.shiftKey;
  const editing = { escape: show, enter: saves && (() => editor.requestSubmit()) };
  const action = (editor.hidden ? actions : editing)[key];
  // A key that is held down, or Enter held on a button, must not decide unseen questions.
  if (action || (event.repeat && key === "enter")) event.preventDefault();
  if (action && (!event.repeat || key.startsWith("arrow"))) action();
}

// A button changes the view, so the second click of a double click would land on something that
// nobody has seen. Only Back and Next may be clicked in quick succession.
function onClick(event) {
  const button = event.target.closest("button");
  const isPaging = button === lastClicked && button?.matches("[data-key^=arrow]");
  if (event.detail > 1 && lastClicked && !isPaging) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    lastClicked = button;
  }
  // After a click with the mouse, Space is meant to pause, and must not press the button again.
  if (event.detail) button?.blur();
}

document.addEventListener("click", onClick, { capture: true });
document.addEventListener("keydown", onKey, { capture: true });
for (const button of document.querySelectorAll("[data-key]")) {
  button.addEventListener("click", actions[button.dataset.key]);
}
editor.addEventListener("submit", saveEdit);
editor.addEventListener("reset", show);
editor.addEventListener("input", fitToText);
window.addEventListener("resize", fitToText);
window.addEventListener("storage", () => (editor.hidden ? show() : showProgress()));
byId("pages").hidden = pages.length < 2;
byId("pages").append(
  ...pages.map((_, number) =>
    number === page ? element("strong", {}, `Page ${number + 1}`) : pageLink(number, `Page ${number + 1}`),
  ),
);
nextUndecided(0);
