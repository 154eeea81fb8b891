package prompts

import "fmt"

// warmupTexts are model-written. The first calls for repetitive output, so that even a single
// warm-up makes an n-gram drafter propose and the server compile its verify path.
var warmupTexts = []string{
	"Copy this line twelve times, numbering each copy: The ferry leaves the north pier at seven every morning.",
	"Explain in two full paragraphs how a canal lock raises a boat from one level to the next.",
	"Write a Python function that turns a number of seconds into days, hours and minutes, " +
		"with a docstring and three examples.",
	"A tank holds 840 litres, fills at 35 litres a minute and leaks 7. " +
		"Work out step by step when it is full, then check the answer.",
}

// Warmups returns n short prompts to send before measuring, each calling for at least 60 tokens.
// None equals a measured prompt, which would otherwise find itself in the server's caches.
func Warmups(measured []Prompt, n int) []Prompt {
	if n <= 0 {
		return nil
	}
	taken := make(map[string]bool, len(measured))
	for _, p := range measured {
		taken[p.Hash()] = true
	}
	warmups := make([]Prompt, n)
	for i := range warmups {
		base := ownPrompt("warmup", fmt.Sprintf("warmup-%d", i+1), warmupTexts[i%len(warmupTexts)])
		warmups[i] = base
		for variant := 1; taken[warmups[i].Hash()]; variant++ {
			warmups[i] = base.WithPrefix(fmt.Sprintf("Exercise %d. ", variant))
		}
	}
	return warmups
}
