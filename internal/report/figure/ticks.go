package figure

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot/vg"
)

type tick struct {
	value float64
	label string
}

// roundTicks marks multiples of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) []tick {
	const most = 7
	power := math.Floor(math.Log10((high - low) / most))
	step := math.Pow(10, power)
	for _, factor := range []float64{1, 2, 5, 10} {
		if (high-low)/(step*factor) <= most {
			step *= factor
			break
		}
	}
	decimals := max(0, -int(math.Floor(math.Log10(step)+1e-9)))
	var ticks []tick
	for i := range most + 1 {
		if value := (math.Ceil(low/step-1e-9) + float64(i)) * step; value <= high {
			ticks = append(ticks, tick{max(value, low), strconv.FormatFloat(math.Abs(value), 'f', decimals, 64)})
		}
	}
	return ticks
}

// ticksAt marks each x that has a point.
func ticksAt(all []series, label func(x float64) string) []tick {
	var ticks []tick
	for _, s := range all {
		for _, p := range s.points {
			ticks = append(ticks, tick{value: p.x, label: label(p.x)})
		}
	}
	slices.SortFunc(ticks, func(a, b tick) int { return cmp.Compare(a.value, b.value) })
	return slices.CompactFunc(ticks, func(a, b tick) bool { return a.label == b.label })
}

func plainNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// thinned keeps every nth tick, with the smallest n at which no two labels touch.
func thinned(ticks []tick, place func(value float64) vg.Length) []tick {
	const gap = 5
	for stride := 1; ; stride++ {
		var kept []tick
		free, touching := vg.Length(math.Inf(-1)), false
		for i := 0; i < len(ticks) && !touching; i += stride {
			at, half := place(ticks[i].value), labelWidth(ticks[i].label)/2
			kept = append(kept, ticks[i])
			touching = at-half < free
			free = at + half + gap
		}
		if !touching {
			return kept
		}
	}
}
