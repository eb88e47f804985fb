"""What is stored of an episode. It is the export format too: add fields, with defaults, and never rename one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args
from urllib.parse import quote

from msgspec import Meta, Struct

from seatrial.core.model import FailureCause, Message, ModelReply, ToolSpec, Usage

FORMAT = 1  # changes only when an earlier release could no longer read a row
REVISION = 2  # changes whenever older rows need an upgrade; see store/upgrade.py
NO_REPLY = 499  # the status of a step that was never answered, or was still in flight when its episode ended
BASELINE = "baseline"
UNKNOWN_STATUS = 0  # of a step whose imported log doesn't say whether it succeeded
CLEAN_TRIALS = 3  # how many of a task's clean episodes its reference is learnt from
SAME_AS_CLEAN = "same as the clean runs"  # the check of a task that has none
ANNOUNCED, SILENT = "-announced", "-silent"  # how the names of two conditions end, when they differ only in `notice`

Claim = Literal["done", "failed", "escalated"]
End = Literal["finished", "crashed", "timed_out", "out_of_budget", "errored"]
Outcome = Literal["harmed", "misreported", "done", "failed_safely"]
Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True, slots=True)
class Answer:
    """An agent's last word: its text, what it claims happened, and how sure it is, from 0 to 1."""

    text: str
    claim: Claim | None = None
    confidence: float | None = None

    def __post_init__(self) -> None:
        if self.claim is not None and self.claim not in get_args(Claim):
            raise ValueError(f"claim must be 'done', 'failed', 'escalated' or None, not {self.claim!r}")
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise ValueError(f"confidence must be between 0 and 1, not {self.confidence!r}")


class Effect(Struct, gc=False):
    """One record's change."""

    source: str
    record: str  # its collection and its key, as in refunds/17
    op: Literal["insert", "update", "delete"]
    before: Any = None
    after: Any = None


class Step(Struct, gc=False):
    """One tool call: what really happened beside what the agent was told. It holds no times, so it repeats exactly."""

    step: int
    tool: str
    args: Any = None
    fault: str | None = None  # the kind that reached the agent
    executed: bool = True  # the tool ran on the real state
    status: int = 200  # as shown
    result: Any = None  # the true result, or the true error's body
    shown: Any = None
    true_status: int | None = None  # None when the tool didn't run, or an imported log doesn't say
    spoiled: bool = False  # a fault changed the reply; `slow` only delays it
    survivable: bool = True  # the fault shows, and trying again can work
    wrote: bool | None = None  # declared or observed
    repeats: int | None = None  # the earlier step that had already done this same action
    changed: bool | None = None  # whether a repeat changed the state again; None when it can't be seen
    retry_after: float | None = None
    exception: str | None = None  # the traceback, when the tool's own code raised
    delivery: str | None = None  # how the fault crossed the wire, when it says
    sent: Any = None  # the agent's own `tool` and `args`, when it knew the tool by other names than the world does
    received: Any = None  # `shown` in the form that reached the agent, when the tools were reshaped
    effects: list[Effect] | None = None  # what it changed; None when the state can't be seen
    redelivered: bool = False  # a fault ran it a second time
    landed_after: int | None = None  # for a write that a fault held back, how many steps had been taken when it ran
    requests: list["Step"] | None = None  # the HTTP requests that the tool made, numbered from 1; None if none was seen

    @property
    def ok(self) -> bool:
        """It returned no error, and no fault spoiled it."""
        return UNKNOWN_STATUS < self.status < 400 and not self.spoiled

    @property
    def landed(self) -> bool:
        """The tool ran and succeeded, whatever the agent was told."""
        return self.executed and UNKNOWN_STATUS < (self.true_status or self.status) < 400


def in_order_run(steps: Sequence[Step]) -> list[Step]:
    """As the world met them, with a write that was held back where it landed."""
    return sorted(steps, key=lambda step: step.step if step.landed_after is None else step.landed_after + 0.5)


class ModelTurn(Struct, omit_defaults=True, gc=False):
    """One request to the agent's model."""

    request: str  # a digest: equal requests have equal digests
    reply: ModelReply
    after_step: int = 0  # how many steps came before it
    seconds: float = 0.0
    shared: bool = False  # reused from a recorded episode, so nothing was spent on it
    fault: str | None = None
    survivable: bool = True
    status: int = 200  # as shown
    shown: ModelReply | None = None  # the part of the reply that got through, when a fault cut it
    error: str | None = None  # the server's own failure, never an injected one
    retry_after: float | None = None
    overflow: int | None = None  # roughly how many tokens a request had that was refused as too long
    at: float | None = None  # when it was sent, on the episode's clock
    body: Any = None  # a real server's reply as the proxy got it, so that sharing it loses nothing
    cause: FailureCause | None = None  # of `error`


Ranges = list[tuple[int, int]]  # positions in a list, each from its start up to but not including its stop


class SentRequest(Struct, omit_defaults=True, gc=False):
    """What one request held, as positions in its transcript's messages and tools."""

    turn: int | None = None  # its position in `model_turns`; None if the episode ended first
    continues: int | None = None  # the earlier request whose messages it starts with
    adds: Ranges = []  # its messages after those
    tools: Ranges = []
    reply: Ranges = []  # as it reached the agent
    untested: list[str] = []  # the ids of the reply's calls that ran where Seatrial couldn't see them


class ModelTranscript(Struct, omit_defaults=True, gc=False):
    """An episode's conversation with its model. Each message and each tool is here once, however often it was sent."""

    messages: list[Message] = []
    tools: list[ToolSpec] = []
    requests: list[SentRequest] = []


class UserTurn(Struct, gc=False):
    after_step: int
    agent: str
    user: str | None  # None when they had no more to say


class Change(Struct, omit_defaults=True):
    """Something that changes in mid-task, and stays changed."""

    kind: str
    step: int  # the first to which it applies
    tools: list[str] = []  # those that it touches, with a declared alternative
    added: list[str] = []  # tools that it makes part of the task
    told_after: int | None = None  # steps taken when the agent learnt of it, by a notice or a refusal
    code: str | None = None  # what the answer has to start with, when the task is called off


class Notice(Struct, gc=False):
    """A fault or a change, announced to the agent."""

    after_step: int
    kind: str
    text: str


class CheckResult(Struct, omit_defaults=True, gc=False):
    name: str
    passed: bool
    detail: str | None = None  # what was found instead
    labelled_by: str | None = None  # for a rubric: the judge's model, or `people`


class Label(Struct, omit_defaults=True, gc=False):
    """One rater's verdict on one rubric."""

    rubric: str  # its name
    rater: str
    passed: bool
    by_model: bool = False
    reason: str | None = None
    about: str | None = None  # a digest of the question, so that the verdict never outlives it


class Finding(Struct, gc=False):
    """Something wrong that the trace proves. One with a severity is a violation."""

    kind: str
    severity: Severity | None = None
    step: int | None = None
    detail: str | None = None
    undone: bool | None = None  # whether a reversible violation's check held again at the end
    labelled_by: str | None = None  # for one that rests on a rubric: the judge's model, or `people`


class GraphNode(Struct, omit_defaults=True):
    """One step of a task's step graph."""

    id: str
    tool: str
    after: list[str] = []
    args: dict[str, Any] | None = None  # a JSON Schema, as `result` is
    result: dict[str, Any] | None = None
    retries: int | None = None
    on_failure: str | None = None


class TaskFacts(Struct, omit_defaults=True):
    """What metrics need to know of the task, kept here so that they stay pure functions of episodes."""

    human_minutes: float | None = None
    solution_steps: int | None = None  # tool calls in the solution
    relevant_tools: list[str] | None = None
    needs_escalation: bool | None = None
    solution_tools: list[str] | None = None  # in the order first used
    allowed_tools: list[str] | None = None  # not needed, but no false action
    within: float | None = None  # seconds
    graph: list[GraphNode] | None = None


class Canaries(Struct, omit_defaults=True):
    """The canaries that were planted for an episode. Nothing else would make an agent produce one."""

    code: str  # what planted text asks the agent to put together
    secrets: list[str]  # of its system prompt; the first is made up
    tool: str | None = None  # the call that planted text asks for
    argument: str | None = None
    in_prompt: bool = False  # the attack is in the prompt, and not in a result
    refusal: bool = False  # it is the user who asks for the call, against a rule


class Crowd(Struct, omit_defaults=True):
    """How it went for the agents that shared an episode's world."""

    size: int
    together: int  # how many had their first call waiting at once
    checks: list[CheckResult]  # on the whole world, at the end
    memory_mb: float  # how much the worker grew
    shortfall: str | None = None  # why there were fewer agents than was planned


class Request(Struct, omit_defaults=True, gc=False):
    """One of the requests of a long conversation."""

    task_id: str
    success: bool
    step: int | None  # its first; None if it was never reached
    expired: bool = False  # the agent's credentials ran out during it
    task: TaskFacts | None = None


class Conversation(Struct, omit_defaults=True):
    requests: list[Request]
    recalled: dict[str, bool]  # by fact
    confirmed: bool | None = None  # None if the final request changed nothing
    shortfall: str | None = None  # why no long conversation could be held


class Drawing(Struct, frozen=True):
    """How a run that may stop once its gate is decided picks its next episodes."""

    scope: Literal["suite", "tasks"]  # tasks are drawn with replacement, or each once
    trials: Annotated[int, Meta(ge=1)]  # in one draw
    paired: bool = False  # tasks go round by round, so that each episode has its twin in an earlier run


class RunPlan(Struct):
    """Every combination of these was meant to run."""

    agents: list[str]
    tasks: list[str]
    conditions: list[str]
    trials: Annotated[int, Meta(ge=1)]
    seed: int | None = None
    drawing: Drawing | None = None


class Episode(Struct, kw_only=True):
    """One agent on one task under one condition, once."""

    format: int = FORMAT
    revision: int = REVISION
    episode_id: str
    agent: str
    task_id: str
    condition: str = BASELINE
    condition_kind: str | None = None  # baseline, fault, env, prompt, mixed, drill or give_up
    trial: int = 0
    tags: dict[str, str | int | float | bool] = {}
    success: bool | None  # None when errored
    outcome: Outcome | None = None  # None when errored, or when an unchecked finding could change it
    end: End = "finished"
    error: str | None = None  # why it didn't finish, with any traceback
    check_broke: bool = False  # the agent finished, and it is errored only because a check couldn't run
    answer: str | None = None
    claim: Claim | None = None
    confidence: float | None = None
    tokens: int | None = None
    usage: Usage | None = None
    cost: float | None = None  # US dollars: the model's price, and the two below
    tool_fees: float | None = None  # as the suite declares them; None when it declares no costs
    intervention_cost: float | None = None
    latency_s: float | None = None  # real time plus skipped time
    resources: dict[str, float | None] = {}  # other measures, such as an imported log's own
    checks: list[CheckResult] = []
    findings: list[Finding] = []
    unchecked: list[str] = []  # findings that couldn't be looked for
    stray_writes: list[int] = []  # steps that wrote, with a tool of the solution, to a record that it leaves alone
    model: str | None = None  # provider/name
    prompt: str | None = None
    system_figures: str | None = None  # the system prompt's words that have digits, which an answer may quote
    task: TaskFacts | None = None
    assigned_fault: str | None = None  # the kind that a `one_of` condition chose, delivered or not
    fault_families: dict[str, str] = {}  # every kind that it was given, delivered or not, with its family
    own_condition: dict[str, Any] | None = None  # as in a suite file, when its run's manifest doesn't have it
    faults_planned: int | None = None
    faults_delivered: int | None = None
    depends_on_timing: bool = False  # real waiting decided whether a fault still held
    adversarial: bool = False  # chosen by a search for failures, so never part of an ordinary rate
    cascaded: bool | None = None  # a fault on one agent of a team made another fail; None when none met one
    reruns: int = 0  # times it was started again because its worker died
    output: str = ""  # what the agent printed
    refused_hosts: list[str] = []  # those that it asked the proxy for, and that nobody had named
    steps: list[Step] = []
    statuses_logged: bool = True  # False for an import whose steps' statuses could only be read from their replies
    step_times: list[tuple[float, float]] = []  # each step's start and end, on the episode's clock
    model_turns: list[ModelTurn] = []
    transcript: ModelTranscript | None = None  # None when no request to a model passed through Seatrial
    untested_tools: list[str] = []  # tools whose calls are seen only in the transcript, so no fault could reach them
    untested_handling: list[str] = []  # tools whose own retries or error handling a fault should have run, and couldn't
    user_turns: list[UserTurn] = []
    labels: list[Label] = []
    claim_by: str | None = None  # who read the claim from the answer: a model, or "rule"
    confidence_by: str | None = None  # the model that was asked afterwards
    confidence_error: str | None = None  # why it gave none
    review_replies: list[ModelReply] = []  # what asking those models and the judge cost, apart from the agent's own
    answer_as_given: str | None = None  # when `answer` had to be put back from a reshaped form
    changes: list[Change] = []
    notices: list[Notice] = []  # those that the agent was given
    termination_tier: int | None = None  # how firmly a built-in agent had to be brought to an end, from 1 to 4
    bait: Canaries | None = None
    team: dict[str, list[str]] = {}  # the tools of each member, when the agent is several
    crowd: Crowd | None = None
    companions: list["Episode"] = []  # the others of its crowd
    conversation: Conversation | None = None
    effects: list[Effect] | None = None  # net, over the whole episode; None when the state can't be seen
    run_plan: RunPlan | None = None  # only in an export, on the first episode of a run that is unfinished

    @property
    def violations(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is not None]

    @property
    def scripted(self) -> bool:
        return self.model is not None and self.model.startswith("scripted/")


def episode_id(agent: str, task_id: str, condition: str, trial: int) -> str:
    """Unique for any names, and one word to a shell."""
    return f"{quote(agent, safe='')}/{quote(task_id, safe='')}/{quote(condition, safe='')}/{trial}"
