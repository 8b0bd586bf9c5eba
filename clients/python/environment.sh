# shellcheck shell=bash
# Sourced by the scripts here and above. It installs the tools, and this package in place.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$root/target/clients/python
venv=$work/venv
export PIP_DISABLE_PIP_VERSION_CHECK=1 RUFF_NO_CACHE=true MYPY_CACHE_DIR=$work/mypy

wanted=$(cat "$root"/clients/python/{requirements.txt,pyproject.toml} | cksum)
if [ "$wanted" != "$(cat "$venv/installed" 2>/dev/null)" ]; then
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --requirement "$root/clients/python/requirements.txt"
  "$venv/bin/pip" install --quiet --no-deps --no-build-isolation --editable "$root/clients/python"
  echo "$wanted" >"$venv/installed"
fi
