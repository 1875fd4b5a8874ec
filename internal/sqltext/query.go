package sqltext

// A query is what scanQuery finds in the body of a statement.
type query struct {
	effects Effects
	// callsUnknown is set if the statement may call a function that is not known to be harmless.
	callsUnknown bool
}

// A level is what stands between one pair of parentheses. A locking clause covers only the tables of its own level.
type level struct{ selects, readsUnlocked, mayJoin bool }

// readQuery reads the rest of a statement that may be a query.
func (s *script) readQuery() {
	q := s.scanQuery()
	s.effects |= q.effects
	if q.callsUnknown {
		s.effects |= MayWrite | ReadsSnapshot
	}
}

// scanQuery takes the tokens up to the end of the statement.
func (s *script) scanQuery() (q query) {
	var room [8]level
	outer, current := room[:0], level{}
	var before [2]token
	// The parenthesis after the table of an INSERT has its columns, and calls nothing.
	beforeColumns := false
	for t := s.next(); !t.endsStatement(); before[0], before[1], t = before[1], t, s.next() {
		previous := before[1]
		switch {
		case t.kind == word:
			beforeColumns = t.is("insert") || t.is("replace") && previous.kind == end || beforeColumns && !t.is("values", "value", "select", "set")
			q.noteWord(&current, before, t)
		case t.text == "(":
			if previous.names("set_config") && s.Family == PostgreSQL {
				s.readSetConfig()
			}
			q.callsUnknown = q.callsUnknown || !beforeColumns && mayCallUnknown(before)
			if previous.kind == word && isIn(varying, previous) {
				q.effects |= Unrepeatable
			}
			current.mayJoin = current.mayJoin || previous.is("from")
			outer, current, beforeColumns = append(outer, current), level{}, false
		case t.text == ")" && len(outer) > 0:
			q.leave(current)
			outer, current = outer[:len(outer)-1], outer[len(outer)-1]
		case t.text == ",":
			current.mayJoin = current.mayJoin || current.readsUnlocked
		case t.text == "@":
			q.effects |= Unrepeatable
		}
	}
	q.leave(current)
	return q
}

func (q *query) noteWord(current *level, before [2]token, t token) {
	switch previous := before[1]; {
	case previous.is("."): // After a dot, even a keyword is a name.
	case t.is("select"):
		q.leave(*current) // In a UNION, each SELECT has its own locking clause.
		*current = level{selects: true}
	case t.is("table"), t.is("from") && current.selects:
		current.readsUnlocked = true
	case t.is("dual") && previous.is("from"):
		current.readsUnlocked = false
	case t.is("update") && previous.is("for"):
		q.effects |= Locks | LocksExclusively
		current.readsUnlocked = false
	case t.is("share") && previous.is("for"), t.is("mode") && previous.is("share") && before[0].is("in"):
		q.effects |= Locks
		current.readsUnlocked = false
	case t.is("join", "straight_join"):
		current.mayJoin = true
	case t.is("of") && before[0].is("for"): // The other tables of a join stay unlocked.
		current.readsUnlocked = current.mayJoin
	case t.is("into", "analyze", "analyse"), t.is("value") && previous.is("next"): // SELECT INTO, EXPLAIN ANALYZE, and NEXT VALUE FOR.
		q.effects |= MayWrite
	case t.is("nowait", "skip", "wait", "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp",
		"utc_date", "utc_time", "utc_timestamp"):
		q.effects |= Unrepeatable
	}
}

func (q *query) leave(l level) {
	if l.readsUnlocked {
		q.effects |= ReadsSnapshot
	}
}

// mayCallUnknown reports whether a parenthesis after these two tokens may call a function that is not known to be harmless.
func mayCallUnknown(before [2]token) bool {
	switch name := before[1]; name.kind {
	case quoted:
		return true
	case word:
		return before[0].is(".") || !isIn(harmless, name) && !isIn(varying, name)
	}
	return false
}
