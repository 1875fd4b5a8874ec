# Tables as services have them: money, natural keys, other writers and logs. Tests create them where they need them.
version: "2"
sql:
  - engine: postgresql
    schema: club/postgresql
    queries: queries/club
    gen:
      go:
        out: gen/clubpg
        overrides: &overrides
          - {column: pots.amount, go_type: github.com/shopspring/decimal.Decimal}
          - {column: pots.tips, go_type: github.com/shopspring/decimal.NullDecimal}
          - {column: pots.terms, go_type: github.com/sqlock/sqlock/tests/lab/stay.Details}
          - {column: pots.notice, go_type: time.Duration}
  - engine: mysql
    schema: club/mysql
    queries: queries/club
    gen: {go: {out: gen/clubmy, overrides: *overrides}}
  - engine: sqlite
    schema: club/sqlite
    queries: queries/club

options:
  sqlock:
    out: gen/club
    tables:
      members:
        version: version
        soft_delete: left_at
        keys: {email: [email], badge: [club, badge]}
        counters: {balance: {min: 0}, held: {min: 0, max: balance}, guests: {max: allowance}}
        claims:
          charge:
            params: {fee: decimal}
            set: {balance: balance - sqlc.arg(fee)}
        combine: true
      pots:
        counters: {amount: {min: -0.5, max: 1000.25}, tips: {}}
        no_triggers: true
      seats:
        claims:
          lapsed:
            where: held_until IS NULL OR held_until < CURRENT_TIMESTAMP(6)-sqlc.arg(grace)
            params: {grace: interval, hold: time.Duration}
            set: {held_until: CURRENT_TIMESTAMP(6) + sqlc.arg(hold)}
      profiles: {version: version, modify: lock, key: [handle], keys: {id: [id]}}
      tallies_by_day:
      prices: {key: [item, region]}
      events: {append_only: true}
