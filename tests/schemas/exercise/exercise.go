// Package exercise calls every method of generated repositories, whatever their
// tables, and fails if the server does not prepare a statement.
package exercise

import (
	"context"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/sqlock/sqlock"
	"github.com/sqlock/sqlock/internal/servererr"
	"github.com/sqlock/sqlock/pessimistic"
	"github.com/sqlock/sqlock/support"
)

// InTx calls fn with a table's repository in a transaction.
type InTx func(fn func(repository any) error) error

// Table calls a repository's methods. If the table takes a row of zeros and
// defaults, each must succeed on that row. If not, the server may refuse the values.
func Table[R, K any](t *testing.T, repository, columns any, described *support.Table[R, K], inTx InTx) {
	keyOf := described.KeyOf.(func(*R) K)
	x := &table{T: t, repository: reflect.ValueOf(repository)}
	params := reflect.Zero(x.repository.MethodByName("Insert").Type().In(1))
	var row R
	keep := func(result any, err error) {
		if err == nil {
			row = result.(R)
		}
	}
	stored, err := x.call("Insert", params)
	keep(stored, err)
	x.strict = err == nil
	key := reflect.ValueOf(new(keyOf(&row))).Elem()

	keep(x.call("Get", key))
	keep(x.call("Modify", key, reflect.ValueOf(func(*R) error { return nil })))
	for field, column := range reflect.ValueOf(columns).Fields() {
		for _, operator := range []string{"Is", "AtLeast", "AtMost", "To", "Add"} {
			value := reflect.ValueOf(row).FieldByName(field.Name)
			if operator == "Add" {
				value = reflect.ValueOf(int64(0))
			}
			if method := column.MethodByName(operator); method.IsValid() {
				x.about, x.ordering = field.Name+"."+operator, strings.HasPrefix(operator, "At")
				keep(x.call("Patch", key, method.Call([]reflect.Value{value})[0]))
			}
		}
	}
	x.about, x.ordering = "", false
	keys := reflect.ValueOf([]K{keyOf(&row), keyOf(&row)})
	for name, arg := range map[string]reflect.Value{"Lock": key, "LockMany": keys} {
		_ = inTx(func(repository any) error { // The call reports its own error.
			locker := &table{T: t, repository: reflect.ValueOf(repository), strict: x.strict}
			_, err := locker.call(name, arg, reflect.ValueOf(pessimistic.NoWait))
			return err
		})
	}
	if x.repository.MethodByName("Update").IsValid() {
		keep(x.call("Update", reflect.ValueOf(row)))
		_, _ = x.call("Delete", reflect.ValueOf(row))
	}

	x.strict = false
	_, _ = x.call("Put", params)
	_, _ = x.call("Put", params)
	_, _ = x.call("InsertMany", reflect.MakeSlice(reflect.SliceOf(params.Type()), 2, 2))
	_, _ = x.call("DeleteByKey", key)
}

type table struct {
	*testing.T
	repository reflect.Value
	// strict is set if the row exists, and ordering for a condition that NULL fails.
	strict, ordering bool
	about            string
}

func (x *table) call(name string, args ...reflect.Value) (result any, err error) {
	results := x.repository.MethodByName(name).Call(append([]reflect.Value{reflect.ValueOf(context.Background())}, args...))
	err, _ = results[len(results)-1].Interface().(error)
	_, fromServer := servererr.First(err)
	refused := fromServer || errors.Is(err, sqlock.ErrNotFound) || errors.Is(err, sqlock.ErrExists)
	refused = refused || name == "Put" && err != nil && strings.Contains(err.Error(), "needs a whole key") // Zero is NULL in some keys.
	if err != nil && (x.strict || !refused) && (!x.ordering || !errors.Is(err, sqlock.ErrCondition)) {
		x.Errorf("%s.%s(%s): %v", x.repository.Type().Name(), name, x.about, err)
	}
	return results[0].Interface(), err
}
