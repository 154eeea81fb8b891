package toy

import "strings"

// token is a token id: a byte, a special token, a piece of the corpus or a packed word.
type token int32

const (
	startToken token = 256 + iota // opens a text or a chat turn
	endToken                      // closes a chat turn
	breakToken                    // the blank line between two passages
)

// Lower-case letters that the corpus lacks are packed into the id itself, five bits each above
// one bit for a leading space. Short words then cost one token without a dictionary.
const (
	packedFlag    token = 1 << 26
	packedLetters       = 5
)

const passageBreak = "\n\n"

// vocabulary turns any text into tokens and back without loss.
type vocabulary struct {
	ids    map[string]token
	pieces []string // by id; empty for a special token
}

// newVocabulary gives a token to every byte and to every piece of the texts.
func newVocabulary(texts []string) *vocabulary {
	v := &vocabulary{ids: map[string]token{}}
	for b := range 256 {
		v.add(string([]byte{byte(b)}))
	}
	v.pieces = append(v.pieces, "", "") // startToken and endToken
	v.add(passageBreak)
	for _, text := range texts {
		for text != "" {
			piece := firstPiece(text)
			v.add(piece)
			text = text[len(piece):]
		}
	}
	return v
}

func (v *vocabulary) add(piece string) {
	if _, known := v.ids[piece]; !known {
		v.ids[piece] = token(len(v.pieces))
		v.pieces = append(v.pieces, piece)
	}
}

// encode appends the tokens of text to tokens.
func (v *vocabulary) encode(tokens []token, text string) []token {
	for text != "" {
		piece := firstPiece(text)
		text = text[len(piece):]
		if id, known := v.ids[piece]; known {
			tokens = append(tokens, id)
			continue
		}
		for piece != "" {
			id, size := pack(piece)
			tokens, piece = append(tokens, id), piece[size:]
		}
	}
	return tokens
}

// text is what a token spells, which for a special token is nothing.
func (v *vocabulary) text(id token) (text string, known bool) {
	switch {
	case id >= 0 && int(id) < len(v.pieces):
		return v.pieces[id], true
	case id >= packedFlag:
		text = unpack(id)
		if text != "" {
			repacked, _ := pack(text)
			return text, repacked == id
		}
	}
	return "", false
}

// firstPiece cuts a word, a number or a run of punctuation, with its leading space, off a text
// that is not empty. Line breaks take the indentation after them. Any other byte stands alone.
func firstPiece(text string) string {
	if text[0] == '\n' {
		return text[:len(text)-len(strings.TrimLeft(text, "\n "))]
	}
	end := 0
	if text[0] == ' ' && len(text) > 1 {
		end = 1
	}
	class := classOf(text[end])
	if class == otherByte {
		return text[:1]
	}
	for end < len(text) && classOf(text[end]) == class {
		end++
	}
	return text[:end]
}

type byteClass int

const (
	otherByte byteClass = iota
	letterByte
	digitByte
	punctuationByte
)

func classOf(b byte) byteClass {
	switch {
	case isLower(b), b >= 'A' && b <= 'Z':
		return letterByte
	case b >= '0' && b <= '9':
		return digitByte
	case b > ' ' && b <= '~':
		return punctuationByte
	}
	return otherByte
}

func isLower(b byte) bool { return b >= 'a' && b <= 'z' }

// pack makes one token of the first size bytes of piece: a packed word, or else a byte.
func pack(piece string) (id token, size int) {
	id = packedFlag
	if piece[0] == ' ' {
		id, size = id|1, 1
	}
	for n := 0; n < packedLetters && size < len(piece) && isLower(piece[size]); n++ {
		id |= token(piece[size]-'a'+1) << (1 + 5*n)
		size++
	}
	if size < 2 {
		return token(piece[0]), 1
	}
	return id, size
}

func unpack(id token) string {
	var text []byte
	if id&1 != 0 {
		text = append(text, ' ')
	}
	for letters := (id &^ packedFlag) >> 1; letters != 0; letters >>= 5 {
		text = append(text, 'a'-1+byte(letters&31))
	}
	return string(text)
}
