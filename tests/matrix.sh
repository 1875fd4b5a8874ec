#!/usr/bin/env bash
# Runs what `make test` does not: the oldest Go and drivers, and each end of the servers' range.
# It needs micromamba. MariaDB is the one that `make test` uses.
set -euo pipefail
cd "$(dirname "$0")/.."
export CI=true SQLOCK_TEST_THOROUGH=true SQLOCK_TEST_RARER=true
unset SQLOCK_POSTGRESQL_DSN SQLOCK_MYSQL_DSN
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

echo "== the oldest Go"
oldest=go$(GOWORK=off go list -m -f '{{.GoVersion}}').12
GOWORK=off GOTOOLCHAIN=$oldest go test -count=1 ./...
SQLOCK_TEST_TOOLCHAIN=$oldest bin/withservers go test -count=1 -run EachReleasesProgram ./tests/release

echo "== the oldest drivers, PostgreSQL 15 and MySQL 8.4"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
sed "s|^\t\.|\t$PWD|" go.work > "$work/go.work"
GOWORK=off go -C tests/frozen/first list -m -f 'replace {{.Path}} => {{.Path}} {{.Version}}' \
  github.com/lib/pq github.com/go-sql-driver/mysql github.com/jackc/pgx/v5 github.com/jmoiron/sqlx | tee -a "$work/go.work"
path=$(servers postgresql=15 mysql-server=8.4)
# The first three need a connection that outlives a failed batch, and the last a pgx that leaves no goroutine. See docs/pgx.md.
later='(TestAFlightRunsInOrderUntilAStatementFails|TestASwallowedErrorOfAnyPgxQueryFailsTheDo|TestARolledBackRunnerServesNativePgx'
later+='|TestAScannerThatPanicsOrStallsInsidePgxCostsThePoolNothing)/pgxtx'
PATH=$path GOWORK=$work/go.work bin/withservers go test -count=1 -timeout=30m -tags oldest -skip "$later" ./tests/suite ./tests/faults

echo "== the newest drivers, PostgreSQL 18 and MySQL 9"
path=$(servers postgresql=18 mysql-server=9)
PATH=$path bin/withservers go test -count=1 -timeout=30m -p 1 -tags cluster ./tests/suite ./tests/faults ./tests/cluster
