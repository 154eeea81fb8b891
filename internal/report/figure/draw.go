// Package figure draws a study's charts as SVG or PDF, at the width of one column of a paper.
// Series differ in shape and lightness as well as in hue, so they can be told apart in grey.
package figure

import (
	"image/color"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"speceval/specdecode"
)

// Chart is one figure.
type Chart struct {
	Name    string // what --figure calls it
	Title   string
	Caption string // how to read it, where there is room to say

	xLabel, yLabel string
	form           form
	series         []series
	xTicks         []plot.Tick // nil for round numbers
	logX           bool
	yFloor         float64 // the value axis starts here; NaN to fit the data
	shares         bool    // values lie between 0 and 1
	breakEven      bool    // mark the value 1
}

type form int

const (
	lines form = iota
	bars
	rows // x is a category: the chart lies on its side, so that names can be read
)

type series struct {
	name   string
	style  int // a run keeps its style from chart to chart
	points []point
}

type point struct {
	x, y     float64
	interval *specdecode.Interval
}

const (
	width      = 3.3 * vg.Inch
	margin     = vg.Length(3)
	titleSize  = vg.Length(9)
	labelSize  = vg.Length(8)
	lineHeight = vg.Length(11)
	keyWidth   = vg.Length(19) // a legend entry's sample, and the space after it
)

var (
	paper = color.Gray{0xff}
	ink   = color.Gray{0x1a}
	rule  = color.Gray{0xdc}
	shade = color.Gray{0xf3}
)

func textStyle(size vg.Length) text.Style {
	return text.Style{Color: ink, Font: font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}, Handler: plot.DefaultTextHandler}
}

// withNames rewrites the text that comes from users.
func (c Chart) withNames(rewrite func(string) string) Chart {
	c.series, c.xTicks = slices.Clone(c.series), slices.Clone(c.xTicks)
	for i := range c.series {
		c.series[i].name = rewrite(c.series[i].name)
	}
	for i := range c.xTicks {
		c.xTicks[i].Label = rewrite(c.xTicks[i].Label)
	}
	return c
}

// labelWidth allows for characters that a viewer takes from another font, which are about square.
func labelWidth(label string) vg.Length {
	w := textStyle(labelSize).Width(label)
	for _, r := range label {
		if r >= 0x2e80 {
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

// legendEntry is placed from the legend's top left corner.
type legendEntry struct {
	label string
	left  vg.Length
	line  int
}

// legend flows above the plot, where it cannot hide data.
func (c Chart) legend() (entries []legendEntry, height vg.Length) {
	const room, gap = width - 2*margin, 11
	left, line := vg.Length(0), 0
	for _, s := range c.series {
		label := shorten(s.name, room-keyWidth)
		needs := keyWidth + labelWidth(label)
		if left > 0 && left+needs > room {
			left, line = 0, line+1
		}
		entries = append(entries, legendEntry{label, left, line})
		left += needs + gap
	}
	return entries, vg.Length(line+1) * lineHeight
}

func (c Chart) height() vg.Length {
	_, legend := c.legend()
	body := vg.Length(140)
	if c.form == rows {
		body = 32 + vg.Length(len(c.xTicks))*max(18, 8+6*vg.Length(len(c.series)))
	}
	return 2*margin + lineHeight + legend + body
}

func (c Chart) draw(canvas draw.Canvas) {
	canvas = draw.Crop(canvas, margin, -margin, margin, -margin)
	canvas.FillText(textStyle(titleSize), vg.Point{X: canvas.Min.X, Y: canvas.Max.Y - titleSize}, c.Title)
	entries, legendHeight := c.legend()
	for i, entry := range entries {
		at := vg.Point{X: canvas.Min.X + entry.left, Y: canvas.Max.Y - lineHeight*vg.Length(entry.line+2) + 3}
		c.drawKey(canvas, styleOf(c.series[i].style), at)
		style := textStyle(labelSize)
		style.YAlign = text.YCenter
		canvas.FillText(style, vg.Point{X: at.X + keyWidth, Y: at.Y + 0.5}, entry.label)
	}
	c.plot().Draw(draw.Crop(canvas, 0, -2, 0, -(lineHeight + legendHeight + 7)))
}

func (c Chart) plot() *plot.Plot {
	p := plot.New()
	p.BackgroundColor = nil
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = textStyle(labelSize).Font, textStyle(labelSize).Font
		axis.Padding, axis.Label.Padding, axis.Tick.Length = 0, 3, 2.5
	}
	x, y, grid := &p.X, &p.Y, &plotter.Grid{}
	gridLines := &grid.Horizontal
	if c.form == rows {
		x, y, gridLines = y, x, &grid.Vertical
		x.Scale, x.Tick.Length = plot.InvertedScale{Normalizer: x.Scale}, 0
		c = c.withNames(func(name string) string { return shorten(name, width/3) + " " })
	}
	*gridLines = draw.LineStyle{Color: rule, Width: 0.4}
	p.Add(stripes{c}, grid, marks{c})
	x.Label.Text, y.Label.Text = c.xLabel, c.yLabel
	c.scaleX(x)
	c.scaleY(y)
	return p
}

func (c Chart) scaleX(axis *plot.Axis) {
	low, high := math.Inf(1), math.Inf(-1)
	for _, s := range c.series {
		for _, p := range s.points {
			low, high = min(low, p.x), max(high, p.x)
		}
	}
	pad := 0.07 * (high - low)
	if c.form != lines || pad == 0 {
		pad = 0.5
	}
	axis.Min, axis.Max = low-pad, high+pad
	if c.logX {
		factor := max(math.Pow(high/low, 0.07), 1.05)
		axis.Scale, axis.Min, axis.Max = plot.LogScale{}, low/factor, high*factor
	}
	if c.xTicks == nil {
		c.xTicks = roundTicks(axis.Min, axis.Max)
	}
	if c.form != rows {
		c.xTicks = thinned(c.xTicks, func(value float64) vg.Length { return vg.Length(axis.Norm(value)) * (width - 45) })
	}
	axis.Tick.Marker = plot.ConstantTicks(c.xTicks)
}

// scaleY takes in every interval, but lets none stretch the axis below zero or past twice its own value.
func (c Chart) scaleY(axis *plot.Axis) {
	low, high := math.Inf(1), math.Inf(-1)
	cover := func(values ...float64) { low, high = min(low, slices.Min(values)), max(high, slices.Max(values)) }
	for _, s := range c.series {
		for _, p := range s.points {
			if cover(p.y); p.interval != nil {
				cover(max(p.interval[0], 0), min(p.interval[1], 2*p.y))
			}
		}
	}
	if c.breakEven {
		cover(1)
	}
	pad := max(0.04*(high-low), 0.02*high, 0.01)
	low, high = max(low-pad, 0), high+pad
	if !math.IsNaN(c.yFloor) {
		low = c.yFloor
	}
	if c.shares && (c.form != bars || high > 1) {
		high = 1.03
	}
	axis.Min, axis.Max = low, max(high, low+pad)
	axis.Tick.Marker = plot.ConstantTicks(roundTicks(axis.Min, axis.Max))
}
