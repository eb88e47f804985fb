"""Getting between a program and its backends, through nothing but its environment and its arguments."""

import re
import ssl
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from yarl import URL

from seatrial.gateway.backend.certificates import authority_pem
from seatrial.worlds.http.addresses import server_of

# Each names the whole list of authorities that some client trusts.
BUNDLE_VARIABLES = (
    "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE", "GIT_SSL_CAINFO", "HTTPLIB2_CA_CERTS",
    "DENO_CERT",
)  # fmt: skip
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy")
_MODEL_VARIABLE = re.compile(r"(OPENAI|ANTHROPIC|OLLAMA|LLM|MODEL)\w*_(URL|BASE|ENDPOINT|HOST)$")
_PRELOADS = Path(__file__).parent / "preload"
_ORIGIN = re.compile(r"^(--?[\w-]+=|\w+=)?(https?://[^/?#@\s,]+)", re.IGNORECASE)


@dataclass(frozen=True)
class Detour:
    """Where one episode's requests are to go."""

    proxy: URL
    aliases: Mapping[URL, URL]  # for each backend's origin, the episode's own address
    allowed: Sequence[str]  # hosts

    def rewritten(self, value: str) -> str:
        """A value that starts with a backend's address, perhaps after `--flag=`, leads to the episode's own."""
        found = _ORIGIN.match(value)
        url = found and _parsed(found[2])
        for origin, alias in self.aliases.items():
            if found and url and (url.scheme, server_of(url)) == (origin.scheme, server_of(origin)):
                return f"{found[1] or ''}{alias}{value[found.end() :]}"
        return value

    def environment(self, usual: Mapping[str, str], folder: Path) -> dict[str, str]:
        """All of a program's variables. The certificates that they name are written in `folder`."""
        given = {name: self.rewritten(value) for name, value in usual.items() if name.upper() != "ALL_PROXY"}
        given |= dict.fromkeys(_PROXY_VARIABLES, str(self.proxy))
        given |= dict.fromkeys(("NO_PROXY", "no_proxy"), "")  # or loopback, where most backends are, would go around
        model_servers = [_parsed(value) for name, value in usual.items() if _MODEL_VARIABLE.search(name)]
        return given | _trust(usual, folder) | self._preloads(usual, [*self.aliases, *model_servers])

    def only_for(self, servers: Iterable[URL], usual: Mapping[str, str], folder: Path) -> dict[str, str]:
        """The same, but only connections to these servers are led away, and only in Python and Node.js."""
        trust = {name: value for name, value in _trust(usual, folder).items() if name not in BUNDLE_VARIABLES}
        return {**usual, **trust, **self._preloads(usual, servers), "SEATRIAL_PROXY_SERVERS_ONLY": "1"}

    def _preloads(self, usual: Mapping[str, str], addresses: Iterable[URL | None]) -> dict[str, str]:
        servers = [url for url in addresses if url and url.host and url.port]
        node_preload = str(_PRELOADS / "node.cjs").replace("\\", "\\\\").replace('"', '\\"')
        return {
            "SEATRIAL_PROXY_PORT": str(self.proxy.port),
            "SEATRIAL_PROXY_SERVERS": " ".join(f"{url.host}:{url.port}" for url in servers),
            "SEATRIAL_PROXY_EXEMPT": " ".join(self.allowed),
            "PYTHONPATH": ":".join(filter(None, (str(_PRELOADS), usual.get("PYTHONPATH")))),
            "NODE_OPTIONS": f'{usual.get("NODE_OPTIONS", "")} --require "{node_preload}"'.lstrip(),
        }


def _trust(usual: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Each list keeps what it held, since allowed hosts show their own certificates."""
    ours = folder / "authority.pem"
    ours.write_bytes(authority_pem())
    bundles: dict[str | None, Path] = {None: ours}
    given = {"SEATRIAL_CA_FILE": str(ours)}
    defaults = dict.fromkeys(BUNDLE_VARIABLES, ssl.get_default_verify_paths().cafile) | {"NODE_EXTRA_CA_CERTS": None}
    for name, default in defaults.items():
        theirs = usual[name] if Path(usual.get(name, "")).is_file() else default
        if theirs is not None and theirs not in bundles:
            bundles[theirs] = folder / f"authorities-{len(bundles)}.pem"
            bundles[theirs].write_bytes(authority_pem() + Path(theirs).read_bytes())
        given[name] = str(bundles[theirs])
    return given


def _parsed(address: str) -> URL | None:
    try:
        url = URL(address if "://" in address else f"http://{address}")
        return url if url.port else None
    except ValueError:
        return None
