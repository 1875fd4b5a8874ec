#!/usr/bin/env bash
# Runs what `make test` does not: the newest Go, each end of the servers' range, SQLite's other drivers, and govulncheck. Arguments name the legs to run.
# It needs micromamba. MariaDB is the one that `make test` uses.
set -euo pipefail
cd "$(dirname "$0")/.."
export CI=true SQLOCK_TEST_THOROUGH=true SQLOCK_TEST_RARER=true
unset SQLOCK_POSTGRESQL_DSN SQLOCK_MYSQL_DSN
newest_go=go1.27.3
cache=${XDG_CACHE_HOME:-$HOME/.cache}
[ "$(id -u)" != 0 ] || cache=/var/cache

# servers prints a PATH that has these packages first.
servers() {
  local package prefix
  for package; do
    prefix=$cache/sqlock/matrix/${package/=/-}
    [ -d "$prefix/bin" ] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$package" >&2
    printf %s: "$prefix/bin"
  done
  echo "$PATH"
}

leg_go() {
  echo "== $newest_go"
  SQLOCK_TEST_LATER_GO=$newest_go GOWORK=off go -C cmd/sqlock test -count=1 -run Scripts/later_go .
  GOTOOLCHAIN=$newest_go GOWORK=off go -C cmd/sqlock test -count=1 -timeout=30m ./...
  GOTOOLCHAIN=$newest_go bin/withservers go test -count=1 -timeout=30m ./... ./otelsqlock ./tests/suite ./tests/release
}

leg_oldest() {
  local path
  echo "== PostgreSQL 14 and MySQL 8.4"
  path=$(servers postgresql=14 mysql-server=8.4)
  PATH=$path bin/withservers go test -count=1 -timeout=30m ./tests/suite ./tests/faults
}

leg_newest() {
  local path
  echo "== PostgreSQL 18 and MySQL 9"
  path=$(servers postgresql=18 mysql-server=9)
  PATH=$path bin/withservers go test -count=1 -timeout=30m -p 1 -tags cluster ./tests/suite ./tests/faults ./tests/cluster
}

leg_sqlite() {
  local driver
  for driver in ncruces mattn; do
    echo "== SQLite on $driver"
    bin/withservers go test -count=1 -timeout=30m -tags $driver ./tests/suite ./tests/sqlite
  done
}

leg_vulnerabilities() {
  echo "== known vulnerabilities"
  GOTOOLCHAIN=$newest_go make --no-print-directory check-vulnerabilities
}

[ $# -gt 0 ] || set -- vulnerabilities sqlite go oldest newest
for leg; do
  "leg_$leg"
done
