package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/generate"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/output"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/propose"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

func initCommand(flags *projectFlags) *cobra.Command {
	var version string
	command := &cobra.Command{
		Use:   "init [TABLE...]",
		Short: "Add sqlock's settings to an existing sqlc.yaml",
		Long: `Init opts in the tables that you name or, with none, every table that has a key.
It keeps the file's comments, and the settings that are there already.

It sets a table's version only on evidence: a column named like lock_version, or one
named version that a query raises. Name any other with --version. For a table that
has none, it prints the migration that adds one.

Migrations go to standard output, and the summary to standard error.`,
		RunE: func(command *cobra.Command, tables []string) error {
			if command.Flags().Changed("version") && (len(tables) == 0 || strings.TrimSpace(version) == "") {
				return errors.New("--version needs a column and its table, as in `sqlock init --version revision documents`")
			}
			project, err := flags.load()
			if err != nil {
				return err
			}
			return initialize(command, project, propose.Request{Tables: tables, Version: strings.TrimSpace(version)})
		},
	}
	command.Flags().StringVar(&version, "version", "", "the `COLUMN` that is the named tables' version")
	return command
}

func initialize(command *cobra.Command, project *generate.Project, request propose.Request) (err error) {
	if request.Queries, err = queriesIn(project); err != nil {
		return err
	}
	proposal, err := propose.For(project.Project, project.Sources, request)
	if err != nil {
		return err
	}
	old, err := os.ReadFile(project.File)
	if err != nil {
		return err
	}
	text, upgraded, err := settings.Add(project.File, source.Decode(old), proposal.Addition)
	if err != nil {
		return err
	}
	if proposal.Changes() || proposal.Out != "" {
		if err := output.Apply([]output.Change{{Path: project.File, Old: old, New: text}}); err != nil {
			return err
		}
	}
	for _, migration := range proposal.Migrations {
		if _, err := fmt.Fprintln(command.OutOrStdout(), migration); err != nil {
			return err
		}
	}
	command.PrintErrln(strings.Join(proposal.Summary(problem.Path(project.File), upgraded), "\n"))
	return nil
}

func queriesIn(project *generate.Project) (propose.Queries, error) {
	queries := propose.Queries{}
	for _, unit := range project.Units {
		catalog := project.Catalog(unit)
		for i := 0; catalog != nil && i < len(unit.Queries); i++ {
			file, err := source.ReadSQL(unit.Queries[i])
			if err != nil {
				return nil, err
			}
			queries[catalog] = append(queries[catalog], file)
		}
	}
	return queries, nil
}
