package main

import (
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/inspect"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
)

func inspectCommand(flags *projectFlags) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "inspect",
		Short: "Show what sqlock understood of every table",
		Long: `Inspect shows the key and the columns of every table, opted in or not. For a table
with combine, it shows the way of combining that the schema allows, and why.
With --json it prints an element for each sql entry:

  [{"engine", "tables": [{"name", "key": [...], "columns": [{"name", "nullable", "generated"}], "way", "reason"}]}]

Settings that do not fit the schema are reported after that, with exit status 1.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			project, err := flags.load()
			if err != nil {
				return err
			}
			var entries []inspect.Entry
			for _, unit := range project.Units {
				entries = append(entries, inspect.Describe(unit.Entry, project.Catalog(unit), project.Tables))
			}
			_, unfit := plan.Tables(project.Project, project.Sources)
			if !asJSON {
				return errors.Join(inspect.Print(command.OutOrStdout(), entries), unfit)
			}
			encoder := json.NewEncoder(command.OutOrStdout())
			encoder.SetIndent("", "  ")
			return errors.Join(encoder.Encode(entries), unfit)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
