package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSchemaPrintsWhatTheRuntimeInstalls(t *testing.T) {
	for engine, prefix := range map[string]string{"MariaDB": "mysql", "mysql": "mysql", "postgresql": "postgresql", "sqlite": "sqlite"} {
		names, _ := filepath.Glob("../../internal/engine/owntables/" + prefix + "_*.sql")
		var want []string
		for _, name := range names {
			script, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			want = append(want, string(script))
		}
		var got strings.Builder
		command := schemaCommand(new(projectFlags))
		command.SetOut(&got)
		command.SetArgs([]string{"--engine", engine})
		if err := command.Execute(); err != nil || got.String() != strings.Join(want, "\n") {
			t.Errorf("%s: %v; copy internal/engine/owntables/*.sql to cmd/sqlock/tables\n%s", engine, err, got.String())
		}
	}
}
