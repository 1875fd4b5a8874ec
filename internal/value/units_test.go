package value

import (
	"math/big"
	"math/rand/v2"
	"testing"
)

func TestCountsOfUnitsAgreeWithBigNumbers(t *testing.T) {
	random, read := rand.New(rand.NewPCG(1, 1)), 0
	for range 50_000 {
		text, scale := make([]byte, 1+random.IntN(22)), random.IntN(8)-1
		for i := range text {
			text[i] = "0000123456789999999.- e"[random.IntN(20+3*random.IntN(2))]
		}
		units, ok := UnitsOf(text, scale)
		if !ok {
			continue
		}
		read++
		want, isNumber := NumberOf(text)
		got, _ := new(big.Rat).SetString(unitsText(units, scale))
		if !isNumber || got.Cmp(want) != 0 || unitsText(units, scale) != want.FloatString(scale) {
			t.Fatalf("%q at scale %d was read as %d", text, scale, units)
		}
	}
	if read < 5000 {
		t.Errorf("only %d texts were read", read)
	}
}
