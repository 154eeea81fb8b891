// Shows the replies a few at a time: a large run has a million tokens, too many for one document.
// Text from a result only ever goes into text nodes.
"use strict";

const PAGE_SIZE = 10;
const byId = id => document.getElementById(id);
const runs = []; // each is parsed when it is first chosen
let matches = [];

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function currentRun() {
  const index = byId("run").selectedIndex;
  return runs[index] ??= JSON.parse(document.querySelectorAll("script.run")[index].textContent);
}

// The kinds of piece are those in replies.go.
function pieceNode(text, kind) {
  switch (kind) {
    case "u": return text;
    case "f": return element("span", "fork");
    case "p": return element("span", "part", text);
  }
  const span = element("span", kind);
  text.split("\n").forEach((line, i) => {
    if (i > 0) span.append(element("span", "break"), "\n");
    span.append(line);
  });
  return span;
}

function card(reply) {
  const facts = reply.facts.map(fact => element("span", "", fact));
  const flags = (reply.flags ?? []).map(flag => element("span", "flag", flag));
  const article = element("article", "", element("header", "", element("h3", "", reply.name), ...facts, ...flags));
  if (reply.prompt) {
    const summary = element("summary", "", "Prompt", element("span", "", ": " + reply.prompt.slice(0, 300)));
    article.append(element("details", "", summary, element("pre", "", reply.prompt)));
  }
  const text = element("pre", "reply");
  reply.pieces.forEach((piece, i) => text.append(pieceNode(piece, reply.kinds[i])));
  article.append(text);
  if (reply.fork) article.append(element("p", "note instead", element("span", "fork"), " " + reply.fork));
  return article;
}

function showMore() {
  const list = byId("list");
  list.append(...matches.slice(list.children.length, list.children.length + PAGE_SIZE).map(card));
  byId("more").hidden = list.children.length === matches.length;
  const shown = byId("more").hidden ? "" : `; the first ${list.children.length} are shown`;
  byId("count").textContent = `${matches.length} of ${currentRun().replies.length} replies match${shown}.`;
}

function applyFilter() {
  const run = currentRun();
  const category = byId("category").selectedIndex - 1;
  const words = byId("search").value.toLowerCase();
  const onlyForks = byId("forked").checked && !byId("forks-only").hidden;
  const searchable = reply => reply.searchable ??= [reply.name, reply.prompt, reply.pieces.join("")].join("\n").toLowerCase();
  matches = run.replies.filter(reply =>
    (category < 0 || reply.category === category) && (!onlyForks || reply.fork) && (!words || searchable(reply).includes(words)));

  const direction = { worst: 1, best: -1 }[byId("order").value];
  const unscored = reply => reply.score === undefined;
  if (direction) matches.sort((a, b) => unscored(a) - unscored(b) || direction * (a.score - b.score));
  byId("list").replaceChildren();
  showMore();
}

function chooseRun() {
  const run = currentRun();
  const menu = byId("category");
  const chosen = menu.selectedIndex > 0 ? run.categories.indexOf(menu.value) : -1;
  menu.replaceChildren(new Option("all categories"), ...run.categories.map(name => new Option(name, name)));
  menu.selectedIndex = chosen + 1;
  byId("run-note").textContent = run.note;
  byId("forks-only").hidden = byId("key-fork").hidden = !run.replies.some(reply => reply.fork);
  byId("key-mixed").hidden = !run.replies.some(reply => reply.kinds.includes("m"));
  byId("key").hidden = !run.replies.some(reply => /[dtmf]/.test(reply.kinds));
  applyFilter();
}

byId("run").addEventListener("change", chooseRun);
for (const id of ["category", "order", "forked"]) byId(id).addEventListener("change", applyFilter);
byId("search").addEventListener("input", applyFilter);
byId("filter").addEventListener("submit", event => event.preventDefault());
byId("more").addEventListener("click", showMore);
chooseRun();
