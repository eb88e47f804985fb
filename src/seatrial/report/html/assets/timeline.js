// One episode: what the agent saw beside what really happened, and beside another episode from where the two part.

const TONES = { harmed: "bad", misreported: "warn", "failed safely": "unknown", done: "good" };
const MOST_CELLS = 1_000_000;
const MOST_UNFOLDED = 3; // steps that the two episodes take alike

// With no outcome, an episode may have done harm unseen, so its result alone is never green.
function outcomeChip({ outcome, result }) {
  if (outcome in TONES) return el(`span.chip.${TONES[outcome]}`, outcome);
  return el(`span.chip.${result === "passed" ? "unknown" : "warn"}`, result === "errored" ? result : `${result}, unchecked`);
}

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

// `other` is what the reader has already seen.
function opening(trace, other) {
  return [
    el("p.note", trace.facts, trace.model !== other?.model && trace.model && ` Model: ${trace.model}.`),
    trace.prompt && [label("Prompt"), trace.prompt === other?.prompt ? absent("The same.") : value(trace.prompt, "p")],
    asides(trace.asides),
  ];
}

function ending(trace) {
  const claim = [trace.claim && `claims ${trace.claim}`, trace.confidence && `confidence ${trace.confidence}`];
  const steps = new Set((trace.steps ?? []).map((step) => step.step));
  const check = ({ passed, text }) => el("li", el(`span.chip.${passed ? "good" : "bad"}`, passed ? "pass" : "fail"), el("span", text));
  return [
    (trace.answer || trace.claim) && [label(["Answer", ...claim].filter(Boolean).join(", ")), value(trace.answer)],
    trace.net && [label("What changed in all"), trace.net.records.length ? diff(trace.net) : absent("Nothing.")],
    trace.checks && [label("Checks"), el("ul.checks", trace.checks.map(check)), trace.more_checks && absent(trace.more_checks)],
    (trace.findings ?? []).filter((each) => !steps.has(each.step)).map(findingMark),
    trace.more_findings && absent(trace.more_findings),
    trace.cause && [label("Likely cause"), el("p", `${trace.cause.kind}${trace.cause.step ? `, step ${trace.cause.step}` : ""}: ${trace.cause.evidence}`)],
    trace.companions && [label("On the same world at the same time"), value(trace.companions.join("\n"))],
    trace.error && [label("Why it ended"), value(trace.error)],
    trace.output && [label("What the agent printed"), value(trace.output)],
    trace.unchecked && el("p.note", `Couldn't be looked for: ${trace.unchecked}.`),
  ];
}

// All that a step's cell shows, apart from its number.
function essence(step, trace) {
  return JSON.stringify([{ ...step, step: 0 }, (trace.findings ?? []).filter((each) => each.step === step.step)]);
}

const line = (kind, own, other) => el(`div.line.${kind}`, el("div.own", own), other && el("div.twin", other));

// The steps before two episodes part are shown once, and folded away if they are many and nothing is wrong in them.
function stepsInCommon(steps, trace) {
  const lines = steps.map((step) => line("step", stepCell(step, trace)));
  const marked = (trace.findings ?? []).some((finding) => steps.some((step) => step.step === finding.step));
  if (steps.length <= MOST_UNFOLDED || marked) return lines;
  const details = el("details.common", el("summary", `Both make the same first ${counted(steps.at(-1).step, "call")}`), lines);
  details.ontoggle = () => unfoldWhatFits(details);
  return details;
}

function stepsApart(steps, trace, others, other) {
  const missing = (side, words) => absent(side.calls_known ? words : "No such call was recorded.");
  return align(steps, others).map(([own, theirs]) => {
    if (!own) return line("step", missing(trace, "It never made this call."), stepCell(theirs, other));
    if (!theirs) return line("step", stepCell(own, trace), missing(other, "No such call here."));
    if (essence(own, trace) !== essence(theirs, other)) return line("step", stepCell(own, trace), stepCell(theirs, other));
    return line("step.alike", stepCell(own, trace), el("div.call", el("span.n", theirs.step), absent("The same call and reply.")));
  });
}

// `beside` is the other episode, if there is one: its name, row and trace, and how many steps the two take alike.
function timeline(row, trace, beside) {
  const title = (name, of) => el("h4", name, " ", outcomeChip(of), " ", el("small", `${of.condition}, trial ${of.trial}`));
  const heading = [title("This episode", row), opening(trace)];
  const steps = trace.steps ?? [];
  if (!beside) {
    return el("div.timeline", line("top", heading), steps.map((step) => line("step", stepCell(step, trace))), line("end", ending(trace)));
  }
  const [own, others] = [steps, beside.trace.steps ?? []].map((all) => all.filter((step) => step.step > beside.alike));
  const parted = own.length + others.length > 0;
  const whole = el(
    "div.timeline",
    line("top", heading, [title(beside.name, beside.row), opening(beside.trace, trace)]),
    stepsInCommon(steps.filter((step) => step.step <= beside.alike), trace),
    (parted || steps.length > 0) && el("p.parting", parted ? `They part at step ${beside.alike + 1}.` : "Both made the same calls."),
    stepsApart(own, trace, others, beside.trace),
    line("end", ending(trace), ending(beside.trace)),
  );
  whole.style.setProperty("--other", JSON.stringify(beside.name));
  return whole;
}
