version: "2"
sql:
  - engine: postgresql
    schema: schema/postgresql
    queries: queries/postgresql
    gen: {go: {out: gen/postgresql}}
  - engine: mysql
    schema: schema/mysql
    queries: queries/mysql
    gen: {go: {out: gen/mysql}}

options:
  sqlock:
    out: gen/store
    tables:
      products: {counters: {stock: {min: 0}}}
      orders: {version: version, reused_keys: true}
      order_lines: {parent: {table: orders, by: [order_id]}}
      rooms: {}
      bookings: {}
      quotas: {counters: {used: {min: 0, max: 100}}}
      holds:
        claims:
          expired:
            where: state = 'held' AND expires < CURRENT_TIMESTAMP(6)
            order_by: [expires]
            set: {state: "'expired'"}
      events:
        claims:
          next:
            params: {lease: time.Duration}
            where: leased_until IS NULL OR leased_until < CURRENT_TIMESTAMP(6)
            one_per: {group: [order_id], unfinished: "TRUE"}
            set: {leased_until: CURRENT_TIMESTAMP(6) + sqlc.arg(lease)}
