# The tables that `pgbench -i` makes.
version: "2"
sql:
  - engine: postgresql
    schema: pgbench/postgresql
    queries: queries/pgbench
    gen: {go: {out: gen/pgbenchdb}}

options:
  sqlock:
    out: gen/pgbench
    tables:
      pgbench_accounts: {counters: [abalance], combine: true}
      pgbench_tellers: {counters: [tbalance], combine: true}
      pgbench_branches: {counters: [bbalance], combine: true}
      pgbench_history: {append_only: true}
