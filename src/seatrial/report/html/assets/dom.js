// Building the page. Text only ever goes in as text nodes, so nothing in a trace can become markup.

const byId = (id) => document.getElementById(id);

// As in the terminal: a control character could hide or reorder the text around it.
const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

function printable(text) {
  return String(text).replaceAll("\r\n", "\n").replace(CONTROL, (found) => {
    const code = found.charCodeAt(0);
    return code > 255 ? `\\u${code.toString(16)}` : `\\x${code.toString(16).padStart(2, "0")}`;
  });
}

// el("p.note.wide", children...). A child that is false, null or undefined is left out.
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : printable(child));
  }
  return node;
}

const button = (label, onclick) => Object.assign(el("button", label), { type: "button", onclick });
const commas = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${commas(number)} ${noun}${number === 1 ? "" : "s"}`;

function enableCopy(command) {
  const copy = command.querySelector("button");
  copy.hidden = false;
  copy.onclick = async () => {
    const code = command.querySelector("code");
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(code.textContent);
      copy.textContent = "Copied";
    } catch {
      copy.textContent = "Selected";
    }
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  };
  return command;
}

document.querySelectorAll(".command").forEach(enableCopy);

// A browser may refuse storage to a file, or in a private window. The switch then lasts until the page is closed.
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

const THEME = "seatrial-theme";
const root = document.documentElement;
const remembered = withStorage((storage) => storage.getItem(THEME));
if (remembered) root.dataset.theme = remembered;
byId("theme").hidden = false;
byId("theme").onclick = () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME, root.dataset.theme));
};

// Without scripts, and in print, every row and every panel shows.
for (const rows of document.querySelectorAll("tbody.more")) {
  const label = () => (rows.classList.contains("folded") ? `Show ${rows.rows.length} more` : "Show fewer");
  const fold = () => {
    toggle.ariaExpanded = String(!rows.classList.toggle("folded"));
    toggle.textContent = label();
  };
  const toggle = button("", fold);
  rows.closest(".scroll").after(el("div.pager", toggle));
  fold();
}

for (const tabs of document.querySelectorAll(".tabs")) {
  const panels = [...tabs.children];
  const choose = (chosen) =>
    panels.forEach((panel, index) => {
      panel.classList.toggle("folded", index !== chosen);
      buttons[index].ariaPressed = String(index === chosen);
    });
  const buttons = panels.map((panel, index) => button(panel.dataset.name, () => choose(index)));
  if (panels.length > 1) tabs.prepend(el("div.choices", el("span", tabs.dataset.label), buttons));
  choose(0);
}

// A table that is wider than its place has to be reachable by keyboard, to scroll it.
const overflow = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.scrollWidth > target.clientWidth + 1) target.tabIndex = 0;
    else target.removeAttribute("tabindex");
  }
});
document.querySelectorAll(".scroll").forEach((table) => overflow.observe(table));

// Paper can't be hovered over or unfolded, so the definitions and all else that is closed go on it.
let closed = [];
addEventListener("beforeprint", () => {
  closed = [...document.querySelectorAll("details:not([open])")];
  closed.forEach((details) => (details.open = true));
});
addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)));
