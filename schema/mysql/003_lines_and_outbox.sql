-- An order's lines say where its units go.
CREATE TABLE order_lines (
    order_id bigint NOT NULL,
    line     integer NOT NULL,
    address  varchar(255) NOT NULL,
    quantity integer NOT NULL CHECK (quantity > 0),
    PRIMARY KEY (order_id, line),
    FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE
);

-- What other services have to hear of an order, in the order that it happened.
CREATE TABLE order_events (
    id           bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    order_id     bigint NOT NULL,
    message      varchar(255) NOT NULL,
    leased_until timestamp(6) NULL
);
CREATE INDEX order_events_groups ON order_events (order_id, id);
