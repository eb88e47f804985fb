#!/usr/bin/env bash
# apt.sh PACKAGE...: installs Debian's packages. Slow scripts run side by side, so they take turns here.
set -euo pipefail
mkdir -p .venvs
exec 9>.venvs/apt.lock
flock 9
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@" >/dev/null
