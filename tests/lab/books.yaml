# Payments between funds, for combined transactions.
version: "2"
sql:
  - engine: postgresql
    schema: books/postgresql
    queries: queries/books
    gen: {go: {out: gen/bookspg}}
  - engine: mysql
    schema: books/mysql
    queries: queries/books
    gen: {go: {out: gen/booksmy}}
  - engine: sqlite
    schema: books/sqlite
    queries: queries/books

options:
  sqlock:
    out: gen/books
    tables:
      funds: {version: version, counters: {balance: {min: 0}, moves: {}}, combine: table}
      shelves: {counters: [items, worth], combine: true, on_write: {writes: writes + 1}, soft_delete: gone}
      transfers:
      postings: {append_only: true}
