CREATE TABLE people (
    id      uuid PRIMARY KEY,
    team    bigint NOT NULL,
    email   varchar(100) COLLATE "C" NOT NULL,
    mentor  uuid,
    visits  bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1,
    UNIQUE (team, email)
);
CREATE UNIQUE INDEX people_email ON people (team, lower((email)::text));
