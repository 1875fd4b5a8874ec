package check

import (
	"database/sql"
	"go/ast"
	"go/constant"
	"go/types"
	"regexp"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A level says how well an isolation level or a lock keeps other writers away.
type level int

const (
	unprotected level = iota
	// snapshot is REPEATABLE READ. PostgreSQL then refuses to write a row that has changed, and InnoDB does not.
	snapshot
	// exclusive is SERIALIZABLE, or a lock.
	exclusive
)

var setsLevel = regexp.MustCompile(`(?is)^\s*(?:--[^\n]*\n\s*)*(?:set|begin|start)\b.*isolation\s+level\s+(serializable|repeatable read)`)

func levelSetBy(sql string) level {
	if match := setsLevel.FindStringSubmatch(sql); match != nil {
		return levelNamed(match[1])
	}
	return unprotected
}

func levelNamed(name string) level {
	return map[string]level{"serializable": exclusive, "repeatable read": snapshot}[strings.ToLower(name)]
}

// levelOfConstant returns the level of an isolation constant of database/sql or pgx.
func levelOfConstant(t types.Type, value constant.Value) level {
	switch {
	case value == nil:
	case typeName(t) == "TxIsoLevel" && value.Kind() == constant.String:
		return levelNamed(constant.StringVal(value))
	case typeName(t) == "IsolationLevel" && value.Kind() == constant.Int:
		number, _ := constant.Int64Val(value)
		return levelNamed(sql.IsolationLevel(number).String())
	}
	return unprotected
}

// levelKey returns the key of a function or a variable in project.levels. A method that is called through an interface has
// only its name as its key, so it stands for every method with that name.
func levelKey(object types.Object, throughInterface bool) string {
	if throughInterface || object.Pkg() == nil {
		return object.Name()
	}
	if function, ok := object.(*types.Func); ok {
		return function.Origin().FullName()
	}
	return object.Pkg().Path() + "." + object.Name()
}

// levelsIn returns, for each function and package variable, the highest isolation level that it mentions, directly or
// through the functions and variables that it uses. If such a function begins a transaction for another package, the
// transaction is taken to have that level.
func levelsIn(loaded []*packages.Package) map[string]level {
	levels, users := map[string]level{}, map[string][]string{}
	var raise func(key string, to level)
	raise = func(key string, to level) {
		if to > levels[key] {
			levels[key] = to
			for _, user := range users[key] {
				raise(user, to)
			}
		}
	}
	for _, pkg := range loaded {
		for object, body := range declared(pkg) {
			key := levelKey(object, false)
			users[key] = append(users[key], levelKey(object, true))
			ast.Inspect(body, func(node ast.Node) bool {
				name, _ := node.(*ast.Ident)
				switch used := pkg.TypesInfo.Uses[name].(type) {
				case *types.Const:
					raise(key, levelOfConstant(used.Type(), used.Val()))
				case *types.Func, *types.Var:
					other := levelKey(used, false)
					users[other] = append(users[other], key)
					raise(key, levels[other])
				}
				return true
			})
			name := levelKey(object, true)
			levels[name] += unprotected // The name is known, even if it has no level.
			raise(name, levels[key])
		}
	}
	return levels
}

func declared(pkg *packages.Package) map[types.Object]ast.Node {
	found := map[types.Object]ast.Node{}
	for _, file := range pkg.Syntax {
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.FuncDecl:
				found[pkg.TypesInfo.Defs[node.Name]] = node
				return false
			case *ast.ValueSpec:
				found[pkg.TypesInfo.Defs[node.Names[0]]] = node
			}
			return true
		})
	}
	delete(found, nil)
	return found
}
