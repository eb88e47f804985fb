"""Commands that run a suite: check, run and serve."""

from contextlib import chdir
from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import Concurrency, MaxCost, MaxTokens, SuiteFile, Tasks


def check(suite: SuiteFile, task: Tasks = None) -> None:
    """Validate a suite, and prove that its tasks can be passed and failed.

    For each task: its solution passes, an idle agent fails, leaving out any one write fails, and every episode starts
    from the same state. None of the suite's agents or models is called.

    Example: seatrial check suite.yaml
    """
    from seatrial.engine.proof import prove_all
    from seatrial.report.proofs import render_proofs
    from seatrial.suite.load import SuiteSource, load_suite
    from seatrial.suite.running.launch import warnings

    loaded = load_suite(SuiteSource(suite, tasks=task or ()))
    for warning in warnings(loaded):
        say(warning)
    with chdir(loaded.workdir):
        proofs = prove_all(loaded.experiment)
    print(render_proofs(proofs))
    raise typer.Exit(Exit.FAILED if any(proof.problems for proof in proofs) else Exit.PASSED)


def run(
    suite: SuiteFile,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the run. The default is under runs/.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run in --out, or this suite's latest.")] = False,
    task: Tasks = None,
    agent: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this agent. Repeatable.")] = None,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this condition, and the baseline. Repeatable.")
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", min=1, help="In place of the suite's trials.")] = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Worker processes: 1, or on Ray one for each CPU.")
    ] = None,
    concurrency: Concurrency = 8,
    max_cost: MaxCost = None,
    max_tokens: MaxTokens = None,
    until_decided: Annotated[
        bool, typer.Option("--until-decided", help="Stop as soon as the suite's gate passes or fails.")
    ] = False,
    against: Annotated[
        Path | None, typer.Option(metavar="RUN", help="An earlier run, not to fall behind. The gate compares with it.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster. `local` starts one.")
    ] = None,
    otlp_endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Also send each episode as a trace to this OTLP/HTTP endpoint.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate model calls and cost from a few real clean episodes.")
    ] = False,
    probe: Annotated[
        int, typer.Option(metavar="N", min=0, help="How many episodes --dry-run runs for each agent.")
    ] = 3,
    debug: Annotated[
        bool, typer.Option("--debug", help="Run one episode in this process, with no deadline, and show it.")
    ] = False,
    trial: Annotated[int, typer.Option(metavar="N", min=0, max=2**31, help="Which trial --debug runs.")] = 0,
) -> None:
    """Run a suite, clean and under faults, and apply its gate.

    Example: seatrial run suite.yaml --out runs/first
    """
    from seatrial.cli.shared import forecast, running
    from seatrial.interop.otel.sender import live_export
    from seatrial.suite.load import SuiteSource, load_suite
    from seatrial.suite.running.launch import Options

    loaded = load_suite(SuiteSource(suite, None, task or (), agent or (), condition or (), trials))
    options = Options(out, resume, workers, concurrency, max_cost, max_tokens, ray, until_decided, against)
    if dry_run:
        print(forecast.dry_run(loaded, options, probe))
    elif debug:
        from seatrial.cli.shared import debugging

        raise typer.Exit(debugging.debug(loaded, trial, out))
    else:
        with live_export(otlp_endpoint, loaded.experiment.name, say) as sinks:
            raise typer.Exit(running.conduct(loaded, options, sinks))


def serve(
    suite: SuiteFile,
    task: Annotated[str | None, typer.Option(metavar="ID", help="The default is the first.")] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="The default is the first that isn't the baseline.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose model, deliver and wait to use. The default is the first.")
    ] = None,
    trial: Annotated[int, typer.Option(metavar="N", min=0, help="The first episode's trial, which seeds it.")] = 0,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The default is any free one.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the record. The default is under runs/.")
    ] = None,
) -> None:
    """Keep a faulty gateway up, to try an agent by hand, and record what happens.

    It prints the addresses as shell variables. Type the agent's answer to end an episode and start a fresh one.

    Example: seatrial serve suite.yaml --condition lost-reply
    """
    from seatrial.cli.shared import serving
    from seatrial.suite.load import SuiteSource, load_suite

    tasks, agents, conditions = ([] if name is None else [name] for name in (task, agent, condition))
    serving.attend(load_suite(SuiteSource(suite, None, tasks, agents, conditions)), out, port, trial)
