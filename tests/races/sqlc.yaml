# A library, with a race of each kind that sqlock check knows.
version: "2"
sql:
  - engine: postgresql
    schema: schema.sql
    queries: queries
    gen: {go: {out: db}}
options:
  sqlock:
    out: store
    tables:
      titles: {version: version, reused_keys: false}
