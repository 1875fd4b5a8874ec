package settings

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/source"
)

// An Addition is settings to put in a configuration.
type Addition struct {
	// Out is empty if the configuration has it already.
	Out string
	// Driver is empty for database/sql.
	Driver string
	Tables []NewTable
	// Versions are for tables that are opted in already.
	Versions []NewTable
}

// A NewTable is a table to add to the settings. Version is empty if it has no version
// column, and Engine is empty if all the engines have the table.
type NewTable struct {
	Name, Version, Engine string
	ReusedKeys            bool
}

// versionPairs returns the settings that are about the table's version.
func (t NewTable) versionPairs() (pairs []*yaml.Node) {
	if t.Version != "" {
		pairs = append(pairs, scalar("version"), scalar(t.Version))
	}
	if t.ReusedKeys {
		pairs = append(pairs, scalar("reused_keys"), &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"})
	}
	return pairs
}

// An insertion is pairs of keys and values, for the mapping at a path.
type insertion struct {
	path  []string
	pairs []*yaml.Node
}

func (a Addition) insertions() (all []insertion) {
	if a.Out != "" {
		all = append(all, insertion{[]string{"options", "sqlock"}, []*yaml.Node{scalar("out"), scalar(a.Out)}})
	}
	if a.Driver != "" {
		all = append(all, insertion{[]string{"options", "sqlock"}, []*yaml.Node{scalar("driver"), scalar(a.Driver)}})
	}
	tables := insertion{path: []string{"options", "sqlock", "tables"}}
	for _, t := range a.Tables {
		options := mapping(t.versionPairs()...)
		options.Style = yaml.FlowStyle
		if t.Engine != "" {
			options.Content = append(options.Content, scalar("engines"), &yaml.Node{Kind: yaml.SequenceNode, Content: []*yaml.Node{scalar(t.Engine)}})
		}
		tables.pairs = append(tables.pairs, scalar(t.Name), options)
	}
	for _, t := range a.Versions {
		all = append(all, insertion{append(slices.Clone(tables.path), t.Name), t.versionPairs()})
	}
	if len(tables.pairs) > 0 {
		all = append(all, tables)
	}
	return all
}

// Add returns a configuration's text with more settings, and reports whether it had
// to go from version 1 to 2. Where it can, it leaves every other byte as it is.
func Add(path string, original []byte, addition Addition) (_ []byte, upgraded bool, _ error) {
	file := source.New(path, string(original))
	for _, in := range addition.insertions() {
		tree, wasOld, err := parseTree(file)
		if err != nil {
			return nil, false, err
		}
		upgraded = upgraded || wasOld
		root := tree.Content[0]
		key, parent, pairs := in.descend(root)
		spliced := splice(file.Text, root, key, parent, pairs)
		if parent.Kind != yaml.MappingNode {
			*parent = yaml.Node{Kind: yaml.MappingNode, LineComment: parent.LineComment}
		}
		parent.Content = append(parent.Content, pairs...)
		encoded, err := encode(tree, strings.HasSuffix(path, ".json"))
		if err != nil {
			return nil, false, err
		}
		if !sameValues(spliced, encoded) {
			spliced = encoded
		}
		file = source.New(path, spliced)
	}
	if bytes.Contains(original, []byte("\r\n")) {
		return []byte(strings.ReplaceAll(file.Text, "\n", "\r\n")), upgraded, nil
	}
	return []byte(file.Text), upgraded, nil
}

// descend follows the insertion's path as far as it exists. It returns the deepest
// node, that node's key, and the pairs to add to it.
func (in insertion) descend(root *yaml.Node) (key, parent *yaml.Node, pairs []*yaml.Node) {
	parent, pairs = root, in.pairs
	missing := in.path
	for ; len(missing) > 0; missing = missing[1:] {
		own := (&reader{}).pairs(parent, "")
		i := slices.IndexFunc(own, func(p pair) bool { return strings.EqualFold(p.key.Text, missing[0]) })
		if i < 0 {
			break
		}
		key, parent = own[i].keyNode, own[i].value
	}
	for _, name := range slices.Backward(missing) {
		pairs = []*yaml.Node{scalar(name), mapping(pairs...)}
	}
	return key, parent, pairs
}

// splice writes pairs into the text of parent. The caller checks the result.
func splice(text string, root, key, parent *yaml.Node, pairs []*yaml.Node) string {
	flow := parent.Style&yaml.FlowStyle != 0
	isNested := func(n *yaml.Node) bool { return n.Kind != yaml.ScalarNode }
	if flow && key != nil && key.Style&yaml.DoubleQuotedStyle == 0 && !slices.ContainsFunc(pairs, isNested) {
		return spliceInLine(text, parent, pairs)
	}
	added, err := encode(mapping(pairs...), flow)
	lines := strings.SplitAfter(strings.TrimSuffix(text, "\n")+"\n", "\n")
	if err != nil || parent.Line < 1 || parent.Line > len(lines) {
		return text
	}
	if flow { // JSON is YAML too.
		line := []rune(lines[parent.Line-1])
		at := min(parent.Column, len(line))
		if added = indent(strings.TrimSuffix(added[1:], "\n}\n"), leadingSpace(string(line))); len(parent.Content) > 0 {
			added += ","
		}
		lines[parent.Line-1] = string(line[:at]) + added + string(line[at:])
		return strings.Join(lines, "")
	}
	if parent == root {
		return strings.Join(lines, "") + "\n" + indent(added, strings.Repeat(" ", root.Column-1))
	}
	// The new pairs go after the last line that is indented under the key.
	end := key.Line
	for i := end; i < len(lines); i++ {
		if content := strings.TrimSpace(lines[i]); content == "" || content[0] == '#' {
			continue
		} else if len(leadingSpace(lines[i])) < key.Column {
			break
		}
		end = i + 1
	}
	column := key.Column + 2
	if len(parent.Content) > 0 {
		column = parent.Content[0].Column
	}
	return strings.Join(slices.Insert(lines, min(end, len(lines)), indent(added, strings.Repeat(" ", column-1))), "")
}

// spliceInLine writes plain settings at the start of a YAML mapping in braces.
func spliceInLine(text string, parent *yaml.Node, pairs []*yaml.Node) string {
	added, err := encode(mapping(pairs...), false)
	lines := strings.SplitAfter(text, "\n")
	if err != nil || parent.Line < 1 || parent.Line > len(lines) {
		return text
	}
	if added = strings.ReplaceAll(strings.TrimSpace(added), "\n", ", "); len(parent.Content) > 0 {
		added += ", "
	}
	line := []rune(lines[parent.Line-1])
	lines[parent.Line-1] = string(slices.Insert(line, min(parent.Column, len(line)), []rune(added)...))
	return strings.Join(lines, "")
}

func leadingSpace(line string) string { return line[:len(line)-len(strings.TrimLeft(line, " \t"))] }

func indent(text, prefix string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			out.WriteString(prefix)
		}
		out.WriteString(line)
	}
	return out.String()
}

func encode(node *yaml.Node, asJSON bool) (string, error) {
	var text strings.Builder
	if !asJSON {
		spellNulls(node, false)
		encoder := yaml.NewEncoder(&text)
		encoder.SetIndent(2)
		err := encoder.Encode(node)
		return text.String(), err
	}
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(inOrder{node})
	return text.String(), err
}

// spellNulls writes out each null that stands in braces or brackets. The encoder would turn it into an empty string.
func spellNulls(node *yaml.Node, inFlow bool) {
	if inFlow && node.Kind == yaml.ScalarNode && node.Tag == "!!null" && node.Value == "" {
		node.Value = "null"
	}
	for _, child := range node.Content {
		spellNulls(child, inFlow || node.Style&yaml.FlowStyle != 0)
	}
}

// inOrder is a node as JSON, with its keys where they were.
type inOrder struct{ *yaml.Node }

func (n inOrder) MarshalJSON() ([]byte, error) {
	node := resolve(n.Node)
	var parts [][]byte
	for _, child := range node.Content {
		part, err := json.Marshal(inOrder{child})
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	switch node.Kind {
	case yaml.DocumentNode:
		return parts[0], nil
	case yaml.SequenceNode:
		return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(","))), nil
	case yaml.MappingNode:
		var members [][]byte
		for pair := range slices.Chunk(parts, 2) {
			members = append(members, bytes.Join(pair, []byte(":")))
		}
		return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(","))), nil
	}
	var value any
	if err := node.Decode(&value); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func sameValues(a, b string) bool {
	var x, y map[string]any
	return yaml.Unmarshal([]byte(a), &x) == nil && yaml.Unmarshal([]byte(b), &y) == nil && reflect.DeepEqual(x, y)
}
