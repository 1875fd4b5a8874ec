# The reference shop. `make generate` writes gen/ from it.
version: "2"
sql:
  - engine: postgresql
    schema: schema/postgresql
    queries: queries/postgresql
    gen:
      go:
        out: gen/postgresql
        initialisms: [id, sku]
  - engine: mysql
    schema: schema/mysql
    queries: queries/mysql
    gen:
      go:
        out: gen/mysql
        initialisms: [id, sku]
        overrides:
          - {column: products.id, go_type: github.com/google/uuid.UUID}
          - {column: "*.product_id", go_type: github.com/google/uuid.UUID}
          # sqlc's json.RawMessage cannot take NULL.
          - {db_type: json, nullable: true, go_type: github.com/sqlc-dev/pqtype.NullRawMessage}
  - engine: sqlite
    schema: schema/sqlite
    queries: queries/sqlite
    gen:
      go:
        out: gen/sqlite
        initialisms: [id, sku]
        overrides:
          - {column: products.id, go_type: github.com/google/uuid.UUID}
          - {column: "*.product_id", go_type: github.com/google/uuid.UUID}
          - {column: products.attributes, go_type: github.com/sqlc-dev/pqtype.NullRawMessage}
          # sqlc would make floats of these.
          - {column: products.price, go_type: string}
          - {column: orders.unit_price, go_type: string}
          - {column: orders.total, go_type: database/sql.NullString}

options:
  sqlock:
    out: gen/shop
    tables:
      products:
        version: version
        reused_keys: false
        on_write: {updated_at: CURRENT_TIMESTAMP(6)}
        soft_delete: deleted_at
        keys: {sku: [sku]}
      stocks:
        version: version
        reused_keys: false
        counters: {quantity: {min: 0}, reserved: {min: 0}}
        combine: true
      orders:
        version: version
      order_lines:
        parent: {table: orders, by: [order_id]}
      order_events:
        claims:
          next:
            where: leased_until IS NULL OR leased_until < CURRENT_TIMESTAMP(6)
            one_per: {group: [order_id], unfinished: "TRUE"} # A delivered event is deleted.
            set: {leased_until: CURRENT_TIMESTAMP(6) + sqlc.arg(lease)}
            params: {lease: time.Duration}
      jobs:
        claims:
          ready:
            where: state = 'ready'
            order_by: [run_at, id]
            set: {state: "'running'"}
          due:
            where: state = 'ready' AND run_at <= CURRENT_TIMESTAMP(6)
            order_by: [run_at, id]
            params: &lease {worker: string, lease_millis: int64}
            set: &take
              state: "'running'"
              worker: sqlc.arg(worker)
              attempts: attempts + 1
              leased_until:
                postgresql: CURRENT_TIMESTAMP + sqlc.arg(lease_millis)::bigint * interval '1 millisecond'
                mysql: CURRENT_TIMESTAMP(6) + INTERVAL 1000 * sqlc.arg(lease_millis) MICROSECOND
                sqlite: strftime('%Y-%m-%d %H:%M:%f', 'now', (sqlc.arg(lease_millis) / 1000.0) || ' seconds')
          abandoned:
            where: state = 'running' AND leased_until < CURRENT_TIMESTAMP(6)
            order_by: [leased_until]
            params: *lease
            set: *take
