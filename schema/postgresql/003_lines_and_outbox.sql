-- An order's lines say where its units go.
CREATE TABLE order_lines (
    order_id bigint NOT NULL REFERENCES orders (id) ON DELETE CASCADE,
    line     integer NOT NULL,
    address  text NOT NULL,
    quantity integer NOT NULL CHECK (quantity > 0),
    PRIMARY KEY (order_id, line)
);

-- What other services have to hear of an order, in the order that it happened.
CREATE TABLE order_events (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    order_id     bigint NOT NULL,
    message      text NOT NULL,
    leased_until timestamptz
);
CREATE INDEX order_events_groups ON order_events (order_id, id);
