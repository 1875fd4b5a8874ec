# A project as most are: PostgreSQL only, on pgx/v5. `sqlock init` proposes the driver for one like this.
version: "2"
sql:
  - engine: postgresql
    schema: schema/postgresql
    queries: queries
    gen:
      go:
        out: db
        sql_package: pgx/v5
        emit_json_tags: true

options:
  sqlock:
    out: store
    driver: pgx
    tables:
      events:
        version: version
        counters: {seats_left: {min: 0}}
