package specdecode

// Origin says who wrote a piece of a reply.
type Origin uint8

const (
	OriginUnknown Origin = iota
	OriginTarget         // the target model's own token
	OriginDraft          // drafted, and accepted
	OriginMixed          // a whole step: accepted drafts, then the target's token, with the boundaries unknown
)

// Span is a stretch of a record's Output.
type Span struct {
	Bytes  int
	Tokens int
	Origin Origin
}

// lastStepAccepted is how many drafts the last decode step accepted. The end of the reply may have
// cut some of them off, so only the server's count can tell.
func (r *Record) lastStepAccepted() (accepted int, known bool) {
	if r.Spec == nil || len(r.StepTokens) == 0 {
		return 0, false
	}
	last := len(r.StepTokens) - 1
	accepted = r.Spec.Accepted
	for _, tokens := range r.StepTokens[:last] {
		accepted -= tokens - 1
	}
	return accepted, accepted >= r.StepTokens[last]-1
}

// lastOrigin is the origin of a decode step's last token. Those before it are accepted drafts.
func (r *Record) lastOrigin(step int) Origin {
	if step < len(r.StepTokens)-1 {
		return OriginTarget
	}
	switch accepted, known := r.lastStepAccepted(); {
	case !known:
		return OriginUnknown
	case accepted >= r.StepTokens[step]:
		return OriginDraft
	}
	return OriginTarget
}

// Spans cuts Output into tokens where their boundaries are known, else into steps, else not at all.
func (r *Record) Spans() []Span {
	switch {
	case r.StepTokens != nil && r.TokenBytes != nil:
		return r.tokenSpans()
	case r.StepTokens != nil && r.StepBytes != nil:
		return r.stepSpans()
	}
	return []Span{{len(r.Output()), r.Tokens, OriginUnknown}}
}

func (r *Record) tokenSpans() []Span {
	spans := make([]Span, 0, len(r.TokenBytes))
	add := func(origin Origin) { spans = append(spans, Span{r.TokenBytes[len(spans)], 1, origin}) }
	add(OriginTarget) // the first token comes from prefill
	for step, tokens := range r.StepTokens {
		for range tokens - 1 {
			add(OriginDraft)
		}
		add(r.lastOrigin(step))
	}
	return spans
}

func (r *Record) stepSpans() []Span {
	spans := append(make([]Span, 0, len(r.StepBytes)), Span{r.StepBytes[0], 1, OriginTarget})
	for step, tokens := range r.StepTokens {
		origin := r.lastOrigin(step)
		if origin == OriginTarget && tokens > 1 {
			origin = OriginMixed
		}
		spans = append(spans, Span{r.StepBytes[step+1], tokens, origin})
	}
	return spans
}
