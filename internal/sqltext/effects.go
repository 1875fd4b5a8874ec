package sqltext

import "strings"

// Effects are the things that a statement, or a script of several, may do.
type Effects uint32

// These are about the transaction that the statement runs in.
const (
	// EndsByHand is a COMMIT, or a ROLLBACK of the whole transaction.
	EndsByHand Effects = 1 << iota
	// CommitsUnasked is a statement before which MySQL and MariaDB commit, such as DDL.
	CommitsUnasked
	// StandsAlone is a statement of SQLite's that would fail, do nothing or do harm in one of sqlock's transactions.
	StandsAlone
	// MayEnd is set if only the server can tell whether the statement ends the transaction, as for a procedure.
	MayEnd
	// CommitsInParts is set if, outside a transaction, the statement can fail after a part of it has committed.
	CommitsInParts
	// MayWrite is missing only from a query that calls nothing but built-ins which are known not to write.
	// A function behind a view, an operator or a policy cannot be seen.
	MayWrite

	// ReadsSnapshot is set if the statement may read a table without locking its rows.
	ReadsSnapshot
	// FiresTriggers is an INSERT, UPDATE or DELETE of MySQL or MariaDB. CallsRoutine is set if it may call a stored function too.
	FiresTriggers
	CallsRoutine
	// Locks is set for any locking clause, and LocksExclusively also for FOR UPDATE.
	Locks
	LocksExclusively
	// Unrepeatable is set unless the statement is a query that waits for its locks, and
	// whose rows depend only on its arguments and on the tables.
	Unrepeatable

	// ChoosesTables is set if the statement may choose another schema, database or role.
	ChoosesTables
	// UsesDatabase is a USE, which lasts beyond the transaction.
	UsesDatabase
	// ChangesMode is set if the session has to be described again.
	ChangesMode
	// ChangesIsolation is set if the level of a MySQL or MariaDB session may no longer be that of its open transaction.
	ChangesIsolation
	// ChangesTimeLimit is set if the statement may change PostgreSQL's transaction_timeout.
	ChangesTimeLimit
)

// Ends is a statement that would end the transaction, or cannot be a part of one.
const Ends = EndsByHand | CommitsUnasked | StandsAlone

// Any reports whether e has one of the wanted effects.
func (e Effects) Any(wanted Effects) bool { return e&wanted != 0 }

// Read returns the effects of a text.
func (d Dialect) Read(text string) Effects {
	effects, malformed := d.read(text)
	if !strings.Contains(text, `\'`) && !strings.Contains(text, `\"`) {
		return effects
	}
	// Where such a string ends depends on the Quoting, which the session may have changed.
	for _, d.Quoting = range d.quotings() {
		other, otherMalformed := d.read(text)
		switch {
		case malformed && !otherMalformed:
			effects |= other
		case other.Any(Ends|MayEnd) && !effects.Any(Ends):
			effects |= MayEnd
		}
	}
	return effects
}

func (d Dialect) read(text string) (_ Effects, malformed bool) {
	s := script{lexer: lexer{Dialect: d, rest: text}}
	statements := 0
	for s.rest != "" {
		if s.readStatement() {
			statements++
		}
	}
	if statements > 1 {
		s.effects |= Unrepeatable
	}
	if statements > 1 && d.Family != PostgreSQL || s.effects.Any(EndsByHand) {
		s.effects |= CommitsInParts
	}
	if s.effects.Any(MayWrite) {
		s.effects |= Unrepeatable
	}
	return s.effects, s.malformed
}

// A script gathers the effects of a text, one statement at a time.
type script struct {
	lexer
	effects Effects
	// inBody is set up to the END of a PostgreSQL function's BEGIN ATOMIC, or of a SQLite trigger.
	inBody bool
}

// An opening has a statement's first tokens, which say what kind of statement it is.
type opening [5]token

// readStatement reads up to the next semicolon, and reports whether there was a statement before it.
func (s *script) readStatement() bool {
	first := s.peekOpening()
	switch {
	case first[0].kind == end:
		s.skipStatement()
		return false
	case s.inBody:
		s.inBody = !first[0].is("end")
		s.skipStatement()
	case s.Family == PostgreSQL:
		s.readPostgres(first)
	case s.Family == SQLite:
		s.readSQLite(first)
	default:
		s.readMySQL(first)
	}
	return true
}

// peekOpening returns the opening of the next statement, after any parentheses. It takes no token.
func (s *script) peekOpening() (first opening) {
	ahead := s.lexer
	t := ahead.next()
	for t.is("(") {
		t = ahead.next()
	}
	for i := 0; i < len(first) && !t.endsStatement(); i++ {
		first[i], t = t, ahead.next()
	}
	return first
}

func (t token) endsStatement() bool { return t.kind == end || t.text == ";" }

func (s *script) skipStatement() {
	for t := s.next(); !t.endsStatement(); {
		t = s.next()
	}
}

// rollsBackWhole tells ROLLBACK from ROLLBACK TO SAVEPOINT.
func (first opening) rollsBackWhole() bool {
	return first[0].is("rollback") && !first[1].is("to") && !first[2].is("to")
}

// Mentions reports whether a text has a word or a quoted name that passes a test.
func (d Dialect) Mentions(text string, passes func(name string) bool) bool {
	l := lexer{Dialect: d, rest: text}
	for t := l.next(); t.kind != end; t = l.next() {
		if t.kind != symbol && t.text[0] != '\'' && passes(t.inner()) {
			return true
		}
	}
	return false
}

// BeginsWith reports whether a text's first word is one of these, which are given in lower case.
func (d Dialect) BeginsWith(text string, keywords ...string) bool {
	return (&lexer{Dialect: d, rest: text}).next().is(keywords...)
}
