CREATE TABLE products (id bigint PRIMARY KEY, stock bigint NOT NULL);

CREATE TABLE orders (id bigserial PRIMARY KEY, address text NOT NULL, version bigint NOT NULL DEFAULT 1);

CREATE TABLE order_lines (
    order_id   bigint NOT NULL,
    product_id bigint NOT NULL,
    quantity   bigint NOT NULL,
    PRIMARY KEY (order_id, product_id),
    FOREIGN KEY (order_id) REFERENCES orders (id)
);

CREATE TABLE rooms (id bigint PRIMARY KEY);

CREATE TABLE bookings (id bigserial PRIMARY KEY, room_id bigint NOT NULL, starts timestamptz NOT NULL, ends timestamptz NOT NULL);
CREATE INDEX bookings_by_room ON bookings (room_id, ends);

CREATE TABLE quotas (user_id bigint NOT NULL, day date NOT NULL, used bigint NOT NULL, PRIMARY KEY (user_id, day));

CREATE TABLE holds (
    id         bigserial PRIMARY KEY,
    product_id bigint NOT NULL,
    quantity   bigint NOT NULL,
    state      text NOT NULL DEFAULT 'held',
    expires    timestamptz
);
CREATE INDEX holds_due ON holds (state, expires);

CREATE TABLE events (id bigserial PRIMARY KEY, order_id bigint NOT NULL, message text NOT NULL, leased_until timestamptz);
CREATE INDEX events_by_order ON events (order_id, id);
