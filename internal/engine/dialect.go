package engine

import (
	"context"
	"strings"

	"github.com/sqlock/sqlock/internal/sqltext"
)

// QuotingSQL asks PostgreSQL whether a backslash is an ordinary character in a string.
const QuotingSQL = "SHOW standard_conforming_strings"

// readDialect asks for the settings that decide how the server splits a text into statements.
func (e *Engine) readDialect(ctx context.Context, db Querier, version string) error {
	var setting string
	if e.Name == postgresName {
		err := scanRow(ctx, db, QuotingSQL, &setting)
		if setting == "off" {
			e.Dialect.Quoting = sqltext.EscapesInSingleQuotes
		}
		return err
	}
	e.Dialect.Version = sqltext.VersionNumber(version)
	err := scanRow(ctx, db, "SELECT @@sql_mode", &setting)
	switch {
	case strings.Contains(setting, "NO_BACKSLASH_ESCAPES"):
		e.Dialect.Quoting = sqltext.NoEscapes
	case strings.Contains(setting, "ANSI_QUOTES"):
		e.Dialect.Quoting = sqltext.EscapesInSingleQuotes
	}
	return err
}
