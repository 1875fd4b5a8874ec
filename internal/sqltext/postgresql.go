package sqltext

// readPostgres reads one statement. Only the statements named here can end a PostgreSQL
// transaction: inside one, the server refuses a procedure's COMMIT, and DDL commits nothing.
func (s *script) readPostgres(first opening) {
	switch verb := first[0]; {
	case verb.is("select", "show", "values", "table", "explain"):
		s.readQuery()
		return
	case verb.is("commit", "end", "abort"), first.rollsBackWhole():
		s.effects |= EndsByHand
	case verb.is("prepare") && first[1].is("transaction") && !first[2].is("as", "("):
		s.effects |= EndsByHand
	case verb.is("call"), verb.is("do") && s.blockMayCommit():
		s.effects |= CommitsInParts
	case verb.is("reset") && first[1].is("all"):
		s.effects |= ChoosesTables | ChangesMode | ChangesTimeLimit
	case verb.is("set", "reset"):
		s.effects |= MayWrite
		for t := s.next(); !t.endsStatement(); t = s.next() {
			s.effects |= effectsOfSetting(t)
		}
		return
	case verb.is("create") && (first[1].is("function", "procedure") || first[1].is("or") && first[3].is("function", "procedure")):
		s.effects |= MayWrite
		s.readRoutine()
		return
	}
	s.effects |= MayWrite
	s.readQuery()
}

// effectsOfSetting returns what follows from changing the setting that t names.
func effectsOfSetting(t token) Effects {
	switch {
	case t.names("search_path", "schema", "role", "authorization", "session_authorization"):
		return ChoosesTables
	case t.names("transaction_timeout"):
		return ChangesMode | ChangesTimeLimit
	}
	return 0
}

// readSetConfig is called after "set_config(". If the setting's name is not a plain string, it may be search_path.
func (s *script) readSetConfig() {
	ahead := s.lexer
	name := ahead.next()
	if name.kind != quoted || name.text[0] != '\'' || !ahead.next().is(",") {
		name = token{word, "search_path"}
	}
	s.effects |= effectsOfSetting(name)
}

// blockMayCommit reports whether the DO block that comes next has a COMMIT, or a CALL of what may have one.
func (s *script) blockMayCommit() bool {
	ahead := s.lexer
	for t := ahead.next(); !t.endsStatement(); t = ahead.next() {
		if t.kind == quoted && s.Mentions(t.body(), func(name string) bool { return token{word, name}.is("commit", "call") }) {
			return true
		}
	}
	return false
}

// body returns the code in a string, with dollar quotes or plain ones.
func (t token) body() string {
	if t.text[0] != '$' {
		return t.inner()
	}
	return t.text[1+span(t.text[1:], func(b byte) bool { return b != '$' })+1:]
}

// readRoutine reads CREATE FUNCTION or CREATE PROCEDURE up to its first semicolon, which may be inside BEGIN ATOMIC.
func (s *script) readRoutine() {
	var previous token
	depth := 0
	for t := s.next(); !t.endsStatement(); previous, t = t, s.next() {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case depth == 0 && previous.is("begin") && t.is("atomic"):
			s.inBody = true
			return
		}
	}
}
