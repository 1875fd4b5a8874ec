package main

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/render"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// tables is a copy of the runtime's, which this module does not import. A test compares them.
//
//go:embed tables/*.sql
var tables embed.FS

var enginesByName = map[string]syntax.Engine{"postgresql": syntax.PostgreSQL, "mysql": syntax.MySQL, "mariadb": syntax.MySQL, "sqlite": syntax.SQLite}

func schemaCommand(flags *projectFlags) *cobra.Command {
	var name string
	var triggers bool
	command := &cobra.Command{
		Use:   "schema --engine ENGINE",
		Short: "Print the SQL for sqlock's own tables, or for version triggers",
		Long: `Schema prints the SQL that creates sqlock's own tables, for your migrations.
Runner.Install runs the same. Running it twice does no harm.

With --version-triggers it prints something else: for each of the project's tables
that has a version, a trigger that raises the version when an UPDATE did not.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			engine, known := enginesByName[strings.ToLower(name)]
			if !known {
				return fmt.Errorf("--engine is %q; it must be postgresql, mysql, mariadb or sqlite", name)
			}
			list := ownTables
			if triggers {
				list = flags.versionTriggers
			}
			scripts, err := list(engine)
			if err != nil {
				return err
			}
			_, err = fmt.Fprint(command.OutOrStdout(), strings.Join(scripts, "\n"))
			return err
		},
	}
	command.Flags().StringVar(&name, "engine", "", "postgresql, mysql, mariadb or sqlite")
	command.Flags().BoolVar(&triggers, "version-triggers", false, "print triggers that raise the version for writers that do not")
	return command
}

func ownTables(engine syntax.Engine) (scripts []string, _ error) {
	names, err := fs.Glob(tables, "tables/"+string(engine)+"_*.sql")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		script, err := tables.ReadFile(name)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, string(script))
	}
	return scripts, nil
}

func (f *projectFlags) versionTriggers(engine syntax.Engine) (scripts []string, _ error) {
	project, err := f.load()
	if err != nil {
		return nil, err
	}
	optedIn, err := plan.Tables(project.Project, project.Sources)
	if err != nil {
		return nil, err
	}
	for _, table := range optedIn {
		for _, side := range table.Sides {
			if side.Engine() == engine && side.Version != nil {
				scripts = append(scripts, render.VersionTrigger(side))
			}
		}
	}
	if len(scripts) == 0 {
		return nil, fmt.Errorf("no table has a version on %s; set `version: COLUMN` on a table in options.sqlock.tables", engine)
	}
	heading := "-- These triggers raise a row's version when an UPDATE did not.\n"
	if engine == syntax.MySQL {
		heading += "-- sqlc cannot parse them, so keep them out of the files that its schema setting names.\n"
	}
	return append([]string{heading}, scripts...), nil
}
