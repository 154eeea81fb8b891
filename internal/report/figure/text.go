package figure

import (
	"sync"

	"codeberg.org/go-fonts/liberation/liberationsansregular"
	"golang.org/x/image/font/opentype"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
)

const (
	titleSize  = vg.Length(9)
	labelSize  = vg.Length(8)
	lineHeight = vg.Length(11)
	halfDigit  = 0.35 * labelSize // from a label's baseline to its middle
)

var typeface = sync.OnceValue(func() *opentype.Font {
	parsed, _ := opentype.Parse(liberationsansregular.TTF) // it is compiled in
	return parsed
})

func face(size vg.Length) *font.Face {
	return &font.Face{Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Face: typeface()}
}

// write sets text from the left end of its baseline.
func write(canvas vg.Canvas, size, x, y vg.Length, text string) {
	if text != "" {
		canvas.SetColor(foreground)
		canvas.FillString(*face(size), vg.Point{X: x, Y: y}, text)
	}
}

func inTypeface(r rune) bool {
	glyph, err := typeface().GlyphIndex(nil, r)
	return err == nil && glyph != 0
}

// labelWidth allows for characters that a viewer takes from another font, which are about square.
func labelWidth(label string) vg.Length {
	w := face(labelSize).Width(label)
	for _, r := range label {
		if !inTypeface(r) {
			w += labelSize / 3
		}
	}
	return w
}

// shorten cuts out the middle of a label, since names often differ only at their ends.
func shorten(label string, room vg.Length) string {
	const mostCharacters = 120
	runes := []rune(label)
	for keep := min(len(runes), mostCharacters) / 2; keep > 0 && labelWidth(label) > room; keep-- {
		label = string(runes[:keep]) + "…" + string(runes[len(runes)-keep:])
	}
	return label
}
