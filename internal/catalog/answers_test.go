package catalog

import (
	"testing"
	"time"
)

func TestOneCallerRenewsTheCatalogsAnswerWhileTheOthersUseIt(t *testing.T) {
	var known answers[string]
	asked := time.Now().Add(-renewAfter)
	known.byPartition = map[string]answer[string]{"": {value: "old", asked: asked}}
	renewed, _ := known.get("", func() (string, error) {
		// On a slow machine the answer may have run out by now.
		if _, usable := known.use(""); !usable && time.Since(asked) < trustCatalogFor {
			t.Error("a second caller was told to ask too")
		}
		return "new", nil
	})
	if last, _ := known.last(""); renewed != "new" || last != "new" {
		t.Errorf("the caller got %q, and %q was kept", renewed, last)
	}
}

func TestAnAnswerRunsOutThoughItsRenewalIsStuck(t *testing.T) {
	var known answers[string]
	known.byPartition = map[string]answer[string]{"": {value: "old", asked: time.Now().Add(-trustCatalogFor), renewing: true}}
	if got, _ := known.get("", func() (string, error) { return "new", nil }); got != "new" {
		t.Errorf("got %q", got)
	}
}
