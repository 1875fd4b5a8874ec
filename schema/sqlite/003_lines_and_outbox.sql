-- An order's lines say where its units go.
CREATE TABLE order_lines (
    order_id INTEGER NOT NULL REFERENCES orders (id) ON DELETE CASCADE,
    line     INTEGER NOT NULL,
    address  TEXT NOT NULL,
    quantity INTEGER NOT NULL CHECK (quantity > 0),
    PRIMARY KEY (order_id, line)
);

-- What other services have to hear of an order, in the order that it happened.
CREATE TABLE order_events (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    order_id     INTEGER NOT NULL,
    message      TEXT NOT NULL,
    leased_until DATETIME
);
CREATE INDEX order_events_groups ON order_events (order_id, id);
