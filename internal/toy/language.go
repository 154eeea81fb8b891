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

// register is one kind of writing, with the target's model of it.
type register struct {
	cues     []string // words of a prompt that call for it
	passages [][]token
	target   ngrams
}

// language is all that the engine learns from the corpus. It never changes, so engines share it.
type language struct {
	*vocabulary
	registers []register // the first is for prompts without a cue
}

var sharedLanguage = sync.OnceValue(func() *language {
	sources := []struct{ corpus, cues string }{
		{proseCorpus, "story essay poem letter email summarise summarize summary translate describe"},
		{toolsCorpus, "json tool tools call calls arguments api schema"},
		{codeCorpus, "code function python javascript typescript rust java sql def class implement bug " +
			"program script refactor algorithm compile regex"},
		{mathsCorpus, "solve equation calculate compute sum probability prove many percent integer " +
			"integers number numbers area total average math maths fraction derivative"},
	}
	l := &language{vocabulary: newVocabulary([]string{proseCorpus, toolsCorpus, codeCorpus, mathsCorpus})}
	for _, source := range sources {
		r := register{cues: strings.Fields(source.cues)}
		for passage := range strings.SplitSeq(strings.TrimSpace(source.corpus), passageBreak) {
			r.passages = append(r.passages, append(l.encode(nil, passage), breakToken))
		}
		r.target = countNgrams(r.passages, targetOrder)
		l.registers = append(l.registers, r)
	}
	return l
})

// newDrafter trains one small model for all registers. It skips a share of the passages, so like
// a real drafter it knows some of what the target writes well and the rest only roughly.
func (l *language) newDrafter(order int) ngrams {
	const skipOneIn = 10
	var passages [][]token
	for _, r := range l.registers {
		for i, passage := range r.passages {
			if (i+1)%skipOneIn != 0 {
				passages = append(passages, passage)
			}
		}
	}
	return countNgrams(passages, order)
}

// targetFor picks the model of the register whose cues the messages use most.
func (l *language) targetFor(messages []message) ngrams {
	uses := make([]int, len(l.registers))
	for _, m := range messages {
		words := strings.FieldsFuncSeq(strings.ToLower(string(m.Content)), func(r rune) bool { return !unicode.IsLetter(r) })
		for word := range words {
			for i, r := range l.registers {
				if slices.Contains(r.cues, word) {
					uses[i]++
				}
			}
		}
	}
	return l.registers[slices.Index(uses, slices.Max(uses))].target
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
