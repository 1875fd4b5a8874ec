package retry

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"
)

func TestBadSettingsAreNamed(t *testing.T) {
	check := func(name string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("got %v, want an error that names %s", err, name)
		}
	}
	for name, config := range map[string]Config{
		"Config.MaxAttempts": {MaxAttempts: -1},
		"Config.MinBackoff":  {MinBackoff: time.Second, MaxBackoff: time.Millisecond},
		"Config.MaxBackoff":  {MaxBackoff: -1},
	} {
		_, err := New(context.Background(), new(sql.DB), config)
		check(name, err)
	}
	for name, option := range map[string]Option{
		"MaxAttempts": MaxAttempts(0),
		"LockTimeout": LockTimeout(0),
		"Isolation":   Isolation(sql.LevelSnapshot),
	} {
		check(name, new(Runner).Do(context.Background(), nil, option))
	}
}
