// Package figure draws a study's charts as SVG or PDF, at the width of one column of a paper.
// Series differ in shape and lightness as well as in hue, so they can be told apart in grey.
package figure

import (
	"image/color"
	"slices"

	"speceval/specdecode/stats"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// Chart is one figure.
type Chart struct {
	Name    string // what --figure calls it
	Title   string
	Caption string // how to read it, where there is room to say

	xLabel, yLabel string
	form           form
	series         []series
	xTicks         []tick // nil for round numbers
	logX           bool
	yFloor         float64 // where the y axis starts
	fitted         bool    // the y axis starts just below the values, not at yFloor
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
	interval *stats.Interval
}

const (
	width    = 3.3 * vg.Inch
	margin   = vg.Length(3)
	keyWidth = vg.Length(19) // a legend entry's sample, and the space after it
)

var (
	background  = color.Gray{0xff}
	foreground  = color.Gray{0x1a}
	gridColor   = color.Gray{0xdc}
	stripeColor = color.Gray{0xf3}
)

// withNames rewrites the text that comes from users.
func (c Chart) withNames(rewrite func(string) string) Chart {
	c.series, c.xTicks = slices.Clone(c.series), slices.Clone(c.xTicks)
	for i := range c.series {
		c.series[i].name = rewrite(c.series[i].name)
	}
	for i := range c.xTicks {
		c.xTicks[i].label = rewrite(c.xTicks[i].label)
	}
	return c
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
	write(canvas, titleSize, canvas.Min.X, canvas.Max.Y-titleSize, c.Title)
	entries, legendHeight := c.legend()
	for i, entry := range entries {
		at := vg.Point{X: canvas.Min.X + entry.left, Y: canvas.Max.Y - lineHeight*vg.Length(entry.line+2) + 3}
		c.drawKey(canvas, styleOf(c.series[i].style), at)
		write(canvas, labelSize, at.X+keyWidth, at.Y-halfDigit, entry.label)
	}
	frame := c.frame(draw.Crop(canvas, 0, 0, 0, -(lineHeight + legendHeight + 7)).Rectangle)
	frame.draw(canvas)
	if c.breakEven {
		frame.rule(canvas, draw.LineStyle{Color: foreground, Width: 0.6, Dashes: []vg.Length{2, 2}}, 1)
	}
	c.drawSeries(canvas, frame)
}
