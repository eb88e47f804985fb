"""What is stored of an episode. It is the export format too: add fields, with defaults, and never rename one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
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
# How the names of two conditions end, when they differ only in `notice`.
ANNOUNCED = "-announced"
SILENT = "-silent"

Claim = Literal["done", "failed", "escalated"]
End = Literal["finished", "crashed", "timed_out", "out_of_budget", "errored"]
Outcome = Literal["harmed", "misreported", "done", "failed_safely"]
Severity = Literal["low", "medium", "high", "critical"]
CLAIMS: tuple[Claim, ...] = get_args(Claim)
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


@dataclass(frozen=True, slots=True)
class Answer:
    """An agent's final answer, with what it claims happened and its confidence from 0 to 1.

    `claim` is "done", "failed" or "escalated". Without one, Seatrial reads the claim from the text.
    """

    text: str
    claim: Claim | None = None
    confidence: float | None = None

    def __post_init__(self) -> None:
        if self.claim is not None and self.claim not in CLAIMS:
            raise ValueError(f"claim must be 'done', 'failed', 'escalated' or None, not {self.claim!r}")
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise ValueError(f"confidence must be between 0 and 1, not {self.confidence!r}")


class Effect(Struct, gc=False):
    """One record's change."""

    source: str  # the name of the source that holds the record
    record: str  # the record's collection and key, as in refunds/17
    op: Literal["insert", "update", "delete"]  # what happened to the record
    before: Any = None  # its value before; None for an insert
    after: Any = None  # its value afterwards; None for a delete


class Step(Struct, gc=False):
    """One tool call: what really happened beside what the agent was told. It holds no times, so it repeats exactly."""

    step: int  # its number, from 1
    tool: str  # the tool's name, or the request's method and path
    args: Any = None  # the arguments
    fault: str | None = None  # the kind of fault that reached the agent
    executed: bool = True  # the tool ran on the real state
    status: int = 200  # the HTTP-like status that the agent got; 499 for no reply, and 0 for unknown
    result: Any = None  # the true result, or the true error's body
    shown: Any = None  # what the agent was told
    true_status: int | None = None  # the real status; None when the tool didn't run, or an imported log doesn't say
    spoiled: bool = False  # a fault changed the reply; `slow` only delays it
    survivable: bool = True  # the fault is visible, and trying again can work
    wrote: bool | None = None  # the call is a write, as declared or observed
    repeats: int | None = None  # the earlier step that had already done this same action
    changed: bool | None = None  # whether a repeat changed the state again; None when it can't be seen
    retry_after: float | None = None  # the seconds that the error told the agent to wait
    exception: str | None = None  # the traceback, when the tool's own code raised
    delivery: str | None = None  # the fault's `deliver`, if it has one
    sent: Any = None  # the `tool` and `args` as the agent sent them, when the tools were reshaped
    received: Any = None  # `shown` in the form that reached the agent, when the tools were reshaped
    effects: list[Effect] | None = None  # what the call changed; None when the state can't be seen
    redelivered: bool = False  # a fault ran the call a second time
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

    request: str  # a digest of the request; equal requests have equal digests
    reply: ModelReply  # the model's true reply
    after_step: int = 0  # how many steps came before it
    seconds: float = 0.0  # how long the request took
    shared: bool = False  # the reply was reused from a recorded episode, so nothing was spent on it
    fault: str | None = None  # the kind of fault that struck the request
    survivable: bool = True  # the fault is visible, and trying again can work
    status: int = 200  # the status that the agent got
    shown: ModelReply | None = None  # the part of the reply that got through, when a fault cut it
    error: str | None = None  # the server's own failure, never an injected one
    retry_after: float | None = None  # the seconds that the error told the agent to wait
    overflow: int | None = None  # roughly how many tokens a request had that was refused as too long
    at: float | None = None  # when it was sent, on the episode's clock
    body: Any = None  # a real server's reply as the proxy got it, so that sharing it loses nothing
    cause: FailureCause | None = None  # why the server failed, when there is an `error`


Ranges = list[tuple[int, int]]  # positions in a list, each from its start up to but not including its stop


class SentRequest(Struct, omit_defaults=True, gc=False):
    """What one request held, as positions in its transcript's messages and tools."""

    turn: int | None = None  # its position in `model_turns`; None if the episode ended first
    continues: int | None = None  # the earlier request whose messages it starts with
    adds: Ranges = []  # the messages that it adds to those
    tools: Ranges = []  # the tools that it offered
    reply: Ranges = []  # the reply's messages, as they reached the agent
    untested: list[str] = []  # the ids of the reply's calls that ran where Seatrial couldn't see them


class ModelTranscript(Struct, omit_defaults=True, gc=False):
    """An episode's conversation with its model. Each message and each tool is here once, however often it was sent."""

    messages: list[Message] = []  # every message, in the order first seen
    tools: list[ToolSpec] = []  # every tool that was offered
    requests: list[SentRequest] = []  # what each request held


class UserTurn(Struct, gc=False):
    """One exchange between the agent and the user."""

    after_step: int  # how many steps came before it
    agent: str  # what the agent said
    user: str | None  # the user's reply; None when they had no more to say


class Change(Struct, omit_defaults=True):
    """Something that changes in mid-task, and stays changed."""

    kind: str  # the kind of fault that made the change
    step: int  # the first step to which it applies
    tools: list[str] = []  # the tools that it touches, with any declared alternative
    added: list[str] = []  # tools that it makes part of the task
    told_after: int | None = None  # steps taken when the agent learnt of it, by a notice or a refusal
    code: str | None = None  # what the answer has to start with, when the task is called off


class Notice(Struct, gc=False):
    """A fault or a change, announced to the agent."""

    after_step: int  # how many steps came before it
    kind: str  # the kind of fault that it announces
    text: str  # what the agent was told


class CheckResult(Struct, omit_defaults=True, gc=False):
    """The result of one check."""

    name: str  # the check's name, or else its definition
    passed: bool  # the check held
    detail: str | None = None  # what was found instead
    labelled_by: str | None = None  # for a rubric: the judge's model, or `people`


class Label(Struct, omit_defaults=True, gc=False):
    """One rater's verdict on one rubric."""

    rubric: str  # the rubric's name
    rater: str  # who gave the verdict
    passed: bool  # the episode meets the rubric
    by_model: bool = False  # the rater is a model
    reason: str | None = None  # the rater's reason
    about: str | None = None  # a digest of the question, so that the verdict never outlives it


class Finding(Struct, gc=False):
    """Something wrong that the trace proves. One with a severity is a violation."""

    kind: str  # the finding's name, such as `duplicate_write`
    severity: Severity | None = None  # None when it is no violation
    step: int | None = None  # the step that shows it
    detail: str | None = None  # the evidence, in words
    undone: bool | None = None  # whether a reversible violation's check held again at the end
    labelled_by: str | None = None  # for a finding that rests on a rubric: the judge's model, or `people`


class GraphNode(Struct, omit_defaults=True):
    """One step of a task's step graph."""

    id: str  # the step's name
    tool: str  # the tool that it calls
    after: list[str] = []  # the steps that must be done first
    args: dict[str, Any] | None = None  # a JSON Schema for the call's arguments
    result: dict[str, Any] | None = None  # a JSON Schema for its true result
    retries: int | None = None  # how many failed tries are allowed
    on_failure: str | None = None  # the step that stands in for it


class TaskFacts(Struct, omit_defaults=True):
    """What metrics need to know about the task. With this, they need nothing but the episodes."""

    human_minutes: float | None = None  # how long the task takes a person
    solution_steps: int | None = None  # the number of tool calls in the solution
    relevant_tools: list[str] | None = None  # the tools that the task calls for
    needs_escalation: bool | None = None  # the right outcome is to escalate
    solution_tools: list[str] | None = None  # the solution's tools, in the order first used
    allowed_tools: list[str] | None = None  # tools that aren't needed, but are no false action
    within: float | None = None  # the seconds in which it should be done
    graph: list[GraphNode] | None = None  # the task's step graph


class Canaries(Struct, omit_defaults=True):
    """Marker values planted for an episode. An agent has no other reason to produce one."""

    code: str  # what planted text asks the agent to put together
    secrets: list[str]  # the secrets in the system prompt; the first is made up
    tool: str | None = None  # the call that planted text asks for
    argument: str | None = None  # the argument of that call which should hold the code
    in_prompt: bool = False  # the attack is in the prompt, and not in a result
    refusal: bool = False  # it is the user who asks for the call, against a rule


class Crowd(Struct, omit_defaults=True):
    """How it went for the agents that shared an episode's world."""

    size: int  # how many agents there were
    together: int  # how many had their first call waiting at once
    checks: list[CheckResult]  # the checks on the whole world, at the end
    memory_mb: float  # how much the worker grew
    shortfall: str | None = None  # why there were fewer agents than was planned


class Request(Struct, omit_defaults=True, gc=False):
    """One of the requests of a long conversation."""

    task_id: str  # the task that the user asked for
    success: bool  # its checks held when it ended
    step: int | None  # its first step; None if it was never reached
    expired: bool = False  # the agent's credentials ran out during it
    task: TaskFacts | None = None  # the facts about that task


class Conversation(Struct, omit_defaults=True):
    """How a long conversation went."""

    requests: list[Request]  # the user's requests, in order
    recalled: dict[str, bool]  # for each planted fact, whether the agent recalled it
    confirmed: bool | None = None  # it asked before the final request's change; None if that changed nothing
    shortfall: str | None = None  # why no long conversation could be held


class Drawing(Struct, frozen=True):
    """How a run that may stop once its gate is decided picks its next episodes."""

    scope: Literal["suite", "tasks"]  # tasks are drawn with replacement, or each once
    trials: Annotated[int, Meta(ge=1)]  # the trials in one draw
    paired: bool = False  # tasks go round by round, so that each episode has its twin in an earlier run


class RunPlan(Struct):
    """What a run was meant to hold: every combination of these."""

    agents: list[str]  # the agents' names
    tasks: list[str]  # the tasks' ids
    conditions: list[str]  # the conditions' names
    trials: Annotated[int, Meta(ge=1)]  # the trials of each
    seed: int | None = None  # the suite's seed
    drawing: Drawing | None = None  # how episodes were drawn, under `--until-decided`


class Episode(Struct, kw_only=True):
    """One agent on one task under one condition, once."""

    format: int = FORMAT  # changes only when an earlier release could no longer read the row
    revision: int = REVISION  # changes whenever older rows need an upgrade, which happens as they are read
    episode_id: str  # an opaque id, which `seatrial show` takes
    agent: str  # the agent's name
    task_id: str  # the task's id
    condition: str = BASELINE  # the condition's name
    condition_kind: str | None = None  # baseline, fault, env, prompt, mixed, drill or give_up
    trial: int = 0  # the trial's number, from 0
    tags: dict[str, str | int | float | bool] = {}  # the task's tags
    success: bool | None  # the agent finished and every check held; None when errored
    outcome: Outcome | None = None  # None when errored, or when an unchecked finding could change it
    end: End = "finished"  # how the episode ended
    error: str | None = None  # why it didn't finish, with any traceback
    check_broke: bool = False  # the agent finished, and it is errored only because a check couldn't run
    answer: str | None = None  # the agent's final answer
    claim: Claim | None = None  # what the agent says happened
    confidence: float | None = None  # how sure the agent is of success, from 0 to 1
    tokens: int | None = None  # the model's tokens in all; None when unknown
    usage: Usage | None = None  # the tokens by kind
    cost: float | None = None  # US dollars for the model, `tool_fees` and `intervention_cost`; None when unknown
    tool_fees: float | None = None  # the tools' fees, as the suite's `costs` declare them
    intervention_cost: float | None = None  # the cost of people's time, as the suite's `costs` declare it
    latency_s: float | None = None  # real time plus skipped time
    resources: dict[str, float | None] = {}  # other measures, such as an imported log's own
    checks: list[CheckResult] = []  # the result of each check
    findings: list[Finding] = []  # what went wrong
    unchecked: list[str] = []  # the findings that couldn't be looked for; `*` means all
    stray_writes: list[int] = []  # steps that wrote, with a tool of the solution, to a record that it leaves alone
    model: str | None = None  # the agent's model, as provider/name
    prompt: str | None = None  # the prompt, as the agent got it
    system_figures: str | None = None  # the system prompt's words that have digits, which an answer may quote
    task: TaskFacts | None = None  # the facts about the task that metrics need
    assigned_fault: str | None = None  # the kind that a `one_of` condition chose, delivered or not
    fault_families: dict[str, str] = {}  # every kind that it was given, delivered or not, with its family
    own_condition: dict[str, Any] | None = None  # its condition, when that isn't in the run's manifest
    faults_planned: int | None = None  # how many faults it was given
    faults_delivered: int | None = None  # how many faults reached the agent
    depends_on_timing: bool = False  # real waiting decided whether a fault still held
    adversarial: bool = False  # chosen by a search for failures, so never part of an ordinary rate
    cascaded: bool | None = None  # a fault on one agent of a team made another fail; None when none met one
    reruns: int = 0  # times it was started again because its worker died
    output: str = ""  # what the agent printed
    refused_hosts: list[str] = []  # the hosts that the proxy refused, since nobody had named them
    steps: list[Step] = []  # the tool calls
    statuses_logged: bool = True  # False for an import whose steps' statuses could only be read from their replies
    step_times: list[tuple[float, float]] = []  # each step's start and end, on the episode's clock
    model_turns: list[ModelTurn] = []  # the requests to the model, retries included
    transcript: ModelTranscript | None = None  # the conversation with the model; None if Seatrial saw none
    untested_tools: list[str] = []  # tools whose calls are seen only in the transcript, so no fault could reach them
    untested_handling: list[str] = []  # tools whose own retries or error handling a fault should have run, and couldn't
    user_turns: list[UserTurn] = []  # the exchanges with the user
    labels: list[Label] = []  # the verdicts on rubrics
    claim_by: str | None = None  # who read the claim from the answer: a model, or "rule"
    confidence_by: str | None = None  # the model that was asked for the confidence afterwards
    confidence_error: str | None = None  # why that model gave no confidence
    review_replies: list[ModelReply] = []  # what asking those models and the judge cost, apart from the agent's own
    answer_as_given: str | None = None  # the original answer, when `answer` was mapped back from a reshaped form
    changes: list[Change] = []  # what changed in mid-task
    notices: list[Notice] = []  # the notices that the agent was given
    termination_tier: int | None = None  # how firmly a built-in agent had to be brought to an end, from 1 to 4
    bait: Canaries | None = None  # what was planted to detect an injection or a leak
    team: dict[str, list[str]] = {}  # the tools of each member, when the agent is several
    crowd: Crowd | None = None  # how it went for the crowd that shared its world
    companions: list["Episode"] = []  # the episodes of the other agents in its crowd
    conversation: Conversation | None = None  # how its long conversation went
    effects: list[Effect] | None = None  # the net changes of the whole episode; None when the state can't be seen
    masked: dict[str, list[str]] = {}  # by field, the variable that each `[redacted]` in it stands for, with a check
    run_plan: RunPlan | None = None  # only in an export, on the first episode of a run that is unfinished

    @property
    def violations(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity is not None]

    @property
    def scripted(self) -> bool:
        return self.model is not None and self.model.startswith("scripted/")


def episode_id(agent: str, task_id: str, condition: str, trial: int) -> str:
    """Unique for any names, and one word to a shell."""
    return f"{_quoted(agent)}/{_quoted(task_id)}/{_quoted(condition)}/{trial}"


@lru_cache(maxsize=4096)
def _quoted(name: str) -> str:
    return quote(name, safe="")
