CREATE TABLE products (id bigint PRIMARY KEY, stock bigint NOT NULL);

CREATE TABLE orders (id bigint AUTO_INCREMENT PRIMARY KEY, address text NOT NULL, version bigint NOT NULL DEFAULT 1);

CREATE TABLE order_lines (
    order_id   bigint NOT NULL,
    product_id bigint NOT NULL,
    quantity   bigint NOT NULL,
    PRIMARY KEY (order_id, product_id),
    FOREIGN KEY (order_id) REFERENCES orders (id)
);

CREATE TABLE rooms (id bigint PRIMARY KEY);

CREATE TABLE bookings (id bigint AUTO_INCREMENT PRIMARY KEY, room_id bigint NOT NULL, starts datetime(6) NOT NULL, ends datetime(6) NOT NULL);
CREATE INDEX bookings_by_room ON bookings (room_id, ends);

CREATE TABLE quotas (user_id bigint NOT NULL, day date NOT NULL, used bigint NOT NULL, PRIMARY KEY (user_id, day));

CREATE TABLE holds (
    id         bigint AUTO_INCREMENT PRIMARY KEY,
    product_id bigint NOT NULL,
    quantity   bigint NOT NULL,
    state      varchar(16) NOT NULL DEFAULT 'held',
    expires    datetime(6)
);
CREATE INDEX holds_due ON holds (state, expires);

CREATE TABLE events (id bigint AUTO_INCREMENT PRIMARY KEY, order_id bigint NOT NULL, message text NOT NULL, leased_until datetime(6));
CREATE INDEX events_by_order ON events (order_id, id);
