# Tables that Vitess shards by tenant. The key of stamps lacks that column.
version: "2"
sql:
  - engine: mysql
    schema: sharded/sharded.sql
    queries: sharded/query.sql
    gen: {go: {out: gen/shardedmy}}

options:
  sqlock:
    out: gen/sharded
    tables:
      wallets: {version: version, counters: {balance: {min: 0}}, keys: {handle: [tenant, handle]}, combine: true}
      notes: {parent: {table: wallets, by: [tenant, wallet]}}
      stamps: {counters: [hits]}
      chores:
        claims:
          next: {where: tenant = sqlc.arg(tenant) AND state = 'ready', order_by: [id], params: {tenant: int64}, set: {state: "'running'"}}
          anywhere: {where: state = 'ready', order_by: [id], set: {state: "'running'"}}
          in_order:
            where: tenant = sqlc.arg(tenant) AND state = 'ready'
            order_by: [id]
            params: {tenant: int64}
            one_per: {group: [wallet], unfinished: "state <> 'done'"}
            set: {state: "'running'"}
            ignore_index: true
