package main

import (
	"errors"
	"path/filepath"

	"github.com/rogpeppe/go-internal/diff"
	"github.com/spf13/cobra"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/output"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

func diffCommand(flags *projectFlags) *cobra.Command {
	command := &cobra.Command{
		Use:   "diff",
		Short: "Fail if generated files are out of date, and show how",
		Long: `Diff prints what "sqlock generate" would change, as a unified diff, and changes
nothing. The exit status is 1 if there is a difference or an error.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			project, compiler, err := flags.loadWithSqlc()
			if err != nil {
				return err
			}
			changes, err := project.Changes(command.Context(), compiler)
			if err != nil {
				return err
			}
			for _, change := range changes {
				name := filepath.ToSlash(problem.Path(change.Path))
				if _, err := command.OutOrStdout().Write(diff.Diff("a/"+name, output.Unix(change.Old), "b/"+name, change.New)); err != nil {
					return err
				}
			}
			if len(changes) > 0 {
				return errors.New("generated files are out of date; run `sqlock generate`")
			}
			return nil
		},
	}
	flags.addSqlc(command)
	return command
}
