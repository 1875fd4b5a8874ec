package settings

import (
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
	"github.com/sqlock/sqlock/cmd/sqlock/internal/syntax"
)

// A Table is a table that is opted in.
type Table struct {
	Name                Word
	Version, SoftDelete Word
	Key, ReadOnly       []Word
	OnWrite             []Assignment
	Counters            []Counter
	Claims              []Claim
	Keys                []Key
	// Parent is nil unless the table has one.
	Parent *Parent
	// Engines is empty if the table is opted in on all of them.
	Engines []syntax.Engine
	// Modify is empty, ModifyLock or ModifyVersion.
	Modify Word
	// ReusedKeys is nil if the settings do not say whether a new row can get an old one's key.
	ReusedKeys *bool
	// CombineTable is set, with Combine, for `combine: table`.
	Combine, CombineTable, NoTriggers, AppendOnly bool
}

// IsOn reports whether the table is opted in on an engine.
func (t *Table) IsOn(engine syntax.Engine) bool {
	return len(t.Engines) == 0 || slices.Contains(t.Engines, engine)
}

// ReusesKeys reports whether the table has `reused_keys: true`.
func (t *Table) ReusesKeys() bool { return t.ReusedKeys != nil && *t.ReusedKeys }

// The ways in which Modify can keep other writers out.
const (
	ModifyLock    = "lock"
	ModifyVersion = "version"
)

// A Fragment is SQL for each engine.
type Fragment struct {
	problem.Position
	ByEngine map[syntax.Engine]Word
}

// An Assignment sets a column to an expression.
type Assignment struct {
	Column Word
	To     Fragment
}

// A Key is a further way to name a row.
type Key struct {
	Name    Word
	Columns []Word
}

// A Parent is the table whose version the writes of another raise.
type Parent struct {
	Table Word
	By    []Word
}

// OnePer has a claim take one row of each group at a time.
type OnePer struct {
	Group      []Word
	Unfinished Fragment
}

// A Claim takes rows from a queue.
type Claim struct {
	Name Word
	// Where is nil for all rows.
	Where   *Fragment
	OrderBy []Fragment
	Set     []Assignment
	Params  []Param
	OnePer  *OnePer
	// IgnoreIndex silences the warning that no index fits.
	IgnoreIndex bool
}

// A Param is a claim's parameter.
type Param struct{ Name, Type Word }

func readTable(r *reader, entry pair) *Table {
	t := &Table{Name: entry.key}
	r.fields(entry.value, "table "+t.Name.Text, map[string]func(*yaml.Node){
		"version":     func(n *yaml.Node) { t.Version = r.word(n, "version") },
		"soft_delete": func(n *yaml.Node) { t.SoftDelete = r.word(n, "soft_delete") },
		"key":         func(n *yaml.Node) { t.Key = r.words(n, "key") },
		"readonly":    func(n *yaml.Node) { t.ReadOnly = r.words(n, "readonly") },
		"on_write":    func(n *yaml.Node) { t.OnWrite = r.assignments(n, "on_write") },
		"counters":    func(n *yaml.Node) { t.Counters = r.counters(n) },
		"combine":     func(n *yaml.Node) { t.Combine, t.CombineTable = r.combine(n) },
		"modify":      func(n *yaml.Node) { t.Modify = r.modify(n) },
		"no_triggers": func(n *yaml.Node) { t.NoTriggers = r.boolean(n, "no_triggers") },
		"reused_keys": func(n *yaml.Node) { t.ReusedKeys = new(r.boolean(n, "reused_keys")) },
		"append_only": func(n *yaml.Node) { t.AppendOnly = r.boolean(n, "append_only") },
		"parent":      func(n *yaml.Node) { t.Parent = r.parent(n) },
		"engines":     func(n *yaml.Node) { t.Engines = r.engines(n) },
		"keys": func(n *yaml.Node) {
			for _, key := range r.pairs(n, "keys") {
				t.Keys = append(t.Keys, Key{key.key, r.words(key.value, "the key "+key.key.Text)})
			}
		},
		"claims": func(n *yaml.Node) {
			for _, claim := range r.pairs(n, "claims") {
				t.Claims = append(t.Claims, r.claim(claim))
			}
		},
	})
	r.checkAppendOnly(t)
	return t
}

// checkAppendOnly refuses the settings that are about finding or changing a row.
func (r *reader) checkAppendOnly(t *Table) {
	if !t.AppendOnly {
		return
	}
	given := map[string]bool{
		"version": t.Version.Text != "", "soft_delete": t.SoftDelete.Text != "", "key": t.Key != nil, "keys": t.Keys != nil,
		"counters": t.Counters != nil, "claims": t.Claims != nil, "modify": t.Modify.Text != "", "combine": t.Combine,
		"reused_keys": t.ReusedKeys != nil,
	}
	for _, setting := range slices.Sorted(maps.Keys(given)) {
		if given[setting] {
			r.report(problem.At(t.Name.Position, "%s is append_only, so %s has no use", t.Name.Text, setting).Fix("remove one of the two settings"))
		}
	}
}

func (r *reader) engines(node *yaml.Node) (engines []syntax.Engine) {
	for _, name := range r.words(node, "engines") {
		engine := syntax.Engine(strings.ToLower(name.Text))
		if !engine.Supported() {
			r.report(problem.At(name.Position, "engines has %q", name.Text).Fix("list postgresql, mysql or sqlite; mysql serves MariaDB too"))
		}
		engines = append(engines, engine)
	}
	return engines
}

// combine reads true, false or table.
func (r *reader) combine(node *yaml.Node) (on, table bool) {
	value := resolve(node)
	if value.Kind == yaml.ScalarNode && strings.EqualFold(strings.TrimSpace(value.Value), "table") {
		return true, true
	}
	if err := value.Decode(&on); err != nil {
		r.report(problem.At(r.at(node), "combine is %q", value.Value).Fix("make it true, false or table"))
	}
	return on, false
}

// modify returns the setting in lower case.
func (r *reader) modify(node *yaml.Node) Word {
	way := r.word(node, "modify")
	if way.Text = strings.ToLower(way.Text); way.Text != ModifyLock && way.Text != ModifyVersion {
		r.report(problem.At(way.Position, "modify is %q", node.Value).Fix("make it %s or %s", ModifyLock, ModifyVersion))
	}
	return way
}

func (r *reader) claim(entry pair) Claim {
	c := Claim{Name: entry.key}
	r.fields(entry.value, "claim "+c.Name.Text, map[string]func(*yaml.Node){
		"where":        func(n *yaml.Node) { c.Where = new(r.fragment(n, "where")) },
		"set":          func(n *yaml.Node) { c.Set = r.assignments(n, "set") },
		"one_per":      func(n *yaml.Node) { c.OnePer = r.onePer(n) },
		"ignore_index": func(n *yaml.Node) { c.IgnoreIndex = r.boolean(n, "ignore_index") },
		"order_by": func(n *yaml.Node) {
			for _, item := range items(n) {
				c.OrderBy = append(c.OrderBy, r.fragment(item, "order_by"))
			}
		},
		"params": func(n *yaml.Node) {
			for _, param := range r.pairs(n, "params") {
				c.Params = append(c.Params, Param{param.key, r.word(param.value, "the type of "+param.key.Text)})
			}
		},
	})
	return c
}

func (r *reader) parent(node *yaml.Node) *Parent {
	var p Parent
	complete := r.required(node, "parent", "{table: orders, by: [order_id]}", map[string]func(*yaml.Node){
		"table": func(n *yaml.Node) { p.Table = r.word(n, "the parent's table") },
		"by":    func(n *yaml.Node) { p.By = r.words(n, "by") },
	})
	if !complete {
		return nil
	}
	return &p
}

func (r *reader) onePer(node *yaml.Node) *OnePer {
	var o OnePer
	complete := r.required(node, "one_per", `{group: [order_id], unfinished: "state <> 'done'"}`, map[string]func(*yaml.Node){
		"group":      func(n *yaml.Node) { o.Group = r.words(n, "group") },
		"unfinished": func(n *yaml.Node) { o.Unfinished = r.fragment(n, "unfinished") },
	})
	if !complete {
		return nil
	}
	return &o
}

func (r *reader) assignments(node *yaml.Node, what string) (list []Assignment) {
	for _, entry := range r.pairs(node, what) {
		list = append(list, Assignment{entry.key, r.fragment(entry.value, what+" of "+entry.key.Text)})
	}
	return list
}

// fragment reads SQL for all engines, or a map from engine to SQL.
func (r *reader) fragment(node *yaml.Node, what string) Fragment {
	f := Fragment{Position: r.at(node), ByEngine: map[syntax.Engine]Word{}}
	if node = resolve(node); node.Kind != yaml.MappingNode {
		sql := r.sql(node, what)
		for _, engine := range syntax.Engines {
			f.ByEngine[engine] = sql
		}
		return f
	}
	readers := map[string]func(*yaml.Node){}
	for _, engine := range syntax.Engines {
		readers[string(engine)] = func(n *yaml.Node) { f.ByEngine[engine] = r.sql(n, what) }
	}
	r.fields(node, what, readers)
	return f
}

func (r *reader) sql(node *yaml.Node, what string) Word {
	if node.Value == "~" {
		return Word{Text: "NULL", Position: r.at(node)}
	}
	return r.word(node, what)
}
