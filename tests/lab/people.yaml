# An address that is unique in any letter case, and UUIDs that MySQL keeps in 16 bytes.
version: "2"
sql:
  - engine: postgresql
    schema: people/postgresql
    queries: queries/people
    gen: {go: {out: gen/peoplepg}}
  - engine: mysql
    schema: people/mysql
    queries: queries/people
    gen: {go: {out: gen/peoplemy}}
  - engine: sqlite
    schema: people/sqlite
    queries: queries/people

options:
  sqlock:
    out: gen/people
    tables:
      people: {version: version, keys: {email: [team, email]}, counters: [visits], combine: true}
