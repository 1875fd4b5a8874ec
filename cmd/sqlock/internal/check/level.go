package check

import (
	"database/sql"
	"go/constant"
	"go/types"
	"regexp"
	"strings"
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
