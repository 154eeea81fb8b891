package toy

import (
	"cmp"
	"slices"
)

// targetOrder is the n of the target's n-grams, and the most that a drafter can have.
const targetOrder = 4

// history is the last tokens of a passage, newest first. Zero marks a slot that is not used.
type history [targetOrder - 1]token

// passageStart is the history before a passage's first token.
func passageStart() history { return history{breakToken, breakToken, breakToken} }

// then is the history after one more token.
func (h history) then(next token) history {
	if next == breakToken {
		return passageStart()
	}
	copy(h[1:], h[:])
	h[0] = next
	return h
}

// last keeps only the newest n tokens.
func (h history) last(n int) history {
	clear(h[n:])
	return h
}

// follower is a token that was seen after some history.
type follower struct {
	id    token
	count int
}

// maxFollowers bounds the work for one token.
const maxFollowers = 24

// ngrams gives the commonest followers of each history, commonest first.
type ngrams map[history][]follower

// countNgrams counts the n-grams of every length up to order.
func countNgrams(passages [][]token, order int) ngrams {
	model := ngrams{}
	for _, passage := range passages {
		seen := passageStart()
		for _, id := range passage {
			for n := range order {
				model.count(seen.last(n), id)
			}
			seen = seen.then(id)
		}
	}
	for seen, followers := range model {
		slices.SortStableFunc(followers, func(a, b follower) int { return cmp.Compare(b.count, a.count) })
		if len(followers) > maxFollowers {
			model[seen] = followers[:maxFollowers]
		}
	}
	return model
}

func (m ngrams) count(seen history, id token) {
	followers := m[seen]
	if i := slices.IndexFunc(followers, func(f follower) bool { return f.id == id }); i >= 0 {
		followers[i].count++
		return
	}
	m[seen] = append(followers, follower{id, 1})
}

// likeliest is the commonest follower of the longest part of the history that the model knows.
func (m ngrams) likeliest(seen history) token {
	for n := len(seen); n > 0; n-- {
		if followers := m[seen.last(n)]; followers != nil {
			return followers[0].id
		}
	}
	return m[history{}][0].id
}

// candidate is a possible next token.
type candidate struct {
	id    token
	score float64
}

// blend scores the followers of every length of history. A longer history weighs more.
func (m ngrams) blend(seen history) []candidate {
	candidates := make([]candidate, 0, 2*maxFollowers)
	for n, weight := range [targetOrder]float64{0.0001, 0.012, 0.2, 1} {
		followers := m[seen.last(n)]
		total := 0
		for _, f := range followers {
			total += f.count
		}
		for _, f := range followers {
			i := slices.IndexFunc(candidates, func(c candidate) bool { return c.id == f.id })
			if i < 0 {
				i = len(candidates)
				candidates = append(candidates, candidate{id: f.id})
			}
			candidates[i].score += weight * float64(f.count) / float64(total)
		}
	}
	return candidates
}
