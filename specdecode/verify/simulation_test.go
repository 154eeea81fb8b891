package verify

import (
	"cmp"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
)

var trials = flag.Int("trials", 1, "multiplies the number of simulated checks")

// bfloat16 keeps 8 bits of a number's significand.
func bfloat16(x float64) float64 {
	return float64(math.Float32frombits((math.Float32bits(float32(x)) + 1<<15) &^ (1<<16 - 1)))
}

// simServer is how a simulated server draws tokens, and reports them.
type simServer struct {
	temperature float64
	factor      float64 // on the temperature that it really draws at; 0 is 1
	gibberish   float64 // the share of tokens that are drawn evenly from the vocabulary
	topK        int
	penalty     float64 // divides the logits of a third of the tokens, as a repetition penalty does
	// coarse takes the logsumexp to bfloat16 before it is subtracted, which is the worst rounding that is in use.
	coarse bool
}

// position is one next-token distribution.
type position struct {
	logprobs   []float64 // as reported, falling
	cumulative []float64 // of the weights that tokens are really drawn by
}

// positions makes distributions over 30,000 tokens whose logits fall with the logarithm of their rank. In three
// of five the first token leads by 2 to 10 nats more, as where a model is sure.
func (s simServer) positions() []position {
	rng := rand.New(rand.NewPCG(1, 2))
	all := make([]position, 100)
	for i := range all {
		logits, slope := make([]float64, 30000), 1.3+rng.Float64()
		for rank := range logits {
			logits[rank] = bfloat16(20 - slope*math.Log(float64(rank+1)) + 0.3*rng.NormFloat64())
		}
		if rng.Float64() < 0.6 {
			logits[0] = bfloat16(logits[0] + 2 + 8*rng.Float64())
		}
		slices.Sort(logits)
		slices.Reverse(logits)
		total := floats.LogSumExp(logits)
		if s.coarse {
			total = bfloat16(total)
		}
		weights := slices.Clone(logits)
		for rank, logit := range logits {
			all[i].logprobs = append(all[i].logprobs, bfloat16(logit-total))
			if s.penalty > 0 && rng.IntN(3) == 0 {
				weights[rank] /= s.penalty
			}
		}
		if s.topK > 0 {
			weights = weights[:s.topK]
		}
		best, temperature := floats.Max(weights), max(s.temperature*cmp.Or(s.factor, 1), 1e-6)
		for rank := range weights {
			weights[rank] = math.Exp((weights[rank] - best) / temperature)
		}
		all[i].cumulative = floats.CumSum(weights, weights)
	}
	return all
}

// draw reports a token as vLLM does: the chosen one first, in place of the last rival if need be.
func (s simServer) draw(rng *rand.Rand, p position, top []Token) Token {
	rank, _ := slices.BinarySearch(p.cumulative, rng.Float64()*p.cumulative[len(p.cumulative)-1])
	if rng.Float64() < s.gibberish {
		rank = rng.IntN(len(p.logprobs))
	}
	top = append(top[:0], Token{Logprob: p.logprobs[rank]})
	for other := 0; len(top) < Rivals; other++ {
		if other != rank {
			top = append(top, Token{Logprob: p.logprobs[other]})
		}
	}
	return Token{Logprob: p.logprobs[rank], Top: top}
}

// simulate gives the share of checks that end in corrupt, after each number of tokens. It looks after every reply.
// Each check is the worst of so many conditions.
func (s simServer) simulate(checks, conditions int, tokens ...int) []float64 {
	const replyTokens = 32
	rng, positions := rand.New(rand.NewPCG(3, 4)), s.positions()
	reply, corrupt := make([]Token, replyTokens), make([]float64, len(tokens))
	for range checks {
		caughtAt := math.MaxInt
		for range conditions {
			tally := NewTally(Condition{s.temperature, 1}, Sampler{Plain: s.topK == 0})
			for sent := replyTokens; sent <= min(slices.Max(tokens), caughtAt); sent += replyTokens {
				for at := range reply {
					reply[at] = s.draw(rng, positions[rng.IntN(len(positions))], reply[at].Top)
				}
				tally.Add(reply, replyTokens)
				if tally.Certain() {
					caughtAt = sent
				}
			}
		}
		for i, n := range tokens {
			if caughtAt <= n {
				corrupt[i] += 1 / float64(checks)
			}
		}
	}
	return corrupt
}

func TestSimulatedFalseAlarms(t *testing.T) {
	for name, s := range map[string]simServer{
		"greedy":                 {},
		"0.3":                    {temperature: 0.3},
		"0.7":                    {temperature: 0.7},
		"1.3":                    {temperature: 1.3},
		"1, coarse":              {temperature: 1, coarse: true},
		"greedy, model defaults": {topK: 20, penalty: 1.1},
		"0.7, model defaults":    {temperature: 0.7, topK: 20, penalty: 1.1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := *trials
			if s.temperature == 0 {
				n = (n + 9) / 10 // a greedy reply is hashed, which is slow
			}
			quick, thorough := s.simulate(200*n, 1, 1024)[0], s.simulate(10*n, 2, 6144)[0]
			t.Logf("%.3f%% of %d quick checks, and %.2f%% of %d thorough ones", 100*quick, 200*n, 100*thorough, 10*n)
			// So few trials as the default cannot tell one alarm from bad luck.
			if quick >= max(0.001, 1.5/float64(200*n)) || thorough >= max(0.01, 1.5/float64(10*n)) {
				t.Error("that is too many")
			}
		})
	}
}

func TestSimulatedPower(t *testing.T) {
	sizes := []int{64, 256, 1024, 2048, 6144}
	for _, c := range []struct {
		name   string
		server simServer
		sureAt int // the index in sizes from which it must be caught 95% of the time
	}{
		{"5% gibberish", simServer{temperature: 0.7, gibberish: 0.05}, 1},
		{"0.5% gibberish", simServer{temperature: 0.7, gibberish: 0.005}, 3},
		{"5% gibberish at temperature 1", simServer{temperature: 1, gibberish: 0.05}, 2},
		{"5% gibberish, greedy", simServer{gibberish: 0.05}, 1},
		{"temperature 1 for 0.7", simServer{temperature: 0.7, factor: 1 / 0.7}, 2},
		{"0.8 times the temperature", simServer{temperature: 0.7, factor: 0.8}, 4},
		{"0.9 times the temperature", simServer{temperature: 0.7, factor: 0.9}, 5},
	} {
		power := c.server.simulate(25**trials, 1, sizes...)
		t.Logf("%-30s caught %.2f after %v tokens", c.name, power, sizes)
		if slices.ContainsFunc(power[c.sureAt:], func(share float64) bool { return share < 0.95 }) {
			t.Errorf("%s is missed too often", c.name)
		}
	}
}

func TestTheBiasIntervalCoversTheTruth(t *testing.T) {
	const checks = 300
	s, covered := simServer{temperature: 0.7, factor: 0.95}, 0
	rng, positions := rand.New(rand.NewPCG(5, 6)), s.positions()
	for range checks {
		test := newBiasTest()
		for range 1024 {
			test.add(s.draw(rng, positions[rng.IntN(len(positions))], nil), s.temperature)
		}
		if _, interval := test.temperatureRatio(); interval.Contains(s.factor) {
			covered++
		}
	}
	t.Logf("it covers %d of %d", covered, checks)
	if covered < 0.92*checks || covered > 0.99*checks {
		t.Error("that is not about 95%")
	}
}
