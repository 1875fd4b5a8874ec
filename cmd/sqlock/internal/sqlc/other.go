package sqlc

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// HasOtherOutput reports whether sqlc generates more than Go for an entry.
func HasOtherOutput(entry *settings.Entry) bool {
	gen, _ := entry.Raw["gen"].(map[string]any)
	return entry.Raw["codegen"] != nil || gen["json"] != nil
}

// OtherOutput returns what sqlc generates for a project, less the files in generated, by the path where it belongs.
// That output can contain the configuration's paths, so sqlc runs on a mirror, in which each file keeps its place.
func (c Command) OtherOutput(
	ctx context.Context, project *settings.Project, units []*Unit, generated map[string][]byte,
) (map[string][]byte, error) {
	dir, err := os.MkdirTemp("", "sqlock-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)

	m := mirror{dir: dir, volume: filepath.VolumeName(project.File), given: map[string]bool{}}
	if err := m.fill(project, units, generated); err != nil {
		return nil, err
	}
	if err := c.Run(ctx, "generate", m.path(project.File)); err != nil {
		return nil, err
	}
	return m.added()
}

// A mirror is a scratch folder that stands for the root of the project's volume.
type mirror struct {
	dir, volume string
	// given has the files that were there before sqlc ran, by their path in dir.
	given map[string]bool
}

func (m mirror) path(original string) string {
	return filepath.Join(m.dir, strings.TrimPrefix(original, m.volume))
}

func (m mirror) put(original string, text []byte) error {
	m.given[m.path(original)] = true
	return writeFile(m.path(original), string(text))
}

func (m mirror) fill(project *settings.Project, units []*Unit, generated map[string][]byte) error {
	inputs := []string{project.File}
	for _, unit := range units {
		inputs = slices.Concat(inputs, unit.Schema, unit.Queries)
		// sqlc refuses a path that is missing, even one that gives it no SQL. An empty folder stands in for that.
		for _, listed := range slices.Concat(unit.Entry.Schema, unit.Entry.Queries) {
			if generated[listed.Text] != nil || slices.Contains(inputs, listed.Text) || source.IsPattern(listed.Text) {
				continue
			}
			if err := os.MkdirAll(m.path(listed.Text), 0o700); err != nil {
				return err
			}
		}
	}
	for _, path := range inputs {
		text, err := source.ReadText(path)
		if err == nil {
			err = m.put(path, text)
		}
		if err != nil {
			return err
		}
	}
	for path, text := range generated {
		if err := m.put(path, text); err != nil {
			return err
		}
	}
	return nil
}

// added returns the files that sqlc has added, by their path in the project.
func (m mirror) added() (map[string][]byte, error) {
	files := map[string][]byte{}
	return files, filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !m.given[path] {
			files[m.volume+strings.TrimPrefix(path, m.dir)], err = os.ReadFile(path)
		}
		return err
	})
}
