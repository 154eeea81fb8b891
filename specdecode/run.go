package specdecode

import (
	"slices"
	"time"
)

// Run is one measurement as the analyses see it. A load test has Levels in place of Records.
type Run struct {
	Name     string // for messages
	Started  time.Time
	Setup    Setup
	Workload Workload
	// Pairing is the same, and not empty, for runs whose servers were measured in turn.
	Pairing string

	StoppedEarly bool    // by a gate
	Verdict      Verdict // of the gate that made it, if one did

	Records  []Record
	Batches  []Batch
	Levels   []Level
	Overall  Summary
	Warnings []Warning

	OutputCheck *OutputCheck // nil if none was made
	// MayHaveRemembered is set if the drafter remembers replies, and may have met these prompts before.
	MayHaveRemembered bool
	ServerChanged     bool // on the way, so that its figures mix two states
}

// Interleaved reports whether two runs were measured prompt by prompt in turn, so that noise between runs is
// inside their paired intervals.
func Interleaved(a, b Run) bool { return a.Pairing != "" && a.Pairing == b.Pairing }

// AllRecords is a run's records, or those of all the levels of a load test.
func (r Run) AllRecords() []Record {
	if len(r.Levels) == 1 && r.Records == nil {
		return r.Levels[0].Records
	}
	records := slices.Clip(r.Records)
	for _, level := range r.Levels {
		records = append(records, level.Records...)
	}
	return records
}

// AtLevel is a load test cut down to one of its levels.
func (r Run) AtLevel(level Level) Run {
	r.Levels, r.Overall.Figures = []Level{level}, level.Figures
	r.ServerChanged = slices.ContainsFunc(level.Warnings, func(w Warning) bool { return w.Code == AcceptanceChanged })
	return r
}

// FinishedLevel gives the level at a load, or nil if it was not measured to its end.
func (r Run) FinishedLevel(load Load) *Level {
	if i := slices.IndexFunc(r.Levels, func(l Level) bool { return l.Load == load && !l.Unfinished }); i >= 0 {
		return &r.Levels[i]
	}
	return nil
}

// IsCopyOf reports whether two runs are one measurement, as when a file is given twice.
func (r Run) IsCopyOf(other Run) bool {
	sameTimings := func(a, b Record) bool { return a.Seconds == b.Seconds && a.Started.Equal(b.Started) }
	return slices.EqualFunc(r.AllRecords(), other.AllRecords(), sameTimings)
}

// Warned reports whether the run has a warning of its own.
func (r Run) Warned(code Code) bool {
	return slices.ContainsFunc(r.Warnings, func(w Warning) bool { return w.Code == code })
}

// PeakInFlight is the most requests that were open at once.
func (r Run) PeakInFlight() int {
	peak := 1
	for _, b := range r.Batches {
		peak = max(peak, b.PeakInFlight)
	}
	for _, l := range r.Levels {
		peak = max(peak, l.PeakInFlight)
	}
	return peak
}
