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
	Levels   []Level
	Overall  Summary
	Warnings []Warning

	OutputCheck *OutputCheck // nil if none was made
}

// Interleaved reports whether two runs were measured prompt by prompt in turn, so that noise between runs is
// inside their paired intervals.
func Interleaved(a, b Run) bool { return a.Pairing != "" && a.Pairing == b.Pairing }

// AllRecords is a run's records, or those of all the levels of a load test.
func (r Run) AllRecords() []Record {
	records := slices.Clip(r.Records)
	for _, level := range r.Levels {
		records = append(records, level.Records...)
	}
	return records
}
