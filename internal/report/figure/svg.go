package figure

import (
	"io"
	"slices"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// WriteSVG puts the charts on one sheet, in two columns.
func WriteSVG(w io.Writer, charts []Chart) error {
	const columns, gap = 2, 14
	var heights []vg.Length
	total := vg.Length(-gap)
	for row := range slices.Chunk(charts, columns) {
		heights = append(heights, max(row[0].height(), row[len(row)-1].height()))
		total += heights[len(heights)-1] + gap
	}
	canvas := vgsvg.New(vg.Length(min(columns, len(charts)))*(width+gap)-gap, total)
	sheet := draw.New(canvas)
	sheet.SetColor(background)
	sheet.Fill(sheet.Path())
	top := total
	for i, chart := range charts {
		if i > 0 && i%columns == 0 {
			top -= heights[i/columns-1] + gap
		}
		left := vg.Length(i%columns) * (width + gap)
		chart.draw(draw.Canvas{Canvas: canvas, Rectangle: vg.Rectangle{
			Min: vg.Point{X: left, Y: top - chart.height()}, Max: vg.Point{X: left + width, Y: top}}})
	}
	var out strings.Builder
	if _, err := canvas.WriteTo(&out); err != nil {
		return err
	}
	// Most readers lack the font that the text was measured in, but these have the same widths.
	_, err := io.WriteString(w, strings.ReplaceAll(out.String(),
		`style="font-family:Liberation Sans;`, `style="font-family:Liberation Sans,Arial,Helvetica,sans-serif;`))
	return err
}
