"""Arguments and flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

# Flags of the commands that read other tools' logs.

Mapping = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=NAME", help="Read a field from this column, key or attribute. Repeatable."),
]
Outcomes = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table or JSON Lines that gives each episode's outcome.")
]
Score = Annotated[str | None, typer.Option(metavar="NAME", help="Which of several scores means success.")]
PassAt = Annotated[
    float | None, typer.Option(metavar="SCORE", help="The lowest score that is a success. The default is 1.")
]
Writes = Annotated[
    list[str] | None,
    typer.Option(metavar="TOOL", help="A tool, or glob, that writes, so that a repeat is a duplicate. Repeatable."),
]


SuiteFile = Annotated[Path, typer.Argument(metavar="SUITE", help="A suite file, in YAML or JSON.", show_default=False)]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.", show_default=False)]
EpisodeId = Annotated[str, typer.Argument(metavar="EPISODE", help="An id, such as hasty/refund-A1/baseline/0.")]
MovedSuite = Annotated[
    Path | None, typer.Option("--suite", metavar="FILE", help="The run's suite, if it has moved since.")
]
Tasks = Annotated[list[str] | None, typer.Option("--task", metavar="ID", help="Only this task. Repeatable.")]
Workers = Annotated[int, typer.Option(metavar="N", min=1, help="Worker processes.")]
Concurrency = Annotated[int, typer.Option(metavar="N", min=1, help="Episodes in flight in each worker.")]
MaxCost = Annotated[float | None, typer.Option(metavar="DOLLARS", help="Start no episode once this much is spent.")]
MaxTokens = Annotated[int | None, typer.Option(metavar="N", help="Start no episode once this many tokens are spent.")]
OneAgent = Annotated[str | None, typer.Option("--agent", metavar="NAME", help="Needed if the suite has several.")]
Families = Annotated[str, typer.Option(metavar="A,B", help="The families of fault to try.")]
FAMILIES = "timeout,auth,friction,malformed,paging"
Seed = Annotated[int | None, typer.Option(metavar="N", help="For the search's choices. The default is the suite's.")]
