CREATE TABLE people (
    id      text PRIMARY KEY,
    team    bigint NOT NULL,
    email   varchar(100) NOT NULL,
    mentor  text,
    visits  bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1,
    UNIQUE (team, email)
);
CREATE UNIQUE INDEX people_email ON people (team, lower(email));
