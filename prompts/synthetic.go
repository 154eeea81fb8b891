package prompts

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// commonWords are each one token, after a space, in the usual tokenizers.
// Changing the list changes every synthetic prompt, and so its hash.
var commonWords = strings.Fields(`
	time year people way day man thing woman life child world school state family student group
	country problem hand part place case week company system program question work government number night point
	home water room mother area money story fact month lot right study book eye job word
	business issue side kind head house service friend father power hour game line end member law
	car city name team minute idea kid body back parent face level office door health person
	art war history party result change morning reason research girl moment air teacher force food music
	have do say get make go know take see come think look want give use find
	tell ask seem feel try leave call keep let begin help talk turn start show hear
	play run move like live believe hold bring happen write sit stand lose pay meet set
	learn lead watch follow stop create speak read allow add spend grow open walk win offer
	good new first last long great little own other old big high small large next early
	young few public bad same able late hard real best sure free true full clear easy
	red blue green white black light dark cold hot deep short strong simple low near wide
	the of and to in for on with at by from up about into over after
	tree river road field table paper stone fire wind rain sun star sea land ship train
	bird horse fish dog cat glass wall floor window garden market street town island letter picture`)

// Synthetic makes a prompt of random common English words, about one token each.
// The same seed gives the same text, and more words only extend it.
func Synthetic(seed uint64, words int) Prompt {
	source := rand.NewPCG(seed, 0) // PCG's output is fixed by its definition, whatever the Go version
	picked := make([]string, max(words, 0))
	for i := range picked {
		picked[i] = commonWords[source.Uint64()%uint64(len(commonWords))]
	}
	return ownPrompt("synthetic", fmt.Sprintf("synthetic-%d", seed), strings.Join(picked, " "))
}
