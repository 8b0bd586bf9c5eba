# shellcheck shell=bash
# Sourced by the scripts here.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$root/target/clients/java
mkdir -p "$work"

# A JVM that lives for seconds is quicker without its optimizing compiler.
brief=(-XX:TieredStopAtLevel=1 -XX:+UseSerialGC)

maven() {
  MAVEN_OPTS="${brief[*]} ${MAVEN_OPTS:-}" mvn --batch-mode -Dmaven.repo.local="$work/maven" \
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn "$@"
}

# Writes the executable $work/NAME, which runs java with the other arguments and then its own.
launcher() {
  local file=$work/$1
  shift
  printf '#!/usr/bin/env bash\nexec java %s"$@"\n' "$(printf '%q ' "$@")" >"$file"
  chmod +x "$file"
}

# It takes the library from the local repository, so install that first.
build_bench() {
  maven --file "$root/benches/clients/java" compile dependency:build-classpath \
    -Dmdep.outputFile="$work/benchmark/classpath"
  launcher bench -cp "$work/benchmark/classes:$(cat "$work/benchmark/classpath")" bench.Main
}
