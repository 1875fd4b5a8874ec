// Package handle hides a public type's insides from users, but not from sqlock.
package handle

// A Handle lets sqlock's own packages reach what is behind a public type.
// Embedded under an unexported name, it adds nothing to that type's API.
type Handle[T any] struct{ inner *T }

// Wrap returns a handle on inner.
func Wrap[T any](inner *T) Handle[T] { return Handle[T]{inner} }

func (h Handle[T]) unwrap() *T { return h.inner } //nolint:unused // It is called through a type parameter.

// A Value is a Handle that New cannot make. It has one method fewer to compile for each generic type that embeds it.
type Value[T any] struct{ inner *T }

// ValueOf returns a Value with inner behind it.
func ValueOf[T any](inner *T) Value[T] { return Value[T]{inner} }

func (v Value[T]) unwrap() *T { return v.inner } //nolint:unused // It is called through a type parameter.

// A Holder is any type that embeds a Handle or a Value.
type Holder[T any] interface{ unwrap() *T }

// Unwrap returns what is behind holder.
func Unwrap[T any](holder Holder[T]) *T { return holder.unwrap() }

func (h *Handle[T]) set(inner *T) { h.inner = inner } //nolint:unused // It is called through a type parameter.

// New returns a value of another package's type, which must embed a Handle[T], with inner behind it.
func New[Public, T any](inner *T) *Public {
	public := new(Public)
	any(public).(interface{ set(*T) }).set(inner)
	return public
}
