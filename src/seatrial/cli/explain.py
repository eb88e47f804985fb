from typing import Annotated

import typer


def command(
    metric: Annotated[
        str | None, typer.Argument(metavar="[METRIC]", help="A metric or a finding. Leave it out for the list.")
    ] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print the whole dictionary as Markdown.")] = False,
) -> None:
    """Say what a metric means, what it is counted over, and when it is undefined.

    Example: seatrial explain retention
    """
    from seatrial.report.dictionary import explain, page

    print(page() if markdown else explain(metric))
