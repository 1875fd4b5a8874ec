package engine

import (
	"context"
	"strings"
)

// A Sandbox has the statements that make a savepoint behave as a transaction of its own would.
type Sandbox struct {
	// ReadOnly has the server refuse writes until the savepoint ends. It is empty if the engine cannot.
	ReadOnly string
	// Writable undoes ReadOnly, if the end of the savepoint does not.
	Writable string
	// Violations, if set, counts the rows whose foreign keys a COMMIT would refuse.
	Violations string
	// Commit comes before the savepoint is released. It is empty if a COMMIT does no more than keep the writes.
	Commit string
}

// SandboxIn is called once, in the transaction that will have the savepoints.
func (e *Engine) SandboxIn(ctx context.Context, db Querier) (Sandbox, error) {
	if e.Name == sqliteName {
		return Sandbox{
			ReadOnly: "PRAGMA query_only = 1", Writable: "PRAGMA query_only = 0",
			Violations: "SELECT count(*) FROM sqlite_schema AS t, pragma_foreign_key_check(t.name) WHERE t.type = 'table' AND t.sql LIKE '%deferred%'",
		}, nil
	}
	if e.Name != postgresName {
		return Sandbox{}, nil
	}
	var role, settings string
	if err := scanRow(ctx, db, postgresSessionSettings, &role, &settings); err != nil {
		return Sandbox{}, err
	}
	// RESET ALL undoes every SET LOCAL, but also what the pool's hooks have set, and leaves the role alone.
	commit := "SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL ROLE NONE; RESET ALL; " + strings.Join(DeferAgainSQL, "; ") + "; " + settings + role
	return Sandbox{ReadOnly: "SET LOCAL transaction_read_only = on", Commit: commit}, nil
}

// DeferAgainSQL gives each PostgreSQL constraint the mode that it has at the start of a transaction. Constraints
// are set by name, so an immediate constraint that shares its name with a deferred one stays deferred.
var DeferAgainSQL = []string{"SET CONSTRAINTS ALL DEFERRED", `DO $$ DECLARE names text; BEGIN
	SELECT string_agg(DISTINCT format('%s.%I', connamespace::regnamespace, conname), ', ') INTO names FROM pg_constraint
	WHERE condeferrable AND (connamespace, conname) NOT IN (SELECT connamespace, conname FROM pg_constraint WHERE condeferred)
		AND has_schema_privilege(connamespace, 'USAGE') AND NOT pg_is_other_temp_schema(connamespace);
	IF names IS NOT NULL THEN EXECUTE 'SET CONSTRAINTS ' || names || ' IMMEDIATE'; END IF;
END $$`}

// postgresSessionSettings returns the statements that bring back the session's role and its settings. The
// server cannot list a program's own settings, such as app.tenant, so it looks for those that the schema reads.
const postgresSessionSettings = `WITH code (text) AS (
	SELECT prosrc FROM pg_proc WHERE oid >= 16384
	UNION ALL SELECT concat(pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)) FROM pg_policy
	UNION ALL SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
	UNION ALL SELECT pg_get_viewdef(oid) FROM pg_class WHERE relkind = 'v' AND oid >= 16384
), names (name) AS (
	SELECT name FROM pg_settings WHERE source = 'session' AND name NOT IN ('transaction_isolation', 'transaction_read_only', 'transaction_deferrable')
	UNION SELECT (regexp_matches(text, $$current_setting\(\s*'(\w+\.[\w.]+)'$$, 'g'))[1] FROM code
)
SELECT format('SELECT set_config(%L, %L, true)', 'role', current_setting('role')),
	COALESCE(string_agg(format('SELECT set_config(%L, %L, true); ', name, current_setting(name, true)), ''), '')
FROM names WHERE current_setting(name, true) IS NOT NULL`
