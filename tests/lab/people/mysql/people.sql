CREATE TABLE people (
    id      binary(16) PRIMARY KEY,
    team    bigint NOT NULL,
    email   varchar(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci NOT NULL,
    mentor  binary(16),
    visits  bigint NOT NULL DEFAULT 0,
    version bigint NOT NULL DEFAULT 1,
    UNIQUE KEY people_email (team, email)
);
