package figure

import (
	"image/color"
	"math"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// style is how one series looks. Its marker is a regular polygon.
type style struct {
	color  color.RGBA
	dashes []vg.Length
	sides  int
	turn   float64 // of the marker, in degrees
	hollow bool
}

// styleOf uses the Okabe-Ito colours, dark and light in turn.
func styleOf(index int) style {
	styles := []style{
		{color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, sides: 20},
		{color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}, sides: 4, turn: 45, dashes: []vg.Length{4, 1.5}},
		{color: color.RGBA{0x22, 0x22, 0x22, 0xff}, sides: 3, turn: 90, dashes: []vg.Length{1, 1.5}},
		{color: color.RGBA{0xcc, 0x79, 0xa7, 0xff}, sides: 4, dashes: []vg.Length{4, 1.5, 1, 1.5}},
		{color: color.RGBA{0x00, 0x9e, 0x73, 0xff}, sides: 3, turn: 270, hollow: true},
		{color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, sides: 4, turn: 45, dashes: []vg.Length{2, 1.5}, hollow: true},
		{color: color.RGBA{0x66, 0x66, 0x66, 0xff}, sides: 20, dashes: []vg.Length{6, 2}, hollow: true},
	}
	return styles[index%len(styles)]
}

// baselineStyle is the grey one.
const baselineStyle = 6

func (s style) line() draw.LineStyle {
	return draw.LineStyle{Color: s.color, Width: 1, Dashes: s.dashes}
}

func (s style) polygon(canvas draw.Canvas, corners ...vg.Point) {
	var fill color.Color = s.color
	if s.hollow {
		fill = paper
	}
	canvas.FillPolygon(fill, corners)
	canvas.StrokeLines(draw.LineStyle{Color: s.color, Width: 0.7}, append(corners, corners[0], corners[1]))
}

func (s style) marker(canvas draw.Canvas, at vg.Point) {
	radius := 1.7 + 2.7/vg.Length(s.sides) // fewer corners need more reach to look as large
	corners := make([]vg.Point, s.sides)
	for i := range corners {
		sin, cos := math.Sincos(s.turn*math.Pi/180 + 2*math.Pi*float64(i)/float64(s.sides))
		corners[i] = at.Add(vg.Point{X: radius * vg.Length(cos), Y: radius * vg.Length(sin)})
	}
	s.polygon(canvas, corners...)
}

func (s style) box(canvas draw.Canvas, low, high vg.Point) {
	s.polygon(canvas, low, vg.Point{X: low.X, Y: high.Y}, high, vg.Point{X: high.X, Y: low.Y})
}

// drawKey draws a series' sample in the legend, rightwards from a point.
func (c Chart) drawKey(canvas draw.Canvas, s style, from vg.Point) {
	const length = keyWidth - 4
	switch c.form {
	case bars:
		s.box(canvas, from.Add(vg.Point{X: 4, Y: -2.5}), from.Add(vg.Point{X: length, Y: 2.5}))
		return
	case rows:
		s.dashes = nil
	}
	canvas.StrokeLines(s.line(), []vg.Point{from, from.Add(vg.Point{X: length})})
	s.marker(canvas, from.Add(vg.Point{X: length / 2}))
}

// stripes is the plot.Plotter that shades every other category, to show which marks belong together.
type stripes struct{ Chart }

func (s stripes) Plot(canvas draw.Canvas, p *plot.Plot) {
	_, up := p.Transforms(&canvas)
	for i := 0; s.form == rows && i < len(s.xTicks); i += 2 {
		top, bottom := up(s.xTicks[i].Value-0.5), up(s.xTicks[i].Value+0.5)
		canvas.FillPolygon(shade, []vg.Point{{X: canvas.Min.X, Y: top}, {X: canvas.Max.X, Y: top}, {X: canvas.Max.X, Y: bottom}, {X: canvas.Min.X, Y: bottom}})
	}
}

// marks is the plot.Plotter of a chart's data.
type marks struct{ Chart }

func (m marks) Plot(canvas draw.Canvas, p *plot.Plot) {
	across, up := p.Transforms(&canvas)
	x, y, values := across, up, p.Y
	if m.form == rows {
		x, y, values = up, across, p.X
	}
	// place keeps an interval's end inside the frame, and moves a series aside from the others.
	place := func(at, aside vg.Length, value float64) vg.Point {
		height := y(min(max(value, values.Min), values.Max))
		if m.form == rows {
			return vg.Point{X: height, Y: at - aside}
		}
		return vg.Point{X: at + aside, Y: height}
	}
	if m.breakEven {
		from, to := canvas.Min.X, canvas.Max.X
		if m.form == rows {
			from, to = canvas.Min.Y, canvas.Max.Y
		}
		canvas.StrokeLines(draw.LineStyle{Color: ink, Width: 0.6, Dashes: []vg.Length{2, 2}}, []vg.Point{place(from, 0, 1), place(to, 0, 1)})
	}
	spacing := vg.Length(2) // so that intervals at one x do not hide each other
	switch m.form {
	case rows:
		spacing = 6
	case bars:
		spacing = 0.8 * (x(1) - x(0)) / vg.Length(len(m.series))
	}
	for i, s := range m.series {
		look, aside := styleOf(s.style), spacing*(vg.Length(i)-vg.Length(len(m.series)-1)/2)
		path := make([]vg.Point, len(s.points))
		for j, point := range s.points {
			path[j] = place(x(point.x), aside, point.y)
			whisker := draw.LineStyle{Color: look.color, Width: 0.7}
			if m.form == bars {
				look.box(canvas, place(x(point.x), aside-0.4*spacing, 0), place(x(point.x), aside+0.4*spacing, point.y))
				whisker.Color = color.Gray{0x55}
			}
			if point.interval != nil {
				canvas.StrokeLines(whisker, []vg.Point{place(x(point.x), aside, point.interval[0]), place(x(point.x), aside, point.interval[1])})
			}
		}
		if m.form == lines && len(path) > 1 {
			canvas.StrokeLines(look.line(), path)
		}
		if m.form != bars {
			for _, at := range path {
				look.marker(canvas, at)
			}
		}
	}
}
