from contextlib import chdir

import typer

from seatrial.cli.shared.exits import Exit, say
from seatrial.cli.shared.options import SuiteFile, Tasks


def command(suite: SuiteFile, task: Tasks = None) -> None:
    """Validate a suite, and prove that its tasks can be passed and failed.

    For each task: its solution passes, an idle agent fails, leaving out any one write fails, and every episode starts
    from the same state. None of the suite's agents or models is called.

    Example: seatrial check suite.yaml
    """
    from seatrial.engine.proof import prove_all
    from seatrial.report.proofs import render_proofs
    from seatrial.suite.load import Source, load_suite
    from seatrial.suite.running.launch import warnings

    loaded = load_suite(Source(suite, tasks=task or ()))
    for warning in warnings(loaded):
        say(warning)
    with chdir(loaded.workdir):
        proofs = prove_all(loaded.experiment)
    print(render_proofs(proofs))
    raise typer.Exit(Exit.FAILED if any(proof.problems for proof in proofs) else Exit.PASSED)
