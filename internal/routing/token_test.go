package routing

import (
	"net/http"
	"strings"
	"testing"
)

const history = "7301234567890123456/1"

// Users keep tokens in cookies across upgrades.
func TestAFrozenTokenKeepsItsMeaning(t *testing.T) {
	const frozen = "1.NjcxMDg4NjQ.U_9lXMRdCVdsOjKvdrz76A"
	if got := unseal(history, frozen); got == nil || got.Position != "67108864" {
		t.Errorf("it now means %+v", got)
	}
}

func TestOnlyAnUntouchedTokenOfThisHistoryHasAPosition(t *testing.T) {
	const position = "3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5,\n4e11fa47-71ca-11e1-9e33-c80aa9429562:7"
	token := seal(history, position)
	if got := unseal(history, token); got == nil || got.Position != position {
		t.Fatalf("it came back as %+v", got)
	}
	if err := (&http.Cookie{Name: "position", Value: token}).Valid(); err != nil {
		t.Error(err)
	}
	bad := []string{"", "1", "1..", token + "A", token + ".", " " + token, strings.Repeat("1.", 1<<20), seal("7301234567890123456/2", position), seal(history, "")}
	for i := range token {
		bad = append(bad, token[:i], token[:i]+string(token[i]^1)+token[i+1:])
	}
	for _, token := range bad {
		if got := unseal(history, token); got != nil {
			t.Errorf("%.80q means %+v", token, got)
		}
	}
}

func TestAPositionPastTheLimitGivesATokenForThePrimary(t *testing.T) {
	if token := seal(history, strings.Repeat("7", maxToken)); len(token) > maxToken || unseal(history, token) != nil {
		t.Errorf("the token is %.80q", token)
	}
}
