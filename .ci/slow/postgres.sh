#!/usr/bin/env bash
# PostgreSQL as an example and as a state, on a private cluster of Debian's build that listens on loopback alone.
set -euo pipefail

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
    bash .ci/apt.sh postgresql
fi
bin=$(dirname "$(compgen -G '/usr/lib/postgresql/*/bin/initdb' | sort -V | tail -n 1)")

uv venv --quiet --allow-existing --python .venv/bin/python .venvs/postgres
uv pip install --quiet --python .venvs/postgres --editable . --group dev 'psycopg[binary]'

cluster=$(mktemp -d)
as_owner() { # the server refuses to run as root
    if ((EUID == 0)); then (cd "$cluster" && runuser -u postgres -- "$@"); else "$@"; fi
}
trap 'as_owner "$bin/pg_ctl" -D "$cluster/data" -m immediate stop >/dev/null || true; rm -rf "$cluster"' EXIT

python=.venvs/postgres/bin/python
PGPORT=$($python -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
PGPASSWORD=$($python -c 'import secrets; print(secrets.token_hex())')
export PGHOST=127.0.0.1 PGPORT PGUSER=seatrial PGPASSWORD SEATRIAL_TEST_POSTGRES=1
echo "$PGPASSWORD" >"$cluster/password"
((EUID != 0)) || chown -R postgres "$cluster"

as_owner "$bin/initdb" -D "$cluster/data" -U seatrial -A scram-sha-256 --pwfile "$cluster/password" \
    -E UTF8 --no-locale --no-sync >/dev/null
as_owner "$bin/pg_ctl" -D "$cluster/data" -l "$cluster/log" -w start \
    -o "-h 127.0.0.1 -p $PGPORT -k $cluster -c fsync=off" >/dev/null

timeout 120 $python -m pytest -q -m slow tests/worlds/test_postgres.py tests/worlds/state/test_postgres_state.py
