// Command sqlock generates safe concurrent writes for a sqlc project.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	sqlccli "github.com/sqlc-dev/sqlc/pkg/cli"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/generate"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/sqlc"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	if len(args) > 0 && args[0] == sqlc.ChildArgument {
		return sqlccli.Run(args[1:])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	root := &cobra.Command{
		Use:               "sqlock",
		Short:             "Generate safe concurrent writes for a sqlc project",
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	var flags projectFlags
	root.PersistentFlags().StringVarP(&flags.file, "file", "f", "", "the configuration file (default: sqlc.yaml, sqlc.yml or sqlc.json)")
	root.AddCommand(checkCommand(&flags), initCommand(&flags), generateCommand(&flags), diffCommand(&flags), vetCommand(&flags), inspectCommand(&flags), schemaCommand(&flags), versionCommand())
	root.SetArgs(args)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// projectFlags say which project to work on, and with which sqlc.
type projectFlags struct {
	file, sqlc string
}

func (f *projectFlags) addSqlc(command *cobra.Command) {
	command.Flags().StringVar(&f.sqlc, "sqlc", "", "the sqlc program to run (default: the built-in one)")
}

func (f *projectFlags) config() (string, error) {
	if f.file != "" {
		return f.file, nil
	}
	return settings.Find()
}

func (f *projectFlags) load() (*generate.Project, error) {
	config, err := f.config()
	if err != nil {
		return nil, err
	}
	return generate.Load(config)
}

func (f *projectFlags) loadWithSqlc() (*generate.Project, sqlc.Command, error) {
	compiler, err := sqlc.NewCommand(f.sqlc)
	if err != nil {
		return nil, compiler, err
	}
	project, err := f.load()
	return project, compiler, err
}
