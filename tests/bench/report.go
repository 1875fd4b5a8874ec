package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"

	"github.com/sqlock/sqlock"
)

// A result is a contender's median round, and its failures in all rounds.
type result struct {
	dialect             sqlock.Dialect
	scenario, contender string
	round
	ratio    float64
	failures int
}

var figureNames = []string{"calls a second", "ratio", "p50 ms", "p99 ms", "least share", "failed", "allocations"}

func (r result) figures() []string {
	return strings.Fields(fmt.Sprintf("%.0f %.2f %.1f %.1f %.2f %d %d", r.throughput(), r.ratio, r.percentile(0.5).Seconds()*1000,
		r.percentile(0.99).Seconds()*1000, r.leastShare(), r.failures, r.Allocations/uint64(max(1, len(r.Latencies)))))
}

// table is for the terminal.
func table(results []result) string {
	var out strings.Builder
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0) // Writes to a Builder cannot fail.
	for i, r := range results {
		if i == 0 || results[i-1].scenario != r.scenario {
			_, _ = fmt.Fprintf(columns, "\n%s: %s\t%s\n", r.dialect, r.scenario, strings.Join(figureNames, "\t"))
		}
		_, _ = fmt.Fprintf(columns, "%s\t%s\n", r.contender, strings.Join(r.figures(), "\t"))
	}
	_ = columns.Flush()
	return out.String()
}

// chart draws one scenario's ratios, on a logarithmic scale.
func chart(results []result, scenario string) string {
	const left, perDecade, line = 200.0, 130.0, 18
	x := func(ratio float64) float64 { return left + perDecade*max(0, math.Log10(ratio)+2) }
	var bars strings.Builder
	y := 24
	var dialect sqlock.Dialect
	for _, r := range results {
		if r.scenario != scenario {
			continue
		}
		if r.dialect != dialect {
			dialect, y = r.dialect, y+2*line
			fmt.Fprintf(&bars, `<text x="10" y="%d" font-weight="bold">%s</text>`+"\n", y, dialect)
		}
		colour := "#999"
		if y += line; strings.HasPrefix(r.contender, "sqlock") {
			colour = "#1f6feb"
		}
		fmt.Fprintf(&bars, `<text x="10" y="%d">%s</text><rect x="%.0f" y="%d" width="%.0f" height="12" fill="%s"/><text x="%.0f" y="%d">%.2f×</text>`+"\n",
			y, r.contender, left, y-11, x(r.ratio)-left, colour, x(r.ratio)+6, y, r.ratio)
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="800" height="%d" font-family="sans-serif" font-size="13">
<rect width="100%%" height="100%%" fill="white"/>
<text x="10" y="24">%s: throughput against hand-written FOR UPDATE, on a logarithmic scale</text>
%s</svg>
`, y+line, scenario, bars.String())
}

// writeDocs replaces the results and the chart.
func writeDocs(folder string, results []result) error {
	var out bytes.Buffer
	records := [][]string{append([]string{"server", "work", "contender"}, figureNames...)}
	for _, r := range results {
		records = append(records, append([]string{string(r.dialect), r.scenario, r.contender}, r.figures()...))
	}
	return errors.Join(
		csv.NewWriter(&out).WriteAll(records),
		os.WriteFile(filepath.Join(folder, "performance.csv"), out.Bytes(), 0o644),
		os.WriteFile(filepath.Join(folder, "performance.svg"), []byte(chart(results, charted)), 0o644),
	)
}
