package figure

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
)

// roundTicks marks multiples of 1, 2 or 5 times a power of ten.
func roundTicks(low, high float64) []plot.Tick {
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
	var ticks []plot.Tick
	for i := range most + 1 {
		if value := (math.Ceil(low/step-1e-9) + float64(i)) * step; value <= high {
			ticks = append(ticks, plot.Tick{Value: max(value, low), Label: strconv.FormatFloat(math.Abs(value), 'f', decimals, 64)})
		}
	}
	return ticks
}

// ticksAt marks each x that has a point.
func ticksAt(all []series, label func(x float64) string) []plot.Tick {
	var ticks []plot.Tick
	for _, s := range all {
		for _, p := range s.points {
			ticks = append(ticks, plot.Tick{Value: p.x, Label: label(p.x)})
		}
	}
	slices.SortFunc(ticks, func(a, b plot.Tick) int { return cmp.Compare(a.Value, b.Value) })
	return slices.CompactFunc(ticks, func(a, b plot.Tick) bool { return a.Label == b.Label })
}

func plainNumber(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) }

// thinned keeps every nth tick, with the smallest n at which no two labels touch.
func thinned(ticks []plot.Tick, place func(value float64) vg.Length) []plot.Tick {
	const gap = 5
	for stride := 1; ; stride++ {
		var kept []plot.Tick
		free, touching := vg.Length(math.Inf(-1)), false
		for i := 0; i < len(ticks) && !touching; i += stride {
			at, half := place(ticks[i].Value), labelWidth(ticks[i].Label)/2
			kept, touching, free = append(kept, ticks[i]), at-half < free, at+half+gap
		}
		if !touching {
			return kept
		}
	}
}
