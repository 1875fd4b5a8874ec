package sqlgate

import (
	"testing"

	"github.com/sqlock/sqlock/internal/explore/gate"
)

func TestEachFormOfDSNGetsTheNewDatabase(t *testing.T) {
	for _, c := range []struct {
		postgres  bool
		dsn, want string
	}{
		{true, "postgres://u:p%2F@h/shop?dbname=shop&options=-c%20a%3Db", "postgres://u:p%2F@h/new?options=-c%20a%3Db"},
		{true, "postgresql://h", "postgresql://h/new"},
		{true, "host=h password='a:b' dbname=shop", "host=h password='a:b' dbname=shop dbname=new"},
		{true, "", " dbname=new"},
		{false, "u:p/w@unix(/run/my.sock)/shop?parseTime=true", "u:p/w@unix(/run/my.sock)/new?parseTime=true"},
		{false, "u@tcp(h)/", "u@tcp(h)/new?"},
	} {
		if got := dsnOf(c.dsn, gate.Place{Database: "new", Postgres: c.postgres}); got != c.want {
			t.Errorf("%q gives %q", c.dsn, got)
		}
	}
}
