// The list of episodes and the one that is open. Both are drawn from the address alone: a control changes the address.

const COLUMNS = ["id", "agent", "task", "condition", "trial", "result", "outcome", "finding", "severity", "fault", "tags", "steps", "tool"];
const PAGE = 10;
// The parts of a trace that aren't its own words. A tool's description would match every episode that was offered it.
const UNSEARCHED = new Set(["twin", "earlier", "op", "texts", "conversation"]);

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return (await new Response(stream).text()).split("\n").filter(Boolean).map((line) => JSON.parse(line));
}

const rowFrom = (values) => Object.fromEntries(COLUMNS.map((name, index) => [name, values[index]]));

async function unpackEpisodes() {
  const listed = await unpack("packed-traces");
  const texts = listed.flatMap((trace) => trace.texts);
  for (const passage of listed.flatMap((trace) => trace.conversation ?? [])) {
    passage.texts = passage.texts.map((number) => texts[number]);
  }
  const traces = new Map(listed.map((trace) => [trace.id, trace]));
  const rows = (await unpack("packed-rows")).map(rowFrom);
  for (const row of rows) row.trace = traces.has(row.id) ? "in this file" : "left out";
  return { rows, traces, rowOf: new Map(rows.map((row) => [row.id, row])) };
}

function wordsIn(data) {
  if (typeof data === "string") return [data];
  if (!data || typeof data !== "object") return [];
  return Object.entries(data).flatMap(([key, value]) => (UNSEARCHED.has(key) ? [] : wordsIn(value)));
}

function searchedText(row, trace) {
  const said = (trace?.conversation ?? []).filter(({ kind }) => kind !== "tools").map(({ texts }) => texts);
  const own = [row.id, row.agent, row.task, row.condition, row.outcome, row.finding, row.fault, row.tool];
  return wordsIn([own, row.tags.map((tag) => tag.join("=")), trace, said]).join("\n").toLowerCase();
}

const shellWord = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);

function commandFor(start, id) {
  const words = [start, id.startsWith("-") && !start.includes(" -- ") && "--", shellWord(id)];
  return enableCopy(el("div.command", el("code", words.filter(Boolean).join(" ")), el("button.copy", "Copy")));
}

const link = (selector, text, href) => Object.assign(el(selector, text), { href });
const option = (name) => Object.assign(el("option", name), { value: name });

class EpisodeBrowser {
  constructor(element, { rows, traces, rowOf }) {
    Object.assign(this, { element, rows, traces, rowOf });
    this.form = byId("filters");
    this.selects = [...this.form.querySelectorAll("select")];
    this.fields = [this.form.elements.search, ...this.selects];
    this.unlisted = Number(element.dataset.episodes) - rows.length;
    for (const select of this.selects) {
      const values = [...new Set(rows.flatMap((row) => row[select.name]))].sort();
      for (const name of values) select.append(option(name));
      select.parentElement.hidden = values.length < (Array.isArray(rows[0]?.[select.name]) ? 1 : 2);
    }
    this.listen();
  }

  listen() {
    let typing = false; // all the letters of one search are one step in the history
    this.form.oninput = ({ target }) => {
      const searching = target.name === "search";
      this.change({ [target.name]: target.value, page: "", episode: "", beside: "" }, searching && typing);
      typing = searching;
    };
    this.form.onsubmit = (event) => event.preventDefault();
    this.form.addEventListener("focusout", () => (typing = false));
    byId("clear").onclick = () => {
      this.change(Object.fromEntries(Object.keys(this.state).map((name) => [name, ""])));
      this.form.elements.search.focus();
    };
    byId("previous").onclick = () => this.turnTo(this.page - 1);
    byId("next").onclick = () => this.turnTo(this.page + 1);
    addEventListener("follow", () => this.arrive(true));
    addEventListener("hashchange", () => {
      typing = false;
      this.arrive(false);
    });
  }

  change(changes, replace = false) {
    history[replace ? "replaceState" : "pushState"](null, "", addressOf("episodes", { ...this.state, ...changes }));
    this.draw();
  }

  turnTo(page) {
    if (page >= 1 && page <= this.pages) this.change({ page: page > 1 ? String(page) : "" });
  }

  // After a link, Back, Forward or a reload. With no place to go to, the browser puts the scroll back itself.
  arrive(byLink) {
    const left = this.opened;
    this.draw();
    const place = byId(readAddress().place);
    if (place === byId("episodes")) {
      const links = [...byId("rows").querySelectorAll("a")];
      const row = links.find((each) => each.dataset.id === left) ?? (byLink ? links[0] : undefined);
      place.scrollIntoView();
      row?.focus();
    } else if (place) {
      if (!place.hasAttribute("tabindex")) place.tabIndex = -1;
      place.focus({ preventScroll: true });
      place.scrollIntoView();
    }
  }

  draw() {
    const state = (this.state = readAddress().state);
    for (const field of this.fields) this.fill(field, state[field.name] ?? "");
    const chosen = this.selects.filter(({ name }) => state[name]);
    const has = (field, wanted) => (Array.isArray(field) ? field.includes(wanted) : field === wanted);
    const filtered = this.rows.filter((row) => chosen.every(({ name }) => has(row[name], state[name])));
    const words = (state.search ?? "").toLowerCase().split(/\s+/).filter(Boolean);
    const textOf = (row) => (row.text ??= searchedText(row, this.traces.get(row.id)));
    const matches = filtered.filter((row) => words.every((word) => textOf(row).includes(word)));
    const narrowed = chosen.length + words.length > 0;
    byId("clear").hidden = !narrowed;
    this.sayWhatWasNotSearched(words.length ? filtered : [], matches, narrowed);

    const first = new URLSearchParams(this.element.dataset.first).get("episode");
    const usual = !narrowed && this.rowOf.has(first) ? first : matches[0]?.id;
    this.open(state.episode ?? usual, state.beside);
    this.list(matches);
  }

  // A shared address may name a value that no episode has. The filter then shows it, and nothing matches.
  fill(field, wanted) {
    if (field.options && wanted) {
      if (![...field.options].some(({ value }) => value === wanted)) field.append(option(wanted));
      field.parentElement.hidden = false;
    }
    if (field.value !== wanted) field.value = wanted;
  }

  sayWhatWasNotSearched(searched, matches, narrowed) {
    const found = new Set(matches);
    const missed = searched.filter((row) => !found.has(row));
    const leftOut = missed.filter((row) => !this.traces.has(row.id)).length;
    const shortened = missed.filter((row) => this.traces.get(row.id)?.shortened).length;
    const parts = [
      leftOut && `the traces of ${counted(leftOut, "episode")}, which this file left out`,
      shortened && `what this file shortened in ${counted(shortened, "episode")}`,
      narrowed && this.unlisted && `${counted(this.unlisted, "episode")} beyond the end of the list`,
    ].filter(Boolean);
    byId("unsearched").hidden = !parts.length;
    byId("unsearched").textContent = `More may match. Not searched: ${parts.join("; ")}.`;
  }

  list(matches) {
    this.pages = Math.max(1, Math.ceil(matches.length / PAGE));
    this.page = Math.min(Math.max(1, parseInt(this.state.page) || 1), this.pages);
    const start = (this.page - 1) * PAGE;
    const shown = matches.slice(start, start + PAGE);
    byId("rows").replaceChildren(...shown.map((row) => this.listed(row)));
    const range = `${commas(start + 1)} to ${commas(start + shown.length)} of ${commas(matches.length)}`;
    byId("matches").textContent = shown.length ? range : "No episode matches.";
    // Not `disabled`, which would drop the keyboard's focus at the last page.
    byId("previous").ariaDisabled = String(this.page === 1);
    byId("next").ariaDisabled = String(this.page === this.pages);
    byId("episode").querySelector(".back")?.setAttribute("href", this.addressOfRow(matches));
  }

  // The page of the list that holds the open episode.
  addressOfRow(matches) {
    const place = matches.findIndex((row) => row.id === this.opened);
    const page = place < 0 ? this.page : Math.floor(place / PAGE) + 1;
    return addressOf("episodes", { ...this.state, episode: this.opened, page: page > 1 ? String(page) : "" });
  }

  listed(row) {
    const task = link("a", row.task, addressOf("episode", { ...this.state, episode: row.id, beside: "" }));
    task.dataset.id = row.id;
    const line = el(
      "tr",
      el("td", outcomeChip(row)),
      el("td", task, !this.traces.has(row.id) && el("span.over", " trace left out")),
      el("td", row.agent),
      el("td", row.condition),
      el("td.number", row.trial),
      el("td.number", row.steps),
      el("td", row.finding.join(", "), row.severity && el("span.over", ` ${row.severity}`)),
    );
    line.ariaCurrent = String(row.id === this.opened);
    line.onclick = ({ target }) => target === task || task.click();
    return line;
  }

  open(id, beside) {
    if (id === this.opened && beside === this.beside) return;
    this.opened = id;
    this.beside = beside;
    byId("episode").hidden = id === undefined;
    if (id === undefined) return;
    const row = this.rowOf.get(id);
    const trace = row && this.traces.get(id);
    const { show, replay } = this.element.dataset;
    const exists = row || this.unlisted > 0;
    const title = el("h3", row ? [row.agent, ", on task ", row.task] : id);
    const commands = [commandFor(show, id), row && replay && commandFor(replay, id), byId("where-to-run").content.cloneNode(true)];
    const whole = el(
      "div",
      el("div.title", title, link("a.back", "Back to the list", "#episodes")),
      trace ? this.story(row, trace, beside) : el("p.missing", this.whyMissing(row)),
      exists && el("div.act", commands),
    );
    byId("episode").replaceChildren(...whole.childNodes);
    unfoldWhatFits(byId("episode"));
  }

  whyMissing(row) {
    if (row) return "This trace was left out of the file. The run's folder has it:";
    if (this.unlisted) return "This file doesn't list that episode, nor all of the run's. If the run has it, this prints it:";
    return "This report has no such episode.";
  }

  story(row, trace, beside) {
    const { twin, earlier } = trace;
    const others = {
      twin: this.rowOf.has(twin?.id) && { name: "Its clean twin", row: this.rowOf.get(twin.id), trace: this.traces.get(twin.id), alike: twin.alike },
      earlier: earlier && { name: "In the earlier run", row: rowFrom(earlier.row), trace: earlier.trace, alike: earlier.alike },
    };
    const shown = others.earlier && (beside === "earlier" || !others.twin) ? "earlier" : "twin";
    const choice = (name, words) => {
      const choose = () => {
        history.replaceState(null, "", addressOf("episode", { ...this.state, episode: row.id, beside: name }));
        this.draw();
        byId("episode").querySelector("[aria-pressed=true]").focus();
      };
      return Object.assign(button(words, choose), { ariaPressed: String(name === shown) });
    };
    return [
      others.twin && others.earlier && el("div.choices", "Beside", choice("earlier", "the earlier run"), choice("twin", "its clean twin")),
      timeline(row, trace, others[shown]),
      trace.conversation && conversation(trace.conversation),
    ];
  }
}

async function startBrowser(element) {
  const browser = new EpisodeBrowser(element, await unpackEpisodes());
  byId("no-browser").hidden = true;
  element.hidden = false;
  keepStateAcrossSections();
  browser.arrive(false);
}

if (byId("browser") && "DecompressionStream" in window) startBrowser(byId("browser"));
