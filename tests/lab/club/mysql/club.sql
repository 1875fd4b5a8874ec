CREATE TABLE members (
    id        bigint NOT NULL AUTO_INCREMENT PRIMARY KEY,
    email     varchar(80) NOT NULL,
    club      integer NOT NULL,
    badge     integer NOT NULL,
    name      varchar(80) NOT NULL DEFAULT '',
    balance   decimal(19, 4) NOT NULL DEFAULT 0.0000,
    held      decimal(12, 2) NOT NULL DEFAULT 0,
    guests    integer,
    allowance smallint unsigned NOT NULL DEFAULT 2,
    left_at   datetime(6),
    version   bigint NOT NULL DEFAULT 1,
    UNIQUE KEY members_email (email),
    UNIQUE KEY members_badge (club, badge)
);

CREATE TABLE pots (
    id     bigint NOT NULL PRIMARY KEY,
    amount decimal(8, 2) NOT NULL DEFAULT 0,
    tips   decimal(4, 2) unsigned,
    terms  json NOT NULL,
    notice bigint NOT NULL
);

CREATE TABLE seats (
    id         bigint NOT NULL PRIMARY KEY,
    state      varchar(8) NOT NULL DEFAULT 'free',
    holder     bigint,
    held_until timestamp(6) NULL,
    shown_at   datetime(6),
    price      decimal(6, 2) NOT NULL DEFAULT 1,
    rating     float,
    extras     json,
    CONSTRAINT seats_priced CHECK (price > 0),
    CONSTRAINT seats_holder FOREIGN KEY (holder) REFERENCES members (id)
);

CREATE TABLE profiles (
    id      varchar(36) NOT NULL PRIMARY KEY DEFAULT (uuid()),
    handle  varchar(20) NOT NULL UNIQUE,
    place   integer UNIQUE,
    visits  bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1
);

CREATE TABLE tallies_by_day (day date NOT NULL, first_at datetime NOT NULL, hits bigint NOT NULL, PRIMARY KEY (day, first_at));

CREATE TABLE prices (id bigint NOT NULL AUTO_INCREMENT PRIMARY KEY, item bigint NOT NULL, region varchar(8), UNIQUE (item, region));

CREATE TABLE events (place bigint NOT NULL AUTO_INCREMENT, what varchar(8) NOT NULL, KEY (place));
