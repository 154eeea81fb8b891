package figure

import (
	"image/color"
	"math"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

// style is how one series looks. Its marker is a regular polygon.
type style struct {
	color  color.RGBA
	dashes []vg.Length
	sides  int
	angle  float64 // of the marker, in degrees
	hollow bool
}

// styleOf uses the Okabe-Ito colours, dark and light in turn.
func styleOf(index int) style {
	styles := []style{
		{color: color.RGBA{0x00, 0x72, 0xb2, 0xff}, sides: 20},
		{color: color.RGBA{0xe6, 0x9f, 0x00, 0xff}, sides: 4, angle: 45, dashes: []vg.Length{4, 1.5}},
		{color: color.RGBA{0x22, 0x22, 0x22, 0xff}, sides: 3, angle: 90, dashes: []vg.Length{1, 1.5}},
		{color: color.RGBA{0xcc, 0x79, 0xa7, 0xff}, sides: 4, dashes: []vg.Length{4, 1.5, 1, 1.5}},
		{color: color.RGBA{0x00, 0x9e, 0x73, 0xff}, sides: 3, angle: 270, hollow: true},
		{color: color.RGBA{0xd5, 0x5e, 0x00, 0xff}, sides: 4, angle: 45, dashes: []vg.Length{2, 1.5}, hollow: true},
		{color: color.RGBA{0x66, 0x66, 0x66, 0xff}, sides: 20, dashes: []vg.Length{6, 2}, hollow: true},
	}
	return styles[index%len(styles)]
}

// baselineStyle is the index of styleOf's grey style.
const baselineStyle = 6

func (s style) line() draw.LineStyle {
	return draw.LineStyle{Color: s.color, Width: 1, Dashes: s.dashes}
}

func (s style) polygon(canvas draw.Canvas, corners ...vg.Point) {
	var fill color.Color = s.color
	if s.hollow {
		fill = background
	}
	canvas.FillPolygon(fill, corners)
	canvas.StrokeLines(draw.LineStyle{Color: s.color, Width: 0.7}, append(corners, corners[0], corners[1]))
}

func (s style) marker(canvas draw.Canvas, at vg.Point) {
	radius := 1.7 + 2.7/vg.Length(s.sides) // a polygon with fewer sides looks smaller at the same radius
	corners := make([]vg.Point, s.sides)
	for i := range corners {
		sin, cos := math.Sincos(s.angle*math.Pi/180 + 2*math.Pi*float64(i)/float64(s.sides))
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

func (c Chart) drawSeries(canvas draw.Canvas, f frame) {
	spacing := vg.Length(2) // series stand a little apart, so that their intervals do not hide each other
	switch c.form {
	case rows:
		spacing = -6
	case bars:
		spacing = 0.8 * (f.x.to - f.x.from) / vg.Length(f.x.high-f.x.low) / vg.Length(len(c.series))
	}
	for i, s := range c.series {
		look, offset := styleOf(s.style), spacing*(vg.Length(i)-vg.Length(len(c.series)-1)/2)
		path := make([]vg.Point, len(s.points))
		for j, p := range s.points {
			along := f.x.place(p.x) + offset
			path[j] = f.at(along, f.y.place(p.y))
			whisker := draw.LineStyle{Color: look.color, Width: 0.7}
			if c.form == bars {
				look.box(canvas, f.at(along-0.4*spacing, f.y.from), f.at(along+0.4*spacing, f.y.place(p.y)))
				whisker.Color = color.Gray{0x66}
			}
			if p.interval != nil {
				canvas.StrokeLines(whisker, []vg.Point{
					f.at(along, f.y.place(p.interval[0])), f.at(along, f.y.place(p.interval[1])),
				})
			}
		}
		if c.form == lines && len(path) > 1 {
			canvas.StrokeLines(look.line(), path)
		}
		if c.form != bars {
			for _, at := range path {
				look.marker(canvas, at)
			}
		}
	}
}
