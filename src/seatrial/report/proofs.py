"""What `seatrial check` found, as text."""

from collections.abc import Sequence

from seatrial.core.text import first_of, safe
from seatrial.engine.proof import Proof

_MOST_NAMED = 10


def render_proofs(proofs: Sequence[Proof]) -> str:
    lines = [f"FAIL  {proof.task_id}: {problem}" for proof in proofs for problem in proof.problems]
    tried = [proof for proof in proofs if not (proof.needs_people or proof.needs_clean_runs)]
    proven = [proof for proof in tried if proof.has_solution and not proof.problems and not proof.unplayable]
    unsolved = [proof.task_id for proof in tried if not proof.has_solution and not proof.problems]
    lines.append(f"The suite is valid. Tasks proven: {len(proven):,} of {len(proofs):,}.")
    if proven:
        writes = sum(proof.writes_left_out for proof in proven)
        lines.append(
            "For those, the solution passes, an idle agent fails, episodes start from the same state, "
            f"and leaving out any one write fails ({writes:,} tried)."
        )
    if unsolved:
        named = first_of(unsolved, _MOST_NAMED)
        lines.append(f"An idle agent fails these, but with no `solution` they may be impossible to pass: {named}")
    if unplayable := [proof for proof in tried if proof.unplayable and not proof.problems]:
        named = first_of([proof.task_id for proof in unplayable], _MOST_NAMED)
        lines.append(f"An idle agent fails these, but their solutions can't be played: {named}")
        lines.append(f"  {unplayable[0].unplayable}.")
    if unchecked := [proof.task_id for proof in proofs if proof.needs_clean_runs]:
        named = first_of(unchecked, _MOST_NAMED)
        lines.append(f"These have no checks, so an episode passes if it does the same as the clean runs: {named}")
    if untried := sum(proof.needs_people for proof in proofs):
        lines.append(f"Only people can judge {untried:,} of them, so those weren't tried.")
    return safe("\n".join(lines))
