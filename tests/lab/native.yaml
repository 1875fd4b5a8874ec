# A package for native pgx, with the types that only pgx can send and scan.
version: "2"
sql:
  - engine: postgresql
    schema: native/postgresql
    queries: queries/native
    gen:
      go:
        out: gen/nativedb
        sql_package: pgx/v5
        overrides:
          - {column: bookings.details, go_type: github.com/sqlock/sqlock/tests/lab/stay.Details}
          - {column: bookings.address, go_type: github.com/sqlock/sqlock/tests/lab/stay.Address}
          - {column: bookings.grace, go_type: time.Duration}
          - {column: tills.coins, go_type: github.com/sqlock/sqlock/tests/lab/stay.Coins}

options:
  sqlock:
    out: gen/native
    driver: pgx
    tables:
      bookings: {version: version, combine: true}
      tills: {version: version, counters: {coins: {min: 0}, visits: {}, takings: {min: 0}}, combine: true}
      hosts:
