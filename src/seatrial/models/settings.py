"""Which model to call, and how, as a suite file says it."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, JsonValue, field_validator, model_validator

from seatrial.core.errors import unknown
from seatrial.core.model import Usage
from seatrial.core.secrets import holds_key
from seatrial.core.spec import Count, Name, Positive, Spec, wrong_key
from seatrial.models import prices

PROVIDERS = ("scripted", "openai", "anthropic", "ollama")
SCRIPTED = ("naive", "retry", "careful")
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")

_OWN_KEYS = ("model", "temperature", "max_tokens")
_THE_AGENTS_KEYS = ("messages", "input", "system", "tools", "stream")


def _is_an_address(url: str) -> str:
    parts = urlsplit(url.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("expected an address that starts with http:// or https://")
    if parts.username or parts.password or parts.query:
        raise ValueError(
            "an address is stored with the run, so it takes no password or query; "
            "use `api_key_env`, or a service's `token_env`"
        )
    return url.strip()


def _names_a_variable(variable: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", variable):
        raise ValueError("expected the name of an environment variable, such as MY_API_KEY, not its value")
    holds_key(variable)
    return variable


Address = Annotated[str, AfterValidator(_is_an_address)]
KeyVariable = Annotated[str, AfterValidator(_names_a_variable)]


Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]


class Price(Spec):
    """US dollars for a million tokens. Cached tokens cost the same as input, unless they are given."""

    input: Dollars = Field(description="Input tokens that no cache held.")
    output: Dollars = Field(description="Output tokens.")
    cache_read: Dollars | None = Field(None, description="Tokens read from a cache. The default is the input price.")
    cache_write: Dollars | None = Field(None, description="Tokens written to a cache. The default is the input price.")
    cache_write_1h: Dollars | None = Field(
        None, description="Tokens written to a one-hour cache. The default is twice the input price."
    )

    def of(self, usage: Usage, hour_writes: int = 0) -> float:
        read = self.input if self.cache_read is None else self.cache_read
        write = self.input if self.cache_write is None else self.cache_write
        hour_write = 2 * self.input if self.cache_write_1h is None else self.cache_write_1h
        cached = usage.cache_read * read + (usage.cache_write - hour_writes) * write + hour_writes * hour_write
        return (usage.input * self.input + cached + usage.output * self.output) / 1e6


class ModelSettings(Spec):
    model: str = Field(description="`provider/name`. The providers are `openai`, `anthropic`, `ollama` and `scripted`.")
    base_url: Address | None = Field(None, description="The server's address, when it isn't the provider's own.")
    api_key_env: KeyVariable | None = Field(
        None, description="The name of the environment variable that holds the key."
    )
    api_version: Name | None = Field(None, description="Azure OpenAI's API version. `base_url` is then the endpoint.")
    temperature: float | None = Field(None, ge=0, le=2, strict=True, description="The sampling temperature.")
    max_tokens: Count | None = Field(None, description="The most tokens in one reply.")
    timeout: Positive = Field(60.0, description="Seconds to wait for one reply.")
    price: Price | None = Field(
        None, description="The price of a model with no list price, or in place of its list price."
    )
    api: Literal["chat", "responses"] | None = Field(
        None, description="Which of OpenAI's protocols to speak. By default, the one that the server and model need."
    )
    options: dict[str, JsonValue] | None = Field(
        None, description="Any other settings of the provider's, such as reasoning_effort or num_ctx, sent as they are."
    )

    @field_validator("options")
    @classmethod
    def _leave_the_rest_alone(cls, options: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        for name in options or ():
            if name in _OWN_KEYS:
                raise wrong_key(name, f"`{name}` has a key of its own: write it beside `options`, not under it")
            if name in _THE_AGENTS_KEYS:
                raise wrong_key(name, f"`{name}` is the agent's to send, so it can't be one of the `options`")
        if not isinstance((options or {}).get("options", {}), dict):
            raise wrong_key("options", "expected a mapping of settings")
        return options

    @field_validator("model")
    @classmethod
    def _names_a_model(cls, model: str) -> str:
        provider, _, name = model.strip().partition("/")
        if not name.strip():
            raise ValueError(f"a model is written provider/name, such as openai/gpt-4o-mini, not {model!r}")
        if provider not in PROVIDERS:
            raise ValueError(unknown("provider", provider, PROVIDERS))
        if provider == "scripted" and name not in SCRIPTED:
            raise ValueError(unknown("scripted model", name, SCRIPTED))
        return f"{provider}/{name.strip()}"

    @field_validator("api_version", mode="before")
    @classmethod
    def _date_as_text(cls, version: object) -> object:
        return version.isoformat() if hasattr(version, "isoformat") else version

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        if self.api_version and (self.provider != "openai" or not self.base_url):
            raise wrong_key("api_version", "`api_version` is for Azure: it needs an openai/ model and a `base_url`")
        if self.api and self.provider != "openai":
            raise wrong_key("api", "`api` chooses between OpenAI's protocols, so it needs an openai/ model")
        for key in ("base_url", "api_key_env", "price", "options"):
            if self.scripted and getattr(self, key):
                raise wrong_key(key, f"a scripted model calls no server, so it takes no `{key}`")
        return self

    def cost(
        self, usage: Usage | None, billed_as: str | None = None, address: str | None = None, hour_writes: int = 0
    ) -> float | None:
        """US dollars for one request, or None if the price is unknown. `hour_writes` are among its cache writes."""
        if usage is None:
            return None
        hour_writes = min(hour_writes, usage.cache_write)
        if self.price is not None:
            return self.price.of(usage, hour_writes)
        return prices.price(billed_as or self.model, usage, address or self.base_url, hour_writes)

    def is_azure(self, address: str) -> bool:
        return bool(self.api_version) or (urlsplit(address).hostname or "").endswith(".azure.com")

    def billed_as(self, asked: str, answered: object, address: str) -> str:
        """An Azure deployment can be called anything, so only the reply says which model is billed."""
        return f"azure/{answered}" if asked.startswith("openai/") and self.is_azure(address) else asked

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    @property
    def model_name(self) -> str:
        """The name that the provider knows, which may have slashes of its own."""
        return self.model.partition("/")[2]

    @property
    def needs_tool_calls(self) -> bool:
        return True

    @property
    def requests_a_step(self) -> int:
        """For estimates."""
        return 1

    @property
    def preamble(self) -> str:
        """For estimates: what every request carries beside the task and its tools."""
        return ""

    @property
    def scripted(self) -> bool:
        return self.provider == "scripted"
