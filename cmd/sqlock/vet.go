package main

import (
	"github.com/spf13/cobra"
)

func vetCommand(flags *projectFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "vet",
		Short: "Report queries that undo what the settings promise",
		Long: `Vet reports these, with file and line, and then exits with status 1:

  a query that writes a versioned table and does not raise the version
      silence it with "-- sqlock: ignore_version" on the query
  with reused_keys, a query or a function that lets a stale version match a new row
      silence it with "-- sqlock: ignore_reused_keys"
  a query that can take a counter out of its bounds
      silence it with "-- sqlock: ignore_bounds" on the query
  a MySQL query that computes a decimal from a parameter with no CAST
  a claim that no MySQL index fits
      silence it with "ignore_index: true" on the claim
  a claim whose order of NULL differs between the engines

"sqlock generate" fails on the queries too, and only warns of the claims.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			project, err := flags.load()
			if err != nil {
				return err
			}
			if len(project.Tables) == 0 {
				command.PrintErrln("No table is opted in, so there are no versions or bounds to vet. `sqlock init` opts tables in, and `sqlock check` finds races without that.")
			}
			return project.Vet()
		},
	}
}
