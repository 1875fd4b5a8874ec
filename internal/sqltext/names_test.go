package sqltext

import (
	"slices"
	"strings"
	"testing"
)

func TestNamesAreFoldedAsPostgreSQLStoresThem(t *testing.T) {
	names := Dialect{Family: PostgreSQL}.Names(`SELECT ÉA.Bump, "Say ""hi""" /* not(this) */ (1, 'nor(this)', $$or.this$$), bump FROM Éa`)
	for _, list := range []struct {
		got  []string
		want string
	}{{names.All, `Say "hi"|bump|from|select|Éa`}, {names.Called, `Say "hi"`}, {names.Fields, "bump"}} {
		if got := strings.Join(slices.Sorted(slices.Values(list.got)), "|"); got != list.want {
			t.Errorf("got %s, want %s", got, list.want)
		}
	}
}
