package engine

import (
	"context"
	"strings"

	"github.com/sqlock/sqlock/internal/sqltext"
)

// readDialect asks for the settings that decide how the server splits a text into statements.
func (e *Engine) readDialect(ctx context.Context, db Querier, version string) error {
	var setting string
	if e.Name == postgresName {
		err := scanRow(ctx, db, "SHOW standard_conforming_strings", &setting)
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
