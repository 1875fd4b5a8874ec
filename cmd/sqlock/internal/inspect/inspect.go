// Package inspect reports what sqlock understood of a project's tables.
package inspect

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/plan"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/schema"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/settings"
)

// An Entry is the tables of one sql entry. Its JSON is a public format.
type Entry struct {
	Engine string  `json:"engine"`
	Tables []Table `json:"tables"`
}

// A Table has an empty Key if it has none, or none can be known.
type Table struct {
	Name    string   `json:"name"`
	Key     []string `json:"key"`
	Columns []Column `json:"columns"`
	Indexes []Index  `json:"indexes"`
	// Way and Reason are for a table with combine.
	Way    string `json:"way,omitempty"`
	Reason string `json:"reason,omitempty"`

	table   *schema.Table
	options *settings.Table
}

// A Column is Generated if it cannot be written.
type Column struct {
	Name      string `json:"name"`
	Nullable  bool   `json:"nullable"`
	Generated bool   `json:"generated"`
}

// An Index has no Name if MySQL and MariaDB do not agree on it. Its Columns have "expr" for an expression.
type Index struct {
	Name       string   `json:"name"`
	Columns    []string `json:"columns"`
	Unique     bool     `json:"unique"`
	Deferrable bool     `json:"deferrable"`
}

func indexes(t *schema.Table) []Index {
	described := make([]Index, len(t.Indexes))
	for i, index := range t.Indexes {
		described[i] = Index{Columns: schema.Names(index.Columns), Unique: index.Unique, Deferrable: index.Deferrable}
		if !index.Unsure {
			described[i].Name = index.Name
		}
	}
	return described
}

// Describe reports on an entry, whose catalog is nil if its engine is not supported.
func Describe(entry *settings.Entry, catalog *schema.Catalog, tables []*settings.Table) Entry {
	described := Entry{Engine: string(entry.Engine), Tables: []Table{}}
	if catalog == nil {
		return described
	}
	optedIn := plan.SettingsIn(catalog, tables)
	for _, t := range catalog.Tables() {
		if t.View {
			continue
		}
		table := Table{Name: t.FullName(), Key: schema.Names(key(t, optedIn[t])), Columns: []Column{}, Indexes: indexes(t), table: t, options: optedIn[t]}
		for _, c := range t.Columns {
			table.Columns = append(table.Columns, Column{Name: c.Name, Nullable: !c.NotNull, Generated: c.Generated})
		}
		if o := table.options; o != nil && o.Combine {
			table.Way, table.Reason = catalog.Way(t, o.NoTriggers)
			if o.Parent != nil && table.Way != "singly" {
				table.Way, table.Reason = "in_turn", "for its parent "+o.Parent.Table.Text
			}
		}
		described.Tables = append(described.Tables, table)
	}
	return described
}

func key(t *schema.Table, options *settings.Table) (columns []*schema.Column) {
	if options != nil && len(options.Key) > 0 {
		for _, name := range options.Key {
			columns = append(columns, t.Column(name.Text))
		}
		if !slices.Contains(columns, nil) {
			return columns
		}
	}
	if t.Doubt != nil {
		return nil
	}
	return t.Key()
}

// Print writes the entries for a person to read.
func Print(w io.Writer, entries []Entry) error {
	var text strings.Builder
	for _, entry := range entries {
		for _, t := range entry.Tables {
			fmt.Fprintf(&text, "%s %q: %s\n", entry.Engine, t.Name, t.summary())
			for _, c := range t.table.Columns {
				fmt.Fprintf(&text, "  %q\t%s\t%s\n", c.Name, c.SQL, strings.Join(t.traits(c), ", "))
			}
			for _, index := range t.Indexes {
				if index.Unique && !slices.Equal(index.Columns, t.Key) && t.table.Doubt == nil {
					fmt.Fprintf(&text, "  also unique: (%s)\n", strings.Join(index.Columns, ", "))
				}
			}
			if t.Way != "" {
				fmt.Fprintf(&text, "  combines: %s\n", strings.TrimSuffix(t.Way+", "+t.Reason, ", "))
			}
			text.WriteString("\n")
		}
	}
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if _, err := io.WriteString(aligned, text.String()); err != nil {
		return err
	}
	return aligned.Flush()
}

func (t Table) summary() string {
	summary := "not opted in, "
	if t.options != nil {
		summary = "opted in, "
	}
	switch doubt := t.table.Doubt; {
	case len(t.Key) > 0:
		return summary + "key (" + strings.Join(t.Key, ", ") + ")"
	case doubt != nil:
		return fmt.Sprintf("%sneeds `key:` because %s (%s)", summary, doubt.Reason, doubt.Position)
	}
	return summary + "no key"
}

func (t Table) traits(c *schema.Column) (traits []string) {
	add := func(holds bool, trait string) {
		if holds {
			traits = append(traits, trait)
		}
	}
	add(c.NotNull, "not null")
	add(!c.NotNull, "nullable")
	add(c.Generated, "generated")
	add(c.AutoIncrement, "numbered by the server")
	add(c.HasDefault && !c.AutoIncrement, "has a default")
	add(c.OnUpdate, "ON UPDATE")
	if t.options != nil {
		is := func(name settings.Word) bool { return t.table.Column(name.Text) == c }
		add(is(t.options.Version), "version")
		add(is(t.options.SoftDelete), "soft_delete")
		add(slices.ContainsFunc(t.options.ReadOnly, is), "readonly")
		add(slices.ContainsFunc(t.options.OnWrite, func(a settings.Assignment) bool { return is(a.Column) }), "on_write")
		add(slices.ContainsFunc(t.options.Counters, func(n settings.Counter) bool { return is(n.Column) }), "counter")
	}
	return traits
}
