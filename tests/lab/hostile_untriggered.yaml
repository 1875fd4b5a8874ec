# The wallets of hostile.yaml, with no_triggers.
version: "2"
sql:
  - engine: postgresql
    schema: hostile/postgresql
    queries: queries/hostile
    gen:
      go:
        out: gen/hostilepg
        overrides: [{column: purses.balance, go_type: github.com/sqlock/sqlock/tests/lab/money.Amount}]
  - engine: mysql
    schema: hostile/mysql
    queries: queries/hostile
    gen:
      go:
        out: gen/hostilemy
        overrides: [{column: purses.balance, go_type: github.com/sqlock/sqlock/tests/lab/money.Amount}]
  - engine: sqlite
    schema: hostile/sqlite
    queries: queries/hostile

options:
  sqlock:
    out: gen/hostileuntriggered
    tables:
      wallets:
        version: version
        counters: {units: {min: -20}, capped: {}, credit: {min: -0.25}, owed: {max: credit}}
        no_triggers: true
