"""What a suite file may say of the models that it consults beside its agents."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from seatrial.core.rubric import PEOPLE
from seatrial.core.spec import Count, ShortForm, wrong_key
from seatrial.models.settings import ModelSettings


class LanguageModel(ModelSettings):
    @model_validator(mode="after")
    def _can_read(self) -> Self:
        if self.scripted:
            raise wrong_key("model", "a scripted model only plays solutions; this needs a language model")
        return self


class Rephraser(LanguageModel):
    count: Count = Field(5, description="How many rephrasings of each prompt. Trials take them in turn.")


def _from_a_name(written: Any) -> Any:
    return {"model": written} if isinstance(written, str) and written != PEOPLE else written


JudgeSpec = Annotated[
    Annotated[Literal["people"], Tag("<people>")] | Annotated[LanguageModel, Tag("<model>")],
    Discriminator(lambda written: "<people>" if written == PEOPLE else "<model>"),
    ShortForm(_from_a_name),
]
RephraserSpec = Annotated[Rephraser, ShortForm(_from_a_name)]
