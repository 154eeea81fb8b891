package engine

import (
	"github.com/tidwall/gjson"

	"speceval/scrape"
	"speceval/specdecode"
)

func init() {
	register(&Engine{
		Name: "mistral.rs", OwnedBy: []string{"local"},
		Describe: func(get func(string) gjson.Result, s *specdecode.Server) {
			s.Version = get("v1/system/info").Get("build.version").Str
		},
		Takes: Fields{IgnoreEOS: true}, Chunk: Token,
		MetricsPath: "metrics",
		Metrics: &scrape.Dialect{
			Prefix: "mistralrs_", PositionLabel: "position", Lazy: true, ExactGauges: true, LateDrafts: true,
			Series: map[scrape.Quantity]scrape.Series{
				scrape.Drafts:         {Name: "mistralrs_speculative_drafts_total"},
				scrape.DraftTokens:    {Name: "mistralrs_speculative_draft_tokens_proposed_total"},
				scrape.Accepted:       {Name: "mistralrs_speculative_draft_tokens_accepted_total"},
				scrape.AcceptedPerPos: {Name: "mistralrs_speculative_draft_tokens_accepted_per_pos_total"},
				scrape.Requests:       {Name: "mistralrs_sequences_completed_total"},
				scrape.Running:        {Name: "mistralrs_sequences_running"},
				scrape.Waiting:        {Name: "mistralrs_sequences_waiting"},
			},
		},
		MetricsHint: "use a mistral.rs that serves /metrics",
	})
}
