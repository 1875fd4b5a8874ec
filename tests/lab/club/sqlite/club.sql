CREATE TABLE members (
    id        integer PRIMARY KEY AUTOINCREMENT,
    email     varchar(80) NOT NULL,
    club      integer NOT NULL,
    badge     integer NOT NULL,
    name      varchar(80) NOT NULL DEFAULT '',
    balance   decimal_text(15, 4) NOT NULL DEFAULT '0.0000',
    held      decimal_text(12, 2) NOT NULL DEFAULT '0.00',
    guests    integer,
    allowance smallint NOT NULL DEFAULT 2,
    left_at   datetime,
    version   bigint NOT NULL DEFAULT 1,
    CONSTRAINT members_badge UNIQUE (club, badge)
);
CREATE UNIQUE INDEX members_email ON members (email) WHERE left_at IS NULL;

CREATE TABLE pots (
    id     bigint PRIMARY KEY,
    amount decimal_text(8, 2) NOT NULL DEFAULT '0.00',
    tips   decimal_text(4, 2),
    terms  json NOT NULL,
    notice integer NOT NULL
);

CREATE TABLE seats (
    id         bigint PRIMARY KEY,
    state      varchar(8) NOT NULL DEFAULT 'free',
    holder     bigint,
    held_until datetime,
    shown_at   timestamp,
    price      decimal_text(6, 2) NOT NULL DEFAULT '1.00',
    rating     real,
    extras     json,
    CONSTRAINT seats_priced CHECK (CAST(price AS REAL) > 0),
    CONSTRAINT seats_holder FOREIGN KEY (holder) REFERENCES members (id)
);

CREATE TABLE profiles (
    id      varchar(36) NOT NULL PRIMARY KEY DEFAULT (lower(hex(randomblob(18)))),
    handle  varchar(20) NOT NULL UNIQUE,
    place   integer UNIQUE,
    visits  bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE tallies_by_day (day date NOT NULL, first_at datetime NOT NULL, hits bigint NOT NULL, PRIMARY KEY (day, first_at));

CREATE TABLE prices (id integer PRIMARY KEY AUTOINCREMENT, item bigint NOT NULL, region varchar(8), UNIQUE (item, region));

CREATE TABLE events (place integer PRIMARY KEY, what varchar(8) NOT NULL CHECK (length(what) <= 8));

CREATE INDEX "tallies_by_day_by_day" ON "tallies_by_day" (substr(iif(typeof("day") = 'text', "day", CASE typeof("day") WHEN 'integer' THEN datetime("day" / CASE WHEN abs("day") < 1e12 THEN 1 WHEN abs("day") < 1e15 THEN 1000 WHEN abs("day") < 1e18 THEN 1000000 ELSE 1000000000 END, 'unixepoch') || rtrim(substr(printf('%.9f', "day" % CASE WHEN abs("day") < 1e12 THEN 1 WHEN abs("day") < 1e15 THEN 1000 WHEN abs("day") < 1e18 THEN 1000000 ELSE 1000000000 END * 1.0 / CASE WHEN abs("day") < 1e12 THEN 1 WHEN abs("day") < 1e15 THEN 1000 WHEN abs("day") < 1e18 THEN 1000000 ELSE 1000000000 END), 2), '.0') WHEN 'real' THEN datetime("day", 'auto') || rtrim(substr(strftime('%f', "day", 'auto'), 3), '.0') ELSE datetime(substr("day", 1, 19) || iif(ltrim(substr("day", 20), '.0123456789') GLOB ' [+-][0-9][0-9][0-9][0-9]*', substr(ltrim(substr("day", 20), '.0123456789'), 2, 3) || ':' || substr(ltrim(substr("day", 20), '.0123456789'), 5, 2), ltrim(substr("day", 20), '.0123456789'))) || rtrim(substr(printf('%.9f', '0' || substr("day", 20, 10)), 2), '.0') END), 1, 10), CASE typeof("first_at") WHEN 'integer' THEN datetime("first_at" / CASE WHEN abs("first_at") < 1e12 THEN 1 WHEN abs("first_at") < 1e15 THEN 1000 WHEN abs("first_at") < 1e18 THEN 1000000 ELSE 1000000000 END, 'unixepoch') || rtrim(substr(printf('%.9f', "first_at" % CASE WHEN abs("first_at") < 1e12 THEN 1 WHEN abs("first_at") < 1e15 THEN 1000 WHEN abs("first_at") < 1e18 THEN 1000000 ELSE 1000000000 END * 1.0 / CASE WHEN abs("first_at") < 1e12 THEN 1 WHEN abs("first_at") < 1e15 THEN 1000 WHEN abs("first_at") < 1e18 THEN 1000000 ELSE 1000000000 END), 2), '.0') WHEN 'real' THEN datetime("first_at", 'auto') || rtrim(substr(strftime('%f', "first_at", 'auto'), 3), '.0') ELSE datetime(substr("first_at", 1, 19) || iif(ltrim(substr("first_at", 20), '.0123456789') GLOB ' [+-][0-9][0-9][0-9][0-9]*', substr(ltrim(substr("first_at", 20), '.0123456789'), 2, 3) || ':' || substr(ltrim(substr("first_at", 20), '.0123456789'), 5, 2), ltrim(substr("first_at", 20), '.0123456789'))) || rtrim(substr(printf('%.9f', '0' || substr("first_at", 20, 10)), 2), '.0') END);
