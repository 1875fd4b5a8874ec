package engine

import (
	"context"
	"database/sql"
	"strings"
	"time"
)

// Sessions has the statements about a connection's session and its transaction.
type Sessions struct {
	// RestoreIsolation is set if the level that one transaction is given stays with its session.
	RestoreIsolation string
	// Nothing is a statement that does nothing.
	Nothing string
	// ServerIsReadOnly asks whether the server is read-only, and SessionIsReadOnly whether anything makes the session so.
	ServerIsReadOnly, SessionIsReadOnly string
	// Characteristics asks for the isolation level, and whether transactions are read-only.
	Characteristics string
	// InTransaction asks whether a transaction is open. It is set if SilentAborts is.
	InTransaction string

	// Describe asks about the session. announced is the process id that the driver was told, if any.
	// Engine.ProveOwn must follow, before the Address is used.
	Describe func(ctx context.Context, db Querier, announced int64) (Facts, error)
	// End returns the statement that ends another session. It does nothing on any other server than the session's.
	End func(Address) string
	// SetLockTimeout returns the statement that bounds waits for locks. It rounds
	// up to the server's unit, since zero would mean no limit or no wait.
	SetLockTimeout func(limit time.Duration) string
	// KeepLockTimeout returns a statement that will later restore the lock timeout that the session has now.
	KeepLockTimeout func(ctx context.Context, db Querier) (string, error)

	// identity is the expression for Address.Server, on an engine whose drivers are not told a session's id.
	identity string
}

// ProveOwn leaves facts with an Address only if ending that session can never hit another client.
func (e *Engine) ProveOwn(ctx context.Context, db Querier, client Client, facts *Facts) error {
	if e.Unrecognized() { // On Vitess the ids are those of the servers behind it, and KILL takes others.
		facts.Address = Address{}
	}
	if facts.Address.ID == 0 || e.Sessions.identity == "" {
		return nil
	}
	return e.proveMySQLSession(ctx, db, client, facts)
}

// Facts are what is worth remembering of a session.
type Facts struct {
	// Address is zero if the session cannot be told from other clients'.
	Address Address
	// Direct names the server and the client, if nothing lies between them. It is set only where the id alone does not show that.
	Direct string
	// Age is how long the session has been open, or 0 if that is not known.
	Age time.Duration
	// UsualMode is set if the session has other settings than the usual ones. It is a statement that turns autocommit on,
	// and keeps COMMIT from beginning a new transaction. OwnMode is the statement that restores the session's settings.
	UsualMode, OwnMode string
	// AfterBegin is set if a pooler could move a transaction that has done nothing yet to another
	// session, and so lose its savepoints. It is a query that keeps the transaction where it is.
	AfterBegin string
	// MaxPacket bounds a statement's bytes, and TimeLimit a transaction's length. Zero is no limit.
	MaxPacket int
	TimeLimit time.Duration
	// CancelSkipsStandby is set if commits wait for a standby, and a cancel request makes them succeed without it.
	CancelSkipsStandby bool
}

// An Address tells one session from all others. Its texts are hexadecimal.
type Address struct {
	// Server differs between servers and between runs of one server, since each numbers its own sessions.
	Server string
	ID     int64
	// started is needed on PostgreSQL, where ids are used again.
	started string
	// mark is the name of a lock that the session has for as long as it is ours, if that needs proof.
	mark string
}

// AskCharacteristics returns the isolation level and the access mode that the server reports.
func (s Sessions) AskCharacteristics(ctx context.Context, db Querier) (options sql.TxOptions, _ error) {
	var name string
	err := scanRow(ctx, db, s.Characteristics, &name, &options.ReadOnly)
	for level := sql.LevelReadUncommitted; level <= sql.LevelSerializable; level++ {
		if strings.EqualFold(level.String(), strings.ReplaceAll(name, "-", " ")) {
			options.Isolation = level
		}
	}
	return options, err
}

// Ask runs a query whose answer is yes or no.
func Ask(ctx context.Context, db Querier, question string) (yes bool, _ error) {
	err := scanRow(ctx, db, question, &yes)
	return yes, err
}

func roundUp(d, unit time.Duration) int64 { return int64((d + unit - 1) / unit) }

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
