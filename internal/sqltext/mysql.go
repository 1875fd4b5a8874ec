package sqltext

import "slices"

// readMySQL reads one statement of MySQL or MariaDB. One that is not known to leave the transaction alone may end it.
func (s *script) readMySQL(first opening) {
	first = s.skipPrefixes(first)
	switch verb := first[0]; {
	case verb.is("select", "values", "table"):
		s.readQuery()
		return
	case verb.is("explain", "describe", "desc"):
		s.effects |= ReadsSnapshot // MySQL keeps its catalog in InnoDB's tables.
		s.readQuery()
		return
	case verb.is("show"):
		if !first[1].is("warnings", "errors", "variables", "status", "session", "global") {
			s.effects |= ReadsSnapshot
		}
		s.skipStatement()
		return
	case verb.is("insert", "replace", "update", "delete"):
		s.effects |= FiresTriggers
		s.readChange(CallsRoutine)
		return
	case verb.is("do"):
		s.readChange(ReadsSnapshot)
		return
	case verb.is("with"), verb.is("analyze") && first[1].is("select", "with", "insert", "replace", "update", "delete", "format", "("):
		s.effects |= MayWrite | FiresTriggers
		s.readQuery()
		return
	case verb.is("set") && !first[1].is("password") && !first[1].is("default"):
		s.readAssignments()
		return
	case verb.is("commit"), first.rollsBackWhole():
		s.effects |= EndsByHand
	case verb.is("use"):
		s.effects |= ChoosesTables | UsesDatabase
	case verb.is("savepoint", "release", "rollback", "deallocate", "prepare"), verb.is("drop") && first[1].is("prepare"):
	case verb.is("execute") && first[1].is("immediate") && first[2].kind == quoted && (first[3].kind == end || first[3].is("using")):
		s.effects |= MayEnd | CommitsInParts | s.Read(first[2].inner())
	case verb.is("call", "execute"):
		s.effects |= MayEnd | CommitsInParts | ReadsSnapshot
	case first.commitsUnasked():
		s.effects |= CommitsUnasked
	default:
		s.effects |= MayEnd | ReadsSnapshot
	}
	s.effects |= MayWrite
	s.skipStatement()
}

// skipPrefixes passes over what MariaDB lets stand before a statement, and returns that statement's opening.
func (s *script) skipPrefixes(first opening) opening {
	for {
		switch {
		case first[0].is("set") && first[1].is("statement") && first[2].kind != symbol:
			s.skipPast("for")
		case first[0].is("begin") && first[1].is("not"):
			s.effects |= MayEnd | MayWrite | CommitsInParts
			s.skipPast("atomic")
		default:
			return first
		}
		first = s.peekOpening()
	}
}

// skipPast passes over the rest of the statement, up to and including a keyword.
func (s *script) skipPast(keyword string) {
	for t := s.next(); !t.endsStatement() && !t.is(keyword); {
		t = s.next()
	}
}

func (first opening) commitsUnasked() bool {
	switch verb := first[0]; {
	case verb.is("create", "drop"):
		object := first[1:]
		if first[1].is("or") {
			object = first[3:]
		}
		return !object[0].is("temporary") || verb.is("create") && object[1].is("sequence")
	case verb.is("begin"): // Anything else after it makes it a block of a compound statement.
		return first[1].kind == end || first[1].is("work")
	case verb.is("repair", "check", "optimize", "analyze", "load", "lock"):
		return !first[1].is("data", "xml", "instance")
	case verb.is("reset"):
		return !first[1].is("persist")
	}
	return first[0].is("alter", "backup", "cache", "change", "flush", "grant", "install", "rename", "revoke", "set", "start", "stop",
		"truncate", "uninstall")
}

// readAssignments reads a SET. Turning autocommit on commits, and turning it off would outlast the transaction.
func (s *script) readAssignments() {
	ahead := s.lexer
	var before [2]token
	depth, inValue := 0, false
	for t := ahead.next(); !t.endsStatement(); before[0], before[1], t = before[1], t, ahead.next() {
		isUsersVariable := before[1].is("@") && !before[0].is("@")
		isAssigned := depth == 0 && !inValue
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case t.is("=", ",") && depth == 0:
			inValue = t.is("=")
		case t.is("role") && before[1].is("set"):
			s.effects |= ChoosesTables
		case isUsersVariable || !isAssigned:
		case t.names("autocommit"):
			s.effects |= ChangesMode | CommitsUnasked
		case t.names("completion_type"):
			s.effects |= ChangesMode
		case t.names("isolation", "transaction_isolation", "tx_isolation"):
			s.effects |= ChangesIsolation
		}
	}
	s.readChange(ReadsSnapshot)
}

// readChange reads a statement that is not a query. InnoDB locks the rows that its subqueries read.
// ofFunction is the effect of a function that is not known to be harmless.
func (s *script) readChange(ofFunction Effects) {
	q := s.scanQuery()
	s.effects |= MayWrite | q.effects&^ReadsSnapshot
	if q.callsUnknown {
		s.effects |= ofFunction
	}
}

// MayReadSnapshot reports whether the body of a trigger may read a table without locking its rows. So may the triggers of another schema that it names.
func (d Dialect) MayReadSnapshot(body string) bool {
	s := script{lexer: lexer{Dialect: d, rest: body}}
	for s.rest != "" {
		if q := s.scanQuery(); q.callsUnknown || q.effects.Any(ReadsSnapshot) {
			return true
		}
	}
	return d.Mentions(body, func(name string) bool { return token{word, name}.is("call") }) ||
		slices.ContainsFunc(d.Tables(body), func(t Table) bool { return t.Schema != "" })
}
