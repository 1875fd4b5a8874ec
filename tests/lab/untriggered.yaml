# The accounts again, with no_triggers, so that tests and benchmarks can run both ways.
version: "2"
sql:
  - engine: postgresql
    schema: schema/postgresql
    queries: queries/postgresql
    gen: {go: {out: gen/postgresql, emit_prepared_queries: true}}
  - engine: mysql
    schema: schema/mysql
    queries: queries/mysql
    gen: {go: {out: gen/mysql, emit_prepared_queries: true}}
  - engine: sqlite
    schema: schema/sqlite
    queries: queries/sqlite
    gen: {go: {out: gen/sqlite, emit_prepared_queries: true}}

options:
  sqlock:
    out: gen/untriggered
    tables:
      accounts: {version: version, counters: [balance], no_triggers: true}
      blobs: {version: version} # A query in queries/ is versioned on it.
