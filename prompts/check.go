package prompts

import "fmt"

// checkTexts are model-written. Each calls for words that repeat, so that even prompt lookup has drafts to
// verify, and leaves choices open, so that a bias in sampling has somewhere to show.
var checkTexts = []string{
	"Write eight more lines in the same form.\nThe red fox is in the old barn.\nThe grey cat is in the old shed.\n" +
		"The brown dog is in the new barn.",
	`Write six sentences about a harbour town. Begin each with "In the morning, the" or "In the evening, the".`,
	"Write three Python functions like this one, each for another shape:\ndef area_of_square(side):\n" +
		"    \"\"\"Return the area of a square.\"\"\"\n    return side * side",
	"Tell a long story in which the old baker and the young fisherman go to the market at the top of the hill.",
	`List ten things to pack for a trip. Begin each line with "You will need a" and end it with "for the trip".`,
	"Explain at length how the roots of a tree, the trunk of a tree and the leaves of a tree work together.",
	"Write five sums like this one, each with its answer: If you have 3 apples and you buy 4 more, you have 7 apples.",
	"Write a long letter to a friend about the weather in the spring, in the summer and in the winter.",
}

// ForOutputCheck gives the short prompts on which a run's output is checked.
func ForOutputCheck() []Prompt {
	all := make([]Prompt, len(checkTexts))
	for i, text := range checkTexts {
		all[i] = ownPrompt("check", fmt.Sprintf("check-%d", i+1), text)
	}
	return all
}
