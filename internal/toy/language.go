package toy

import (
	_ "embed" // for the corpus
	"slices"
	"strings"
	"sync"
	"unicode"
)

// The corpus is model-written. A blank line ends each passage.
var (
	//go:embed corpus/prose.txt
	proseCorpus string
	//go:embed corpus/code.txt
	codeCorpus string
	//go:embed corpus/maths.txt
	mathsCorpus string
	//go:embed corpus/tools.txt
	toolsCorpus string
)

// domain is one kind of writing, with the target's model of it.
type domain struct {
	keywords []string // words in a prompt that select this domain
	passages [][]token
	target   ngrams
}

// language is all that the engine learns from the corpus. It never changes, so engines share it.
type language struct {
	*vocabulary
	domains []domain // the first is for prompts without a keyword
}

var sharedLanguage = sync.OnceValue(func() *language {
	sources := []struct{ corpus, keywords string }{
		{proseCorpus, "story essay poem letter email summarise summarize summary translate describe"},
		{toolsCorpus, "json tool tools call calls arguments api schema"},
		{codeCorpus, "code function python javascript typescript rust java sql def class implement bug " +
			"program script refactor algorithm compile regex"},
		{mathsCorpus, "solve equation calculate compute sum probability prove many percent integer " +
			"integers number numbers area total average math maths fraction derivative"},
	}
	l := &language{vocabulary: newVocabulary([]string{proseCorpus, toolsCorpus, codeCorpus, mathsCorpus})}
	for _, source := range sources {
		d := domain{keywords: strings.Fields(source.keywords)}
		for passage := range strings.SplitSeq(strings.TrimSpace(source.corpus), passageBreak) {
			d.passages = append(d.passages, append(l.encode(nil, passage), breakToken))
		}
		d.target = countNgrams(d.passages, targetOrder)
		l.domains = append(l.domains, d)
	}
	return l
})

// newDrafter trains one small model for all domains. It skips a share of the passages, so like
// a real drafter it knows some of what the target writes well and the rest only roughly.
func (l *language) newDrafter(order int) ngrams {
	const skipOneIn = 10
	var passages [][]token
	for _, d := range l.domains {
		for i, passage := range d.passages {
			if (i+1)%skipOneIn != 0 {
				passages = append(passages, passage)
			}
		}
	}
	return countNgrams(passages, order)
}

// targetFor picks the model of the domain whose keywords the messages use most.
func (l *language) targetFor(messages []message) ngrams {
	uses := make([]int, len(l.domains))
	for _, m := range messages {
		words := strings.FieldsFuncSeq(strings.ToLower(string(m.Content)),
			func(r rune) bool { return !unicode.IsLetter(r) })
		for word := range words {
			for i, d := range l.domains {
				if slices.Contains(d.keywords, word) {
					uses[i]++
				}
			}
		}
	}
	return l.domains[slices.Index(uses, slices.Max(uses))].target
}

// chatPrompt applies the chat template.
func (l *language) chatPrompt(messages []message) []token {
	var tokens []token
	for _, m := range messages {
		tokens = l.encode(append(tokens, startToken), m.Role+"\n")
		tokens = append(l.encode(tokens, string(m.Content)), endToken)
	}
	return l.encode(append(tokens, startToken), "assistant\n")
}

// decode spells tokens that the engine itself produced.
func (l *language) decode(tokens ...token) string {
	var text strings.Builder
	for _, id := range tokens {
		piece, _ := l.text(id)
		text.WriteString(piece)
	}
	return text.String()
}
