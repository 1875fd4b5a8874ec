package sqltext

import (
	"strings"
	"testing"
)

func FuzzLexer(f *testing.F) {
	for _, seed := range []string{
		"SELECT 'a''b', \"c\", `d`, E'\\'', $a$ ; $a$, $1 -- x\r\n; ROLLBACK TO a",
		"/* /* */ */ /*!80000 COMMIT */ /*M!100000 /* */ */ # x",
		"CREATE FUNCTION f() BEGIN ATOMIC SELECT 1; END; DO $", "SET STATEMENT a = 1 FOR EXECUTE IMMEDIATE 'BEGIN NOT ATOMIC",
		"SELECT 'a'\n'b\\", "SELECT set_config(((", "DO '",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, d := range []Dialect{postgres, mysql, mariadb} {
			checkTokensCoverTheText(t, d, text)
			checkSurroundingsChangeNothing(t, d, text)
			checkQuotedTextIsInert(t, d, text)
			d.MayReadSnapshot(text)
		}
	})
}

// Each token is a piece of the text that comes after the last, so the lexer always ends.
func checkTokensCoverTheText(t *testing.T, d Dialect, text string) {
	for _, d.Quoting = range d.quotings() {
		l := lexer{Dialect: d, rest: text}
		for before := l.rest; ; before = l.rest {
			next := l.next()
			if next.kind == end {
				break
			}
			if next.text == "" || !strings.HasSuffix(before, next.text+l.rest) {
				t.Fatalf("%+v: %q is not the next piece of %q", d, next.text, before)
			}
		}
		if l.rest != "" {
			t.Fatalf("%+v: %q was left", d, l.rest)
		}
	}
}

func checkSurroundingsChangeNothing(t *testing.T, d Dialect, text string) {
	if plain, padded := d.Read(text), d.Read(" \f/* commit; */ -- rollback\n;"+text); plain != padded {
		t.Fatalf("%+v: %q has %b, and %b after a comment", d, text, plain, padded)
	}
	if !d.Read("COMMIT;" + text).Any(EndsByHand) {
		t.Fatalf("%+v: %q hides the COMMIT before it", d, text)
	}
}

func checkQuotedTextIsInert(t *testing.T, d Dialect, text string) {
	literal := "SELECT '" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
	if effects := d.Read(literal); effects != 0 {
		t.Fatalf("%+v: %q has %b", d, literal, effects)
	}
	if !d.Read(literal + "; COMMIT").Any(EndsByHand) {
		t.Fatalf("%+v: %q hides the COMMIT after it", d, literal)
	}
}
