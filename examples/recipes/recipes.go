// Package recipes has the code of the pages under docs/recipes.
package recipes

import (
	"errors"

	"github.com/sqlock/sqlock/examples/recipes/gen/store"
	"github.com/sqlock/sqlock/retry"
)

// ErrQuantity refuses a quantity below 1, which would add to what it should take from.
var ErrQuantity = errors.New("a quantity must be at least 1")

// A Service has a method or two for each recipe.
type Service struct {
	runner *retry.Runner
	store  *store.Store
}

// New needs a runner on a database that has sqlock's own tables.
func New(runner *retry.Runner) *Service { return &Service{runner, store.New(runner)} }
