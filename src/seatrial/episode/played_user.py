"""A user who is played by a language model."""

from seatrial.core.errors import ModelError
from seatrial.core.model import Message, ModelReply, ModelRequest, spoken
from seatrial.core.task import PlayedUser, Task
from seatrial.models.registry import connect
from seatrial.models.settings import ModelSettings

END = "[END]"
_PART = """\
You are playing a person who has asked an assistant for help. You are not the assistant.

Who you are, and what you know:
{persona}

Your first message was:
{opening}

Answer the assistant as this person would, in a sentence or two. Give a fact only when it is asked for, and never \
make one up. When your request has been dealt with, or can't be, reply with {end} and nothing else."""


def settings_of(user: PlayedUser) -> ModelSettings:
    return UserModel.model_validate(user.model_dump(exclude={"persona", "turns"}, exclude_none=True))


class UserModel(ModelSettings):
    @property
    def needs_tool_calls(self) -> bool:
        return False


class ModelUser:
    """It sees what the agent says, and never a tool call or the state. What it spends goes to `spent`."""

    def __init__(self, task: Task, user: PlayedUser, spent: list[ModelReply]) -> None:
        self.opening = task.prompt
        self._user = user
        self._spent = spent
        self._provider = connect(settings_of(user))
        self._model = self._provider.for_task(task)
        self._messages = [Message("system", _PART.format(persona=user.persona, opening=task.prompt, end=END))]
        self._turns_left = user.turns

    async def hear(self, text: str) -> str | None:
        if not self._turns_left:
            return None
        self._messages.append(Message("user", text.strip() or "(The assistant says nothing.)"))
        request = ModelRequest(tuple(self._messages), (), self._user.temperature, self._user.max_tokens)
        try:
            reply = await self._model.complete(request)
        except ModelError as error:
            raise ModelError(f"the model that plays the user failed: {error}") from error
        self._spent.append(ModelReply(usage=reply.usage, cost=reply.cost))
        said = spoken(reply)
        if not said:
            raise ModelError("the model that plays the user said nothing; raise its `max_tokens`")
        self._messages.append(Message("assistant", said))
        # Words beside the mark, as in "Yes, go ahead. [END]", still have to reach the agent.
        self._turns_left = 0 if END in said else self._turns_left - 1
        return said.replace(END, "").strip() or None

    async def aclose(self) -> None:
        await self._provider.aclose()
