# The accounts again, with calls on different rows combining.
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
    out: gen/crowded
    tables:
      accounts: {version: version, counters: [balance], combine: table}
      blobs: {version: version} # A query in queries/ is versioned on it.
