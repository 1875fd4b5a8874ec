version: "2"
sql:
  - engine: postgresql
    schema: schema/postgresql
    queries: queries
    gen:
      go:
        out: gen/postgresql
        overrides: [{db_type: pg_catalog.numeric, go_type: github.com/shopspring/decimal.Decimal}]
  - engine: mysql
    schema: schema/mysql/bank.sql
    queries: queries
    gen:
      go:
        out: gen/mysql
        overrides: [{db_type: decimal, go_type: github.com/shopspring/decimal.Decimal}]
  - engine: sqlite
    schema: schema/sqlite
    queries: queries

options:
  sqlock:
    out: gen/bank
    tables:
      accounts:
        version: version
        reused_keys: false # An account is never deleted.
        counters: {balance: {min: held}}
        combine: true
      entries: {append_only: true}
      payments:
