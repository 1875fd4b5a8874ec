package value

import (
	"testing"
	"time"
)

func TestJSONKeepsWhatItsGoValueDidNotHaveOrChange(t *testing.T) {
	for _, c := range [][4]string{
		// What is stored, the Go value before and after, and what is to be stored.
		{`{"a":1,"b":2}`, `{"a":1}`, `{"a":3}`, `{"a":3,"b":2}`},
		{`{"a":1,"n":9007199254740993}`, `{"a":1,"n":9007199254740992}`, `{"a":2,"n":9007199254740992}`, `{"a":2,"n":9007199254740993}`},
		{`{"a":1,"b":2}`, `{"a":1}`, `{}`, `{"b":2}`},
		{`{"in":{"a":1,"b":2}}`, `{"in":{"a":1}}`, `{"in":{"a":0}}`, `{"in":{"a":0,"b":2}}`},
		{`{"Theme":"dark","b":2}`, `{"theme":"dark"}`, `{"theme":"light"}`, `{"Theme":"light","b":2}`},
		{`[{"a":1,"x":1},{"a":2,"x":2}]`, `[{"a":1},{"a":2}]`, `[{"a":2}]`, `[{"a":2,"x":2}]`},
		{`[{"a":1,"x":1},{"a":2,"x":2}]`, `[{"a":1},{"a":2}]`, `[{"a":1},{"a":3}]`, `[{"a":1,"x":1},{"a":3,"x":2}]`},
		{`[{"a":1,"x":1}]`, `[{"a":1}]`, `[{"a":0},{"a":2}]`, "refused"},
		{`[{"a":1,"x":1},{"a":2,"x":2}]`, `[{"a":1},{"a":2}]`, `[{"a":3}]`, "refused"},
		{`[{"a":1},{"a":2}]`, `[{"a":1,"z":0},{"a":2,"z":0}]`, `[{"a":3,"z":0}]`, `[{"a":3,"z":0}]`},
		{`{"a":1}`, `{"a":1,"z":0}`, `{"a":2,"z":0}`, `{"a":2}`},
		{`[{"a":1,"x":1}]`, `[{"a":1}]`, `[{"a":0},{"a":1}]`, `[{"a":0},{"a":1,"x":1}]`},
		{`{"a":1,"b":2}`, `{"a":1}`, `null`, `null`},
		{`{"a": 1}`, `{"a":1}`, `{"z":1,"a":1}`, `{"z":1,"a":1}`},
	} {
		got, err := KeepUnseen([]byte(c[0]), c[1], c[2])
		if err != nil {
			got = "refused"
		}
		if got != c[3] {
			t.Errorf("%s from %s to %s: got %s", c[0], c[1], c[2], got)
		}
	}
}

func TestACodecKnowsWhichValuesItsColumnWouldRound(t *testing.T) {
	noon := time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		form          Form
		kept, rounded any
	}{
		{Form{Type: Decimal, Precision: 9, Scale: 2}, new("1.2500"), new("1.251")},
		{Form{Type: Date}, new(noon.Add(-12 * time.Hour)), new(noon)},
		{Form{Type: Time, Scale: 3}, new(noon.Add(time.Millisecond)), new(noon.Add(time.Microsecond))},
		{Form{Type: Float32}, new(0.5), new(0.1)},
		{Form{Type: Bytes, Size: 2}, new([]byte("ab")), new([]byte("a"))},
	} {
		if codec := NewCodec("c", c.form, Habits{}, Library{}, c.kept); codec.Rounds(c.kept) || !codec.Rounds(c.rounded) {
			t.Errorf("%+v: got %v and %v", c.form, codec.Rounds(c.kept), codec.Rounds(c.rounded))
		}
	}
}
