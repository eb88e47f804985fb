// A definition appears on hover, on focus and on a tap, and Escape puts it away. Its words come from the glossary.

const tip = byId("tip");
const EXPLAINED = "a.term, [data-term], [data-tip]";
let explained = null;
let tipTimer;

function term(name) {
  if (!byId(`def-${name}`)) return el("span", name);
  const link = Object.assign(el("a.term", name), { href: `#def-${name}` });
  link.setAttribute("aria-describedby", `def-${name}`);
  return link;
}

function explain(target) {
  clearTimeout(tipTimer);
  explained = target;
  tip.hidden = !target;
  if (!target) return;
  const definition = byId(target.getAttribute("aria-describedby") ?? `def-${target.dataset.term}`);
  const copies = (node) => [...node.childNodes].map((child) => child.cloneNode(true));
  tip.replaceChildren(
    ...(definition ? [el("b", copies(definition.previousElementSibling)), ...copies(definition)] : [target.dataset.tip]),
  );
  const box = (target.firstElementChild instanceof SVGElement ? target.firstElementChild : target).getBoundingClientRect();
  tip.style.left = "0";
  const left = Math.max(8, Math.min(box.left, document.documentElement.clientWidth - tip.offsetWidth - 8));
  const above = box.bottom + tip.offsetHeight + 16 > innerHeight && box.top > tip.offsetHeight + 60;
  tip.style.left = `${left + scrollX}px`;
  tip.style.top = `${scrollY + (above ? box.top - tip.offsetHeight - 6 : box.bottom + 6)}px`;
}

document.addEventListener("mouseover", ({ target }) => {
  clearTimeout(tipTimer);
  const next = target.closest(EXPLAINED);
  if (tip.contains(target) || next === explained) return;
  // A figure waits longer than a term, so that reading down a column doesn't cover it.
  tipTimer = setTimeout(() => explain(next), next?.matches("[data-term]") ? 500 : 120);
});
document.addEventListener("focusin", ({ target }) => explain(target.closest("a.term")));
document.addEventListener("keydown", ({ key }) => key === "Escape" && explain(null));
document.addEventListener("click", (event) => {
  if (event.target.closest("a.term")) event.preventDefault();
  if (!tip.contains(event.target)) explain(event.target.closest(EXPLAINED));
});
