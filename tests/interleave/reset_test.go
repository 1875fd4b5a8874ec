package interleave

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sqlock/sqlock"
)

func TestEachScheduleBeginsWithTheRowsThatSchemaLeftOnAwkwardTables(t *testing.T) {
	on(t, standardTargets, func(s site) {
		schema := accounts + s.pick(`
			CREATE SCHEMA "odd one"; CREATE TYPE mood AS ENUM ('ok');
			CREATE TABLE "odd one"."a ""b"" $1" ("select" int GENERATED ALWAYS AS IDENTITY (START 70) PRIMARY KEY, up int REFERENCES "odd one"."a ""b"" $1",
				doubled int GENERATED ALWAYS AS ("select" * 2) STORED, raw bytea DEFAULT '\xff00', doc json DEFAULT '{}', mood mood, spot point, gone int);
			ALTER TABLE "odd one"."a ""b"" $1" DROP gone; INSERT INTO "odd one"."a ""b"" $1" (up) VALUES (70);
			CREATE TABLE events (account bigint REFERENCES accounts ON DELETE RESTRICT, n serial) PARTITION BY LIST (account);
			CREATE TABLE events_1 PARTITION OF events DEFAULT; INSERT INTO events VALUES (1);
			CREATE RULE kept AS ON DELETE TO events_1 DO INSTEAD NOTHING; CREATE TABLE no_columns ();
			CREATE FUNCTION charge() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE accounts SET balance = balance - 1 WHERE id = 2; RETURN NEW; END';
			CREATE TRIGGER charge AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION charge();`,
			"CREATE TABLE `a ``b`` ?` (`select` int PRIMARY KEY, doubled int AS (`select` * 2) STORED, raw blob, doc json, mood enum('ok'), bits bit(9), spot point);"+
				"INSERT INTO `a ``b`` ?` (`select`, raw, doc, bits, spot) VALUES (0, x'ff00', '{}', 257, POINT(1, 2));"+`
			CREATE TABLE events (account bigint, n int AUTO_INCREMENT PRIMARY KEY, FOREIGN KEY (account) REFERENCES accounts (id));
			INSERT INTO events VALUES (1, 1); ALTER TABLE events AUTO_INCREMENT = 2;
			CREATE TRIGGER charge AFTER INSERT ON events FOR EACH ROW BEGIN UPDATE accounts SET balance = balance - 1 WHERE id = 2; END;`)
		if schema += "CREATE VIEW rich AS SELECT * FROM accounts WHERE balance > 0;"; s.Dialect == sqlock.MariaDB {
			schema += "ALTER TABLE accounts ADD SYSTEM VERSIONING; CREATE SEQUENCE tickets"
		}
		one := s.scenario(schema, statements("INSERT INTO events (account) VALUES (1)"),
			statements(s.pick(`UPDATE "odd one"."a ""b"" $1"`, "UPDATE `a ``b`` ?`")+" SET mood = 'ok'", "UPDATE rich SET balance = balance + 5 WHERE id = 2"))
		one.Setup = func(ctx context.Context, db *sql.DB) error {
			var total, events, newest int
			err := errors.Join(script("INSERT INTO events (account) VALUES (2)")(ctx, db),
				db.QueryRowContext(ctx, "SELECT (SELECT sum(balance) FROM accounts), count(*), max(n) FROM events").Scan(&total, &events, &newest))
			if err == nil && (total != 199 || events != 2 || newest != 2) {
				return errRefused
			}
			return err
		}
		require.Equal(s, []string{s.pick("events_1.n", "events.n")}, requireSafe(s, one).LeftOut)
	})
}

func TestACoarseClockOrADieCausesNoFalseAlarmAndHidesNoRace(t *testing.T) {
	on(t, oneEach, func(s site) {
		const schema = accounts + "CREATE TABLE stamps (second bigint, die int)"
		for lock, isRacy := range map[string]bool{"": true, " FOR UPDATE": false} {
			var calls atomic.Int64
			random := rand.New(rand.NewPCG(1, 2))
			stamping := func(ctx context.Context, db *sql.DB) error {
				// The clock first moves on after the serial orders have run.
				if _, err := db.ExecContext(ctx, s.sql("INSERT INTO stamps VALUES (?, ?)"), calls.Add(1)/15, random.IntN(3)); err != nil {
					return err
				}
				return s.withdraw(sql.LevelDefault, lock)(ctx, db)
			}
			report := explore(s, s.scenario(schema, stamping, stamping))
			require.Equal(s, isRacy, report.Failure != nil, "%v", report)
			require.Equal(s, []string{"stamps.die", "stamps.second"}, report.LeftOut)
		}
	})
}
