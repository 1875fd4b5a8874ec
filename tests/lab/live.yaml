# Tables that tests migrate, add triggers to, and share with other writers.
version: "2"
sql:
  - engine: postgresql
    schema: live/postgresql
    queries: queries/live
    gen:
      go:
        out: gen/livepg
        overrides: &overrides
          - {column: meters.terms, go_type: github.com/sqlock/sqlock/tests/lab/stay.Details}
          - {column: meters.notice, go_type: time.Duration}
          - {column: meters.share, go_type: float64}
  - engine: mysql
    schema: live/mysql
    queries: queries/live
    gen: {go: {out: gen/livemy, overrides: *overrides}}
  - engine: sqlite
    schema: live/sqlite
    queries: queries/live

options:
  sqlock:
    out: gen/live
    tables:
      meters: {version: version, counters: [amount], combine: true}
      tariffs:
      marks:
        keys: {token: [token]}
        counters: [hits]
        claims:
          unseen: {where: hits = 0, set: {hits: "1"}}
      slugs:
