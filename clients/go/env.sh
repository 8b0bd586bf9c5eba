# shellcheck shell=bash
# Shared by the scripts here, so that all they fetch and build stays under target/.
cd "$(dirname "$0")/../.." || exit
root=$PWD
out=$root/target/clients/go
mkdir -p "$out"
export GOMODCACHE=$out/modules GOCACHE=$out/cache GOWORK=off
# Writable modules, so that `cargo clean` can remove them.
export GOFLAGS="-modcacherw -buildvcs=false"
cd clients/go || exit
