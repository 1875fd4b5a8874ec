package catalog

import (
	"testing"
)

func TestOnlyValuesThatNeedNoRoundingOrCuttingAreForeseen(t *testing.T) {
	const unforeseen = "only the server knows"
	for _, c := range []struct {
		sqlType     string
		value, want any
	}{
		{"numeric(4,2)", "1.5", "1.50"},
		{"numeric(4,2)", "-12", "-12.00"},
		{"decimal(2,2)", "0.25", "0.25"},
		{"decimal(3,0)", "100", "100"},
		{"numeric(4,2)", "100", unforeseen},
		{"numeric(4,2)", "0.004", unforeseen},
		{"numeric(4,2)", "-0.0", unforeseen},
		{"numeric(4,2)", "07", unforeseen},
		{"numeric(4,2)", "1e1", unforeseen},
		{"numeric(4,2)", "1.", unforeseen},
		{"numeric(4,-1)", "11", unforeseen},
		{"decimal(4,2) unsigned zerofill", "1", unforeseen},
		{"varchar(2)", "ab", "ab"},
		{"character varying(2)", "ab ", unforeseen},
		{"character(2)", "a", unforeseen},
		{"text", "a\x00", unforeseen},
		{"int(11)", int64(-1 << 31), int64(-1 << 31)},
		{"integer", int64(1 << 31), unforeseen},
		{"tinyint unsigned", int64(-1), unforeseen},
		{"integer[]", int64(1), unforeseen},
		{"text", int64(1), unforeseen},
		{"uuid", "0190a5c8-7b7e-7000-8000-00000000000a", "0190a5c8-7b7e-7000-8000-00000000000a"},
		{"uuid", "0190A5C8-7B7E-7000-8000-00000000000A", unforeseen},
		{"jsonb", `{"bb":[1,2.5,null],"c":"\"","a":true}`, `{"a": true, "c": "\"", "bb": [1, 2.5, null]}`},
		{"jsonb", `{"a":1e2}`, unforeseen},
		{"json", `{"a": 1 }`, `{"a": 1 }`},
		{"json", `{"a": 1 }}`, unforeseen},
	} {
		printed, _ := readType(c.sqlType)
		storage := postgresReader{}.storageOf(printed, columnFacts{})
		if !storage.IsKnown() {
			storage = mysqlReader{}.storageOf(printed, columnFacts{})
		}
		got, certain := storage.Stores(c.value, "")
		if !certain {
			got = unforeseen
		}
		if got != c.want {
			t.Errorf("%#v in %s: got %#v, want %#v", c.value, c.sqlType, got, c.want)
		}
	}
}
