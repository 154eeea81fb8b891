package figure

import (
	"strings"
	"testing"

	"speceval/specdecode/stats"
)

func TestRoundTicks(t *testing.T) {
	for want, limits := range map[string][2]float64{
		"0.0 0.2 0.4 0.6 0.8 1.0":  {0, 1.03},
		"0 20 40 60":               {-3, 78},
		"0.98 0.99 1.00 1.01 1.02": {0.98, 1.025},
	} {
		var labels []string
		for _, tick := range roundTicks(limits[0], limits[1]) {
			labels = append(labels, tick.label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%v: got %s, want %s", limits, got, want)
		}
	}
}

func TestNamesFit(t *testing.T) {
	short := shorten(strings.Repeat("long-name-", 1000)+"k=3", width/3)
	if labelWidth(short) > width/3 || !strings.HasPrefix(short, "long") || !strings.HasSuffix(short, "k=3") {
		t.Errorf("got %q", short)
	}
	if got, want := spellMissing("é τ код 中😀"), "é τ код [U+4E2D][U+1F600]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Axes have no range to fit when all values are zero or alike, and a wild interval must not flatten the rest.
func TestDegenerateValues(t *testing.T) {
	for _, points := range [][]point{
		{{1, 0, nil}}, {{1, 1, nil}, {1, 1, nil}}, {{1, 2, &stats.Interval{-1e9, 1e9}}}, {{1, 0.5, nil}},
	} {
		for _, c := range []Chart{
			{form: lines, yFloor: 1}, {form: lines, logX: true, fitted: true},
			{form: bars, shares: true}, {form: rows, fitted: true},
		} {
			c.series = []series{{"a", 0, points}}
			c = c.withTicksAtPoints()
			var svg strings.Builder
			err := WriteSVG(&svg, []Chart{c})
			if err != nil || strings.Contains(svg.String(), "NaN") || strings.Contains(svg.String(), "Inf") {
				t.Errorf("%+v: error %v, or a value that is not finite", c, err)
			}
			if high := c.yAxis().high; high > 5 {
				t.Errorf("%+v: the axis reaches %g", c, high)
			}
		}
	}
}
