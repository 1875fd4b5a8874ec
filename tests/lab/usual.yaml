# Accounts as teams usually have them: a time, an enum, an updated_at trigger and a CHECK on two columns.
version: "2"
sql:
  - engine: postgresql
    schema: usual/postgresql
    queries: queries/usual
    gen: {go: {out: gen/usualpg}}
  - engine: mysql
    schema: usual/mysql/usual.sql
    queries: queries/usual
    gen: {go: {out: gen/usualmy}}
  - engine: sqlite
    schema: usual/sqlite
    queries: queries/usual

options:
  sqlock:
    out: gen/usual
    tables:
      clients: {version: version, counters: [balance], combine: true}
      client_entries: {append_only: true}
