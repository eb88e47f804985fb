"""requests, botocore and the Stripe SDK beneath wrapped tools. .ci/slow/inprocess.sh installs them."""

import json
import os
import socket
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
from support.backend import BIG
from support.harness import ROOT, episode, finished, kinds, seatrial, write

from seatrial import World

pytestmark = pytest.mark.slow
LOST = {"kind": "timeout", "when": "after"}


def called_once(tool, *faults):
    world = World("w")
    wrapped = world.wrap(tool)
    return finished(episode(lambda env: [wrapped()] and "ok", faults, world=world, checks=[{"answer": "ok"}]))


@pytest.mark.parametrize(
    "fault", [LOST, {"kind": "connection_reset", "when": "after"}, {"kind": "bad_gateway", "when": "after"}]
)
@pytest.mark.parametrize(("headers", "refunds"), [({}, 2), ({"Idempotency-Key": "one"}, 1)])
def test_urllib3s_retry_really_runs(server, fault, headers, refunds):
    import requests
    from urllib3 import Retry

    def refund():
        with requests.Session() as session:
            retry = Retry(total=2, allowed_methods=None, status_forcelist=[502])
            session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retry))
            return session.post(f"{server.url}/refunds", json={"cents": 500}, headers=headers, timeout=20).json()

    played = called_once(refund, fault)
    assert len(server.refunds) == refunds
    assert kinds(played) == ["duplicate_write"] * (refunds - 1)


def test_requests_gets_true_replies_on_one_connection(server):
    import requests

    def look():
        with requests.Session() as session:
            assert session.get(f"{server.url}/gzip").json() == {"zipped": True}
            assert session.get(f"{server.url}/big").content == BIG
            assert session.head(f"{server.url}/orders/A1").content == b""
            assert session.get(f"{server.url}/moved").json()["headers"]["Cookie"] == "visit=1"
            with pytest.raises(requests.ConnectionError):
                session.put(f"{server.url}/hangup")

    assert len(called_once(look).steps[0].requests) == 6
    assert len(set(map(id, server.requests))) == 1


def test_botocore_retries_and_uploads(server, monkeypatch):
    import botocore.session
    from botocore.config import Config

    monkeypatch.setattr(server.RequestHandlerClass, "put_files", lambda handler: handler.answer(b""), raising=False)

    def client(service):
        config = Config(retries={"mode": "standard"}, s3={"addressing_style": "path"})
        return botocore.session.Session().create_client(
            service,
            "us-east-1",
            endpoint_url=server.url,
            aws_access_key_id="id",
            aws_secret_access_key="key",
            config=config,
        )

    def send():
        client("s3").put_object(Bucket="files", Key="note", Body=b"text")
        client("sqs").send_message(QueueUrl=f"{server.url}/queue", MessageBody="refund")

    played = called_once(send, LOST | {"tool": "POST / SendMessage"})
    assert [each.tool for each in played.steps[0].requests] == ["PUT /files/note", *["POST / SendMessage"] * 2]
    assert server.seen[0][-1] == b"text"
    assert len(server.seen) == 3


@pytest.fixture
def stripe_url():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        script = ROOT / "tests/hunt/trying/clients/stripe_backend.py"
        with subprocess.Popen(
            [sys.executable, script, str(listening.fileno())], pass_fds=[listening.fileno()]
        ) as backend:
            yield f"http://127.0.0.1:{listening.getsockname()[1]}"
            with suppress(ProcessLookupError):
                backend.kill()


@pytest.mark.parametrize(("tool", "refunds", "code"), [("own_retry", 3, 1), ("sdk_retry", 2, 0)])
@pytest.mark.parametrize("state", ["", "state: {get: URL/refunds}"])
def test_the_stripe_sdk(stripe_url, tmp_path, tool, refunds, code, state):
    suite = f"""
        world:
          python: shop.py:world
          {state.replace("URL", stripe_url)}
        trials: 1
        agents: {{mine: {{python: shop.py:agent}}}}
        tasks: [{{id: t, prompt: Refund 500, checks: [{{answer: ok}}]}}]
        conditions: {{lost: {{faults: [{{kind: timeout, tool: refund, when: after}}]}}}}
        gate: [{{finding: duplicate_write, max: 0}}]
    """
    write(tmp_path, {"suite.yaml": suite, "shop.py": (Path(__file__).parent / "stripe_shop/shop.py").read_text()})
    charge = urllib.request.urlopen(f"{stripe_url}/charge", timeout=60).read().decode()
    variables = os.environ | {"BACKEND": stripe_url, "CHARGE": charge, "TOOL": tool}
    done = seatrial("run", "suite.yaml", "--out", "run", cwd=tmp_path, env=variables)
    assert done.returncode == code, done.stdout + done.stderr
    assert (
        len(json.load(urllib.request.urlopen(f"{stripe_url}/refunds"))["refunds"]) == refunds
    )  # one is the clean run's
