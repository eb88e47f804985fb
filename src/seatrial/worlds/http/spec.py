"""`http`, as a kind of source."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field
from yarl import URL

from seatrial.core.spec import Name, ShortForm, Spec
from seatrial.worlds.http.addresses import is_loopback
from seatrial.worlds.http.openapi import OpenApi
from seatrial.worlds.http.source import HttpSource
from seatrial.worlds.settings import Address
from seatrial.worlds.spec import LoadContext, SourceSpec
from seatrial.worlds.traits import Names, Traits


def _a_host(written: str) -> str:
    """People paste a whole address as often as a host."""
    url = URL(written.strip() if "://" in written else f"//{written.strip()}")
    if not url.host or " " in url.host or "*" in url.host[1:]:
        raise ValueError("expected a host, such as api.example.com, *.example.com or localhost:6333")
    return f"{url.host}:{url.explicit_port}" if url.explicit_port else url.host


Hosts = Annotated[Names, AfterValidator(lambda hosts: [*map(_a_host, hosts)])]


def _a_variable(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("expected the name of an environment variable, such as API_URL")
    return name


class HttpSettings(Spec):
    url: Address = Field(description="The backend's address. It names the whole server: the host and the port.")
    variable: Annotated[str, AfterValidator(_a_variable)] | None = Field(
        None, description="An environment variable in which a command is given that address."
    )
    openapi: Name | None = Field(None, description="An OpenAPI file, which names requests and says which write.")
    allow: Hosts = Field([], description="Other hosts that the agent may reach, untouched.")
    live: bool = Field(False, description="Needed for a backend that isn't on loopback, since trials repeat writes.")
    ca: Name | None = Field(None, description="A file with the authority that signed the backend's certificate.")
    isolated: bool = Field(False, description="Whether two episodes can run at once without meeting in the backend.")
    writes: Names = Field([], description="The requests that change something: names or globs.")
    reads: Names = Field([], description="The requests that change nothing, such as `POST /search`.")
    idempotent: Names = Field([], description="The writes that are safe to repeat.")
    irreversible: Names = Field([], description="The writes that can't be undone.")


def _as_settings(written: Any) -> Any:
    return {"url": written} if isinstance(written, str) else written


class HttpSpec(SourceSpec):
    http: Annotated[HttpSettings, ShortForm(_as_settings)] = Field(
        description="An HTTP backend: its settings, or just its address."
    )

    def load(self, context: LoadContext) -> HttpSource:
        settings = self.http
        written = context.written.at("http")
        url = URL(settings.url)
        if not is_loopback(url.host) and not settings.live:
            raise written.error(
                f"{url.host} isn't on this machine, and a trial repeats writes on purpose. "
                "If it is a test system, say `live: true` beside its `url`"
            )
        files = {key: context.folder.absolute() / name for key in ("openapi", "ca") if (name := getattr(settings, key))}
        for key, file in files.items():
            if not file.is_file():
                raise written.error(f"there is no file {getattr(settings, key)!r} beside the suite", key)
        return HttpSource(
            context.name or url.raw_authority,
            settings.url,
            traits=Traits(**settings.model_dump(include=set(Traits.model_fields))),
            api=OpenApi(files["openapi"]) if "openapi" in files else None,
            variable=settings.variable,
            allowed=settings.allow,
            authority=files.get("ca"),
            isolated=settings.isolated,
        )
