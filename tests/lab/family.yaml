# Tables with parents, and queues whose rows go in order.
version: "2"
sql:
  - engine: postgresql
    schema: family/postgresql
    queries: queries/family
    gen: {go: {out: gen/familypg}}
  - engine: mysql
    schema: family/mysql
    queries: queries/family
    gen: {go: {out: gen/familymy}}
  - engine: sqlite
    schema: family/sqlite
    queries: queries/family

options:
  sqlock:
    out: gen/family
    tables:
      buyers: {version: version}
      carts: {version: version, parent: {table: buyers, by: [buyer_id]}, combine: true}
      cart_items:
        version: version
        parent: {table: carts, by: [cart_id]}
        counters: {quantity: {min: 0}}
        keys: {code: [code]}
        combine: true
        claims:
          new: {where: state = 'new', set: {state: "'picked'"}}
      cart_tags: {parent: {table: carts, by: [cart_id]}}
      cart_visits: {append_only: true, parent: {table: carts, by: [cart_id]}}
      cart_events:
        parent: {table: carts, by: [cart_id]}
        claims:
          next:
            where: state = 'ready'
            one_per: {group: [cart_id], unfinished: "state <> 'done'"}
            set: {state: "'sending'"}
      letters:
        claims:
          next:
            where: state = 'ready' AND due
            one_per: {group: [thread], unfinished: "state <> 'done'"}
            set: {state: "'sending'", leased_until: CURRENT_TIMESTAMP(6) + sqlc.arg(lease)}
            params: {lease: time.Duration}
          held:
            where: state = 'ready' AND due
            one_per: {group: [thread], unfinished: "state <> 'done'"}
          abandoned:
            where: state = 'sending' AND leased_until < CURRENT_TIMESTAMP(6) - sqlc.arg(grace)
            set: {state: "'ready'"}
            params: {grace: interval}
          any:
            where: state = 'ready' AND due
            set: {state: "'sending'", leased_until: CURRENT_TIMESTAMP(6) + sqlc.arg(lease)}
            params: {lease: duration}
      parcels:
        claims:
          next:
            where: sent = FALSE AND (leased_until IS NULL OR leased_until < CURRENT_TIMESTAMP(6))
            order_by: [priority]
            one_per: {group: [region, address], unfinished: sent = FALSE}
            set: {leased_until: CURRENT_TIMESTAMP(6) + sqlc.arg(lease)}
            params: {lease: time.Duration}
          held:
            where: sent = FALSE
            order_by: [priority]
            one_per: {group: [address, region], unfinished: sent = FALSE}
            ignore_index: true
