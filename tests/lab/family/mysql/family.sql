CREATE TABLE buyers (
    id      bigint PRIMARY KEY,
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE carts (
    id       bigint PRIMARY KEY,
    buyer_id bigint,
    note     varchar(100) NOT NULL DEFAULT '',
    version  bigint NOT NULL DEFAULT 1,
    FOREIGN KEY (buyer_id) REFERENCES buyers (id)
);

CREATE TABLE cart_items (
    id       bigint PRIMARY KEY,
    cart_id  bigint,
    code     varchar(100) NOT NULL UNIQUE,
    quantity bigint NOT NULL,
    state    varchar(10) NOT NULL DEFAULT 'new',
    version  bigint NOT NULL DEFAULT 1,
    FOREIGN KEY (cart_id) REFERENCES carts (id) ON DELETE CASCADE
);

CREATE TABLE cart_tags (
    cart_id int NOT NULL,
    tag     varchar(100) NOT NULL,
    weight  bigint NOT NULL,
    PRIMARY KEY (cart_id, tag)
);

CREATE TABLE cart_visits (
    cart_id bigint NOT NULL DEFAULT 1,
    FOREIGN KEY (cart_id) REFERENCES carts (id)
);

CREATE TABLE cart_events (
    id      bigint AUTO_INCREMENT PRIMARY KEY,
    cart_id bigint NOT NULL,
    state   varchar(10) NOT NULL DEFAULT 'ready',
    INDEX cart_events_ready (state, id),
    INDEX cart_events_groups (state, cart_id, id),
    FOREIGN KEY (cart_id) REFERENCES carts (id)
);

CREATE TABLE letters (
    id           bigint PRIMARY KEY,
    thread       bigint NOT NULL,
    state        enum('ready', 'sending', 'done') NOT NULL DEFAULT 'ready',
    due          boolean NOT NULL DEFAULT TRUE,
    leased_until timestamp(6) NULL,
    INDEX letters_ready (state, id),
    INDEX letters_groups (state, thread, id)
);

CREATE TABLE parcels (
    id           bigint PRIMARY KEY,
    region       int NOT NULL,
    address      varchar(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci NOT NULL,
    priority     int NOT NULL DEFAULT 0,
    sent         boolean NOT NULL DEFAULT FALSE,
    leased_until timestamp(6) NULL,
    INDEX parcels_ready (sent, priority, id),
    INDEX parcels_groups (sent, region, address, priority, id)
);
