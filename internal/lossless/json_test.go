package lossless

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// secret is in each value that is refused, and must be in no message.
const secret = 4711

type box[T any] struct{ Field T }

type optional struct {
	List []int           `json:",omitempty"`
	Map  map[int]int     `json:",omitempty"`
	Raw  json.RawMessage `json:",omitempty"`
}

type hidden struct {
	Shown  int
	Cached int `json:"-"`
	kept   int
}

type promoted struct{ hidden }

// A stamp has the marshaler of its time, which leaves the note out.
type stamp struct {
	time.Time
	Note string
}

// A period keeps its unexported times by its own marshaler.
type period struct{ from, to time.Time }

func (p period) MarshalJSON() ([]byte, error) { return json.Marshal([]time.Time{p.from, p.to}) }
func (p *period) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(text, &[]*time.Time{&p.from, &p.to})
}

// A user is encoded as its id, and equals any user with that id.
type user struct {
	ID   int
	Name string
}

func (u user) Equal(other user) bool            { return u.ID == other.ID }
func (u user) MarshalJSON() ([]byte, error)     { return json.Marshal(u.ID) }
func (u *user) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &u.ID) }

// oneWay cannot be decoded.
type oneWay int

func (o oneWay) MarshalText() ([]byte, error) { return []byte(strconv.Itoa(int(o))), nil }

type ring struct{ Next *ring }

func errorFor[T any](value T) error {
	_, err := JSON(&value)
	return err
}

func TestAValueThatOnlyChangesItsFormInMemoryIsKept(t *testing.T) {
	now, zone := time.Now(), time.FixedZone("IST", 19800)
	numeric := func(digits int64, exponent int32) pgtype.Numeric {
		return pgtype.Numeric{Int: big.NewInt(digits), Exp: exponent, Valid: true}
	}
	for name, err := range map[string]error{
		"nothing":         errors.Join(errorFor[any](nil), errorFor[*int](nil), errorFor(struct{}{})),
		"times":           errorFor([]time.Time{now, now.In(zone), now.UTC(), {}}),
		"local mean time": errorFor([]time.Time{now, time.Time{}.In(time.FixedZone("LMT", -17762)), now.In(time.FixedZone("LMT", 1172))}),
		"times as keys":   errorFor(map[time.Time]int{now: 1, now.Add(1).In(zone): 2}),
		"own marshaler":   errorFor(period{now, now.In(zone)}),
		"big numbers":     errors.Join(errorFor(big.NewInt(0)), errorFor(box[big.Int]{}), errorFor(big.NewRat(6, 2)), errorFor(new(big.Rat))),
		"numerics":        errorFor([]pgtype.Numeric{numeric(150, -2), numeric(100, 0), numeric(1, 3), numeric(0, -2), {}, {NaN: true, Valid: true}}),
		"pgx's times":     errorFor([]pgtype.Timestamptz{{Time: now, Valid: true}, {InfinityModifier: pgtype.Infinity, Valid: true}, {}}),
		"nullables":       errors.Join(errorFor(sql.NullTime{Time: now, Valid: true}), errorFor(sql.Null[int64]{V: math.MaxInt64})),
		"raw JSON":        errorFor([]json.RawMessage{[]byte(`{"a": "<b>",  "n": 9007199254740993}`), nil, []byte("null")}),
		"addresses":       errors.Join(errorFor(net.IP{127, 0, 0, 1}), errorFor(netip.MustParsePrefix("127.0.0.0/8"))),
		"omitted":         errorFor(optional{List: []int{}, Map: map[int]int{}, Raw: json.RawMessage{}}),
		"empty fields":    errorFor(promoted{hidden{Shown: 1}}),
		"bytes":           errorFor([]byte{0xff, 0}),
		"JSON's own kind": errorFor(map[string]any{"a": []any{1.5, "b", true, nil}}),
	} {
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestALossIsNamedByItsFieldAndRemedyWithoutTheValue(t *testing.T) {
	text := strconv.Itoa(secret)
	cycle := &ring{}
	cycle.Next = cycle
	for _, test := range []struct {
		err          error
		path, reason string
	}{
		{errorFor(hidden{kept: secret}), "hidden.kept", unexported},
		{errorFor([]*hidden{{}, {Cached: secret}}), "hidden[1].Cached", leftOut},
		{errorFor(promoted{hidden{kept: secret}}), "promoted.hidden.kept", unexported},
		{errorFor(box[any]{secret}), ".Field", untyped},
		{errorFor(box[any]{time.Now()}), ".Field", untyped},
		{errorFor(map[string]any{text: int64(secret)}), "[key]", untyped},
		{errorFor(box[string]{text + "\xff"}), ".Field", notUTF8},
		{errorFor(map[string]int{text + "\xff": 1}), "[key]", notUTF8},
		{errorFor(pgtype.Text{String: text + "\xff", Valid: true}), "Text.String", notUTF8},
		{errorFor(stamp{time.Now(), text}), "stamp.Note", badMarshaler},
		{errorFor(user{1, text}), "user.Name", badMarshaler},
		{errorFor(box[**int]{new(*int)}), ".Field", changed},
		{errorFor(box[[]float64]{[]float64{secret, math.NaN()}}), ".Field[1]", unencodable},
		{errorFor(box[oneWay]{secret}), ".Field", unencodable},
		{errorFor(box[fmt.Stringer]{time.Duration(secret)}), ".Field", unencodable},
		{errorFor(box[func()]{}), ".Field", unencodable},
		{errorFor(cycle), "ring.Next", unencodable},
	} {
		want := test.path + " " + test.reason
		if test.err == nil || !strings.HasSuffix(test.err.Error(), want) || strings.Contains(test.err.Error(), text) {
			t.Errorf("got %v, want %s", test.err, want)
		}
	}
}

func TestTheEncodingIsThatOfEncodingJSON(t *testing.T) {
	text, err := JSON(&box[big.Int]{*big.NewInt(7)})
	if string(text) != `{"Field":7}` || err != nil {
		t.Errorf("got %s, %v", text, err)
	}
}
