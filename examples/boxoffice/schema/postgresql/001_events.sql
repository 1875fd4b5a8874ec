CREATE TABLE events (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    title      text NOT NULL,
    price      numeric(8, 2) NOT NULL,
    tags       text[] NOT NULL DEFAULT '{}',
    seats_left integer NOT NULL,
    version    bigint NOT NULL DEFAULT 1
);

CREATE TABLE orders (
    id        uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    event_id  bigint NOT NULL REFERENCES events,
    total     numeric(10, 2) NOT NULL,
    placed_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE tickets (
    order_id uuid NOT NULL REFERENCES orders,
    guest    text NOT NULL CHECK (guest <> ''),
    PRIMARY KEY (order_id, guest)
);
