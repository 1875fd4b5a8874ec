package sqltext

import "testing"

var (
	postgres = Dialect{Family: PostgreSQL}
	mysql    = Dialect{Family: MySQL, Version: 80402, Quoting: EscapesInBothQuotes}
	mariadb  = Dialect{Family: MariaDB, Version: 101119, Quoting: EscapesInBothQuotes}
)

type examples map[string]Effects

// check compares the effects of each example, as far as they are among those of interest.
func (all examples) check(t *testing.T, interest Effects, dialects ...Dialect) {
	t.Helper()
	for _, d := range dialects {
		for text, want := range all {
			if got := d.Read(text) & interest; got != want {
				t.Errorf("%q on %+v: got %b, want %b", text, d, got, want)
			}
		}
	}
}

func TestWhatEndsAPostgreSQLTransaction(t *testing.T) {
	examples{
		"-- done\r/* a /* nested */ one */\fcommit;":            EndsByHand,
		"ROLLBACK -- back to the start":                         EndsByHand,
		"ABORT":                                                 EndsByHand,
		"PREPARE TRANSACTION 'a'":                               EndsByHand,
		";;END":                                                 EndsByHand,
		"DELETE FROM t; COMMIT; BEGIN":                          EndsByHand,
		"DO $$ BEGIN NULL; END $$; COMMIT":                      EndsByHand,
		`SELECT '$$', '\'; END--x`:                              EndsByHand,
		"SELECT a$b$; COMMIT; SELECT c$b$":                      EndsByHand,
		"CREATE FUNCTION f() RETURNS int BEGIN ATOMIC END; END": EndsByHand,
		"SELECT begin atomic FROM t; END":                       EndsByHand,
		"PREPARE transaction AS SELECT 1":                       0,
		"rollback/**/work to a":                                 0,
		"end_auction":                                           0,
		"SELECT '; abort;', $a$ $$; commit $a$":                 0,
		`SELECT E'\'; commit'`:                                  0,
		"SELECT E'a' -- it goes on\n'\\'; commit'":              0,
		"CREATE TABLE t (); TRUNCATE t":                         0,
		"CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; END; TABLE t": 0,
	}.check(t, Ends|MayEnd, postgres)
}

func TestWhatEndsAnInnoDBTransaction(t *testing.T) {
	examples{
		"# c\n--\tc\n\vCOMMIT":                   EndsByHand,
		"ROLLBACK -- back to the start":          EndsByHand,
		"SELECT 1--1; ROLLBACK":                  EndsByHand,
		"/* /* */ COMMIT":                        EndsByHand,
		"/*!999999 SELECT */ COMMIT":             EndsByHand,
		`SELECT 'C:\'; COMMIT`:                   EndsByHand,
		"/*!40000 TRUNCATE t */":                 CommitsUnasked,
		"check table t":                          CommitsUnasked,
		"BEGIN":                                  CommitsUnasked,
		"SET @a = 1, @@session.`autocommit` = 0": CommitsUnasked,
		"SET PASSWORD = 'a'":                     CommitsUnasked,
		"LOCK TABLES t WRITE":                    CommitsUnasked,
		"CALL pay()":                             MayEnd,
		"EXECUTE prepared":                       MayEnd,
		"DROP TEMPORARY TABLE t":                 MayEnd,
		`SELECT 'it\'s; commit'`:                 MayEnd,
		"SET @autocommit = @@autocommit":         0,
		"SET @a = @@autocommit = 1":              0,
		"SET @a = IF(1, 2, 3), autocommit := 1":  CommitsUnasked,
		"ROLLBACK WORK TO SAVEPOINT a":           0,
		"UPDATE t SET `a; commit` = 'x; commit'": 0,
		`SELECT 'it\'s'`:                         0,
		"-- commit\rcommit":                      0,
	}.check(t, Ends|MayEnd, mysql, mariadb)
	examples{"/*!80000 COMMIT */": EndsByHand, "/*M! COMMIT */": 0, "/*!90000 COMMIT */": 0}.check(t, Ends, mysql)
	examples{
		"/*!80000 COMMIT */":                          0,
		"/*M!100500 COMMIT */":                        EndsByHand,
		"SET STATEMENT a = 1 FOR ALTER TABLE t FORCE": CommitsUnasked,
		"CREATE TEMPORARY SEQUENCE s":                 CommitsUnasked,
		"ANALYZE INSERT INTO t VALUES (1)":            0,
		"SET STATEMENT a = 1 FOR SELECT 1":            0,
		"EXECUTE IMMEDIATE 'TRUNCATE t'":              CommitsUnasked,
		"BEGIN NOT ATOMIC COMMIT; END":                EndsByHand,
		"BEGIN NOT ATOMIC BEGIN DO 1; END; END":       0,
		"ANALYZE SELECT 1":                            0,
	}.check(t, Ends, mariadb)
}

func TestWhatCanFailAfterAPartHasCommitted(t *testing.T) {
	examples{
		"DO $a$ BEGIN COMMIT; END $a$": CommitsInParts,
		"CALL pay()":                   CommitsInParts,
		"BEGIN; DELETE FROM t; END":    CommitsInParts,
		"DO $$ BEGIN NULL; END $$":     0,
		"SET LOCAL TRANSACTION ISOLATION LEVEL READ COMMITTED; UPDATE t SET a = 'commit'": 0,
	}.check(t, CommitsInParts, postgres)
	examples{
		"UPDATE t SET a = 1; UPDATE t SET a = 2": CommitsInParts,
		"CALL pay()":                             CommitsInParts,
		"UPDATE t SET a = 'x; y'; # done":        0,
	}.check(t, CommitsInParts, mysql, mariadb)
}

func TestOnlyAQueryOfHarmlessBuiltInsCountsAsARead(t *testing.T) {
	examples{
		"-- name: List :many\r\nSELECT COUNT(*), coalesce(max(id), 0) FROM t WHERE id IN (1, 2) AND (a OR b);\n": 0,
		"(select 1) union (select cast(x as decimal(9, 2)) from t)":                                              0,
		"SELECT next_run, analysis, 'pay(1); into' FROM t FOR UPDATE":                                            0,

		"SHOW TABLES":                     0,
		"SELECT * FROM pay (1)":           MayWrite,
		"SELECT count(pay(1))":            MayWrite,
		"SELECT billing.count(1)":         MayWrite,
		`SELECT "count"(1)`:               MayWrite,
		"SELECT pay/**/(1)":               MayWrite,
		"SELECT pay -- the sum\n(1)":      MayWrite,
		"SELECT écount(1)":                MayWrite,
		"SELECT NEXT VALUE FOR s":         MayWrite,
		"SELECT * INTO copy FROM t":       MayWrite,
		"SELECT 1; DELETE FROM t":         MayWrite,
		"EXPLAIN (ANALYSE) DELETE FROM t": MayWrite,
		"UPDATE t SET a = 1":              MayWrite,
	}.check(t, MayWrite, postgres, mysql, mariadb)
	examples{"SELECT `pay`(1)": MayWrite, "SELECT 1 /*! , pay(1) */": MayWrite}.check(t, MayWrite, mysql, mariadb)
}

func TestWhichReadsLockTheirRows(t *testing.T) {
	const exclusive = Locks | LocksExclusively
	examples{
		"SELECT count(*) FROM t":                                           ReadsSnapshot,
		"SELECT 'for update' FROM t -- FOR UPDATE":                         ReadsSnapshot,
		"SELECT seats_left(1)":                                             ReadsSnapshot,
		"UPDATE t SET a = seats_left(1)":                                   CallsRoutine,
		"SET @a = seats_left(1)":                                           ReadsSnapshot,
		"SELECT a, b FROM t FOR UPDATE OF t":                               exclusive,
		"SELECT * FROM t, u FOR UPDATE OF t":                               exclusive | ReadsSnapshot,
		"SELECT * FROM (t JOIN u) FOR UPDATE OF t":                         exclusive | ReadsSnapshot,
		"WITH c AS (SELECT 1 FROM t) SELECT * FROM c":                      ReadsSnapshot,
		"SELECT count(*) FROM t FOR/**/UPDATE":                             exclusive,
		"SELECT (SELECT 1 FROM u) FROM t FOR UPDATE":                       exclusive | ReadsSnapshot,
		"SELECT a FROM u UNION SELECT a FROM t FOR UPDATE":                 exclusive | ReadsSnapshot,
		"SELECT * FROM t JOIN u FOR UPDATE OF t":                           exclusive | ReadsSnapshot,
		"SELECT * FROM t /*M! LOCK IN SHARE MODE */ /*!80001 FOR SHARE */": Locks,
		"SELECT EXTRACT(YEAR FROM NOW()), LAST_INSERT_ID() FROM DUAL":      0,
		"INSERT INTO db.t (a) SELECT a FROM u":                             0,
		"REPLACE t (a) VALUES (1)":                                         0,
	}.check(t, ReadsSnapshot|CallsRoutine|exclusive, mysql, mariadb)
	examples{
		"SELECT * FROM t WHERE id IN (?, ?) FOR UPDATE": 0,
		"SELECT * FROM t FOR UPDATE SKIP LOCKED":        Unrepeatable,
		"SELECT * FROM t WHERE due < NOW() FOR UPDATE":  Unrepeatable,
		"SELECT * FROM t WHERE id = @next FOR UPDATE":   Unrepeatable,
		"SELECT pay(id) FROM t FOR UPDATE":              Unrepeatable,
	}.check(t, Unrepeatable, mysql, mariadb)
}

func TestWhichTriggersMayReadASnapshot(t *testing.T) {
	for body, want := range map[string]bool{
		"SET NEW.updated_at = NOW()":                        false,
		"INSERT INTO audits (note) VALUES (NEW.id)":         false,
		"BEGIN DO 0; SELECT count(*) INTO @n FROM t; END":   true,
		"BEGIN IF NEW.a > 0 THEN CALL recount; END IF; END": true,
		"INSERT INTO logs.audits VALUES (NEW.id)":           true,
		"SET NEW.a = seats_left(1)":                         true,
	} {
		if mysql.MayReadSnapshot(body) != want {
			t.Errorf("%q: got %v", body, !want)
		}
	}
}

func TestWhatAStatementMayDoToItsSession(t *testing.T) {
	const changes = ChoosesTables | UsesDatabase | ChangesMode | ChangesIsolation | ChangesTimeLimit
	examples{
		"UPDATE roles SET schema = 1":                           0,
		"SELECT set_config('app.role', 'search_path', true)":    0,
		"SELECT pg_catalog.SET_CONFIG('Search_Path', $1, true)": ChoosesTables,
		"SELECT set_config($1, $2, true)":                       ChoosesTables,
		"SELECT 1; set local role a":                            ChoosesTables,
		"SET transaction_timeout = 5":                           ChangesMode | ChangesTimeLimit,
	}.check(t, changes, postgres)
	examples{
		"DO 0; use other": ChoosesTables | UsesDatabase,
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED":        ChangesIsolation,
		"SET @a = 1, @@session.tx_isolation = 'READ-COMMITTED'":         ChangesIsolation,
		"SET @a = @@completion_type = 1, @b = IF(1, @@tx_isolation, 2)": 0,
		"SET ROLE a":                  ChoosesTables,
		"SET completion_type = CHAIN": ChangesMode,
	}.check(t, changes, mysql, mariadb)
}

func BenchmarkReadingAQuery(b *testing.B) {
	for b.Loop() {
		mysql.Read("-- name: GetAccount :one\nSELECT id, owner, balance, version FROM accounts WHERE id = ? AND deleted_at IS NULL FOR UPDATE")
	}
}
