version: "2"
sql:
  - {engine: postgresql, schema: schema/postgresql, queries: queries, gen: {go: {out: gen/postgresql}}}
  - {engine: mysql, schema: schema/mysql, queries: queries, gen: {go: {out: gen/mysql}}}
  - {engine: sqlite, schema: schema/sqlite, queries: queries, gen: {go: {out: gen/sqlite}}}
options:
  sqlock:
    out: gen/post
    tables:
      boxes: {version: version, reused_keys: true, counters: {credit: {min: 0}}, combine: true}
      letters:
        parent: {table: boxes, by: [box_id]}
        claims:
          next:
            params: {lease: time.Duration}
            where: state = 'ready'
            order_by: [id]
            one_per: {group: [box_id], unfinished: "state <> 'done'"}
            set: {state: "'sending'", leased_until: CURRENT_TIMESTAMP(6) + sqlc.arg(lease)}
            ignore_index: true
