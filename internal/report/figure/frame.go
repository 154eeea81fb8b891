package figure

import (
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// The axes are drawn here, on gonum/plot's canvases, because importing its root package loads
// twelve fonts when any command starts: several MiB that a load test should not carry.

// axis maps values to a stretch of the page.
type axis struct {
	low, high float64
	log       bool
	from, to  vg.Length
	ticks     []tick
	label     string
}

func (a axis) place(value float64) vg.Length {
	value = min(max(value, a.low), a.high)
	share := (value - a.low) / (a.high - a.low)
	if a.log {
		share = math.Log(value/a.low) / math.Log(a.high/a.low)
	}
	return a.from + vg.Length(share)*(a.to-a.from)
}

// frame is a chart's two axes, laid out on a canvas.
type frame struct {
	x, y       axis
	horizontal bool // x runs down the page, and y across it
}

// at turns a position along the x axis and one along the y axis into a point on the page.
func (f frame) at(along, up vg.Length) vg.Point {
	if f.horizontal {
		return vg.Point{X: up, Y: along}
	}
	return vg.Point{X: along, Y: up}
}

const tickLength, tickGap = vg.Length(2.5), vg.Length(2)

func (c Chart) frame(area vg.Rectangle) frame {
	f := frame{c.xAxis(), c.yAxis(), c.form == rows}
	bottom, side := &f.x, &f.y
	if f.horizontal {
		bottom, side = side, bottom
		for i := range side.ticks {
			side.ticks[i].label = shorten(side.ticks[i].label, width/3)
		}
	}
	indent := vg.Length(0)
	for _, t := range side.ticks {
		indent = max(indent, labelWidth(t.label))
	}
	if side.label != "" {
		indent += lineHeight + 1
	}
	const overhang = 7 // of the last tick's label
	bottom.from, bottom.to = area.Min.X+indent+tickLength+tickGap, area.Max.X-overhang
	side.from, side.to = area.Min.Y+2*lineHeight+tickLength, area.Max.Y
	if f.horizontal {
		side.from, side.to = side.to, side.from
	}
	bottom.ticks = thinned(bottom.ticks, bottom.place)
	return f
}

func (f frame) draw(canvas draw.Canvas) {
	for i := 0; f.horizontal && i < len(f.x.ticks); i += 2 { // stripes show which marks belong together
		before, after := f.x.place(f.x.ticks[i].value-0.5), f.x.place(f.x.ticks[i].value+0.5)
		canvas.FillPolygon(stripeColor, []vg.Point{
			f.at(before, f.y.from), f.at(after, f.y.from), f.at(after, f.y.to), f.at(before, f.y.to),
		})
	}
	for _, t := range f.y.ticks {
		f.rule(canvas, draw.LineStyle{Color: gridColor, Width: 0.4}, t.value)
	}
	bottom, side, pen := f.x, f.y, draw.LineStyle{Color: foreground, Width: 0.5}
	if f.horizontal {
		bottom, side = side, bottom
	}
	left, floor := bottom.from, min(side.from, side.to)
	canvas.StrokeLines(pen, []vg.Point{
		{X: left, Y: max(side.from, side.to)}, {X: left, Y: floor}, {X: bottom.to, Y: floor},
	})
	for _, t := range bottom.ticks {
		x := bottom.place(t.value)
		canvas.StrokeLine2(pen, x, floor, x, floor-tickLength)
		write(canvas, labelSize, x-labelWidth(t.label)/2, floor-tickLength-labelSize, t.label)
	}
	for _, t := range side.ticks {
		y := side.place(t.value)
		canvas.StrokeLine2(pen, left, y, left-tickLength, y)
		write(canvas, labelSize, left-tickLength-tickGap-labelWidth(t.label), y-halfDigit, t.label)
	}
	write(canvas, labelSize, (left+bottom.to-labelWidth(bottom.label))/2,
		floor-tickLength-labelSize-lineHeight-1, bottom.label)
	canvas.Push()
	canvas.Rotate(math.Pi / 2)
	write(canvas, labelSize, (side.from+side.to-labelWidth(side.label))/2, -(canvas.Min.X + labelSize - 1), side.label)
	canvas.Pop()
}

// rule draws a line through the frame at a value of y.
func (f frame) rule(canvas draw.Canvas, pen draw.LineStyle, value float64) {
	canvas.StrokeLines(pen, []vg.Point{f.at(f.x.from, f.y.place(value)), f.at(f.x.to, f.y.place(value))})
}

func (c Chart) xAxis() axis {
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
	a := axis{low: low - pad, high: high + pad, log: c.logX, ticks: slices.Clone(c.xTicks), label: c.xLabel}
	if c.logX {
		factor := max(math.Pow(high/low, 0.07), 1.05)
		a.low, a.high = low/factor, high*factor
	}
	if a.ticks == nil {
		a.low = max(a.low, 0)
		a.ticks = roundTicks(a.low, a.high)
	}
	return a
}

// yAxis covers every point and its interval. An interval counts only from zero to twice its point's value,
// so that a very wide one does not flatten the chart.
func (c Chart) yAxis() axis {
	low, high := math.Inf(1), math.Inf(-1)
	cover := func(values ...float64) { low, high = min(low, slices.Min(values)), max(high, slices.Max(values)) }
	for _, s := range c.series {
		for _, p := range s.points {
			cover(p.y)
			if p.interval != nil {
				cover(max(p.interval[0], 0), min(p.interval[1], 2*p.y))
			}
		}
	}
	if c.breakEven {
		cover(1)
	}
	pad := max(0.04*(high-low), 0.02*high, 0.01)
	low, high = max(low-pad, 0), high+pad
	if !c.fitted {
		low = c.yFloor
	}
	if c.shares && (c.form != bars || high > 1) {
		high = 1.03
	}
	high = max(high, low+pad)
	return axis{low: low, high: high, ticks: roundTicks(low, high), label: c.yLabel}
}
