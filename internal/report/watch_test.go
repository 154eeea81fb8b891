package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"speceval/internal/watch"
	"speceval/specdecode"
)

func readingOf(replicas int) watch.Reading {
	busy := watch.Traffic{Measured: true, Figures: specdecode.Figures{
		TokensPerS: new(80.0), Tau: new(2.5), AcceptPerPos: []float64{0.9, 0.6},
	}}
	r := watch.Reading{Time: time.Date(2026, 1, 31, 9, 0, 0, 0, time.Local), Seconds: 10, Traffic: busy}
	for i := range replicas {
		r.Replicas = append(r.Replicas, watch.Replica{Name: fmt.Sprint("r", i), Traffic: busy})
	}
	r.Replicas[0].Traffic = watch.Traffic{Measured: true, Idle: true, Figures: specdecode.Figures{TokensPerS: new(0.0)}}
	r.Replicas[replicas-1] = watch.Replica{Name: "gone", Problem: &specdecode.Warning{Message: "gave no metrics"}}
	return r
}

func TestWatchScreen(t *testing.T) {
	want := `3 replicas, the 10s to 2026-01-31 09:00:00

replica   tokens/s    tau   tokens/step   step ms   accepted by position
! gone           -      -             -         -                          unmeasured
r0             0.0      -             -         -                          idle
r1            80.0   2.50             -         -   0.90 0.60
all           80.0   2.50             -         -   0.90 0.60

gone gave no metrics

earlier    tokens/s    tau   tokens/step   step ms   accepted by position
09:00:00       80.0   2.50             -         -   0.90 0.60
`
	if got := WatchScreen(readingOf(3), []watch.Reading{readingOf(3)}, 24); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestWatchScreenFitsAndKeepsTroubleInSight(t *testing.T) {
	for replicas := 2; replicas < 40; replicas++ {
		r := readingOf(replicas)
		screen := WatchScreen(r, slices.Repeat([]watch.Reading{r}, 30), 24)
		if strings.Count(screen, "\n") > 23 || !strings.Contains(screen, "\n! gone") ||
			!strings.Contains(screen, "\nall ") {
			t.Fatalf("%d replicas:\n%s", replicas, screen)
		}
	}
}

func TestClipKeepsNumbersWhole(t *testing.T) {
	if got := Clip("a 120.5\nab 120.5\n", 7); got != "a 120.5\nab …\n" {
		t.Errorf("%q", got)
	}
}
