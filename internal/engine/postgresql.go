package engine

import (
	"context"
	"database/sql"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/servererr"
)

const postgresName = "postgresql"

// PostgreSQL returns the engine for PostgreSQL. It depends on none of the server's settings.
func PostgreSQL() *Engine {
	return &Engine{
		Name: postgresName,
		Abilities: Abilities{
			ErrorAborts: true, TransactionalDDL: true, LocalSettings: true, TellsIsolation: true, CancelRequests: true,
			PreparesInReadOnly: true, MaxPrepared: math.MaxInt,
			AdvisoryLocks: true, InsertReturns: true,
		},
		Syntax:     Syntax{NumberedParams: true, WriteLock: " FOR NO KEY UPDATE", SkipLocked: " SKIP LOCKED", quoteMark: `"`, shareLock: " FOR SHARE", keyShareLock: " FOR KEY SHARE"},
		Sessions:   postgresSessions,
		Ledger:     postgresLedger,
		Log:        wal{},
		Installers: postgresInstallers,
		leases:     postgresLeases,
	}
}

var postgresCodes = map[string]Traits{
	"0A000": Unsupported | notAllowed,
	"22003": Overflow,
	"23001": BrokenReference, // RESTRICT, from version 18.
	"23503": BrokenReference,
	"23505": Duplicate,
	"23514": FailedCheck,
	"23P01": Duplicate, // An exclusion constraint.
	"25001": NeedsNoTransaction,
	"25006": ReadOnly | ReadOnlyTransaction,
	"25P03": IdleTooLong | Gone,
	"26000": UnknownPrepared,
	"2D000": NeedsNoTransaction, // A procedure's COMMIT.
	"3B001": MissingSavepoint,
	"40001": Conflict | Refusal,
	"40P01": Conflict | Refusal,
	"42501": Forbidden | notAllowed,
	"42804": WrongTypes,
	"42883": WrongTypes | notAllowed,
	"42P01": MissingTable,
	"42P05": DuplicatePrepared,
	"55000": notAllowed, // Aurora says so of the WAL functions.
	"55P03": Locked | Refusal,
	"57P01": Gone,
	"57P02": Gone,
	"57P03": Gone,
	"57P05": IdleTooLong | Gone,
}

// namesParameter matches the context of an error about a bad parameter, which names the parameter in every language. An
// error in a function can have a $1 in its statement's text too, but its context has a further line for the function.
var namesParameter = regexp.MustCompile(`^[^\n"]*\$\d+[^\n]*$`)

// postgresOwnWorkClasses leaves out those for the connection, the server's resources, an operator and a crash.
var postgresOwnWorkClasses = strings.Fields("0A 0B 0F 0L 0P 20 21 22 23 24 25 26 27 2B 2D 2F 34 38 39 3B 3D 3F 42 44 54 55 P0")

func isPostgresOwnWork(code, class, where string) bool {
	switch {
	case code == "08007" || code == "40003": // These say themselves that the outcome is unknown.
		return false
	case where != "": // It names the work that was stopped, such as a deferred trigger, which can raise anything.
		return true
	}
	// transaction_timeout can strike just after the commit. It ends the session, but a pooler may keep its client.
	return code != "25P04" && slices.Contains(postgresOwnWorkClasses, class)
}

func postgresTraits(server servererr.Error) Traits {
	traits, class := postgresCodes[server.Code], server.Class()
	// The context is empty outside a statement's own work, and for a pooler's errors.
	where := server.Text("Where")
	if class == "22" || class == "23" {
		traits |= Refusal
	}
	if isPostgresOwnWork(server.Code, class, where) {
		traits |= ownWork
	}
	switch routine := server.Text("Routine"); {
	// The second is for a driver that has kept a query's description, and asks for a format for each column that it had.
	case traits.Any(Unsupported) && routine == "RevalidateCachedQuery", class == "08" && routine == "PortalSetResultFormat":
		return StalePlan | Conflict | Refusal
	case class == "08":
		traits |= Gone
	case class == "22" && namesParameter.MatchString(where):
		traits |= BadParameter
	}
	return traits
}

var postgresLedger = LedgerSQL{
	Insert:        "INSERT INTO sqlock_ledger (token, nonce, created_at) VALUES ($1, $2, clock_timestamp()) ON CONFLICT DO NOTHING",
	InsertMark:    "INSERT INTO sqlock_ledger (token, nonce, receipt, created_at) VALUES ($1, $2, $3, clock_timestamp())",
	Read:          "SELECT nonce, receipt FROM sqlock_ledger WHERE token = $1",
	SetReceipt:    "UPDATE sqlock_ledger SET receipt = $1 WHERE token = $2",
	Stamp:         "UPDATE sqlock_ledger SET created_at = clock_timestamp() WHERE token = $1",
	OldestKey:     `SELECT COALESCE((SELECT created_at FROM sqlock_ledger WHERE length(token) <> 16 ORDER BY created_at LIMIT 1), 'infinity')::text`,
	Prune:         postgresPrune("length(token) <> 16"),
	PruneRequests: postgresPrune("length(token) = 16 AND created_at < $1::text::timestamptz"),
	Many:          postgresTokens{},
}

// postgresPrune multiplies, because before version 15 each number in an interval's text must fit in 32 bits.
func postgresPrune(condition string) string {
	return `DELETE FROM sqlock_ledger WHERE token = ANY (ARRAY (SELECT token FROM sqlock_ledger
		WHERE created_at < now() - %d * interval '1 microsecond' AND ` + condition + ` ORDER BY created_at LIMIT %d FOR UPDATE SKIP LOCKED))`
}

// An Advisory is the answer to a request for an advisory lock.
type Advisory int

// The answers.
const (
	Granted Advisory = iota
	Taken
	// OnStandby means that the lock, if it was granted, excludes nobody on the primary.
	OnStandby
	// NeedsReadCommitted means that the lock was not asked for. The snapshot would be from
	// before the wait, and would silently hide what the last holder wrote.
	NeedsReadCommitted
)

// TakeAdvisory takes a lock until the transaction ends, on an engine with AdvisoryLocks.
func TakeAdvisory(ctx context.Context, db Querier, key int64, wait bool) (Advisory, error) {
	take := "pg_try_advisory_xact_lock($1)"
	if wait {
		take = "pg_advisory_xact_lock($1) IS NOT NULL"
	}
	var got sql.NullBool
	var standby bool
	query := "SELECT pg_is_in_recovery(), CASE WHEN current_setting('transaction_isolation') LIKE 'read %' THEN " + take + " END"
	err := scanRowWith(ctx, db, query, []any{key}, &standby, &got)
	switch {
	case standby:
		return OnStandby, err
	case !got.Valid:
		return NeedsReadCommitted, err
	case !got.Bool:
		return Taken, err
	}
	return Granted, err
}
