CREATE TABLE buyers (
    id      bigint PRIMARY KEY,
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE carts (
    id       bigint PRIMARY KEY,
    buyer_id bigint REFERENCES buyers,
    note     text NOT NULL DEFAULT '',
    version  bigint NOT NULL DEFAULT 1
);

CREATE TABLE cart_items (
    id       bigint PRIMARY KEY,
    cart_id  bigint REFERENCES carts ON DELETE CASCADE,
    code     text NOT NULL UNIQUE,
    quantity bigint NOT NULL,
    state    text NOT NULL DEFAULT 'new',
    version  bigint NOT NULL DEFAULT 1
);

CREATE TABLE cart_tags (
    cart_id int NOT NULL,
    tag     text NOT NULL,
    weight  bigint NOT NULL,
    PRIMARY KEY (cart_id, tag)
);

CREATE TABLE cart_visits (
    cart_id bigint NOT NULL DEFAULT 1 REFERENCES carts
);

CREATE TABLE cart_events (
    id      integer PRIMARY KEY AUTOINCREMENT,
    cart_id bigint NOT NULL REFERENCES carts,
    state   text NOT NULL DEFAULT 'ready'
);

CREATE TABLE letters (
    id           bigint PRIMARY KEY,
    thread       bigint NOT NULL,
    state        text NOT NULL DEFAULT 'ready',
    due          boolean NOT NULL DEFAULT TRUE,
    leased_until datetime
);
CREATE INDEX letters_ready ON letters (id) WHERE state = 'ready';
CREATE INDEX letters_unfinished ON letters (thread, id) WHERE state <> 'done';
CREATE INDEX letters_taken ON letters (thread) WHERE state <> 'done' AND state <> 'ready';

CREATE TABLE parcels (
    id           bigint PRIMARY KEY,
    region       int NOT NULL,
    address      text COLLATE NOCASE NOT NULL,
    priority     int NOT NULL DEFAULT 0,
    sent         boolean NOT NULL DEFAULT FALSE,
    leased_until datetime
);
