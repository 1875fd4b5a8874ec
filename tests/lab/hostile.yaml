# Tables that round, cut, pad, check and generate, with combining. Tests create them where they need them.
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
    out: gen/hostile
    tables:
      wallets:
        version: version
        keys: {id: [id]}
        counters: {units: {min: -20}, capped: {}, credit: {min: -0.25}, owed: {max: credit}}
        combine: true
      purses: {counters: [units], combine: true}
      invoice_lines:
      visits:
