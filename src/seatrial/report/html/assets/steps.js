// The parts of an episode: a step with its requests and effects, and the conversation with the model.

const LONG = 220;
const OPERATIONS = { insert: "added", update: "changed", delete: "deleted" };

// Long text starts folded.
function value(text, tag = "code") {
  if (text === undefined) return null;
  const shown = el(`${tag}.value`, text);
  if (text.length <= LONG && text.split("\n").length <= 4) return shown;
  const fold = () => {
    toggle.ariaExpanded = String(!shown.classList.toggle("clip"));
    toggle.textContent = shown.classList.contains("clip") ? "Show all" : "Show less";
  };
  const toggle = button("", fold);
  toggle.className = "unfold";
  fold();
  return [shown, toggle];
}

const label = (text) => el("span.label", text);
const absent = (text) => el("p.absent", text);

function findingMark({ kind, severity, detail }) {
  return el("p.found", el("span.mark.finding", term(kind), severity && ` (${severity})`), detail);
}

// Text that turns out to fit needs no button.
function unfoldWhatFits(parent) {
  const fitting = [...parent.querySelectorAll(".value.clip")].filter((text) => text.clientHeight && text.scrollHeight <= text.clientHeight + 1);
  for (const text of fitting) {
    text.classList.remove("clip");
    text.nextElementSibling.remove();
  }
}

function diff({ records, more }) {
  const side = (tag, sign, text) => text !== undefined && el(tag, el("span.sign", sign), el("div", value(text)));
  const record = (each) =>
    el(
      "div.record",
      el("p", el("b", each.record), " ", OPERATIONS[each.op]),
      side("del", "\u2212", each.before),
      side("ins", "+", each.after),
    );
  return el("div.diff", records.map(record), more && absent(more));
}

const call = (step) => el("div.call", el("span.n", step.step), el("b", step.tool), el("div", value(step.args)));

function reply(step) {
  const fault = step.fault && el("span.mark.fault", `fault: ${step.fault}`);
  const effect = step.effect && el("span.mark.effect", step.effect);
  const received = step.received && [label("It reached the agent as"), value(step.received)];
  if (!step.truth) return (step.told || fault || effect) && el("div.reply", value(step.told), received, fault, effect);
  return el(
    "div.sides",
    el("div.reply.told", label(step.within ? "The tool saw" : "The agent saw"), value(step.told), received, fault),
    el("div.reply.true", label("What really happened"), value(step.truth), effect),
  );
}

function requests(step) {
  const each = (request) => el("div.request", call(request), reply(request));
  const more = step.more_requests && absent(step.more_requests);
  return el("div.requests", label("The requests that the tool made"), step.requests.map(each), more);
}

function asides(lines = []) {
  return lines.map((line) => el(line.startsWith("model request") ? "div.aside.faulted" : "div.aside", value(line.trim(), "span")));
}

function stepCell(step, trace) {
  const here = (list = []) => list.filter((each) => each.step === step.step);
  return [
    step.gap && absent(step.gap),
    here(trace.changes).map((each) => el("p", el("span.mark.fault", `from here on: ${each.kind}`))),
    call(step),
    step.sent && el("div.aside", label("The agent sent it as"), value(step.sent)),
    step.requests && requests(step),
    reply(step),
    step.exception && el("div.reply", label("The tool's own code raised"), value(step.exception)),
    step.diff && diff(step.diff),
    here(trace.findings).map(findingMark),
    asides(step.asides),
  ];
}

// It is built when it is first opened, since a long conversation has thousands of messages.
function conversation(passages) {
  const passage = ({ kind, heading, texts }) => {
    if (kind === "tools") return el("details.passage.tools", el("summary", heading), texts.map((text) => el("code.value", text)));
    return el(`div.passage.${kind}`, label(heading), texts.map((text) => value(text)));
  };
  const messages = passages.filter(({ kind }) => kind !== "tools" && kind !== "break");
  const details = el("details.conversation", el("summary", `The conversation with the model, in ${counted(messages.length, "message")}`));
  const fill = () => {
    details.append(el("div", passages.map(passage)));
    unfoldWhatFits(details);
  };
  details.addEventListener("toggle", fill, { once: true });
  return details;
}
