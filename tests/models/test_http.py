"""The variables that the providers' own clients obey, and that none of those clients is needed."""

import ssl
import subprocess
import sys

import pytest
from models.servers import Server, finishes
from support.harness import scaffold_episode

from seatrial import InputError
from seatrial.models.http import proxy_for
from seatrial.models.registry import connect
from seatrial.models.settings import ModelSettings

ELSEWHERE = "http://model.invalid/v1"  # only ever named to the test's own proxy


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_a_request_goes_through_the_users_proxy_with_its_password(server, monkeypatch, variable):
    monkeypatch.setenv(variable, server.url.replace("//", "//ana:pw@"))
    server.plays(finishes())
    assert scaffold_episode({"model": "openai/small", "base_url": ELSEWHERE}).end == "finished"
    assert server.paths == [f"{ELSEWHERE}/chat/completions"]
    assert server.headers[0]["Proxy-Authorization"] == "Basic YW5hOnB3"


def test_no_proxy_and_this_machine_are_reached_directly(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", ".inside.invalid")
    hosts = ("model.invalid", "model.inside.invalid", "localhost:8000")
    assert [proxy_for(f"https://{host}") for host in hosts] == ["http://127.0.0.1:3128", None, None]


def test_a_socks_proxy_is_refused_before_the_run(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1080")
    with pytest.raises(InputError, match="SOCKS"):
        connect(ModelSettings(model="openai/small", base_url=ELSEWHERE)).preflight()


def test_a_private_certificate_is_trusted_only_through_its_variable(tmp_path, monkeypatch):
    key = tmp_path / "key.pem"
    certificate = tmp_path / "certificate.pem"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -addext"
    subprocess.run(
        [*make.split(), "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Server(context)
    model = connect(ModelSettings.model_validate(server.agent()))
    try:
        with pytest.raises(InputError, match="certificate"):
            model.preflight()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
        with pytest.raises(InputError, match="SSL_CERT_FILE"):
            model.preflight()
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        server.plays(finishes())
        assert scaffold_episode(server.agent()).end == "finished"
    finally:
        server.close()


def test_the_header_variables_of_the_providers_clients_are_sent(server, monkeypatch):
    monkeypatch.setenv("OPENAI_PROJECT_ID", "p1")
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Team: a\nX-Route: b:c")
    server.plays(finishes())
    scaffold_episode(server.agent())
    scaffold_episode(server.agent("anthropic"))
    assert (server.headers[0]["OpenAI-Project"], server.headers[1]["X-Route"]) == ("p1", "b:c")


@pytest.mark.parametrize("host", ["127.0.0.1:{}", ":{}", "http://127.0.0.1:{}/"])
def test_ollama_host_is_read_in_each_of_its_forms(server, monkeypatch, host):
    monkeypatch.setenv("OLLAMA_HOST", host.format(server.server_port))
    server.plays(finishes())
    assert scaffold_episode({"model": "ollama/small"}).end == "finished"


def test_no_providers_sdk_is_needed(server):
    program = """if True:
        import asyncio, sys
        sys.modules.update(openai=None, anthropic=None, ollama=None)
        import seatrial.gateway.server
        from seatrial.core.model import Message, ModelRequest
        from seatrial.models.registry import connect
        from seatrial.models.settings import ModelSettings

        async def ask(provider):
            model = connect(ModelSettings(model=f"{provider}/small", base_url=sys.argv[1]))
            print((await model.complete(ModelRequest([Message("user", "Go")]))).tool_calls[0].name)
            await model.aclose()

        for provider in ("openai", "anthropic", "ollama"):
            asyncio.run(ask(provider))
    """
    server.plays(finishes())
    done = subprocess.run([sys.executable, "-c", program, server.url], capture_output=True, text=True)
    assert done.stdout.split() == ["finish"] * 3, done.stderr
