package settings

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/sqlock/sqlock/cmd/sqlock/internal/problem"
)

// A Word is a name or other text from the settings, and where it stands.
type Word struct {
	Text string
	problem.Position
}

// A reader takes values out of YAML nodes, and collects what is wrong with them.
type reader struct {
	file string
	errs []error
}

func (r *reader) at(node *yaml.Node) problem.Position {
	return problem.Position{File: r.file, Line: node.Line}
}

func (r *reader) report(err error) { r.errs = append(r.errs, err) }

func (r *reader) err() error { return errors.Join(r.errs...) }

func resolve(node *yaml.Node) *yaml.Node {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.IsZero() || resolve(node).Tag == "!!null" }

type pair struct {
	key            Word
	keyNode, value *yaml.Node
}

// pairs returns a mapping's entries in order, with those merged in by << last.
func (r *reader) pairs(node *yaml.Node, what string) []pair {
	if node = resolve(node); isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		r.report(problem.At(r.at(node), "%s is not a map", what).Fix("write it as `name: value` lines, or as {name: value}"))
		return nil
	}
	var own, merged []pair
	for entry := range slices.Chunk(node.Content, 2) {
		if entry[0].Tag != "!!merge" {
			own = append(own, pair{r.word(entry[0], "a name in "+what), entry[0], resolve(entry[1])})
			continue
		}
		for _, other := range items(entry[1]) {
			merged = append(merged, r.pairs(other, what)...)
		}
	}
	for _, candidate := range merged {
		if !slices.ContainsFunc(own, func(p pair) bool { return p.key.Text == candidate.key.Text }) {
			own = append(own, candidate)
		}
	}
	return own
}

// items returns a list's items. A lone value is a list of one.
func items(node *yaml.Node) []*yaml.Node {
	switch node = resolve(node); {
	case isNull(node):
		return nil
	case node.Kind == yaml.SequenceNode:
		return node.Content
	}
	return []*yaml.Node{node}
}

// fields reads a mapping whose keys are fixed, whatever their letter case.
func (r *reader) fields(node *yaml.Node, what string, known map[string]func(*yaml.Node)) {
	seen := map[string]bool{}
	for _, p := range r.pairs(node, what) {
		name := strings.ToLower(p.key.Text)
		switch read := known[name]; {
		case read == nil:
			r.report(problem.At(p.key.Position, "unknown setting %q in %s", p.key.Text, what).
				Fix("the settings there are %s", strings.Join(slices.Sorted(maps.Keys(known)), ", ")))
		case seen[name]:
			r.report(problem.At(p.key.Position, "%s is set twice in %s", name, what).Fix("remove one"))
		default:
			seen[name] = true
			read(p.value)
		}
	}
}

// required is fields for a map that needs every one of its settings. It reports whether the map has them.
func (r *reader) required(node *yaml.Node, what, example string, known map[string]func(*yaml.Node)) bool {
	lacked, noting := maps.Clone(known), map[string]func(*yaml.Node){}
	for name, read := range known {
		noting[name] = func(n *yaml.Node) {
			delete(lacked, name)
			read(n)
		}
	}
	if resolve(node).Kind == yaml.MappingNode {
		r.fields(node, what, noting)
	}
	if len(lacked) > 0 {
		r.report(problem.At(r.at(node), "%s lacks the setting %s", what, strings.Join(slices.Sorted(maps.Keys(lacked)), " and the setting ")).Fix("write it as `%s: %s`", what, example))
	}
	return len(lacked) == 0
}

func (r *reader) word(node *yaml.Node, what string) Word {
	node = resolve(node)
	text := strings.TrimSpace(node.Value)
	if node.Kind != yaml.ScalarNode || text == "" {
		r.report(problem.At(r.at(node), "%s is empty, or more than one value", what).Fix("give it one value"))
	}
	return Word{Text: text, Position: r.at(node)}
}

func (r *reader) words(node *yaml.Node, what string) []Word {
	var words []Word
	for _, item := range items(node) {
		words = append(words, r.word(item, what))
	}
	if len(words) == 0 {
		r.report(problem.At(r.at(node), "%s is empty", what).Fix("list at least one name, or remove the setting"))
	}
	return words
}

func (r *reader) boolean(node *yaml.Node, what string) (value bool) {
	if err := node.Decode(&value); err != nil {
		r.report(problem.At(r.at(node), "%s is %q", what, node.Value).Fix("make it true or false"))
	}
	return value
}
