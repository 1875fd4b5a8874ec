package main

import (
	"github.com/spf13/cobra"
)

func generateCommand(flags *projectFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "generate",
		Short: "Generate query variants, sqlc's code and the repositories",
		Long: `Generate writes, with no database:

  NAME.sqlock.sql  beside each query file that has "-- sqlock:" annotations
  sqlc's output    as "sqlc generate" would, unless run_sqlc is false
  the repositories for options.sqlock.tables, and the portable queries, in options.sqlock.out

It refuses a query that can store a wrong value; "sqlock vet --help" lists the kinds.
It removes its own stale files. After an error, all files are as they were.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			project, compiler, err := flags.loadWithSqlc()
			if err != nil {
				return err
			}
			err = project.Generate(command.Context(), compiler)
			for _, warning := range project.Warnings {
				command.PrintErrln("warning:", warning)
			}
			return err
		},
	}
	flags.addSqlc(command)
	return command
}
