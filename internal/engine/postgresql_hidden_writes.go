package engine

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/internal/sqltext"
)

// This file follows a query of PostgreSQL's to the functions that it may run. The server lets only a volatile
// function write, but lets any other call a volatile one, so the bodies of those are followed too.
//
// Each step is a query of its own. The planner overrates a recursive one, and spends 50 ms compiling it.

// firstUserOID is above the oid of every built-in object.
const firstUserOID = "16384"

// namedObjects finds what a text may name. $1 has its sqltext.Names, and $2 is the text. A name is looked for in
// every schema, since Config.Begin may be yet to choose one. The cast to name cuts a long one, as the server does.
const namedObjects = `WITH names (name, list) AS (
	SELECT json_array_elements_text(value)::name, key FROM json_each(json_strip_nulls($1::text::json))
), found (id) AS (
	SELECT c.oid FROM pg_catalog.pg_class c WHERE relname = ANY (ARRAY(SELECT name FROM names))
		AND (relkind = 'v' OR EXISTS (SELECT FROM pg_catalog.pg_policy WHERE polrelid = c.oid)
			OR EXISTS (SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND atttypid >= ` + firstUserOID + `
				AND (SELECT typtype IN ('d', 'c') OR typelem <> 0 FROM pg_catalog.pg_type WHERE oid = atttypid)))
	UNION SELECT oid FROM pg_catalog.pg_type WHERE typname = ANY (ARRAY(SELECT name FROM names)) AND typtype = 'd'
	UNION SELECT oid FROM pg_catalog.pg_proc WHERE proname = ANY (ARRAY(SELECT name FROM names WHERE list = 'Called'))
	UNION SELECT oid FROM pg_catalog.pg_proc WHERE proname = ANY (ARRAY(SELECT name FROM names WHERE list = 'Fields'))
		AND pronargs - pronargdefaults <= 1 AND (SELECT typtype IN ('c', 'p') FROM pg_catalog.pg_type WHERE oid = proargtypes[0])
	-- A cast may be implicit. LIKE, BETWEEN and != stand for operators that are spelled otherwise. Extensions have hundreds of these in C.
	UNION SELECT oid FROM pg_catalog.pg_proc WHERE oid = ANY (ARRAY(
		SELECT castfunc FROM pg_catalog.pg_cast WHERE oid >= ` + firstUserOID + ` AND (castcontext <> 'e' OR $2 ~* '::|cast')
		UNION SELECT oprcode::oid FROM pg_catalog.pg_operator WHERE oid >= ` + firstUserOID + ` AND (strpos($2, oprname) > 0 OR btrim(oprname, '<>=!~*') = '')
	)) AND (provolatile = 'v' OR prolang NOT IN (SELECT oid FROM pg_catalog.pg_language WHERE lanname IN ('c', 'internal')))
) ` + describeFound

// usedObjects finds what the objects in $1 use. It reads their trees for the built-in functions, which pg_depend
// leaves out. It does not print a view or a policy, since that waits for locks on their tables.
const usedObjects = `WITH parts (class, id, tree) AS (
	SELECT r.tableoid, r.oid, ev_action::text FROM pg_catalog.pg_rewrite r JOIN pg_catalog.pg_class c ON c.oid = ev_class
		WHERE ev_class = ANY ($1::text::oid[]) AND ev_type = '1' AND relkind = 'v'
	UNION ALL SELECT tableoid, oid, polqual::text FROM pg_catalog.pg_policy WHERE polrelid = ANY ($1::text::oid[]) AND polcmd IN ('r', 'w', '*')
	UNION ALL SELECT tableoid, oid, conbin::text FROM pg_catalog.pg_constraint WHERE contypid = ANY ($1::text::oid[])
	UNION ALL SELECT tableoid, oid, concat(to_jsonb(f) ->> 'prosqlbody', proargdefaults) FROM pg_catalog.pg_proc f WHERE oid = ANY ($1::text::oid[])
), found (id) AS (
	SELECT refobjid FROM parts JOIN pg_catalog.pg_depend ON classid = class AND objid = id
	UNION SELECT call[1]::oid FROM parts, regexp_matches(tree, ':funcid ([0-9]+)', 'g') AS call
	UNION SELECT oprcode::oid FROM pg_catalog.pg_operator WHERE oid = ANY ($1::text::oid[])
	UNION SELECT greatest(typbasetype, typelem, typrelid) FROM pg_catalog.pg_type WHERE oid = ANY ($1::text::oid[])
	UNION SELECT atttypid FROM pg_catalog.pg_attribute WHERE attrelid = ANY ($1::text::oid[])
) ` + describeFound

// describeFound gives a catalogObject for each id. A function that takes an internal serves the planner or an index, whatever it declares.
const describeFound = `SELECT id::text, id < ` + firstUserOID + `, COALESCE(proname::text, ''),
	COALESCE(provolatile = 'v' AND 'internal'::regtype <> ALL (proargtypes), FALSE), COALESCE(lanname::text, ''), COALESCE(prosrc, '')
FROM found LEFT JOIN pg_catalog.pg_proc f ON f.oid = id LEFT JOIN pg_catalog.pg_language l ON l.oid = prolang`

// A catalogObject is a view, a table, a type, an operator or a function. Only a function has a name, a language and a body here.
type catalogObject struct {
	oid                  string
	builtIn, volatile    bool
	name, language, body string
}

// compiledWriters matches the functions of the server and of its own extensions that write, or that run whatever query they are given.
var compiledWriters = regexp.MustCompile(`^(nextval|setval|lo_|lowrite|pg_notify|pg_logical_emit|ts_stat|ts_rewrite|crosstab|connectby|xpath_table)|_to_xml`)

func (o catalogObject) isCompiled() bool {
	return o.builtIn || o.language == "c" || o.language == "internal"
}

// mayWrite is false for an object that can write only through others, which the catalog or its body names.
func (o catalogObject) mayWrite(dialect sqltext.Dialect) bool {
	switch {
	case o.volatile && !o.builtIn:
		return true
	case o.isCompiled():
		return compiledWriters.MatchString(o.name)
	case o.language == "plpgsql": // EXECUTE makes up a query as it runs.
		return slices.Contains(dialect.Names(o.body).All, "execute")
	}
	return o.body != "" && o.language != "sql" // A body in another language cannot be followed.
}

// A writerSearch looks for a function that may write, and takes each text and each object once.
type writerSearch struct {
	db          Querier
	dialect     sqltext.Dialect
	seenTexts   map[string]bool
	seenObjects map[string]bool
}

func (e *Engine) reachesWriter(ctx context.Context, db Querier, query string) (bool, error) {
	reaches, err := writerSearch{db, e.Dialect, map[string]bool{}, map[string]bool{}}.inText(ctx, query)
	if Has(err, Forbidden) { // An account that may not read the catalog cannot rule a write out.
		return true, nil
	}
	return reaches, err
}

func (s writerSearch) inText(ctx context.Context, text string) (bool, error) {
	if text == "" || s.seenTexts[text] {
		return false, nil
	}
	s.seenTexts[text] = true
	if strings.Contains(strings.ToLower(text), `u&"`) { // A name with escapes may be any name.
		return true, nil
	}
	names, err := json.Marshal(s.dialect.Names(text))
	if err != nil {
		return false, err
	}
	return s.inObjects(ctx, namedObjects, string(names), text)
}

// inObjects looks at the objects that a query of the catalog finds, and then at what they use.
func (s writerSearch) inObjects(ctx context.Context, query string, args ...any) (bool, error) {
	var found []catalogObject
	var o catalogObject
	err := EachRow(ctx, s.db, query, args, func() { found = append(found, o) }, &o.oid, &o.builtIn, &o.name, &o.volatile, &o.language, &o.body)
	if err != nil {
		return false, err
	}
	var unseen []string
	for _, o := range found {
		if o.mayWrite(s.dialect) {
			return true, nil
		}
		if o.builtIn || s.seenObjects[o.oid] {
			continue
		}
		s.seenObjects[o.oid] = true
		unseen = append(unseen, o.oid)
		if o.isCompiled() {
			continue
		}
		if reaches, err := s.inText(ctx, o.body); reaches || err != nil {
			return reaches, err
		}
	}
	if len(unseen) == 0 {
		return false, nil
	}
	return s.inObjects(ctx, usedObjects, "{"+strings.Join(unseen, ",")+"}")
}
