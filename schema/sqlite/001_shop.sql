-- DECIMAL_TEXT is stored as text, and so stays exact. SQLite would store a DECIMAL as a float.
CREATE TABLE products (
    id          TEXT NOT NULL PRIMARY KEY DEFAULT (lower(printf('%s-%s-4%.3s-a%.3s-%s',
                    hex(randomblob(4)), hex(randomblob(2)), hex(randomblob(2)), hex(randomblob(2)), hex(randomblob(6))))),
    sku         TEXT NOT NULL UNIQUE,
    name        TEXT NOT NULL,
    description TEXT,
    price       DECIMAL_TEXT(15, 2) NOT NULL DEFAULT '0.00',
    status      TEXT NOT NULL DEFAULT 'draft' CHECK (status IN ('draft', 'active', 'retired')),
    attributes  JSON,
    version     INTEGER NOT NULL DEFAULT 1,
    created_at  DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
    updated_at  DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
    deleted_at  DATETIME
);

CREATE TABLE stocks (
    product_id TEXT NOT NULL REFERENCES products (id),
    warehouse  TEXT NOT NULL,
    quantity   INTEGER NOT NULL DEFAULT 0,
    reserved   INTEGER NOT NULL DEFAULT 0,
    version    INTEGER NOT NULL DEFAULT 1,
    PRIMARY KEY (product_id, warehouse)
);

-- Without AUTOINCREMENT, the id of a deleted row could be given to another.
CREATE TABLE orders (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    product_id TEXT NOT NULL REFERENCES products (id),
    buyer      TEXT NOT NULL,
    quantity   INTEGER NOT NULL CHECK (quantity > 0),
    unit_price DECIMAL_TEXT(15, 2) NOT NULL,
    total      DECIMAL_TEXT(15, 2) GENERATED ALWAYS AS (printf('%.2f', quantity * unit_price)) STORED,
    note       TEXT,
    placed_at  DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP
);

CREATE TABLE jobs (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    kind         TEXT NOT NULL,
    payload      JSON NOT NULL DEFAULT '{}',
    state        TEXT NOT NULL DEFAULT 'ready' CHECK (state IN ('ready', 'running', 'done')),
    attempts     INTEGER NOT NULL DEFAULT 0,
    worker       TEXT,
    run_at       DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP,
    leased_until DATETIME
);

-- Claims compare times by moment, whatever their form. sqlock generate prints the indexes for that.
CREATE INDEX "jobs_ready" ON "jobs" ("state", CASE typeof("run_at") WHEN 'integer' THEN datetime("run_at" / CASE WHEN abs("run_at") < 1e12 THEN 1 WHEN abs("run_at") < 1e15 THEN 1000 WHEN abs("run_at") < 1e18 THEN 1000000 ELSE 1000000000 END, 'unixepoch') || rtrim(substr(printf('%.9f', "run_at" % CASE WHEN abs("run_at") < 1e12 THEN 1 WHEN abs("run_at") < 1e15 THEN 1000 WHEN abs("run_at") < 1e18 THEN 1000000 ELSE 1000000000 END * 1.0 / CASE WHEN abs("run_at") < 1e12 THEN 1 WHEN abs("run_at") < 1e15 THEN 1000 WHEN abs("run_at") < 1e18 THEN 1000000 ELSE 1000000000 END), 2), '.0') WHEN 'real' THEN datetime("run_at", 'auto') || rtrim(substr(strftime('%f', "run_at", 'auto'), 3), '.0') ELSE datetime(substr("run_at", 1, 19) || iif(ltrim(substr("run_at", 20), '.0123456789') GLOB ' [+-][0-9][0-9][0-9][0-9]*', substr(ltrim(substr("run_at", 20), '.0123456789'), 2, 3) || ':' || substr(ltrim(substr("run_at", 20), '.0123456789'), 5, 2), ltrim(substr("run_at", 20), '.0123456789'))) || rtrim(substr(printf('%.9f', '0' || substr("run_at", 20, 10)), 2), '.0') END, "id");
CREATE INDEX "jobs_abandoned" ON "jobs" ("state", CASE typeof("leased_until") WHEN 'integer' THEN datetime("leased_until" / CASE WHEN abs("leased_until") < 1e12 THEN 1 WHEN abs("leased_until") < 1e15 THEN 1000 WHEN abs("leased_until") < 1e18 THEN 1000000 ELSE 1000000000 END, 'unixepoch') || rtrim(substr(printf('%.9f', "leased_until" % CASE WHEN abs("leased_until") < 1e12 THEN 1 WHEN abs("leased_until") < 1e15 THEN 1000 WHEN abs("leased_until") < 1e18 THEN 1000000 ELSE 1000000000 END * 1.0 / CASE WHEN abs("leased_until") < 1e12 THEN 1 WHEN abs("leased_until") < 1e15 THEN 1000 WHEN abs("leased_until") < 1e18 THEN 1000000 ELSE 1000000000 END), 2), '.0') WHEN 'real' THEN datetime("leased_until", 'auto') || rtrim(substr(strftime('%f', "leased_until", 'auto'), 3), '.0') ELSE datetime(substr("leased_until", 1, 19) || iif(ltrim(substr("leased_until", 20), '.0123456789') GLOB ' [+-][0-9][0-9][0-9][0-9]*', substr(ltrim(substr("leased_until", 20), '.0123456789'), 2, 3) || ':' || substr(ltrim(substr("leased_until", 20), '.0123456789'), 5, 2), ltrim(substr("leased_until", 20), '.0123456789'))) || rtrim(substr(printf('%.9f', '0' || substr("leased_until", 20, 10)), 2), '.0') END);
