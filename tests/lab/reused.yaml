# Keys that come back: one that the program chooses, a further one, and a number that it may give in place of the server.
version: "2"
sql:
  - engine: postgresql
    schema: reused/postgresql
    queries: queries/reused
    gen: {go: {out: gen/reusedpg}}
  - engine: mysql
    schema: reused/mysql
    queries: queries/reused
  - engine: sqlite
    schema: reused/sqlite
    queries: queries/reused

options:
  sqlock:
    out: gen/reused
    tables:
      baskets: {version: version, reused_keys: true, combine: true}
      coupons: {version: version, reused_keys: true, keys: {code: [code]}}
      invoices: {version: version, reused_keys: true}
