package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/check"
)

func checkCommand(flags *projectFlags) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "check [PACKAGES]",
		Short: "Find the places where Go code can lose a write",
		Long: `Check reads your Go packages (by default ./...) together with their queries. It needs
no database and no settings. It reports these, and then exits with status 1:

  lost-update               a value that was read with no lock is written back
  check-then-write          a test of a value that was read with no lock decides on a write
  check-then-insert         a read with no lock decides on an insert, and no constraint backs it
  check-then-delete         a read with no lock decides on a delete
  unchecked-write           a guarded write may match no row, and nobody sees that
  lock-order                a transaction locks rows in an order that its caller chooses
  skips-version             the source of a versioned variant is called
  lock-without-transaction  a locking query runs outside a transaction
  escapes-transaction       a query runs on the pool, beside the transaction that is open
  repeated-effect           a callback that may run again does what a rollback cannot undo

To silence a finding, put "//sqlock:ignore REASON" on a line that it names, or the line before.`,
		RunE: func(command *cobra.Command, patterns []string) error {
			project, err := flags.load()
			if err != nil {
				return err
			}
			if len(patterns) == 0 {
				patterns = []string{"./..."}
			}
			findings, err := check.Run(command.Context(), project.Project, project.Sources, patterns)
			if findings == nil {
				return err
			}
			if len(findings) > 0 {
				err = errors.Join(err, fmt.Errorf("possible races: %d", len(findings)))
			}
			return errors.Join(printFindings(command, findings, asJSON), err)
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func printFindings(command *cobra.Command, findings []check.Finding, asJSON bool) error {
	if asJSON {
		encoder := json.NewEncoder(command.OutOrStdout())
		encoder.SetIndent("", "  ")
		return encoder.Encode(findings)
	}
	for _, finding := range findings {
		if _, err := fmt.Fprintln(command.OutOrStdout(), finding); err != nil {
			return err
		}
	}
	return nil
}
