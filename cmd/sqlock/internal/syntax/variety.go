package syntax

import (
	"slices"
	"strconv"
	"strings"
)

// A Variety is how far an expression is known to give another value each time.
type Variety int

const (
	// MayRepeat is any expression of which nothing is known.
	MayRepeat Variety = iota
	// Random may repeat by chance. That serves for a version, and not for a key.
	Random
	// Numbered is a sequence's number, which comes twice only if the sequence starts over.
	Numbered
	// Unique never comes twice.
	Unique
)

const (
	uuidBytes = 16
	// uniqueBytes is how many random bytes never come twice.
	uniqueBytes = 8
	// randomRange is how large a factor or a mask must be for random() to serve as a version.
	randomRange = 1_000_000
)

var (
	branching   = []string{"case", "coalesce", "ifnull", "if", "iif"}
	randomBytes = []string{"randomblob", "random_bytes", "gen_random_bytes"}
	uuids       = []string{
		"gen_random_uuid", "uuid", "uuid_short", "uuidv4", "uuidv7", "uuid_generate_v1", "uuid_generate_v1mc", "uuid_generate_v4", "uuid_generate_v7",
	}
	// keepingApart give different results for different values, unlike substr, lpad or %.
	keepingApart = []string{"||", "+", "-", "*", "concat", "hex", "unhex", "lower", "upper", "replace", "encode", "decode", "md5", "uuid_to_bin", "bin_to_uuid"}
)

// An operation is a call or an operator. CASE counts as one too.
type operation struct {
	name string
	// size is its first argument, if that is a whole number.
	size int64
}

func isPower(o operation) bool { return slices.Contains([]string{"^", "<<", "pow", "power"}, o.name) }

// A recipe is what an expression is made of.
type recipe struct {
	operations []operation
	// largest is the largest number in it.
	largest float64
}

func (r *recipe) add(name string, size int64) {
	r.operations = append(r.operations, operation{strings.ToLower(name), size})
}

func (r *recipe) addNumber(text string) {
	if n, err := strconv.ParseFloat(text, 64); err == nil {
		r.largest = max(r.largest, n)
	}
}

func (r *recipe) variety() Variety {
	var bytes, sources int64
	var isRandom, isNumbered, mayShorten bool
	for _, o := range r.operations {
		switch {
		case slices.Contains(branching, o.name): // Another branch may be chosen.
			return MayRepeat
		case slices.Contains(uuids, o.name):
			bytes, sources = bytes+uuidBytes, sources+1
		case slices.Contains(randomBytes, o.name):
			bytes, sources = bytes+o.size, sources+1
		case o.name == "random" || o.name == "rand" && o.size == 0: // RAND(7) is seeded.
			isRandom = r.largest >= randomRange || slices.ContainsFunc(r.operations, isPower)
		case o.name == "nextval":
			isNumbered = true
		case !slices.Contains(keepingApart, o.name) && o.name != "pg_get_serial_sequence":
			mayShorten = true
		}
	}
	switch {
	case bytes >= uniqueBytes && (!mayShorten || sources > 1): // SQLite's usual UUID is pieces, some of which are cut.
		return Unique
	case isNumbered && !mayShorten:
		return Numbered
	case isRandom:
		return Random
	}
	return MayRepeat
}
