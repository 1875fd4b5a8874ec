# Plain and awkward tables that every engine has.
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
    out: gen/lab
    tables:
      accounts: {version: version, counters: [balance]}
      tallies: {counters: [hits]}
      gauges:
        counters: {small: {}, medium: {}, large: {}, level: {min: -5, max: 5}, lives: {min: 1}}
      documents:
        key: [tenant, id]
        keys: {id: [id]}
        version: version
        readonly: [checksum]
        soft_delete: gone
        on_write: {edits: edits + 1}
        counters: [views]
        combine: true
      phrases:
      tasks:
        version: version
        counters: {tries: {max: 2}}
        claims:
          swap: {where: queue = sqlc.arg(queue), order_by: [id DESC], params: {queue: text}, set: {a: b, b: a, tries: tries + 1}}
          any: {}
      order lines: {version: Rev}
      blobs: {version: version, combine: true}
      rates:
      tickets:
