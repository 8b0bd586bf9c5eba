# shellcheck shell=bash
# Sourced by the scripts beside it. Copies the package under target/, installs its tools, and enters it.
source=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$source/../.." && pwd)
out=$root/target/clients/typescript

mkdir -p "$out/package"
cd "$out/package" || exit
rm -rf src agent test benchmark
cp -R "$source"/{src,agent,test,README.md,buf.gen.yaml,*.json} .
cp -R "$root/benches/clients/typescript" benchmark
if ! cmp -s package-lock.json node_modules/.installed; then
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >&2
  cp package-lock.json node_modules/.installed
fi
PATH=$PWD/node_modules/.bin:$PATH

compile() {
  rm -rf dist
  tsc
}

# launcher NAME SCRIPT: leaves an executable that runs a compiled script.
launcher() {
  printf '#!/usr/bin/env bash\nexec node %q "$@"\n' "$PWD/dist/$2" >"$out/$1"
  chmod +x "$out/$1"
}
