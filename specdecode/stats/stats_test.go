package stats

import (
	"math"
	"reflect"
	"testing"
)

// meanOf jackknifes a plain mean, with each list as a stratum.
func meanOf(strata ...[]float64) Estimate {
	var samples []Sample
	for i, values := range strata {
		for _, value := range values {
			samples = append(samples, Sample{Stratum: string(rune('a' + i)), Sums: []float64{value, 1}})
		}
	}
	return Jackknife(samples, Quotient)
}

func TestFormulas(t *testing.T) {
	values := []float64{1, 2, 3, 4, 5} // the mean is 3, and the sample variance 2.5
	mean, next := meanOf(values), PredictNext(values)
	stratified := meanOf([]float64{1, 2, 3}, []float64{10, 12, 14}) // variances of 1 and 4, each with half the weight
	ratio, ratioInterval := Estimate{math.Log(2), 0.1, 10}.Exp()
	tally := Tally{1: 5, 2: 4, 10: 1}.Distribution(2)

	for _, c := range []struct {
		name      string
		got, want float64
	}{
		{"t at 97.5% with 4 degrees of freedom", Estimate{0, 1, 4}.Margin(Confidence), 2.7764},
		{"t at 99% with 10", Estimate{0, 1, 10}.Margin(0.99), 2.7638},
		{"mean", mean.Value, 3},
		{"its error is s/√n", mean.StdErr, math.Sqrt(2.5 / 5)},
		{"its degrees of freedom", mean.DF, 4},
		{"its interval's low end", mean.Interval()[0], 1.0368},
		{"its interval's half width", mean.Interval().HalfWidth(), 1.9632},
		{"stratified mean", stratified.Value, 7},
		{"its error is √Σ(w²s²/n)", stratified.StdErr, math.Sqrt(0.25*1/3 + 0.25*4/3)},
		{"its degrees of freedom are (1+4)²/(1²/2+4²/2)", stratified.DF, 25 / 8.5},
		{"lone prompts are pooled", meanOf([]float64{1}, []float64{2}, []float64{3}).StdErr, math.Sqrt(1.0 / 3)},
		{"one lone prompt joins a stratum", meanOf(values[:4], values[4:]).StdErr, mean.StdErr},
		{"next draw", next.Value, 3},
		{"its error is s·√(1+1/n)", next.StdErr, math.Sqrt(3)},
		{"its degrees of freedom", next.DF, 4},
		{"ratio from its logarithm", *ratio, 2},
		{"its low end is 2·exp(-0.22281)", ratioInterval[0], 1.6005},
		{"its high end is 2·exp(0.22281)", ratioInterval[1], 2.4992},
		{"half the margin takes four times the samples", mean.GrowthToSettle(Confidence, 1.96324/2), 4},
		// Of 10 fair coins, at most 7 are heads 94.5% of the time, and at most 8 98.9%.
		{"binomial limit at 94%", BinomialLimit(10, 0.5, 0.94), 7},
		{"binomial limit at 95%", BinomialLimit(10, 0.5, 0.95), 8},
		{"ten falls in a row have a chance of 1 in 1,024", float64(SignLimit(0, 0.001)), 9},
		{"13 of 14 have a chance of 15 in 16,384", float64(SignLimit(1, 0.001)), 12},
		{"two runs' noise adds in quadrature", math.Hypot(OneRunsNoise(), OneRunsNoise()), math.Log(1.1)},
		{"tally's mean", tally.Mean, 4.6},
		{"tally's median", tally.P50, 2},
		{"tally's 90th percentile", tally.P90, 4},
		{"tally's 95th percentile", tally.P95, 20},
	} {
		if !(math.Abs(c.got-c.want) < 1e-4) { // negated so that NaN fails
			t.Errorf("%s: got %v, want %v", c.name, c.got, c.want)
		}
	}
}

func TestOneSampleRulesNothingOut(t *testing.T) {
	e := meanOf([]float64{3})
	if e.Value != 3 || e.Interval() != nil || !math.IsInf(e.Margin(Confidence), 1) {
		t.Errorf("got %+v with the interval %v", e, e.Interval())
	}
}

func TestSignificant(t *testing.T) {
	for _, c := range []struct {
		ratio    float64
		interval *Interval
		noise    float64
		want     bool
	}{
		{1.05, &Interval{1.01, 1.09}, 0, true},
		{1.05, &Interval{1.01, 1.09}, RunNoise, false},
		{1.10, &Interval{1.05, 1.15}, RunNoise, false},
		{0.90, &Interval{0.85, 0.95}, RunNoise, true}, // its inverse is 1.11
		{1.50, &Interval{0.90, 2.50}, 0, false},
		{1.50, nil, 0, false},
	} {
		if got := Significant(&c.ratio, c.interval, c.noise); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestGroupByKeepsOrder(t *testing.T) {
	got := GroupBy([]int{3, 2, 5, 4, 1}, func(n int) int { return n % 2 })
	if want := [][]int{{3, 5, 1}, {2, 4}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
