CREATE TYPE booking_state AS ENUM ('held', 'paid');
CREATE TYPE postal_address AS (street text, number integer);

CREATE TABLE bookings (
    id       uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    state    booking_state NOT NULL DEFAULT 'held',
    nights   tstzrange NOT NULL,
    rooms    int4multirange,
    notice   interval NOT NULL,
    grace    interval NOT NULL DEFAULT '1 hour',
    guests   text[] NOT NULL DEFAULT '{}',
    floors   smallint[][],
    prices   numeric(8, 2)[],
    total    numeric(12, 4) NOT NULL DEFAULT 0,
    details  jsonb NOT NULL DEFAULT '{}',
    extra    jsonb,
    address  postal_address NOT NULL DEFAULT ROW('', 0),
    arrival  date,
    check_in time,
    made_at  timestamp,
    photo    bytea,
    rating   real,
    version  bigint NOT NULL DEFAULT 1
);

CREATE TABLE tills (
    id      bigint PRIMARY KEY,
    coins   bigint NOT NULL DEFAULT 0,
    visits  integer,
    takings numeric(12, 2) NOT NULL DEFAULT 0,
    label   text,
    open    boolean NOT NULL DEFAULT true,
    seen_at timestamptz,
    hours   int4range,
    tips    numeric(6, 2)[],
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE hosts (
    address inet PRIMARY KEY,
    name    text NOT NULL
);

CREATE TABLE notes (
    id   bigint PRIMARY KEY,
    text text NOT NULL CHECK (text <> 'refused'),
    tag  integer UNIQUE DEFERRABLE INITIALLY DEFERRED
);
