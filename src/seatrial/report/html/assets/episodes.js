// The list of episodes, its filters, and the links that lead into it: #episode=ID and #episodes&agent=NAME.

const COLUMNS = ["id", "agent", "task", "condition", "trial", "outcome", "finding", "severity", "fault", "tags", "steps"];
const PAGE = 10;

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n").filter(Boolean).map((line) => JSON.parse(line));
}

const leaves = (data) => (data && typeof data === "object" ? Object.values(data).flatMap(leaves) : [data ?? ""]);
const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function commandFor(start, id) {
  const words = [start, id.startsWith("-") && !start.includes(" -- ") && "--", shellWord(id)];
  return enableCopy(el("div.command", el("code", words.filter(Boolean).join(" ")), el("button.copy", "Copy")));
}

async function startBrowser(browser) {
  const traces = new Map((await unpack("packed-traces")).map((trace) => [trace.id, trace]));
  const rows = (await unpack("packed-rows")).map((values) => {
    const row = Object.fromEntries(COLUMNS.map((name, index) => [name, values[index]]));
    row.trace = traces.has(row.id) ? "in this file" : "left out";
    return row;
  });
  const rowOf = new Map(rows.map((row) => [row.id, row]));
  const form = byId("filters");
  const selects = [...form.querySelectorAll("select")];
  let [matches, start, opened] = [rows, 0, null];

  for (const select of selects) {
    const values = [...new Set(rows.flatMap((row) => row[select.name]))].sort();
    select.append(...values.map((name) => Object.assign(el("option", name), { value: name })));
    select.parentElement.hidden = values.length < (Array.isArray(rows[0]?.[select.name]) ? 1 : 2);
  }

  function textOf(row) {
    const own = [row.id, row.agent, row.task, row.condition, row.finding, row.fault, row.tags.map((tag) => tag.join("="))];
    return (row.text ??= leaves([own, traces.get(row.id)]).join("\n").toLowerCase());
  }

  function filter() {
    const chosen = selects.filter((select) => select.value).map((select) => [select.name, select.value]);
    const words = form.elements.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const has = (field, wanted) => (Array.isArray(field) ? field.includes(wanted) : field === wanted);
    matches = rows.filter(
      (row) => chosen.every(([name, wanted]) => has(row[name], wanted)) && words.every((word) => textOf(row).includes(word)),
    );
    byId("clear").hidden = !chosen.length && !words.length;
    list(0);
  }

  function listed(row) {
    const link = Object.assign(el("a", row.task), { href: `#${new URLSearchParams({ episode: row.id })}` });
    const line = el(
      "tr",
      el("td", outcomeChip(row.outcome)),
      el("td", link, !traces.has(row.id) && el("span.over", " trace left out")),
      el("td", row.agent),
      el("td", row.condition),
      el("td.number", row.trial),
      el("td.number", row.steps),
      el("td", row.finding.join(", "), row.severity && el("span.over", ` ${row.severity}`)),
    );
    line.ariaCurrent = String(row === opened);
    line.onclick = ({ target }) => target === link || link.click();
    return line;
  }

  function list(from) {
    start = from;
    const page = matches.slice(start, start + PAGE);
    byId("rows").replaceChildren(...page.map(listed));
    const range = `${commas(start + 1)} to ${commas(start + page.length)} of ${commas(matches.length)}`;
    byId("matches").textContent = page.length ? range : "No episode matches.";
    // Not `disabled`, which would drop the keyboard's focus at the last page.
    byId("previous").ariaDisabled = String(start === 0);
    byId("next").ariaDisabled = String(start + PAGE >= matches.length);
  }

  function open(id) {
    opened = rowOf.get(id);
    const trace = traces.get(id);
    const twin = rowOf.has(trace?.twin) ? traces.get(trace.twin) : undefined;
    const { show, replay } = browser.dataset;
    const back = Object.assign(el("a.back", "Back to the list"), { href: "#episodes" });
    byId("episode").replaceChildren(
      el("div.title", el("h3", opened ? [opened.agent, ", on task ", opened.task] : id), back),
      trace && opened
        ? timeline(opened, trace, rowOf.get(trace.twin), twin)
        : el("p.missing", "This trace was left out of the file. The run's folder has it:"),
      el("div.act", commandFor(show, id), trace && replay && commandFor(replay, id)),
    );
    unfoldWhatFits(byId("episode"));
    list(start);
  }

  function follow(hash) {
    const asked = new URLSearchParams(hash.slice(1));
    if (asked.has("episode")) {
      open(asked.get("episode"));
      byId("episode").focus({ preventScroll: true });
      byId("episode").scrollIntoView();
    } else if (asked.has("episodes") && [...asked].length > 1) {
      for (const field of [...selects, form.elements.search]) field.value = asked.get(field.name) ?? "";
      filter();
      if (matches.length) open(matches[0].id);
      byId("rows").querySelector("a")?.focus({ preventScroll: true });
      byId("episodes").scrollIntoView();
    }
  }

  form.oninput = filter;
  form.onsubmit = (event) => event.preventDefault();
  byId("clear").onclick = () => {
    form.reset();
    filter();
    form.elements.search.focus();
  };
  byId("previous").onclick = () => start > 0 && list(start - PAGE);
  byId("next").onclick = () => start + PAGE < matches.length && list(start + PAGE);
  addEventListener("hashchange", () => follow(location.hash));
  // A link to where the address already points changes nothing, so it fires no event.
  document.addEventListener("click", ({ target }) => target.closest("a")?.hash === location.hash && follow(location.hash));

  byId("no-browser").hidden = true;
  browser.hidden = false;
  filter();
  const first = new URLSearchParams(browser.dataset.first).get("episode");
  if (rows.length) open(rowOf.has(first) ? first : rows[0].id);
  follow(location.hash);
}

if (byId("browser") && "DecompressionStream" in window) startBrowser(byId("browser"));
