package specdecode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Code names a kind of warning. Scripts depend on these names.
type Code string

const (
	ForeignTraffic    Code = "foreign_traffic"
	ServerRestarted   Code = "server_restarted"
	NoMetrics         Code = "no_metrics"
	NoSpeculation     Code = "no_speculation"
	LowDraftCoverage  Code = "low_draft_coverage"
	NothingAccepted   Code = "nothing_accepted"
	LoopingOutput     Code = "looping_output"
	BlankOutput       Code = "blank_output"
	BufferedStream    Code = "buffered_stream"
	Retried           Code = "retried"
	SyntheticWorkload Code = "synthetic_workload"
	ClientLag         Code = "client_lag"
	FigureAbsent      Code = "figure_absent"       // the engine does not supply a figure
	FailedRequests    Code = "failed_requests"     // under load, where none is repeated
	PrefixCache       Code = "prefix_cache"        // the engine's cache cannot be kept out of the timings
	LossyAcceptance   Code = "lossy_acceptance"    // the server is set to fake or loosen acceptance
	UnevenDraftLength Code = "uneven_draft_length" // tree or adaptive drafting

	FewDrafts              Code = "few_drafts"
	MergedChunks           Code = "merged_chunks"
	AcceptanceChanged      Code = "acceptance_changed"
	DrafterRemembers       Code = "drafter_remembers"
	BatchAcceptanceDiffers Code = "batch_acceptance_differs"

	CorruptOutput           Code = "corrupt_output"
	InvalidStructuredOutput Code = "invalid_structured_output"
)

// Codes of the warnings that comparing two runs can give.
const (
	SeparateRuns    Code = "separate_runs"    // speed intervals leave out noise between runs
	SettingsUnknown Code = "settings_unknown" // a file does not say what was asked
	SetupDiffers    Code = "setup_differs"    // a difference that is allowed, but colours the figures
	PartlyCompared  Code = "partly_compared"  // some requests or levels have no counterpart
	StepsEstimated  Code = "steps_estimated"  // steps were counted from the stream
)

// Codes of the warnings that advice can give.
const (
	DraftersDiffer Code = "drafters_differ" // one run does not predict another's tokens per step
	UnsteadyTiming Code = "unsteady_timing" // step times show that something else was slowing the server
	RoughAdvice    Code = "rough_advice"    // a figure that advice needs is missing, and another stands in
)

// Warning is something that a reader of the figures must know.
type Warning struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// minDraftCoverage is the share of drafting steps below which tau misleads.
const minDraftCoverage = 0.9

// NoDraftAccepted reports whether drafts were made, and all in vain.
func (f Figures) NoDraftAccepted() bool { return f.AcceptRate != nil && *f.AcceptRate == 0 }

// TauIsThin reports whether tau rests on a handful of the steps.
func (f Figures) TauIsThin() bool {
	const fewest = 20
	coverage := cmp.Or(f.DraftCoverage, f.maxCoverage)
	return 0 < f.Drafts && f.Drafts < fewest && coverage != nil && *coverage < minDraftCoverage
}

// FigureWarnings says where figures mean less than they seem to. k is 0 if unknown.
func FigureWarnings(f Figures, k int) []Warning {
	var warnings Warnings
	low := func(coverage *float64) bool { return f.Tau != nil && coverage != nil && *coverage < minDraftCoverage }
	if low(f.DraftCoverage) && f.TokensPerStep != nil {
		warnings.Addf(LowDraftCoverage,
			"only %.0f%% of steps had a draft, so tau %.2f overstates the gain: a step gave %.2f tokens on average",
			100**f.DraftCoverage, *f.Tau, *f.TokensPerStep)
	}
	if f.DraftCoverage == nil && low(f.maxCoverage) {
		warnings.Addf(LowDraftCoverage, "at most %.1f%% of steps had a draft, so tau %.2f overstates the gain",
			100**f.maxCoverage, *f.Tau)
	}
	if f.DraftCoverage != nil && *f.DraftCoverage == 0 {
		warnings.Addf(LowDraftCoverage, "no step had a draft, so there is no tau")
	}
	if f.TauIsThin() {
		warnings.Addf(FewDrafts, "tau rests on only %s, which is too little to go by", Plural(f.Drafts, "draft"))
	}
	if f.NoDraftAccepted() {
		warnings.Addf(NothingAccepted, "no draft token was accepted: check that the drafter was made for this model")
	}
	const rounding = 1e-9
	const minShareOfK = 0.9 // the end of a reply cuts a few drafts short
	if k > 0 && f.DraftLength != nil &&
		(*f.DraftLength < minShareOfK*float64(k) || *f.DraftLength > float64(k)+rounding) {
		warnings.Addf(UnevenDraftLength, "a draft had %.2f tokens on average while k is %d "+
			"(tree or adaptive drafting), so accept_rate is not the mean of the positions", *f.DraftLength, k)
	}
	return warnings
}

// RecordWarnings sums up the flags on records, and the attempts that were thrown away.
func RecordWarnings(records []Record, discarded []Attempt) []Warning {
	var warnings Warnings
	for _, flag := range []Warning{
		{ForeignTraffic, "overlapped another client's: " +
			"their acceptance is exact, but their timings are not this server's best"},
		{LoopingOutput, "ended in a loop, which any drafter predicts: acceptance and speed read high"},
		{BlankOutput, "gave no text: check the model and its chat template"},
		{InvalidStructuredOutput, "gave a tool call or an answer that does not fit its schema"},
		{BufferedStream, "arrived in a burst, so their steps cannot be timed: " +
			"a proxy is buffering or replaying stored replies, or the server is overloaded"},
		{MergedChunks, "have no step trace, because the server merged steps into one chunk, in them or in their " +
			"batch. On vLLM, --stream-interval 1, no tool-call parser, a higher --api-server-count or fewer " +
			"streams keep the traces, and --per-request-spec-decode-metrics summary each request's counts"},
	} {
		var names []string
		for i := range records {
			if records[i].Has(flag.Code) {
				names = append(names, records[i].Name())
			}
		}
		if len(names) > 0 {
			warnings.Addf(flag.Code, "%d of %d requests (%s) %s",
				len(names), len(records), ListSome(slices.Compact(names)), flag.Message)
		}
	}
	for _, code := range []Code{ForeignTraffic, ServerRestarted, Retried} {
		attempts := slices.DeleteFunc(slices.Clone(discarded), func(a Attempt) bool { return a.Code != code })
		if len(attempts) > 0 {
			warnings.Addf(code, "%s thrown away and in no figure; the first because %s",
				Plural(len(attempts), "attempt"), attempts[0].Reason)
		}
	}
	return warnings
}

// ListSome names the first few.
func ListSome(names []string) string {
	const most = 3
	if len(names) > most {
		return strings.Join(names[:most], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}

// Plural gives "1 prompt" or "2 prompts".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Warnings is a list that has no warning twice.
type Warnings []Warning

// Add appends warnings. about, unless it is empty, names what they are of.
func (list *Warnings) Add(about string, warnings ...Warning) {
	for _, w := range warnings {
		if about != "" {
			w.Message = about + ": " + w.Message
		}
		if !slices.Contains(*list, w) {
			*list = append(*list, w)
		}
	}
}

// Addf appends one warning.
func (list *Warnings) Addf(code Code, format string, args ...any) {
	list.Add("", Warning{code, fmt.Sprintf(format, args...)})
}
