// One episode: what the agent saw beside what really happened, next to its clean twin.

const TONES = { passed: "good", failed: "bad", errored: "warn" };
const MOST_CELLS = 1_000_000;
const LONG = 220;

const outcomeChip = (outcome) => el(`span.chip.${TONES[outcome]}`, outcome);

// Pairs each step with the twin's like step, keeping both in order. Equal arguments count for more than an equal tool.
function align(steps, clean) {
  const likeness = (i, j) => (steps[i].tool !== clean[j].tool ? 0 : steps[i].args === clean[j].args ? 3 : 1);
  if (steps.length * clean.length > MOST_CELLS) {
    return Array.from({ length: Math.max(steps.length, clean.length) }, (_, index) => [steps[index], clean[index]]);
  }
  const best = Array.from({ length: steps.length + 1 }, () => new Uint32Array(clean.length + 1));
  for (let i = steps.length - 1; i >= 0; i--) {
    for (let j = clean.length - 1; j >= 0; j--) {
      best[i][j] = Math.max(best[i + 1][j + 1] + likeness(i, j), best[i + 1][j], best[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < steps.length || j < clean.length; ) {
    const both = i < steps.length && j < clean.length;
    if (both && likeness(i, j) && best[i][j] === best[i + 1][j + 1] + likeness(i, j)) pairs.push([steps[i++], clean[j++]]);
    else if (j === clean.length || (both && best[i][j] === best[i + 1][j])) pairs.push([steps[i++], undefined]);
    else pairs.push([undefined, clean[j++]]);
  }
  return pairs;
}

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

function stepCell(step, trace) {
  const fault = step.fault && el("span.mark.fault", `fault: ${step.fault}`);
  const effect = step.effect && el("span.mark.effect", step.effect);
  const received = step.received && [label("It reached the agent as"), value(step.received)];
  const replies = step.truth
    ? el(
        "div.sides",
        el("div.reply.told", label("The agent saw"), value(step.told), received, fault),
        el("div.reply.true", label("What really happened"), value(step.truth), effect),
      )
    : (step.told || fault || effect) && el("div.reply", value(step.told), received, fault, effect);
  return [
    (trace.changes ?? []).filter((each) => each.step === step.step).map((each) => el("p", el("span.mark.fault", `from here on: ${each.kind}`))),
    el("div.call", el("span.n", step.step), el("b", step.tool), el("div", value(step.args))),
    step.sent && el("div.aside", label("The agent sent it as"), value(step.sent)),
    replies,
    step.exception && el("div.reply", label("The tool's own code raised"), value(step.exception)),
    (trace.findings ?? []).filter((each) => each.step === step.step).map(findingMark),
    asides(trace, trace.steps.indexOf(step) + 1),
  ];
}

function asides(trace, after) {
  return (trace.asides?.[after] ?? []).map((line) =>
    el(line.startsWith("model request") ? "div.aside.faulted" : "div.aside", value(line.trim(), "span")),
  );
}

// `other` is what the reader has already seen.
function opening(trace, other) {
  return [
    el("p.note", trace.facts, trace.model !== other?.model && trace.model && ` Model: ${trace.model}.`),
    trace.prompt && [label("Prompt"), trace.prompt === other?.prompt ? absent("The same.") : value(trace.prompt, "p")],
    asides(trace, 0),
  ];
}

function ending(trace) {
  const claim = [trace.claim && `claims ${trace.claim}`, trace.confidence && `confidence ${trace.confidence}`];
  const steps = new Set((trace.steps ?? []).map((step) => step.step));
  return [
    (trace.answer || trace.claim) && [label(["Answer", ...claim].filter(Boolean).join(", ")), value(trace.answer)],
    trace.checks && [
      label("Checks on the end state"),
      el("ul.checks", trace.checks.map(({ passed, text }) => el("li", el(`span.chip.${passed ? "good" : "bad"}`, passed ? "pass" : "fail"), el("span", text)))),
    ],
    (trace.findings ?? []).filter((each) => !steps.has(each.step)).map(findingMark),
    trace.cause && [label("Likely cause"), el("p", `${trace.cause.kind}${trace.cause.step ? `, step ${trace.cause.step}` : ""}: ${trace.cause.evidence}`)],
    trace.companions && [label("On the same world at the same time"), value(trace.companions.join("\n"))],
    trace.error && [label("Why it ended"), value(trace.error)],
    trace.output && [label("What the agent printed"), value(trace.output)],
    trace.unchecked && el("p.note", `Couldn't be looked for: ${trace.unchecked}.`),
  ];
}

// All that a step's cell shows, apart from its number.
function essence(step, trace) {
  const findings = (trace.findings ?? []).filter((each) => each.step === step.step);
  return JSON.stringify([{ ...step, step: 0 }, findings, trace.asides?.[trace.steps.indexOf(step) + 1]]);
}

// Text that turns out to fit needs no button.
function unfoldWhatFits(root) {
  const fitting = [...root.querySelectorAll(".value.clip")].filter((text) => text.clientHeight && text.scrollHeight <= text.clientHeight + 1);
  for (const text of fitting) {
    text.classList.remove("clip");
    text.nextElementSibling.remove();
  }
}

function timeline(row, trace, twinRow, twin) {
  const line = (kind, own, clean) => el(`div.line.${kind}`, el("div.own", own), twin && el("div.twin", clean));
  const title = (name, { outcome, condition, trial }) => el("h4", name, " ", outcomeChip(outcome), " ", el("small", `${condition}, trial ${trial}`));
  return el(
    twin ? "div.timeline.paired" : "div.timeline",
    line("top", [title("This episode", row), opening(trace)], twin && [title("Its clean twin", twinRow), opening(twin, trace)]),
    align(trace.steps ?? [], twin?.steps ?? []).map(([own, clean]) => {
      if (!own) return line("step", absent("It never made this call."), stepCell(clean, twin));
      if (!clean) return line("step", stepCell(own, trace), absent("No such call when clean."));
      if (essence(own, trace) !== essence(clean, twin)) return line("step", stepCell(own, trace), stepCell(clean, twin));
      return line("step.alike", stepCell(own, trace), el("div.call", el("span.n", clean.step), absent("The same call and reply.")));
    }),
    line("end", ending(trace), twin && ending(twin)),
  );
}
