package plan

import (
	"slices"
	"strings"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

func (s *Side) resolveKey(options *settings.Table) error {
	find := s.inferKey
	if len(options.Key) > 0 {
		find = s.givenKey
	}
	if err := find(options); err != nil {
		return err
	}
	for _, c := range s.Key {
		switch {
		case c.Class == schema.Array || c.Class == schema.JSON:
			return problem.At(options.Name.Position, "the key of %s has the %s column %s", s.FullName(), c.SQL, c.Name).Fix("set `key:` to a unique key of plain columns")
		case c.Generated && s.Engine() == syntax.MySQL:
			return problem.At(options.Name.Position, "the key of %s has the generated column %s, so MySQL cannot tell which row an INSERT made", s.FullName(), c.Name).
				Fix("set `key:` to a unique key of plain columns")
		}
	}
	return nil
}

func (s *Side) inferKey(options *settings.Table) error {
	at := options.Name.Position
	if s.Doubt != nil {
		return problem.At(at, "the key of %s cannot be known from the schema: %s (%s)", s.FullName(), s.Doubt.Reason, s.Doubt.Position).
			Fix("add `key: [COLUMN, ...]` to the table's settings, with columns that are unique together")
	}
	if s.Key = s.Table.Key(); s.Key == nil {
		return problem.At(at, "%s has no primary key on %s (%s)", s.FullName(), s.Engine(), s.Position).
			Fix("add one, or add `key: [COLUMN, ...]` with the columns of a unique index, or `append_only: true` if rows are only added")
	}
	return nil
}

func (s *Side) keyColumns(names []settings.Word) (key []*schema.Column, _ error) {
	for _, name := range names {
		c, err := s.column(name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(key, c) {
			return nil, problem.At(name.Position, "the key lists %s twice", c.Name).Fix("remove one")
		}
		key = append(key, c)
	}
	return key, nil
}

func (s *Side) givenKey(options *settings.Table) (err error) {
	if s.Key, err = s.keyColumns(options.Key); err != nil {
		return err
	}
	if !s.MayHaveOtherKeys() && s.UniqueWithin(s.Key) == nil {
		ofPartitioned := ""
		if s.HasPartitions() {
			ofPartitioned = "; that has to be one of the whole table, with the column that it is partitioned by, which no write can then change"
		}
		return problem.At(options.Key[0].Position, "%s is not unique in %s on %s, so a write could change several rows", list(s.Key), s.FullName(), s.Engine()).
			Fix("include all the columns of a primary key or a unique index%s", ofPartitioned)
	}
	return nil
}

func list(columns []*schema.Column) string {
	return "(" + strings.Join(schema.Names(columns), ", ") + ")"
}

// KeyIndex returns the index that MySQL is to find rows by, or "".
func (s *Side) KeyIndex() string {
	if index := s.UniqueWhere(s.Key, (*schema.Index).CanBeForced); index != nil && s.Doubt == nil && s.Engine() == syntax.MySQL {
		return index.Name
	}
	return ""
}

// Arbiter returns the columns that ON CONFLICT must name. Without them it would
// take every unique key and exclusion constraint, and it refuses a deferrable one.
func (s *Side) Arbiter() []string {
	if index := s.UniqueWhere(s.Key, s.CanArbitrate); index != nil && s.HasDeferrable() {
		return schema.Names(index.Columns)
	}
	return nil
}

// NoArbiter reports whether ON CONFLICT needs columns, and there are none that it would take.
func (s *Side) NoArbiter() bool { return len(s.Key) > 0 && s.HasDeferrable() && s.Arbiter() == nil }

// Identifies reports whether a column outside the key has a default that names its row, as a generated UUID does.
func (s *Side) Identifies(c *schema.Column) bool {
	return c.HasDefault && !c.AutoIncrement && !slices.Contains(s.Key, c) && slices.ContainsFunc(s.Indexes, func(i *schema.Index) bool {
		return i.IsKey() && slices.Contains(i.Columns, c) && (i.Primary || len(i.Columns) == 1 && c.DefaultIsComputed)
	})
}
